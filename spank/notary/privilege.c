#include "notary/notary.h"

#include "base/number.h"
#include "format/fields.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MEMORY_CAP = 512 << 20
};

static int set_groups(const struct cx_list *facts)
{
    gid_t *groups = calloc(facts->count, sizeof *groups);
    if (!groups)
        return -1;
    size_t count = 0;
    for (size_t i = 0; i < facts->count; i++) {
        int64_t group = cx_number(cx_field_value(facts->items[i], "group"), UINT32_MAX - 1);
        if (group >= 0)
            groups[count++] = (gid_t)group;
    }
    int result = setgroups(count, groups);
    free(groups);
    return result;
}

static int become_owner(const struct cx_list *facts)
{
    int64_t uid = cx_number(cx_fields_get(facts, "uid"), UINT32_MAX - 1);
    int64_t gid = cx_number(cx_fields_get(facts, "gid"), UINT32_MAX - 1);
    if (uid < 0 || gid < 0)
        return -1;
    if (geteuid() != 0) /* a one-user cluster */
        return geteuid() == uid ? prctl(PR_SET_DUMPABLE, 0) : -1;
    /* Changing the effective id resets "dumpable" to the system's setting. The saved id is given up
     * last, so that there is no moment at which the user could attach. */
    if (set_groups(facts) < 0 || setresgid((gid_t)gid, (gid_t)gid, (gid_t)gid) < 0 ||
        setresuid((uid_t)uid, (uid_t)uid, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        setresuid((uid_t)uid, (uid_t)uid, (uid_t)uid) < 0)
        return -1;
    return uid != 0 && (setuid(0) == 0 || prctl(PR_GET_DUMPABLE) != 0) ? -1 : 0;
}

/* slurmstepd is shielded from the OOM killer, and what reads a user's files must not be. */
static int limit_memory(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    int result = cx_fd_write(fd, "0", 1) < 0 && geteuid() == 0 ? -1 : 0;
    cx_fd_close(fd);
#ifndef __SANITIZE_ADDRESS__ /* which reserves terabytes of addresses */
    if (setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_CAP, MEMORY_CAP}) < 0)
        return -1;
#endif
    return result;
}

pid_t fork_as_owner(const struct cx_list *facts)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    /* Standard output leads to slurmd's log, and is root's alone. */
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0 || dup2(nowhere, STDOUT_FILENO) < 0 || close(nowhere) < 0 ||
        limit_memory() < 0 || become_owner(facts) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
        getppid() != parent)
        _exit(EXIT_FAILURE);
    signal(SIGPIPE, SIG_IGN);
    return 0;
}
