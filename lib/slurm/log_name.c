#include "slurm/log_name.h"

#include "base/file.h"
#include "base/number.h"

#include <string.h>

static const char *text_of(const struct cx_slurm_facts *slurm, char letter)
{
    switch (letter) {
    case 'x':
        return slurm->name;
    case 'u':
        return slurm->user;
    case 'N':
        return slurm->batch_host;
    case 's':
        return "batch";
    default:
        return NULL;
    }
}

/* Or -1. */
static int64_t number_of(const struct cx_slurm_facts *slurm, char letter)
{
    switch (letter) {
    case 'j':
    case 'J':
        return slurm->id;
    case 'A':
        return slurm->array_id ? slurm->array_id : slurm->id;
    case 'a':
        return slurm->array_id ? slurm->array_task : 4294967294;
    case 'b':
        return slurm->array_task % 10;
    case 'r':
        return slurm->restarts;
    case 'n':
    case 't':
        return 0;
    default:
        return -1;
    }
}

static void expand_letter(struct cx_buffer *out, const struct cx_slurm_facts *slurm, char letter,
                          int width)
{
    const char *text = text_of(slurm, letter);
    int64_t number = number_of(slurm, letter);
    if (text)
        cx_buffer_puts(out, text);
    else if (number >= 0)
        cx_buffer_printf(out, "%0*lld", width, (long long)number);
    else
        cx_buffer_printf(out, "%s%c", letter == '%' ? "" : "%", letter);
}

void cx_expand_log_name(const struct cx_slurm_facts *slurm, const char *pattern,
                        char path[PATH_MAX])
{
    struct cx_buffer out = {0};
    if (pattern[0] != '/' && slurm->cwd)
        cx_buffer_printf(&out, "%s/", slurm->cwd);
    for (const char *at = pattern; *at; at++) {
        const char *letter = at + 1;
        int64_t width = *at == '%' ? cx_number_scan(&letter, INT32_MAX) : -1;
        if (*at != '%' || !*letter) {
            cx_buffer_add(&out, at, 1);
            continue;
        }
        expand_letter(&out, slurm, *letter, width < 0 ? 0 : width > 10 ? 10 : (int)width);
        at = letter;
    }
    cx_path(path, "%s", cx_buffer_text(&out));
    cx_buffer_free(&out);
}

bool cx_log_name(const struct cx_slurm_facts *slurm, bool errors, char path[PATH_MAX])
{
    /* From 25.11 on, StdErr is empty where both go to one file. */
    const char *pattern = errors && slurm->err ? slurm->err : slurm->out;
    if (!pattern && slurm->accounted && slurm->cwd)
        pattern = slurm->array_id ? "slurm-%A_%a.out" : "slurm-%j.out";
    if (pattern)
        cx_expand_log_name(slurm, pattern, path);
    return pattern != NULL;
}
