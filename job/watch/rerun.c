/* In an attempt that follows another: tells the batch shepherd which commands run, and has
 * clustrix-restore keep and put back the files that the script would empty. node/watch.h has the
 * names in the attempt's awaited/. */
#undef _FORTIFY_SOURCE /* which defines open() */
#include "watch/watch.h"

#include "format/checkpoint.h"
#include "node/journal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NAMED_WORDS = 12,
    PLACE_SIZE = SHELL_TEXT_SIZE / 2 + PATH_MAX + COMMAND_TEXT_SIZE,
};

static struct {
    char awaited[PATH_MAX]; /* "" in a first attempt */
    char attempt[PATH_MAX];
    struct cx_journal journal;
    char appends[PATH_MAX]; /* CX_WATCH_APPENDS */
    char stretch[PATH_MAX]; /* CX_WATCH_STRETCH */
    const struct shell *shell;
    bool is_in_task;
    bool is_in_stage;
    pid_t first_pid; /* nobody that is watched may be there to reap it */
} rerun;

static int open_plainly(const char *path, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static bool is_later_rank(char *const environment[])
{
    static const char *const names[] = {"SLURM_PROCID=", "OMPI_COMM_WORLD_RANK=", "PMI_RANK="};
    for (; *environment; environment++)
        for (size_t i = 0; i < sizeof names / sizeof *names; i++)
            if (strncmp(*environment, names[i], strlen(names[i])) == 0 &&
                strcmp(*environment + strlen(names[i]), "0") != 0)
                return true;
    return false;
}

static void name_own_file(char file[PATH_MAX], const char *kind, char *const environment[])
{
    static const char name[] = "CLUSTRIX_CHECKPOINT=";
    struct text path = {file, 0, PATH_MAX};
    while (*environment && strncmp(*environment, name, sizeof name - 1) != 0)
        environment++;
    const char *slash = *environment ? strrchr(*environment, '/') : NULL;
    text_add(&path, rerun.attempt);
    text_add(&path, kind);
    text_add(&path, slash ? slash + 1 : "");
}

void rerun_enter(const struct shell *shell, char *const environment[])
{
    struct text awaited = {rerun.awaited, 0, sizeof rerun.awaited};
    text_add(&(struct text){rerun.attempt, 0, sizeof rerun.attempt}, shell->dir);
    char *name = strrchr(rerun.attempt, '/');
    if (!name)
        return;
    *name = '\0';
    name_own_file(rerun.appends, "/" CX_WATCH_APPENDS, environment);
    name_own_file(rerun.stretch, "/" CX_WATCH_STRETCH, environment);
    rerun.shell = shell;
    rerun.first_pid = getpid();
    rerun.is_in_stage = !strstr(rerun.stretch, CX_WATCH_STRETCH CX_CHECKPOINT_STEM);
    for (char *const *entry = environment; *entry; entry++)
        rerun.is_in_task |= strcmp(*entry, CX_TASK_VARIABLE "=1") == 0;
    if (!cx_journal_find(&rerun.journal, rerun.attempt))
        return;
    text_add(&awaited, rerun.attempt);
    text_add(&awaited, "/" CX_WATCH_AWAITED);
    if (is_later_rank(environment))
        rerun.journal.path[0] = '\0';
}

static bool is_awaited(const char *prefix, int64_t number)
{
    char buffer[PATH_MAX + 32] = "";
    struct text path = {buffer, 0, sizeof buffer};
    text_add(&path, rerun.awaited);
    text_add(&path, "/");
    text_add(&path, prefix);
    text_add_number(&path, number);
    return syscall(SYS_faccessat, AT_FDCWD, buffer, F_OK) == 0;
}

static bool is_marked(const char *name)
{
    char buffer[PATH_MAX + 32] = "";
    struct text path = {buffer, 0, sizeof buffer};
    text_add(&path, rerun.attempt);
    text_add(&path, name);
    return syscall(SYS_faccessat, AT_FDCWD, buffer, F_OK) == 0;
}

/* The script's next line must not build on a wrong answer. The teardown continues the shell, for
 * its traps. */
static void halt_if_objected(void)
{
    if (!is_marked("/" CX_OBJECTION) || is_marked("/" CX_CLOSED))
        return;
    /* The teardown would wait for a pipe's reader to end by itself. */
    close(STDIN_FILENO);
    open_plainly("/dev/null", O_RDONLY, 0);
    syscall(SYS_kill, getpid(), SIGSTOP);
}

/* No handler of the shell's may run meanwhile, since it would reap our child. */
static int call_helper(const char *verb, const char *subject, const char *script,
                       char *const words[], char *const environment[])
{
    char pid[24] = "";
    char program[] = CX_RESTORE;
    char *arguments[CX_WATCH_WORDS + 7] = {program, (char *)verb,    rerun.attempt,
                                           pid,     (char *)subject, (char *)script};
    int status = 0;
    sigset_t all;
    sigset_t before;
    text_add_number(&(struct text){pid, 0, sizeof pid}, getpid());
    for (int i = 0; words && words[i] && i < CX_WATCH_WORDS; i++)
        arguments[i + 6] = words[i];
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0) {
        syscall(SYS_execve, CX_RESTORE, arguments, environment);
        syscall(SYS_exit, 1);
    }
    if (child > 0)
        wait4(child, &status, 0, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    halt_if_objected();
    return status;
}

/* For a call by the shell itself, whose variables are not at hand. */
static int call_in_stretch(const char *verb, const char *subject, const char *script,
                           char *const words[])
{
    char checkpoint[PATH_MAX] = "CLUSTRIX_CHECKPOINT=";
    if (rerun.stretch[0])
        text_add(&(struct text){checkpoint, strlen(checkpoint), sizeof checkpoint},
                 rerun.stretch + strlen(rerun.attempt) + strlen("/" CX_WATCH_STRETCH));
    return call_helper(verb, subject, script, words, (char *[]){checkpoint, NULL});
}

static void note_used(char *const words[])
{
    if (rerun.stretch[0] && used_has_new(rerun.stretch, words))
        call_in_stretch("use", "", "", words);
}

/* Returns whether an earlier attempt may have noted it instead. */
static bool note_named(char *const words[], struct command *command)
{
    /* What a trap has appended is taken back, unless these notes show that it was handed on. */
    bool is_leaving = runs_exit_trap();
    if (!rerun.stretch[0] || (commands_count_start() > CX_WATCH_NAMING_COMMANDS && !is_leaving))
        return false;
    if (rerun.awaited[0] && !(is_leaving && is_marked("/" CX_CLOSED)) &&
        !is_marked("/" CX_WATCH_CAUGHT_UP))
        return !rerun.is_in_task;
    first_pass_note_command(rerun.attempt, words, rerun.is_in_task && !is_leaving);
    command->is_noted = !rerun.is_in_task && !rerun.is_in_stage && getpid() != rerun.first_pid;
    if (command->is_noted)
        first_pass_note_launch(rerun.attempt, words, rerun.shell->script);
    return false;
}

enum file_state {
    FILE_OTHER,
    FILE_OF_EARLIER_ATTEMPT,
    FILE_AWAITED,
};

static enum file_state judge_file(int fd, char path[PATH_MAX])
{
    struct stat status;
    if (!cx_journal_examine(fd, &status) || !S_ISREG(status.st_mode))
        return FILE_OTHER;
    read_link("/proc/self/fd/", fd, path);
    if (is_awaited(CX_WATCH_LOG, text_hash(path)))
        return FILE_OTHER;
    if (is_awaited("", text_hash(path)))
        return FILE_AWAITED;
    return cx_journal_is_earlier(&rerun.journal, &status) ? FILE_OF_EARLIER_ATTEMPT : FILE_OTHER;
}

static bool needs_helper(char *const words[])
{
    static const char *const overwriters[] = {"tee", "rm",    "truncate", "cp",
                                              "mv",  "rsync", "find",     "shuf"};
    char path[PATH_MAX];
    for (size_t i = 0; i < sizeof overwriters / sizeof *overwriters; i++)
        if (is_named(words[0], overwriters[i]))
            return true;
    if (cx_is_packer(words[0]) || is_awaited(CX_WATCH_BESIDE, text_hash("")))
        return true;
    for (int i = 0; words[i] && i < NAMED_WORDS; i++) {
        const char *word = cx_word_path(words[i]);
        const char *slash = strrchr(word, '/');
        if (word[0] != '-' && is_awaited("", text_hash(slash && slash[1] ? slash + 1 : word)))
            return true;
    }
    return judge_file(STDOUT_FILENO, path) != FILE_OTHER;
}

static bool is_piped(void)
{
    struct stat output;
    return cx_journal_examine(STDOUT_FILENO, &output) && S_ISFIFO(output.st_mode) &&
           is_output_apart();
}

static bool prints_to_log(void)
{
    char path[PATH_MAX];
    read_link("/proc/self/fd/", STDOUT_FILENO, path);
    return is_awaited(CX_WATCH_LOG, text_hash(path));
}

/* Puts where the shell is. Returns how many listings there have been at that place, or 0 if this
 * one is not followed. */
static int put_listing(struct text *place, const char *word)
{
    if (!rerun.shell || rerun.is_in_task)
        return 0;
    text_add(place, rerun.shell->lines);
    text_put(place, "script", rerun.shell->script, PATH_MAX);
    bash_put_frames(place);
    int count = commands_count_listing(text_hash(place->data) + text_hash(word));
    return count <= CX_WATCH_LISTINGS ? count : 0;
}

/* Or the name of a file. */
static bool may_print_seed(char *const words[])
{
    bool is_clock = is_named(words[0], "date") && words[1] && !strchr(words[1], ' ');
    return (is_clock || is_named(words[0], "shuf") || is_named(words[0], "od") ||
            is_named(words[0], "readlink")) &&
           is_piped();
}

/* Whether the command lists files or prints a seed, and that has been done in its place. */
static bool is_done_for_it(const struct start *start)
{
    char *const *words = start->arguments;
    bool lists = cx_is_find(words[0]) || (is_named(words[0], "ls") && is_output_apart());
    if (!lists && !may_print_seed(words))
        return false;
    char place[PLACE_SIZE];
    place[0] = '\0';
    return put_listing(&(struct text){place, 0, sizeof place}, words[0]) > 0 &&
           call_helper(lists ? "lister" : "seed", start->path, place, words, start->environment) ==
               W_EXITCODE(CX_RESTORE_DONE, 0);
}

/* The lines of an inner shell start with those of the outer one and of its command. Returns how
 * many shells there are. */
static int put_places(struct text *line, const struct shell *shell, const struct command *command)
{
    int depth = 0;
    uint32_t hash = 0;
    for (const char *at = shell->lines; *at; hash = hash * 31 + (unsigned char)*at++)
        if ((at == shell->lines || at[-1] == '\t') &&
            strncmp(at, "shell=", strlen("shell=")) == 0 && depth++ > 0)
            text_put_number(line, "above", hash);
    for (const char *at = command->text; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    text_put_number(line, "place", hash);
    return depth;
}

/* A trap removes what finished stages have left. And the helper takes only so many words at once.
 */
static void keep_removed(const struct start *start)
{
    char *const *words = start->arguments;
    bool is_rm = is_named(words[0], "rm");
    if (!rerun.stretch[0] || (!is_rm && !cx_is_find(words[0])))
        return;
    bool is_closed = is_marked("/" CX_CLOSED);
    if (is_closed)
        call_helper("remove", start->path, "", words, start->environment);
    int count = 0;
    while (words[count])
        count++;
    for (int at = CX_WATCH_WORDS; is_rm && at < count && (is_closed || rerun.awaited[0]);
         at += CX_WATCH_WORDS - 1) {
        char *part[CX_WATCH_WORDS + 1] = {words[0]};
        for (int i = 1; i < CX_WATCH_WORDS && at + i - 1 < count; i++)
            part[i] = words[at + i - 1];
        call_helper("remove", start->path, "", part, start->environment);
    }
}

void rerun_note_exit_trap(void)
{
    if (rerun.appends[0] && is_marked("/" CX_CLOSED))
        first_pass_note_exit_trap(rerun.attempt);
}

void rerun_note_start(const struct shell *shell, const struct start *start, struct command *command,
                      bool encloses)
{
    char buffer[COMMAND_TEXT_SIZE + 6 * PATH_MAX];
    char cwd[PATH_MAX] = "/";
    struct text line = {buffer, 0, sizeof buffer};
    bool is_repeated = false;
    bool has_diverted = start->run && divert_has_begun();
    if (has_diverted)
        divert_take_back(rerun.awaited, false);
    if (start->run && start->arguments[0]) { /* or else it is running already */
        note_used(start->arguments);
        is_repeated = note_named(start->arguments, command);
        keep_removed(start);
        if (rerun.appends[0] && runs_exit_trap())
            first_pass_note_trap_tee(rerun.attempt, start->arguments);
        if (is_done_for_it(start))
            syscall(SYS_exit_group, 0);
    }
    if (!rerun.awaited[0] || !start->arguments[0])
        return;
    int status =
        start->run && (is_repeated || has_diverted || needs_helper(start->arguments))
            ? call_helper("begin", start->path, shell->script, start->arguments, start->environment)
            : 0;
    if (status == W_EXITCODE(CX_RESTORE_DONE, 0))
        syscall(SYS_exit_group, 0);
    bool logs = rerun.journal.path[0] && prints_to_log();
    uint32_t hash = text_hash_command(start->arguments);
    if (status == W_EXITCODE(CX_RESTORE_DIVERT, 0))
        divert_command(rerun.awaited, start->arguments);
    if (!rerun.journal.path[0])
        return;
    syscall(SYS_getcwd, cwd, sizeof cwd);
    text_put_number(&line, "start", command->pid);
    int depth = put_places(&line, shell, command);
    text_put_number(&line, "depth", depth);
    text_put_number(&line, "encloses", encloses);
    text_put_number(&line, "piped", is_piped());
    text_put_number(&line, "logs", logs);
    text_put_number(&line, "command", hash);
    text_put(&line, "cwd", cwd, sizeof cwd);
    text_put(&line, "path", start->path, sizeof cwd);
    text_put(&line, "script", shell->script, sizeof cwd);
    text_add(&line, command->text);
    text_add(&line, "\n");
    cx_journal_write(rerun.journal.path, buffer, true);
}

/* One that the script has ended by itself is done with. */
void rerun_note_ending(const struct command *command, int status)
{
    if (command->is_noted)
        first_pass_note_end(rerun.attempt, command->pid, command->killed ? 0 : status);
}

void rerun_note_end(pid_t pid, int status)
{
    char in_task[] = CX_TASK_VARIABLE "=1";
    char buffer[64] = "";
    struct text line = {buffer, 0, sizeof buffer};
    if (!rerun.awaited[0])
        return;
    text_put_number(&line, "end", pid);
    text_put_number(&line, "status", status);
    text_add(&line, "\n");
    cx_journal_write(rerun.journal.path, buffer, true);
    line.size = 0;
    text_add_number(&line, pid);
    bool ends_diversion = divert_has_begun() && is_marked("/" CX_WATCH_CAUGHT_UP);
    if (ends_diversion)
        divert_take_back(rerun.awaited, true);
    if (ends_diversion || is_awaited(CX_WATCH_PID, pid))
        call_helper("end", buffer, NULL, NULL, (char *[]){rerun.is_in_task ? in_task : NULL, NULL});
    else if (rerun.journal.path[0])
        halt_if_objected();
}

/* In every attempt: a stage that runs meanwhile must not take this for its own writing. */
static void count_value_opening(const char *file)
{
    size_t size = strlen(rerun.attempt);
    if (!size || strncmp(file, rerun.attempt, size) != 0 || strcmp(file + size, "/" CX_VALUE) != 0)
        return;
    int fd = open_plainly(rerun.appends, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0) {
        syscall(SYS_write, fd, "+", 1);
        close(fd);
    }
}

static int open_file(const char *file, int flags, va_list more)
{
    char path[PATH_MAX];
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(more, mode_t) : 0;
    if (rerun.appends[0])
        prelude_note_opening(file);
    int fd = rerun.awaited[0] ? open_plainly(file, O_PATH | O_CLOEXEC, 0) : -1;
    if (fd >= 0) {
        enum file_state state = judge_file(fd, path);
        close(fd);
        if (state != FILE_OTHER &&
            (flags & O_TRUNC || (flags & O_APPEND && !is_awaited(CX_WATCH_SEEN, text_hash(path)))))
            call_helper(flags & O_TRUNC ? "keep" : "append", path, NULL, NULL, (char *[]){NULL});
        else if (state == FILE_AWAITED && (flags & O_ACCMODE) == O_RDONLY &&
                 !is_marked("/" CX_WATCH_CAUGHT_UP))
            call_in_stretch("read", "", "", (char *[]){"<", path, NULL});
        if (state != FILE_OTHER && (flags & O_ACCMODE) == O_RDONLY &&
            is_awaited(CX_WATCH_BESIDE, text_hash("")))
            call_helper("beside", path, "", (char *[]){"<", path, NULL}, (char *[]){NULL});
    }
    if ((flags & O_ACCMODE) == O_RDONLY || flags & O_APPEND)
        note_used((char *[]){flags & O_APPEND ? CX_WATCH_APPENDER : "<", (char *)file, NULL});
    fd = open_plainly(file, flags, mode);
    if (fd >= 0 && flags & (O_APPEND | O_TRUNC))
        count_value_opening(file);
    if (fd >= 0 && flags & O_APPEND && rerun.appends[0])
        first_pass_note_opening(rerun.attempt, fd);
    if (fd >= 0 && flags & O_APPEND && rerun.awaited[0] && !rerun.is_in_task &&
        !is_marked("/" CX_WATCH_CAUGHT_UP))
        divert_descriptor(rerun.awaited, fd);
    return fd;
}

EXPORT int open(const char *file, int oflag, ...)
{
    va_list more;
    va_start(more, oflag);
    int fd = open_file(file, oflag, more);
    va_end(more);
    return fd;
}

EXPORT int open64(const char *file, int oflag, ...) __attribute__((alias("open")));

/* Gives a directory that has only what a pattern is to match, if this one has more. */
static bool find_stand_in(const char *directory, char stand_in[PATH_MAX])
{
    char place[PLACE_SIZE] = "";
    struct text path = {stand_in, 0, PATH_MAX};
    int count = put_listing(&(struct text){place, 0, sizeof place}, "");
    text_add(&path, rerun.attempt);
    text_add(&path, "/" CX_WATCH_AWAITED "/" CX_WATCH_LISTING);
    text_add_number(&path, (int64_t)text_hash(place) * CX_WATCH_LISTINGS + count);
    /* Where the job cannot write, it has left nothing. */
    return count > 0 && syscall(SYS_faccessat, AT_FDCWD, directory, W_OK) == 0 &&
           call_in_stretch("list", directory, place, (char *[]){stand_in, NULL}) ==
               W_EXITCODE(CX_RESTORE_DONE, 0);
}

EXPORT DIR *opendir(const char *name)
{
    char stand_in[PATH_MAX] = "";
    int saved = errno;
    if (find_stand_in(name, stand_in))
        name = stand_in;
    errno = saved;
    int fd = open_plainly(name, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC, 0);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !directory)
        close(fd);
    return directory;
}
