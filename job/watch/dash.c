/* dash runs no EXIT trap on a signal, and goes on to its next line after a TERM trap. So it reads
 * one command before its script, on the same line, which sets the trap for CX_EXIT_SIGNAL. */
#undef _FORTIFY_SOURCE /* which defines read() */
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char prelude[] = "{ trap 'exit 143' 62; } 2>/dev/null; ";
_Static_assert(CX_EXIT_SIGNAL == 62, "the prelude names it");

enum {
    FIRST_SCRIPT_FD = 10
};

static bool prelude_is_due;

void dash_begin(void)
{
    char path[PATH_MAX] = "";
    syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof path - 1);
    prelude_is_due = is_named(path, "dash");
}

EXPORT ssize_t read(int fd, void *buf, size_t nbytes)
{
    extern ssize_t __read(int, void *, size_t);
    if (!prelude_is_due || fd < FIRST_SCRIPT_FD || nbytes < sizeof prelude)
        return __read(fd, buf, nbytes);
    prelude_is_due = false;
    memcpy(buf, prelude, sizeof prelude - 1);
    return sizeof prelude - 1;
}
