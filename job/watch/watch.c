/* The calls of the C library that the watch stands in front of, and its reports. */
#include "watch/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define PRELOAD "LD_PRELOAD"

/* In a shell that has not loaded it, nothing else can have been preloaded with its help either. */
#pragma weak dlsym

enum {
    SHELL_TEXT_SIZE = 32768, /* this shell and its callers */
    LONGEST_ARGUMENT = 8192, /* the text of sh -c */
    MAX_ARGUMENTS = 6,
    STAGE_WORDS = 4,
};

typedef int runner(const char *path, char *const arguments[], char *const environment[]);

static struct {
    bool active;   /* in a shell */
    bool hands_on; /* in a wrapper */
    char dir[PATH_MAX];
    char lines[SHELL_TEXT_SIZE];
    runner *execve;
} watch;

static int64_t now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static char *value_of(char *entry, const char *name)
{
    size_t size = strlen(name);
    return strncmp(entry, name, size) == 0 && entry[size] == '=' ? entry + size + 1 : NULL;
}

/* Leaves the environment as it would have been without the watch. */
static void take_variables(char **environment, struct text *lines)
{
    char **kept = environment;
    for (char **entry = environment; *entry; entry++) {
        char *preload = value_of(*entry, PRELOAD);
        char *ours = preload ? strstr(preload, CX_WATCH) : NULL;
        if (value_of(*entry, CX_WATCH_DIR_VARIABLE))
            text_add(&(struct text){watch.dir, 0, sizeof watch.dir},
                     value_of(*entry, CX_WATCH_DIR_VARIABLE));
        else if (value_of(*entry, CX_WATCH_CALLERS_VARIABLE))
            text_add(lines, value_of(*entry, CX_WATCH_CALLERS_VARIABLE));
        else if (!ours || ours != preload)
            *kept++ = *entry;
        if (ours && ours != preload)
            ours[-1] = '\0';
    }
    while (*kept)
        *kept++ = NULL;
}

static bool is_named(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, name) == 0;
}

static void put_shell(struct text *lines, char *const arguments[])
{
    char cwd[PATH_MAX] = "/";
    syscall(SYS_getcwd, cwd, sizeof cwd);
    text_put(lines, "shell", cwd, sizeof cwd);
    for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++)
        text_put(lines, "argument", arguments[i], LONGEST_ARGUMENT);
}

__attribute__((constructor)) static void begin(int count, char **arguments, char **environment)
{
    struct text lines = {watch.lines, 0, sizeof watch.lines};
    if (dlsym)
        *(void **)&watch.execve = dlsym(RTLD_NEXT, "execve");
    if (count < 1)
        return;
    take_variables(environment, &lines);
    watch.hands_on = watch.dir[0] && cx_is_wrapper(arguments[0]);
    if (watch.hands_on)
        return;
    put_shell(&lines, arguments);
    bool has_room = lines.size < SHELL_TEXT_SIZE / 2;
    watch.active = has_room && watch.dir[0] && cx_is_shell(arguments[0]) && commands_begin();
}

static void write_lines(int fd, const char *lines)
{
    if (write(fd, lines, strlen(lines)) < 0)
        return; /* the shepherd takes an empty report for a failure */
}

static void report(const struct command *command, pid_t pid, int status)
{
    char buffers[3][PATH_MAX + 64];
    struct text draft = {buffers[0], 0, sizeof buffers[0]};
    struct text path = {buffers[1], 0, sizeof buffers[1]};
    struct text end = {buffers[2], 0, sizeof buffers[2]};
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    text_add(&path, watch.dir);
    text_add(&path, "/");
    text_add_number(&path, (int64_t)time.tv_sec * 1000000000 + time.tv_nsec);
    text_add(&path, "-");
    text_add_number(&path, pid);
    text_add(&draft, path.data);
    text_add(&draft, CX_WATCH_DRAFT_SUFFIX);
    text_put_number(&end, "status", status);
    text_put_number(&end, "ms", now_ms() - command->started_ms);
    text_put_number(&end, "pid", pid);
    text_put_number(&end, "killed", command->killed);

    syscall(SYS_mkdirat, AT_FDCWD, watch.dir, 0700);
    int fd = open(draft.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    write_lines(fd, watch.lines);
    write_lines(fd, command->text);
    write_lines(fd, end.data);
    close(fd);
    rename(draft.data, path.data);
}

/* Only spares the file system the failures of small commands; the shepherd decides. */
static bool may_be_work(const struct command *command, int status)
{
    static const char *const signs[] = {"srun",     "mpi",      "python", "gmx",   "xargs",
                                        "torchrun", "=stage\t", "=-m\t",  ".py\t", ".R\t",
                                        ".r\t",     ".jl\t",    ".pl\t",  ".js\t", ".jar\t"};
    if (WIFSIGNALED(status) || WEXITSTATUS(status) > 128)
        return WTERMSIG(status) != SIGPIPE;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(command->text, signs[i]))
            return true;
    return now_ms() - command->started_ms >= CX_WORK_MS;
}

static pid_t reap(pid_t wanted, int *status, int options, struct rusage *usage)
{
    int own_status = 0;
    pid_t pid = wait4(wanted, &own_status, options, usage);
    if (pid <= 0)
        return pid;
    if (status)
        *status = own_status;
    bool has_ended = WIFEXITED(own_status) || WIFSIGNALED(own_status);
    struct command *command = watch.active && has_ended ? command_find(pid) : NULL;
    if (command) {
        int saved = errno;
        if (own_status != 0 && may_be_work(command, own_status))
            report(command, pid, own_status);
        command_remove(command);
        errno = saved;
    }
    return pid;
}

EXPORT pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    return reap(pid, stat_loc, options, NULL);
}

EXPORT pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    return reap(-1, stat_loc, options, usage);
}

EXPORT int kill(pid_t pid, int sig)
{
    bool ends = sig == SIGTERM || sig == SIGKILL || sig == SIGINT || sig == SIGHUP;
    struct command *command = watch.active && ends && pid > 0 ? command_find(pid) : NULL;
    if (command)
        command->killed = true;
    return (int)syscall(SYS_kill, pid, sig);
}

/* bash makes this call before it starts any command, and never in a signal handler. */
EXPORT pid_t fork(void)
{
    extern pid_t __fork(void);
    if (watch.active)
        bash_set_trap();
    return __fork();
}

static int run(const char *path, char *const arguments[], char *const environment[])
{
    if (watch.execve)
        return watch.execve(path, arguments, environment);
    return (int)syscall(SYS_execve, path, arguments, environment);
}

/* Hands the watch on to a shell, or else tells an srun where it stands. */
static int run_with_callers(runner *start, const char *path, char *const arguments[],
                            char *const environment[], const char *command, bool is_shell)
{
    char buffers[2][2 * PATH_MAX];
    char lines[SHELL_TEXT_SIZE / 2 + COMMAND_TEXT_SIZE + 64];
    struct text preload = {buffers[0], 0, sizeof buffers[0]};
    struct text dir = {buffers[1], 0, sizeof buffers[1]};
    struct text callers = {lines, 0, sizeof lines};
    size_t count = 0;
    while (environment[count])
        count++;
    char **entries = __builtin_alloca((count + 4) * sizeof *entries);
    char **end = entries;
    text_add(&preload, is_named(path, "clustrix") ? CX_WATCH_STAGE_VARIABLE "=" : PRELOAD "=");
    for (size_t i = 0; i < count; i++) {
        const char *theirs = is_shell ? value_of(environment[i], PRELOAD) : NULL;
        if (theirs && strlen(theirs) > PATH_MAX)
            return start(path, arguments, environment);
        if (theirs) {
            text_add(&preload, theirs);
            text_add(&preload, ":");
        } else if (!value_of(environment[i], CX_WATCH_SRUN_VARIABLE)) {
            *end++ = environment[i];
        }
    }
    text_add(&preload, CX_WATCH);
    text_add(&dir, CX_WATCH_DIR_VARIABLE "=");
    text_add(&dir, watch.dir);
    text_add(&callers, is_shell ? CX_WATCH_CALLERS_VARIABLE "=" : CX_WATCH_SRUN_VARIABLE "=");
    text_add(&callers, watch.lines);
    text_add(&callers, command);
    *end++ = callers.data;
    if (is_shell) {
        *end++ = preload.data;
        *end++ = dir.data;
    }
    *end = NULL;
    return start(path, arguments, entries);
}

/* clustrix stage NAME -- COMMAND... */
static bool is_stage_of_shell(const char *path, char *const arguments[])
{
    for (int i = 0; i <= STAGE_WORDS; i++)
        if (!arguments[i])
            return false;
    return is_named(path, "clustrix") && strcmp(arguments[1], "stage") == 0 &&
           cx_leads_to_shell(arguments[STAGE_WORDS], arguments + STAGE_WORDS);
}

/* bash runs a script that has no #! line in this very process, without an exec. */
static void become_shell(const struct command *command, const char *path)
{
    struct text lines = {watch.lines, strlen(watch.lines), sizeof watch.lines};
    text_add(&lines, command->text);
    put_shell(&lines, (char *[]){"bash", (char *)path, NULL});
    watch.active = lines.size < SHELL_TEXT_SIZE / 2;
    errno = ENOEXEC;
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    if (watch.hands_on && envp && cx_leads_to_shell(path, argv))
        return run_with_callers(run, path, argv, envp, "", true);
    struct command *command = watch.active && envp ? command_add(getpid()) : NULL;
    if (!command)
        return run(path, argv, envp);
    struct text text = {command->text, 0, sizeof command->text};
    bool has_srun = false;
    command->text[0] = '\0';
    command->killed = false;
    bash_put_frames(&text);
    for (int i = 0; argv[i] && i < CX_WATCH_WORDS; i++) {
        text_put(&text, "word", argv[i], CX_WATCH_WORD_SIZE);
        has_srun |= is_named(argv[i], "srun");
    }
    text_put_number(&text, "run", command_count_run(command->text));
    command->started_ms = now_ms();
    bool is_shell = cx_leads_to_shell(path, argv) || is_stage_of_shell(path, argv);
    if (is_shell || has_srun)
        run_with_callers(run, path, argv, envp, command->text, is_shell);
    else
        run(path, argv, envp);
    if (errno == ENOEXEC && bash_is_here())
        become_shell(command, path);
    else
        command_remove(command);
    return -1;
}

/* tcsh starts its commands with this. */
EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

/* And wrappers with this. */
EXPORT int execvp(const char *file, char *const argv[])
{
    if (watch.hands_on && environ && cx_leads_to_shell(file, argv))
        return run_with_callers(execvpe, file, argv, environ, "", true);
    return execvpe(file, argv, environ);
}
