#include "record/old_chunk.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/checkpoint.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* The job's settings are a pickle at the start of the file, with "kind": "values" near the top. */
static bool is_old_chunk(const char *submission)
{
    static const char key[] = "\x8c\x04kind\x94";
    static const char value[] = "\x8c\x06values";
    char path[PATH_MAX];
    char start[4096] = "";
    cx_path(path, "%s/" CX_PYTHON_CALL, submission);
    int fd = cx_file_open(path, 0, NULL);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start - sizeof value);
    cx_fd_close(fd);
    const char *found = size > 0 ? memmem(start, (size_t)size, key, strlen(key)) : NULL;
    return found && cx_starts_with(found + strlen(key), value);
}

int old_chunk_set_aside(const char *submission, const char *dir)
{
    char directory[PATH_MAX];
    struct cx_list names = {0};
    cx_path(directory, "%s/" CX_CHECKPOINTS, dir);
    int result = cx_directory_list(directory, &names);
    bool is_due = names.count > 0 && is_old_chunk(submission);
    for (size_t i = 0; is_due && i < names.count && result == 0; i++) {
        char from[PATH_MAX];
        char to[PATH_MAX];
        if (!cx_starts_with(names.items[i], CX_CHECKPOINT_STEM))
            continue;
        cx_path(from, "%s/%s", directory, names.items[i]);
        cx_path(to, "%s/python-calls.%s", directory, names.items[i]);
        if (rename(from, to) < 0 && errno != ENOENT)
            result = -1;
    }
    cx_list_free(&names);
    return result;
}
