/* What a later attempt has to know of a first pass: CX_WATCH_NAMED and CX_WATCH_OPENINGS. */
#include "watch/watch.h"

#include "node/journal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    SCRIPT_DESCRIPTORS = 10 /* bash keeps its own above these */
};

static int open_notes(const char *attempt_dir, const char *name)
{
    const int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC;
    char buffer[PATH_MAX + NAME_MAX] = "";
    struct text path = {buffer, 0, sizeof buffer};
    text_add(&path, attempt_dir);
    text_add(&path, "/");
    text_add(&path, name);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, buffer, flags, 0600);
    char *slash = strrchr(buffer, '/');
    if (fd >= 0 || !slash)
        return fd;
    *slash = '\0';
    syscall(SYS_mkdirat, AT_FDCWD, buffer, 0700);
    *slash = '/';
    return (int)syscall(SYS_openat, AT_FDCWD, buffer, flags, 0600);
}

static void append(const char *attempt_dir, const char *name, const void *bytes, size_t size)
{
    struct stat status;
    int fd = open_notes(attempt_dir, name);
    if (fd < 0)
        return;
    if (cx_journal_examine(fd, &status) && status.st_size < CX_WATCH_NOTES_LIMIT)
        syscall(SYS_write, fd, bytes, size);
    close(fd);
}

static int64_t read_clock(void)
{
    struct timespec now = {0};
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_apart_from_errors(int fd)
{
    struct stat output;
    struct stat errors;
    return cx_journal_examine(fd, &output) &&
           !(cx_journal_examine(STDERR_FILENO, &errors) && errors.st_ino == output.st_ino);
}

bool is_output_apart(void)
{
    return is_apart_from_errors(STDOUT_FILENO);
}

static void note_opened(const char *attempt_dir, int fd, uint64_t inode)
{
    static uint64_t inodes[16];
    char path[PATH_MAX];
    char buffer[4 * PATH_MAX] = "";
    struct text line = {buffer, 0, sizeof buffer};
    uint64_t *noted = &inodes[inode % (sizeof inodes / sizeof *inodes)];
    if (*noted == inode)
        return;
    *noted = inode;
    read_link("/proc/self/fd/", fd, path);
    text_put(&line, "opened", path, sizeof path);
    append(attempt_dir, CX_WATCH_NAMED, buffer, line.size);
}

/* `path` is NULL for the start of the trap. */
static void note_leaving(const char *attempt_dir, const char *path, int64_t size)
{
    char buffer[4 * PATH_MAX] = "";
    struct text line = {buffer, 0, sizeof buffer};
    text_put_number(&line, "leaving", read_clock());
    if (path) {
        text_put_number(&line, "from", size);
        text_put(&line, "leaves", path, PATH_MAX);
    }
    append(attempt_dir, CX_WATCH_NAMED, buffer, line.size);
}

static void note_leaving_in(const char *attempt_dir, int fd)
{
    char path[PATH_MAX];
    struct stat status;
    if (!cx_journal_examine(fd, &status) || !S_ISREG(status.st_mode))
        return;
    read_link("/proc/self/fd/", fd, path);
    note_leaving(attempt_dir, path, status.st_size);
}

void first_pass_note_exit_trap(const char *attempt_dir)
{
    note_leaving(attempt_dir, NULL, 0);
    for (int fd = STDOUT_FILENO; fd < SCRIPT_DESCRIPTORS; fd++) {
        long flags = syscall(SYS_fcntl, fd, F_GETFL);
        if (flags >= 0 && (flags & O_ACCMODE) == O_WRONLY && is_apart_from_errors(fd))
            note_leaving_in(attempt_dir, fd);
    }
}

void first_pass_note_trap_tee(const char *attempt_dir, char *const words[])
{
    for (int i = 1; cx_is_appending_tee(words) && words[i] && i < CX_WATCH_WORDS; i++) {
        if (words[i][0] == '-')
            continue;
        syscall(SYS_mknodat, AT_FDCWD, words[i], S_IFREG | 0666, 0); /* as tee is about to */
        int fd = (int)syscall(SYS_openat, AT_FDCWD, words[i], O_PATH | O_CLOEXEC);
        if (fd < 0)
            continue;
        note_leaving_in(attempt_dir, fd);
        close(fd);
    }
}

void first_pass_note_opening(const char *attempt_dir, int fd)
{
    static int count;
    struct stat status;
    if (count == CX_WATCH_MOST_OPENINGS || !cx_journal_examine(fd, &status) ||
        !S_ISREG(status.st_mode))
        return;
    count++;
    struct cx_opening opening = {status.st_ino, (uint64_t)status.st_size, read_clock()};
    append(attempt_dir, CX_WATCH_OPENINGS, &opening, sizeof opening);
    note_opened(attempt_dir, fd, status.st_ino);
    if (runs_exit_trap())
        note_leaving_in(attempt_dir, fd);
}

static void put_open_file(struct text *line, const char *key, int fd)
{
    char path[PATH_MAX];
    struct stat status;
    if (!cx_journal_examine(fd, &status) || !S_ISREG(status.st_mode))
        return;
    read_link("/proc/self/fd/", fd, path);
    text_put_number(line, "written", status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
    text_put_number(line, "size", status.st_size);
    text_put(line, key, path, sizeof path);
}

static void put_file(struct text *line, const char *word)
{
    int fd = word[0] == '-' ? -1 : (int)syscall(SYS_openat, AT_FDCWD, word, O_PATH | O_CLOEXEC, 0);
    if (fd < 0)
        return;
    put_open_file(line, "file", fd);
    close(fd);
}

/* How many of its first words may name a file that it removes. */
static int count_removing_words(char *const words[])
{
    int count = 0;
    bool keeps = false;
    for (; words[count] && count < CX_WATCH_WORDS; count++)
        keeps |= words[count][0] == '-' && strpbrk(words[count], "cktl");
    if (is_named(words[0], "mv"))
        return count - 1;
    return is_named(words[0], "rm") || (cx_is_packer(words[0]) && !keeps) ? count : 0;
}

static void put_removed(struct text *line, char *const words[])
{
    char path[PATH_MAX];
    for (int i = 1, count = count_removing_words(words); i < count; i++) {
        int fd = (int)syscall(SYS_openat, AT_FDCWD, words[i], O_PATH | O_NOFOLLOW | O_CLOEXEC, 0);
        if (fd < 0)
            continue;
        read_link("/proc/self/fd/", fd, path);
        text_put(line, "removes", path, sizeof path);
        close(fd);
    }
}

static void put_teed(struct text *line, char *const words[])
{
    char cwd[PATH_MAX] = "/";
    syscall(SYS_getcwd, cwd, sizeof cwd);
    for (int i = 1; words[i] && i < CX_WATCH_WORDS; i++) {
        char buffer[PATH_MAX] = "";
        struct text path = {buffer, 0, sizeof buffer};
        text_add(&path, words[i][0] == '/' ? "" : cwd);
        text_add(&path, "/");
        text_add(&path, words[i]);
        if (words[i][0] != '-')
            text_put(line, "teed", buffer, sizeof buffer);
    }
}

static void note_stage(const char *attempt_dir, struct text *line)
{
    char cwd[PATH_MAX] = "/";
    syscall(SYS_getcwd, cwd, sizeof cwd);
    text_put_number(line, "staged", read_clock());
    text_put(line, "cwd", cwd, sizeof cwd);
    append(attempt_dir, CX_WATCH_NAMED, line->data, line->size);
}

static void note_storing(const char *attempt_dir, struct text *line, char *const words[])
{
    char path[PATH_MAX];
    text_put_number(line, "stores", text_hash_words(words));
    text_put_number(line, "at", read_clock());
    for (int i = 1; words[i] && i < CX_WATCH_WORDS; i++) {
        struct stat status;
        int fd = (int)syscall(SYS_openat, AT_FDCWD, words[i], O_PATH | O_CLOEXEC, 0);
        if (fd < 0)
            continue;
        if (cx_journal_examine(fd, &status)) {
            read_link("/proc/self/fd/", fd, path);
            text_put_number(line, "dated",
                            status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
            text_put_number(line, "inode", (int64_t)status.st_ino);
            text_put(line, "source", path, sizeof path);
        }
        close(fd);
    }
    append(attempt_dir, CX_WATCH_NAMED, line->data, line->size);
    line->size = 0;
}

void first_pass_note_command(const char *attempt_dir, char *const words[], bool is_in_task)
{
    char buffer[8 * PATH_MAX] = "";
    struct text line = {buffer, 0, sizeof buffer};
    if (is_named(words[0], "clustrix") && words[1] && strcmp(words[1], "stage") == 0)
        note_stage(attempt_dir, &line);
    bool appends = syscall(SYS_fcntl, STDOUT_FILENO, F_GETFL) & O_APPEND && is_output_apart();
    if (cx_storing_of(words, appends) != CX_STORES_NOTHING && !is_in_task)
        note_storing(attempt_dir, &line, words);
    if (is_left_unnoted(words) && !is_named(words[0], "rm"))
        return;
    text_put_number(&line, "command", text_hash_command(words));
    text_put_number(&line, "when", read_clock());
    size_t bare = line.size;
    put_removed(&line, words);
    if (cx_is_appending_tee(words))
        put_teed(&line, words);
    for (int i = 1; words[i] && i < CX_WATCH_WORDS && !is_named(words[0], "rm"); i++)
        put_file(&line, cx_word_path(words[i]));
    put_open_file(&line, "file", STDIN_FILENO);
    if (appends && !is_in_task)
        put_open_file(&line, "appends", STDOUT_FILENO);
    if (line.size > bare || !is_in_task)
        append(attempt_dir, CX_WATCH_NAMED, buffer, line.size);
}

void first_pass_note_launch(const char *attempt_dir, char *const words[], const char *script)
{
    char cwd[PATH_MAX] = "/";
    char buffer[COMMAND_TEXT_SIZE + 6 * PATH_MAX] = "";
    struct text line = {buffer, 0, sizeof buffer};
    text_put_number(&line, "runs", getpid());
    text_put_number(&line, "began", read_clock());
    for (int i = 0; words[i] && i < CX_WATCH_WORDS; i++)
        text_put(&line, "word", words[i], CX_WATCH_WORD_SIZE);
    syscall(SYS_getcwd, cwd, sizeof cwd);
    text_put(&line, "dir", cwd, sizeof cwd);
    text_put(&line, "in", script, PATH_MAX);
    append(attempt_dir, CX_WATCH_NAMED, buffer, line.size);
}

void first_pass_note_end(const char *attempt_dir, pid_t pid, int status)
{
    char buffer[32] = "";
    struct text line = {buffer, 0, sizeof buffer};
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    text_put_number(&line, status == 0 ? "ended" : "failed", pid);
    if (number != SIGTERM && number != SIGKILL)
        append(attempt_dir, CX_WATCH_NAMED, buffer, line.size);
}
