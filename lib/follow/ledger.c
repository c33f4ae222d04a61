#include "follow/ledger.h"

#include "base/file.h"
#include "base/number.h"
#include "format/fields.h"
#include "format/workdir.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_LIMIT = 64 << 20
};

void cx_ledger_init(struct cx_ledger *ledger)
{
    *ledger = (struct cx_ledger){.max_running = -1};
    cx_spec_init(&ledger->spec);
}

void cx_ledger_free(struct cx_ledger *ledger)
{
    while (ledger->count > 0)
        cx_ledger_drop_last(ledger);
    free(ledger->entries);
    free(ledger->name);
    cx_list_free(&ledger->task_options);
    cx_list_free(&ledger->task_scripts);
    cx_spec_free(&ledger->spec);
    cx_ledger_init(ledger);
}

int cx_ledger_append(struct cx_ledger *ledger, int64_t id, int64_t time, int64_t offset,
                     const char *indices)
{
    struct cx_ledger_entry *entries =
        cx_array_grow(ledger->entries, ledger->count, sizeof *entries);
    if (!entries)
        return -1;
    ledger->entries = entries;
    char *copy = indices ? strndup(indices, strcspn(indices, "%")) : NULL;
    if (indices && !copy)
        return -1;
    entries[ledger->count++] = (struct cx_ledger_entry){id, time, offset, copy};
    return 0;
}

void cx_ledger_drop_last(struct cx_ledger *ledger)
{
    free(ledger->entries[--ledger->count].indices);
}

/* ID TIME, and for an array OFFSET INDICES. The id is ? while in doubt. */
static int decode_batch(struct cx_ledger *ledger, const char *at)
{
    bool doubt = *at == '?';
    int64_t id = doubt ? -1 : cx_number_scan(&at, UINT32_MAX);
    at += doubt;
    if ((id < 0 && !doubt) || *at++ != ' ')
        return -1;
    int64_t time = cx_number_scan(&at, INT64_MAX / 2);
    if (time < 0 || !*at)
        return time < 0 ? -1 : cx_ledger_append(ledger, id, time, 0, NULL);
    at++;
    int64_t offset = cx_number_scan(&at, INT32_MAX);
    return offset < 0 || *at != ' ' ? -1 : cx_ledger_append(ledger, id, time, offset, at + 1);
}

static int decode_list(const struct cx_list *fields, const char *key, struct cx_list *values)
{
    for (size_t i = 0; i < fields->count; i++)
        if (cx_field_value(fields->items[i], key))
            cx_list_add(values, cx_field_value(fields->items[i], key));
    return values->failed ? -1 : 0;
}

int cx_ledger_decode(struct cx_ledger *ledger, const char *text, int64_t time,
                     struct cx_error *error)
{
    struct cx_list fields = {0};
    if (cx_spec_decode(&ledger->spec, text, error) < 0)
        return -1;
    int result = cx_fields_parse(text, &fields);
    for (size_t i = 0; i < fields.count && result == 0; i++) {
        const char *entry = cx_field_value(fields.items[i], "sbatch");
        result = entry ? decode_batch(ledger, entry) : 0;
    }
    if (result == 0)
        result = decode_list(&fields, "task-option", &ledger->task_options);
    if (result == 0)
        result = decode_list(&fields, "task-script", &ledger->task_scripts);
    const char *name = cx_fields_get(&fields, "name");
    ledger->name = name ? strdup(name) : NULL;
    ledger->max_running = cx_fields_number(&fields, "max-running");
    ledger->repeated = cx_fields_number(&fields, "repeated") > 0;
    cx_list_free(&fields);
    const struct cx_spec *spec = &ledger->spec;
    if (result == 0 && ledger->count == 0 && spec->job >= 0)
        result =
            cx_ledger_append(ledger, spec->job, time, spec->map < 0 ? 0 : spec->map, spec->array);
    ledger->exists = result == 0;
    return result < 0 ? cx_fail(error, "a line sbatch=... is damaged") : 0;
}

void cx_ledger_encode(const struct cx_ledger *ledger, struct cx_buffer *out)
{
    cx_spec_encode(&ledger->spec, out);
    cx_fields_put(out, "name", ledger->name);
    cx_fields_put_number(out, "max-running", ledger->max_running);
    cx_fields_put_number(out, "repeated", ledger->repeated ? 1 : -1);
    cx_fields_put_list(out, "task-option", &ledger->task_options);
    cx_fields_put_list(out, "task-script", &ledger->task_scripts);
    for (size_t i = 0; i < ledger->count; i++) {
        const struct cx_ledger_entry *entry = &ledger->entries[i];
        struct cx_buffer line = {0};
        if (entry->id < 0)
            cx_buffer_puts(&line, "?");
        else
            cx_buffer_printf(&line, "%" PRId64, entry->id);
        cx_buffer_printf(&line, " %" PRId64, entry->time);
        if (entry->indices)
            cx_buffer_printf(&line, " %" PRId64 " %s", entry->offset, entry->indices);
        cx_fields_put(out, "sbatch", cx_buffer_text(&line));
        out->failed |= line.failed;
        cx_buffer_free(&line);
    }
}

int cx_ledger_load(struct cx_ledger *ledger, const char *submission, struct stat *file,
                   struct cx_error *error)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/" CX_SUBMISSION, submission);
    int fd = cx_file_open(path, CX_FILE_FOLLOW, file);
    int result = fd < 0 ? -1 : cx_fd_read(fd, FILE_LIMIT, &text);
    if (result < 0)
        cx_fail(error, "%s", cx_file_strerror(errno));
    else if (cx_fields_check_whole(&text) < 0)
        result = cx_fail(error, "it is damaged: it holds zero bytes");
    else if ((result = cx_ledger_decode(ledger, text.data, file->st_mtime, error)) < 0)
        errno = EINVAL;
    cx_fd_close(fd);
    cx_buffer_free(&text);
    return result < 0 ? cx_fail(error, "cannot read %s: %s", path, error->message) : 0;
}

int cx_ledger_store(const struct cx_ledger *ledger, const char *submission)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_ledger_encode(ledger, &text);
    cx_path(path, "%s/" CX_SUBMISSION, submission);
    errno = ENOMEM;
    int result =
        text.failed ? -1 : cx_file_publish(path, text.data, text.size, 0600, CX_FILE_DURABLE);
    cx_buffer_free(&text);
    return result;
}

const struct cx_ledger_entry *cx_ledger_find(const struct cx_ledger *ledger, int64_t id)
{
    for (size_t i = ledger->count; i > 0; i--)
        if (ledger->entries[i - 1].id == id)
            return &ledger->entries[i - 1];
    return NULL;
}

struct cx_ledger_entry *cx_ledger_doubt(const struct cx_ledger *ledger)
{
    struct cx_ledger_entry *last = ledger->count ? &ledger->entries[ledger->count - 1] : NULL;
    return last && last->id < 0 ? last : NULL;
}
