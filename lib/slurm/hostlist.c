#include "slurm/hostlist.h"

#include "base/number.h"
#include "base/text.h"
#include "format/workdir.h"

#include <stdio.h>

enum {
    MOST_BRACKETS = 5
};

struct expansion {
    struct cx_list *names;
    int budget; /* also counts what is refused, so that no input takes long */
    char name[CX_NAME_LIMIT + 1];
};

/* Continues the first `used` bytes of the name with the pattern from `at` to `end`. */
static void expand(struct expansion *state, size_t used, const char *at, const char *end, int depth)
{
    const char *open = memchr(at, '[', (size_t)(end - at));
    size_t plain = (size_t)((open ? open : end) - at);
    if (--state->budget < 0 || used + plain > CX_NAME_LIMIT || depth > MOST_BRACKETS)
        return;
    memcpy(state->name + used, at, plain);
    used += plain;
    state->name[used] = '\0';
    if (!open) {
        if (cx_text_is_name(state->name, CX_NAME_LIMIT) && state->names->count < CX_HOSTLIST_MOST)
            cx_list_add(state->names, state->name);
        return;
    }
    const char *close = memchr(open, ']', (size_t)(end - open));
    for (at = open; close && (at == open || *at == ',');) {
        const char *digits = ++at;
        int64_t first = cx_number_scan(&at, INT32_MAX);
        int width = (int)(at - digits);
        int64_t last = first;
        if (first >= 0 && *at == '-') {
            at++;
            last = cx_number_scan(&at, INT32_MAX);
        }
        for (int64_t i = first; first >= 0 && i <= last && state->budget > 0; i++) {
            int size = snprintf(state->name + used, sizeof state->name - used, "%0*lld", width,
                                (long long)i);
            expand(state, used + (size_t)size, close + 1, end, depth + 1);
        }
    }
}

void cx_hostlist_expand(const char *text, struct cx_list *names)
{
    struct expansion state = {.names = names, .budget = 2 * CX_HOSTLIST_MOST};
    while (text && *text) {
        const char *end = text;
        for (bool inside = false; *end && (inside || *end != ','); end++)
            inside = *end == '[' || (inside && *end != ']');
        expand(&state, 0, text, end, 0);
        text = *end ? end + 1 : end;
    }
}

bool cx_hostlist_is_one(const char *text)
{
    return text && !strpbrk(text, ",[");
}
