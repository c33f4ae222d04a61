#include "submit/lines.h"

#include "base/file.h"
#include "format/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BOM "\xef\xbb\xbf"

enum {
    FIRST_LOOK = 65536
};

/* The encoding that a byte order mark announces, unless that is UTF-8. */
static const char *wide_encoding(const char *bytes, size_t size)
{
    if (size >= 4 &&
        (memcmp(bytes, "\xff\xfe\0\0", 4) == 0 || memcmp(bytes, "\0\0\xfe\xff", 4) == 0))
        return "UTF-32";
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return "UTF-16";
    return NULL;
}

static int convert(const char *encoding, const char *bytes, size_t size, struct cx_buffer *out,
                   struct cx_error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return cx_fail(error, "it is %s, which this system cannot convert. Save it as UTF-8.",
                       encoding);
    int result = 0;
    for (char *in = (char *)bytes; size > 0 && result == 0;) {
        char block[16384];
        char *at = block;
        size_t room = sizeof block;
        if (iconv(converter, &in, &size, &at, &room) == (size_t)-1 && errno != E2BIG)
            result = cx_fail(error, "it starts as %s, but is damaged or cut short", encoding);
        cx_buffer_add(out, block, sizeof block - room);
    }
    iconv_close(converter);
    return out->failed ? cx_fail(error, "out of memory") : result;
}

static int refuse_binary(size_t line, unsigned byte, struct cx_error *error)
{
    return cx_fail(error,
                   "it is not a text file: line %zu has the byte 0x%02x. Give one input on each "
                   "line, as UTF-8, or as UTF-16 with a byte order mark.",
                   line, byte);
}

static int add_line(const char *line, size_t size, size_t number, struct cx_list *lines,
                    struct cx_error *error)
{
    if (size >= 3 && memcmp(line, BOM, 3) == 0) { /* also where files were joined */
        line += 3;
        size -= 3;
    }
    bool blank = true;
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)line[i] < ' ' && line[i] != '\t')
            return refuse_binary(number, (unsigned char)line[i], error);
        blank = blank && (line[i] == ' ' || line[i] == '\t');
    }
    if (blank)
        return 0;
    if (size > CX_INPUT_LIMIT)
        return cx_fail(error,
                       "line %zu has %zu bytes, and the limit is %d. Pass a file name instead.",
                       number, size, CX_INPUT_LIMIT);
    if (lines->count >= CX_MAX_INPUTS)
        return cx_fail(error, "it has more than %d inputs. Split it, or give each task several.",
                       CX_MAX_INPUTS);
    cx_list_adopt(lines, strndup(line, size));
    return lines->failed ? cx_fail(error, "out of memory") : 0;
}

static int split(const char *text, size_t size, struct cx_list *lines, struct cx_error *error)
{
    size_t before = lines->count;
    size -= size > 0 && text[size - 1] == '\x1a'; /* the end-of-file mark of DOS */
    for (size_t start = 0, end = 0, number = 1; start < size; start = ++end, number++) {
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        if (add_line(text + start, end - start, number, lines, error) < 0)
            return -1;
        end += end + 1 < size && text[end] == '\r' && text[end + 1] == '\n';
    }
    return lines->count > before ? 0 : cx_fail(error, "it is empty, or has only blank lines");
}

int cx_lines_split(const char *bytes, size_t size, struct cx_list *lines, struct cx_error *error)
{
    const char *encoding = wide_encoding(bytes, size);
    if (!encoding)
        return split(bytes, size, lines, error);
    struct cx_buffer text = {0};
    int result = convert(encoding, bytes, size, &text, error);
    if (result == 0)
        result = split(cx_buffer_text(&text), text.size, lines, error);
    cx_buffer_free(&text);
    return result;
}

/* Stops early at what is plainly binary, and leaves the refusal to the caller. */
static int read_all(int fd, struct cx_buffer *bytes)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    int result = cx_fd_read(fd, FIRST_LOOK, bytes);
    if (result == 0 || errno != EFBIG)
        return result;
    if (!wide_encoding(bytes->data, bytes->size) && memchr(bytes->data, '\0', bytes->size))
        return 0;
    if (status.st_size > CX_INPUTS_FILE_LIMIT)
        return -1;
    return cx_fd_read(fd, CX_INPUTS_FILE_LIMIT - bytes->size, bytes);
}

int cx_lines_open(const char *path)
{
    return strcmp(path, "/dev/stdin") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                           : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
}

int cx_lines_read(const char *path, struct cx_list *lines, struct cx_error *error)
{
    struct cx_buffer bytes = {0};
    int fd = cx_lines_open(path);
    int result = fd < 0 ? -1 : read_all(fd, &bytes);
    if (result == 0)
        result = cx_lines_split(bytes.data, bytes.size, lines, error);
    else if (errno == EFBIG)
        cx_fail(error, "it is larger than %d MiB", CX_INPUTS_FILE_LIMIT >> 20);
    else
        cx_fail(error, "%m");
    cx_fd_close(fd);
    cx_buffer_free(&bytes);
    return result;
}
