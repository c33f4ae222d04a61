#include "slurm/ask.h"

#include "base/text.h"
#include "slurm/command.h"

#include <stdio.h>

enum {
    TIMEOUT_MS = 20000
};

char *cx_ask(struct clustrix *context, const char *const *argv)
{
    struct cx_command command = {.argv = argv, .timeout_ms = TIMEOUT_MS};
    char *text = NULL;
    if (cx_command_run(context, &command) == CLUSTRIX_OK)
        cx_hand_over_copy(context, cx_buffer_text(&command.out), &text);
    cx_command_free(&command);
    return text;
}

static struct cx_setting copy_until(const char *value, const char *ends)
{
    struct cx_setting setting;
    snprintf(setting.text, sizeof setting.text, "%.*s", (int)strcspn(value, ends), value);
    return setting;
}

struct cx_setting cx_word_value(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if ((at == text || at[-1] == ' ' || at[-1] == '\n') && at[strlen(key)] == '=')
            return copy_until(at + strlen(key) + 1, " \n");
    return (struct cx_setting){""};
}

struct cx_setting cx_config_value(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++) {
        const char *rest = at + strlen(key) + strspn(at + strlen(key), " ");
        if ((at == text || at[-1] == '\n') && cx_starts_with(rest, "= "))
            return copy_until(cx_starts_with(rest, "= (null)") ? "" : rest + 2, "\n");
    }
    return (struct cx_setting){""};
}
