#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

int cx_fail(struct cx_error *error, const char *format, ...)
{
    if (error) {
        int saved = errno;
        struct cx_error fresh;
        va_list args;
        va_start(args, format);
        vsnprintf(fresh.message, sizeof fresh.message, format, args);
        va_end(args);
        *error = fresh;
        errno = saved;
    }
    return -1;
}
