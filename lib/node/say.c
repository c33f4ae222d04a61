#include "node/say.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void cx_say(const char *format, ...)
{
    int saved = errno;
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    if (size >= 0) {
        struct cx_buffer line = {0};
        cx_buffer_puts(&line, "clustrix: ");
        cx_text_printable(&line, text, (size_t)size);
        cx_buffer_puts(&line, "\n");
        cx_fd_write(STDERR_FILENO, line.data, line.size);
        cx_buffer_free(&line);
        free(text);
    }
    errno = saved;
}
