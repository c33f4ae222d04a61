#include "node/pattern.h"

#include "base/text.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static const char *user_home(void)
{
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        return home;
    const struct passwd *entry = getpwuid(getuid());
    return entry && entry->pw_dir[0] == '/' ? entry->pw_dir : NULL;
}

static const char *user_name(void)
{
    const struct passwd *entry = getpwuid(getuid());
    return entry ? entry->pw_name : getenv("SLURM_JOB_USER");
}

static void put_known(struct cx_buffer *out, const char *text)
{
    if (text)
        cx_buffer_puts(out, text);
    else
        out->failed = true;
}

static void put_letter(struct cx_buffer *out, char letter, const struct cx_pattern_values *values)
{
    bool in_array = values->array_id >= 0;
    if (letter == 'u')
        put_known(out, user_name());
    else if (letter == 'j' || letter == 'A')
        cx_buffer_printf(out, "%lld",
                         (long long)(letter == 'A' && in_array ? values->array_id : values->job));
    else if (letter == 'a')
        cx_buffer_printf(out, "%lld", (long long)(in_array ? values->array_task : UINT32_MAX - 1));
    else
        cx_buffer_add(out, &letter, 1);
}

char *cx_pattern_expand(const char *pattern, const struct cx_pattern_values *values)
{
    struct cx_buffer out = {0};
    if (cx_starts_with(pattern, "~/")) {
        put_known(&out, user_home());
        pattern++;
    } else if (pattern[0] != '/') {
        put_known(&out, values->cwd);
        cx_buffer_puts(&out, "/");
    }
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1])
            put_letter(&out, *++pattern, values);
        else
            cx_buffer_add(&out, pattern, 1);
    }
    while (out.size > 1 && out.data[out.size - 1] == '/')
        out.data[--out.size] = '\0';
    return cx_buffer_take(&out);
}

bool cx_pattern_has(const char *pattern, char letter)
{
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == letter)
            return true;
    return false;
}
