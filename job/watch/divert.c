/* While a script repeats itself, what it appends to a file of an earlier attempt goes to a spool.
 * resume/diverted.c passes on what is new of it. */
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 256, /* bash keeps those that it has set aside below this */
    TEED = 4,
};

static bool has_diverted;

static void name_entry(char buffer[PATH_MAX], const char *awaited, const char *prefix,
                       const char *file)
{
    struct text path = {buffer, 0, PATH_MAX};
    text_add(&path, awaited);
    text_add(&path, "/");
    text_add(&path, prefix);
    text_add_number(&path, text_hash(file));
}

static bool find_spool(const char *awaited, int fd, char spool[PATH_MAX])
{
    char file[PATH_MAX];
    read_link("/proc/self/fd/", fd, file);
    name_entry(spool, awaited, CX_WATCH_DIVERTED, file);
    bool is_diverted = syscall(SYS_faccessat, AT_FDCWD, spool, F_OK) == 0;
    name_entry(spool, awaited, CX_WATCH_SPOOL, file);
    return is_diverted;
}

static bool is_appending(int fd)
{
    long flags = syscall(SYS_fcntl, fd, F_GETFL);
    return flags >= 0 && flags & O_APPEND;
}

static void replace(int fd, const char *path)
{
    int other = (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (other < 0)
        return;
    syscall(SYS_dup3, other, fd, syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    close(other);
}

void divert_descriptor(const char *awaited, int fd)
{
    char spool[PATH_MAX];
    if (!is_appending(fd) || !find_spool(awaited, fd, spool))
        return;
    replace(fd, spool);
    has_diverted = true;
}

void divert_command(const char *awaited, char *const words[])
{
    static char spools[TEED][PATH_MAX];
    divert_descriptor(awaited, STDOUT_FILENO);
    divert_descriptor(awaited, STDERR_FILENO);
    for (int i = 1, count = 0; cx_is_appending_tee(words) && words[i] && count < TEED; i++) {
        int fd = (int)syscall(SYS_openat, AT_FDCWD, words[i], O_PATH | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (find_spool(awaited, fd, spools[count]))
            ((char **)words)[i] = spools[count++];
        close(fd);
    }
}

bool divert_has_begun(void)
{
    return has_diverted;
}

void divert_take_back(const char *awaited, bool is_for_good)
{
    char path[PATH_MAX];
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        char link[PATH_MAX] = "";
        struct text table = {link, 0, sizeof link};
        if (!is_appending(fd))
            continue;
        read_link("/proc/self/fd/", fd, path);
        if (!strstr(path, "/" CX_WATCH_AWAITED "/" CX_WATCH_SPOOL))
            continue;
        text_add(&table, awaited);
        text_add(&table, strrchr(path, '/'));
        text_add(&table, CX_WATCH_SPOOL_LINK);
        replace(fd, link);
    }
    has_diverted &= !is_for_good;
}
