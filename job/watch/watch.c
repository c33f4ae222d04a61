/* The calls of the C library that the watch stands in front of. */
#include "watch/watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a shell that has not loaded it, nothing else can have been preloaded with its help either. */
#pragma weak dlsym

enum {
    LONGEST_ARGUMENT = 8192, /* the text of sh -c */
    MAX_ARGUMENTS = 6,
    STAGE_WORDS = 4,
};

typedef int spawner(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                    const posix_spawnattr_t *attributes, char *const arguments[],
                    char *const environment[]);

static struct {
    bool active;   /* in a shell */
    bool hands_on; /* in a wrapper */
    struct shell shell;
    runner *execve;
    spawner *spawn;
} watch;

void *next_function(const char *name)
{
    return dlsym ? dlsym(RTLD_NEXT, name) : NULL;
}

/* Its script is its first operand, or else its input. Returns the operand; or NULL. */
static const char *find_script(const char *cwd, char *const arguments[])
{
    struct text path = {watch.shell.script, 0, sizeof watch.shell.script};
    const char *operand = NULL;
    for (char *const *at = arguments + 1; *at && !operand; at++) {
        const char *word = *at;
        bool is_short = (word[0] == '-' || word[0] == '+') && word[1] != '-';
        if (is_short && strchr(word, 'c'))
            return NULL;
        if (is_short && strchr(word, 's'))
            break;
        if (is_short && strpbrk(word, "oO") && at[1])
            at++;
        else if (!is_short && word[0] != '-')
            operand = word;
    }
    if (!operand) {
        syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/fd/0", path.data, path.capacity - 1);
    } else if (!is_named(operand, CX_SPOOLED_SCRIPT)) { /* which stays as it is */
        text_add(&path, operand[0] == '/' ? "" : cwd);
        text_add(&path, "/");
        text_add(&path, operand);
    }
    return operand;
}

static void begin_shell(char *const arguments[], const char *table)
{
    struct shell *shell = &watch.shell;
    struct text lines = {shell->lines, strlen(shell->lines), sizeof shell->lines};
    char cwd[PATH_MAX] = "/";
    syscall(SYS_getcwd, cwd, sizeof cwd);
    text_put(&lines, "shell", cwd, sizeof cwd);
    for (int i = 0; i < MAX_ARGUMENTS && arguments[i]; i++)
        text_put(&lines, "argument", arguments[i], LONGEST_ARGUMENT);
    memset(shell->script, 0, sizeof shell->script);
    const char *script = cx_is_shell(arguments[0]) ? find_script(cwd, arguments) : NULL;
    if (script)
        prelude_begin(script);
    watch.active = lines.size < SHELL_TEXT_SIZE / 2 && commands_begin(table, shell);
}

__attribute__((constructor)) static void begin(int count, char **arguments, char **environment)
{
    *(void **)&watch.execve = next_function("execve");
    *(void **)&watch.spawn = next_function("posix_spawn");
    bash_begin(&watch.shell);
    if (count < 1)
        return;
    bool is_wrapper = cx_is_wrapper(arguments[0]);
    const char *table = variables_take(environment, &watch.shell, is_wrapper);
    watch.hands_on = watch.shell.dir[0] && is_wrapper;
    if (watch.shell.dir[0] && (cx_is_shell(arguments[0]) || cx_is_find(arguments[0])))
        begin_shell(arguments, table);
    if (watch.active) {
        pipes_take_over();
        rerun_enter(&watch.shell, environment);
    }
    if (watch.active && count > 2 && strcmp(arguments[1], "-c") == 0)
        prelude_put_before(&arguments[2]);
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
    int saved = errno;
    if (command && !command->is_kept)
        pipes_note_end(command);
    if (command) {
        rerun_note_ending(command, own_status);
        command_end(&watch.shell, command, own_status);
        command_remove(command);
    }
    if (watch.active && has_ended)
        rerun_note_end(pid, own_status);
    errno = saved;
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

EXPORT int pipe(int pipedes[2])
{
    if (watch.active)
        pipes_begin();
    return (int)syscall(SYS_pipe2, pipedes, 0);
}

static int run(const char *path, char *const arguments[], char *const environment[])
{
    if (watch.execve)
        return watch.execve(path, arguments, environment);
    return (int)syscall(SYS_execve, path, arguments, environment);
}

/* The other arguments of the posix_spawn() under way. A shell has only one thread. */
static struct {
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
} spawning;

static int spawn(const char *path, char *const arguments[], char *const environment[])
{
    return watch.spawn(spawning.pid, path, spawning.actions, spawning.attributes, arguments,
                       environment);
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

/* Fills in `command`, and then runs it. */
static int run_command(const struct start *start, struct command *command)
{
    struct text text = {command->text, 0, sizeof command->text};
    char line[CX_FIRST_LINE_SIZE];
    char *const *words = start->arguments;
    bool has_srun = false;
    memset(command, 0, offsetof(struct command, text) + 1);
    command->pid = getpid();
    bash_put_frames(&text);
    for (int i = 0; words[i] && i < CX_WATCH_WORDS; i++) {
        text_put(&text, "word", words[i], CX_WATCH_WORD_SIZE);
        has_srun |= is_named(words[i], "srun");
    }
    command->hash = text_hash(command->text);
    command->run = command_count_run(command->hash);
    text_put_number(&text, "run", command->run);
    command->started_ms = command_clock();
    bool is_shell = cx_leads_to_shell(start->path, words) || is_stage_of_shell(start->path, words);
    if (start->run != spawn) {
        command->is_shell = is_shell;
        command->pipe_watch = pipes_watch_output();
        if (is_shell)
            pipes_lend(start->path);
        rerun_note_start(&watch.shell, start, command, is_shell || has_srun);
    }
    if (is_shell || has_srun)
        return run_with_callers(&watch.shell, start, command->text, is_shell);
    const char *interpreter =
        words[0] && strchr(words[0], '/') ? cx_interpreter(words[0], line) : "";
    if (interpreter[0])
        text_put(&text, "interpreter", interpreter, sizeof line);
    return start->run(start->path, words, start->environment);
}

static int replace_process(const struct start *start)
{
    char *const *words = start->arguments;
    if (watch.hands_on && start->environment && cx_leads_to_shell(start->path, words))
        return run_with_callers(&watch.shell, start, "", true);
    struct command *command = watch.active && start->environment ? command_add(getpid()) : NULL;
    if (!command)
        return start->run(start->path, words, start->environment);
    run_command(start, command);
    int failure = errno;
    if (failure == ENOEXEC && bash_is_here()) {
        /* bash runs a script that has no #! line in this very process, without an exec. */
        struct shell *shell = &watch.shell;
        text_add(&(struct text){shell->lines, strlen(shell->lines), sizeof shell->lines},
                 command->text);
        begin_shell((char *[]){"bash", (char *)start->path, NULL}, NULL);
    } else if (failure != ENOEXEC && words[0] && strchr(words[0], '/')) {
        text_put_number(&(struct text){command->text, strlen(command->text), sizeof command->text},
                        "missing", 1);
    } else {
        command_remove(command);
    }
    errno = failure;
    return -1;
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return replace_process(&(struct start){run, path, argv, envp});
}

/* tcsh starts its commands with this. */
EXPORT int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

/* And wrappers and find with this. */
EXPORT int execvp(const char *file, char *const argv[])
{
    return replace_process(&(struct start){execvpe, file, argv, environ});
}

/* ksh starts its commands with this, and reaps none until it has noted the pid. */
EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    if (!watch.active || !watch.spawn || !pid || !envp)
        return (watch.spawn ? watch.spawn : posix_spawnp)(pid, path, file_actions, attrp, argv,
                                                          envp);
    struct command command = {0};
    spawning.pid = pid;
    spawning.actions = file_actions;
    spawning.attributes = attrp;
    int failure = run_command(&(struct start){spawn, path, argv, envp}, &command);
    struct command *slot = failure == 0 ? command_add(*pid) : NULL;
    if (slot) {
        command.pid = *pid;
        *slot = command;
        rerun_note_start(&watch.shell, &(struct start){NULL, path, argv, envp}, slot, false);
    }
    return failure;
}
