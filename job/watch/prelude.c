/* dash and zsh run no EXIT trap on a signal, and go on to their next line after a TERM trap. So
 * they read one command before their script, on the same line, which sets a trap that exits. */
#undef _FORTIFY_SOURCE /* which defines read() */
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the signals of node/watch.h. */
#define PRELUDE(signal) "{ trap 'exit 143' " signal "; } 2>/dev/null; "

enum {
    FIRST_SCRIPT_FD = 10
};

static const char *prelude; /* until it has been read */

void prelude_begin(void)
{
    char path[PATH_MAX] = "";
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    if (is_named(path, "dash"))
        prelude = PRELUDE("PWR");
    else if (is_named(path, "zsh"))
        prelude = PRELUDE("TRAP");
}

EXPORT ssize_t read(int fd, void *buf, size_t nbytes)
{
    extern ssize_t __read(int, void *, size_t);
    size_t size = prelude ? strlen(prelude) : 0;
    if (size == 0 || fd < FIRST_SCRIPT_FD || nbytes < size)
        return __read(fd, buf, nbytes);
    memcpy(buf, prelude, size); /* NOLINT(bugprone-not-null-terminated-result) */
    prelude = NULL;
    return (ssize_t)size;
}
