/* dash and zsh run no EXIT trap on a signal, and go on to their next line after a TERM trap. So
 * they read one command before their script, on the same line, which sets a trap that exits. */
#undef _FORTIFY_SOURCE /* which defines read() */
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* By opening this, the shell tells us that its EXIT trap comes next. */
#define LEAVING "/dev/./././null"

/* For the signals of node/watch.h. */
#define PRELUDE(signal) "{ trap 'true <" LEAVING "; exit 143' " signal "; } 2>/dev/null; "

enum {
    FIRST_SCRIPT_FD = 10
};

static const char *prelude; /* until it has been read */
static char script_path[PATH_MAX];
static bool is_leaving;

/* Or NULL. */
static const char *own_prelude(void)
{
    char shell[PATH_MAX];
    read_link("/proc/self/exe", -1, shell);
    if (is_named(shell, "dash"))
        return PRELUDE("PWR");
    return is_named(shell, "zsh") ? PRELUDE("TRAP") : NULL;
}

void prelude_begin(const char *script)
{
    prelude = own_prelude();
    int fd = prelude ? open(script, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    read_link("/proc/self/fd/", fd, script_path);
    close(fd);
}

/* Only where the command has traps, since one keeps a shell from becoming its last program. */
void prelude_put_before(char **command)
{
    static char buffer[SHELL_TEXT_SIZE];
    struct text text = {buffer, 0, sizeof buffer};
    const char *first = *command && strstr(*command, "trap ") ? own_prelude() : NULL;
    if (!first || strlen(first) + strlen(*command) >= sizeof buffer)
        return;
    text_add(&text, first);
    text_add(&text, *command);
    *command = buffer;
}

void prelude_note_opening(const char *file)
{
    if (is_leaving || strcmp(file, LEAVING) != 0)
        return;
    is_leaving = true;
    rerun_note_exit_trap();
}

bool runs_exit_trap(void)
{
    return is_leaving || bash_runs_exit_trap();
}

/* An older zsh reads its script with stdio, so that the prelude stays unread. */
static bool is_script(int fd)
{
    char path[PATH_MAX];
    read_link("/proc/self/fd/", fd, path);
    return fd >= FIRST_SCRIPT_FD && path[0] && strcmp(path, script_path) == 0;
}

EXPORT ssize_t read(int fd, void *buf, size_t nbytes)
{
    extern ssize_t __read(int, void *, size_t);
    bash_sow(); /* the first thing that it reads is a script */
    size_t size = prelude ? strlen(prelude) : 0;
    if (size == 0 || nbytes < size || !is_script(fd))
        return __read(fd, buf, nbytes);
    memcpy(buf, prelude, size); /* NOLINT(bugprone-not-null-terminated-result) */
    prelude = NULL;
    return (ssize_t)size;
}
