#include "why/diagnosis.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_LINES_SIZE = 3072
};

/* Frees the text. A failed allocation spoils the parent, as format/json.h has it. */
static void put(cJSON *json, const char *key, struct cx_buffer *text)
{
    cx_json_put(json, key, text->failed ? NULL : cJSON_CreateString(cx_buffer_text(text)));
    cx_buffer_free(text);
}

void cx_put_printable(cJSON *json, const char *key, const char *format, ...)
{
    struct cx_buffer text = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&text, format, args);
    va_end(args);
    put(json, key, &text);
}

enum cx_why cx_diagnosis_cause(const struct clustrix_diagnosis *diagnosis)
{
    return diagnosis->cause;
}

void cx_diagnosis_begin(struct clustrix_diagnosis *diagnosis, const char *job)
{
    static const char *const lists[] = {"evidence", "advice", "next", "must_change"};
    *diagnosis = (struct clustrix_diagnosis){.json = cJSON_CreateObject()};
    if (job)
        cx_put_printable(diagnosis->json, "job", "%s", job);
    cx_conclude(diagnosis, CX_WHY_UNKNOWN, "Nothing is known");
    for (size_t i = 0; i < CX_COUNT(lists); i++)
        cx_json_put_array(diagnosis->json, lists[i]);
}

void cx_conclude(struct clustrix_diagnosis *diagnosis, enum cx_why cause, const char *format, ...)
{
    struct cx_buffer text = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&text, format, args);
    va_end(args);
    if (text.size > 0 && !strchr(".!?", text.data[text.size - 1]))
        cx_buffer_puts(&text, ".");
    diagnosis->cause = cause;
    cx_json_put_text(diagnosis->json, "cause", cx_why_info(cause)->name);
    put(diagnosis->json, "summary", &text);
}

void cx_locate(cJSON *json, const char *node, int64_t rank)
{
    if (node && *node)
        cx_put_printable(json, "node", "%s", node);
    cx_json_put_number(json, "rank", rank);
}

static cJSON *add_evidence(struct clustrix_diagnosis *diagnosis, const char *source,
                           struct cx_buffer *text)
{
    cJSON *entry = cx_json_put_object(cx_json_get(diagnosis->json, "evidence"), NULL);
    cx_json_put_text(entry, "source", source);
    put(entry, "text", text);
    return entry;
}

cJSON *cx_evidence(struct clustrix_diagnosis *diagnosis, const char *source, const char *format,
                   ...)
{
    struct cx_buffer text = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&text, format, args);
    va_end(args);
    return add_evidence(diagnosis, source, &text);
}

cJSON *cx_evidence_lines(struct clustrix_diagnosis *diagnosis, const char *source,
                         const char *lines)
{
    struct cx_buffer text = {0};
    size_t size = strlen(lines);
    if (size > MOST_LINES_SIZE) {
        lines += size - MOST_LINES_SIZE;
        cx_buffer_puts(&text, "...");
    }
    while (*lines) {
        size = strcspn(lines, "\n");
        cx_text_printable(&text, lines, size);
        lines += size + (lines[size] == '\n');
        cx_buffer_puts(&text, *lines ? "\n" : "");
    }
    return add_evidence(diagnosis, source, &text);
}

void cx_advise(struct clustrix_diagnosis *diagnosis, const char *format, ...)
{
    struct cx_buffer text = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&text, format, args);
    va_end(args);
    put(cx_json_get(diagnosis->json, "advice"), NULL, &text);
}

void cx_next(struct clustrix_diagnosis *diagnosis, const char *format, ...)
{
    struct cx_buffer text = {0};
    va_list args;
    va_start(args, format);
    for (const char *at = format; *at; at++) {
        if (at[0] == '%' && at[1] == 's') {
            cx_text_quote(&text, va_arg(args, const char *));
            at++;
        } else {
            cx_buffer_add(&text, at, 1);
        }
    }
    va_end(args);
    put(cx_json_get(diagnosis->json, "next"), NULL, &text);
}

void cx_must_change(struct clustrix_diagnosis *diagnosis, const char *options)
{
    for (const char *at = options; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        cx_json_put_bytes(cx_json_get(diagnosis->json, "must_change"), NULL, at, size);
        at += size;
    }
}
