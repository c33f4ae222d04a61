#include "format/inputs.h"

#include "base/number.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "clustrix inputs 1 "

enum {
    ENTRY = 11,
    TABLE = sizeof MAGIC - 1 + ENTRY
};

int cx_inputs_store(const char *submission, const struct cx_list *lines)
{
    struct cx_buffer text = {0};
    cx_buffer_printf(&text, MAGIC "%010zu\n", lines->count);
    size_t offset = TABLE + (lines->count + 1) * ENTRY;
    for (size_t i = 0; i <= lines->count; i++) {
        cx_buffer_printf(&text, "%010zu\n", offset);
        offset += i < lines->count ? strlen(lines->items[i]) + 1 : 0;
    }
    for (size_t i = 0; i < lines->count; i++)
        cx_buffer_printf(&text, "%s\n", lines->items[i]);
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_INPUTS, submission);
    int result =
        text.failed ? -1 : cx_file_publish(path, text.data, text.size, 0600, CX_FILE_DURABLE);
    cx_buffer_free(&text);
    return result;
}

/* Reads exactly `size` bytes that end in a newline and hold no NUL, as a string without it. */
static int read_line_at(int fd, char *text, size_t size, int64_t offset)
{
    ssize_t got = pread(fd, text, size, offset);
    if (got < 0)
        return -1;
    if ((size_t)got != size || text[size - 1] != '\n' || memchr(text, '\0', size)) {
        errno = EINVAL;
        return -1;
    }
    text[size - 1] = '\0';
    return 0;
}

static int64_t read_number_at(int fd, const char *prefix, int64_t offset)
{
    char text[TABLE];
    size_t skip = strlen(prefix);
    if (read_line_at(fd, text, skip + ENTRY, offset) < 0)
        return -1;
    errno = EINVAL;
    return strncmp(text, prefix, skip) == 0 ? cx_number(text + skip, INT64_MAX) : -1;
}

static int open_inputs(const char *submission)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_INPUTS, submission);
    return cx_file_open(path, 0, NULL);
}

int64_t cx_inputs_count(const char *submission)
{
    int fd = open_inputs(submission);
    int64_t count = fd < 0 ? -1 : read_number_at(fd, MAGIC, 0);
    cx_fd_close(fd);
    return count;
}

static int read_input(int fd, int64_t index, struct cx_buffer *line)
{
    int64_t count = read_number_at(fd, MAGIC, 0);
    if (count < 0)
        return -1;
    errno = ERANGE;
    if (index < 0 || index >= count)
        return -1;
    int64_t start = read_number_at(fd, "", TABLE + index * ENTRY);
    int64_t end = read_number_at(fd, "", TABLE + (index + 1) * ENTRY);
    errno = EINVAL;
    if (start < 0 || end <= start || end - start > CX_INPUT_LIMIT + 1)
        return -1;
    char *text = malloc((size_t)(end - start));
    int result = text ? read_line_at(fd, text, (size_t)(end - start), start) : -1;
    if (result == 0)
        cx_buffer_puts(line, text);
    free(text);
    return line->failed ? -1 : result;
}

int cx_inputs_line(const char *submission, int64_t index, struct cx_buffer *line)
{
    int fd = open_inputs(submission);
    int result = fd < 0 ? -1 : read_input(fd, index, line);
    cx_fd_close(fd);
    return result;
}
