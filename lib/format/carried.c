#include "format/carried.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/marks.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    NOTE_LIMIT = 4 << 20
};

int cx_carried_path(char path[PATH_MAX], const char *dir, const char *kind, const char *name)
{
    return cx_path(path, "%s/" CX_CARRIED "/%s.%s", dir, kind, name);
}

bool cx_carried_exists(const char *dir, const char *kind, const char *name)
{
    char path[PATH_MAX];
    cx_carried_path(path, dir, kind, name);
    return cx_file_exists(path);
}

int cx_carried_list(const char *dir, const char *kind, struct cx_list *names)
{
    char path[PATH_MAX];
    struct cx_list all = {0};
    size_t size = strlen(kind);
    cx_path(path, "%s/" CX_CARRIED, dir);
    int result = cx_directory_list(path, &all) < 0 && errno != ENOENT ? -1 : 0;
    cx_list_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (cx_starts_with(all.items[i], kind) && all.items[i][size] == '.')
            cx_list_add(names, all.items[i] + size + 1);
    cx_list_free(&all);
    return names->failed ? -1 : result;
}

int cx_carried_read(const char *dir, const char *kind, const char *name, struct cx_list *fields)
{
    char path[PATH_MAX];
    cx_carried_path(path, dir, kind, name);
    return cx_fields_read(path, NOTE_LIMIT, fields);
}

static int publish(const char *dir, const char *kind, const char *name, const void *bytes,
                   size_t size, int flags)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_CARRIED, dir);
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return -1;
    cx_carried_path(path, dir, kind, name);
    return cx_file_publish(path, bytes, size, 0600, flags);
}

int cx_carried_write(const char *dir, const char *kind, const char *name,
                     const struct cx_buffer *bytes, int flags)
{
    errno = ENOMEM;
    return bytes->failed ? -1 : publish(dir, kind, name, cx_buffer_text(bytes), bytes->size, flags);
}

int cx_carried_append(const char *dir, const char *kind, const char *name,
                      const struct cx_buffer *lines)
{
    struct cx_list fields = {0};
    struct cx_buffer note = {0};
    cx_carried_read(dir, kind, name, &fields);
    cx_fields_put_all(&note, &fields);
    cx_buffer_puts(&note, cx_buffer_text(lines));
    int result = cx_carried_write(dir, kind, name, &note, 0);
    cx_buffer_free(&note);
    cx_list_free(&fields);
    return result;
}

int cx_carried_store(const char *dir, const char *kind, const char *name, const void *bytes,
                     size_t size)
{
    return publish(dir, kind, name, bytes, size, CX_FILE_DURABLE);
}

void cx_carried_remove(const char *dir, const char *kind, const char *name)
{
    char path[PATH_MAX];
    cx_carried_path(path, dir, kind, name);
    unlink(path);
}

void cx_carried_object(const char *dir, const char *attempt_dir, const char *format, ...)
{
    char sentence[CX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    cx_carried_store(dir, CX_CARRIED_JOB, CX_JOB_OBJECTION, sentence, strlen(sentence));
    cx_object(attempt_dir, "%s", sentence);
}

void cx_carried_clear(const char *dir)
{
    char directory[PATH_MAX];
    char path[PATH_MAX];
    struct cx_list names = {0};
    cx_path(directory, "%s/" CX_CARRIED, dir);
    if (cx_directory_list(directory, &names) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        cx_path(path, "%s/%s", directory, names.items[i]);
        if (!cx_starts_with(names.items[i], CX_CARRIED_KEPT))
            unlink(path);
    }
    rmdir(directory);
    cx_list_free(&names);
}
