#include "context.h"

#include "base/text.h"
#include "format/index.h"

#include <errno.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NFS clients remember for up to 60 s that a file is absent. */
enum {
    DEFAULT_GRACE_MS = 70000
};

const char *clustrix_version(void)
{
    return PACKAGE_VERSION;
}

void clustrix_free(void *memory)
{
    free(memory);
}

int clustrix_worse(int code, int other)
{
    if (code == CLUSTRIX_UNTRUSTED || other == CLUSTRIX_UNTRUSTED)
        return CLUSTRIX_UNTRUSTED;
    return code > other ? code : other;
}

struct clustrix *clustrix_context_new(void)
{
    struct clustrix *context = sodium_init() < 0 ? NULL : calloc(1, sizeof *context);
    if (context)
        *context = (struct clustrix){.grace_ms = DEFAULT_GRACE_MS};
    return context;
}

void clustrix_context_free(struct clustrix *context)
{
    if (!context)
        return;
    cx_buffer_free(&context->message);
    cx_keyring_free(&context->keys);
    if (context->recent)
        context->free_recent(context->recent);
    free(context->recent);
    free(context->home);
    free(context->siblings);
    free(context);
}

const char *clustrix_message(const struct clustrix *context)
{
    return context->message.failed ? "out of memory" : cx_buffer_text(&context->message);
}

const char *clustrix_reason(const struct clustrix *context)
{
    return cx_reason_name(context->reason);
}

enum cx_reason cx_last_reason(const struct clustrix *context)
{
    return context->reason;
}

void cx_forget_reason(struct clustrix *context)
{
    context->reason = CX_REASON_NONE;
}

int cx_report(struct clustrix *context, int code, enum cx_reason reason, const char *format, ...)
{
    struct cx_buffer line = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&line, format, args);
    va_end(args);
    cx_buffer_free(&context->message);
    context->message = line;
    context->reason = reason;
    return code;
}

int cx_out_of_memory(struct clustrix *context)
{
    return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "out of memory");
}

void clustrix_set_logger(struct clustrix *context, int level, clustrix_logger *logger, void *data)
{
    context->logger = logger;
    context->logger_data = data;
    context->log_level = logger ? level : 0;
}

bool cx_is_logged(const struct clustrix *context, int level)
{
    return level <= context->log_level;
}

void cx_log(struct clustrix *context, int level, const char *format, ...)
{
    if (!cx_is_logged(context, level))
        return;
    int saved = errno;
    struct cx_buffer line = {0};
    va_list args;
    va_start(args, format);
    cx_text_format_printable(&line, format, args);
    va_end(args);
    if (!line.failed)
        context->logger(context->logger_data, level, cx_buffer_text(&line));
    cx_buffer_free(&line);
    errno = saved;
}

void clustrix_set_grace(struct clustrix *context, int64_t ms)
{
    context->grace_ms = ms < 0 ? DEFAULT_GRACE_MS : ms;
}

int clustrix_trust_key(struct clustrix *context, const char *path)
{
    struct cx_error error;
    struct stat status;
    if (!context->keys_chosen)
        cx_keyring_free(&context->keys);
    context->keys_chosen = true;
    size_t before = context->keys.count;
    bool directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if ((directory ? cx_keyring_add_directory : cx_keyring_add_file)(&context->keys, path, &error))
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID, "%s", error.message);
    if (context->keys.count == before)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "%s holds no public key (*.pub)", path);
    return CLUSTRIX_OK;
}

const struct cx_keyring *cx_context_keys(struct clustrix *context)
{
    struct stat status = {0};
    if (context->keys_chosen)
        return &context->keys;
    stat(CX_TRUSTED_DIR, &status);
    if (context->keys.count == 0 || status.st_mtim.tv_sec != context->keys_changed.tv_sec ||
        status.st_mtim.tv_nsec != context->keys_changed.tv_nsec) {
        cx_keyring_free(&context->keys);
        cx_keyring_add_directory(&context->keys, CX_TRUSTED_DIR, NULL);
        context->keys_changed = status.st_mtim;
    }
    return &context->keys;
}

const char *cx_context_home(struct clustrix *context)
{
    if (!context->home) {
        char home[PATH_MAX];
        cx_index_home(home);
        context->home = strdup(home);
    }
    return context->home ? context->home : "";
}

int cx_hand_over(struct clustrix *context, struct cx_buffer *text, char **out)
{
    *out = cx_buffer_take(text);
    return *out ? CLUSTRIX_OK : cx_out_of_memory(context);
}

int cx_hand_over_copy(struct clustrix *context, const char *text, char **out)
{
    *out = strdup(text);
    return *out ? CLUSTRIX_OK : cx_out_of_memory(context);
}
