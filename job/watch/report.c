/* Writes the report of a command that has failed. The batch shepherd does so too, for a command
 * that has outlived its shell. */
#include "watch/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 1024,
    MAX_PIECES = 256, /* of a script; the shepherd reads a longer one itself */
};

int64_t command_clock(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool may_resume(const struct shell *shell, const struct command *command)
{
    static const char key[] = "resumed=";
    for (const char *at = shell->lines; strncmp(at, key, strlen(key)) == 0; at += *at != '\0') {
        at += strlen(key);
        if (memmem(command->text, strlen(command->text), at, strcspn(at, " \t")))
            return true;
        at += strcspn(at, "\t");
    }
    return false;
}

/* Whatever core/real_work.c counts within a second needs a sign here. */
bool command_may_be_work(const struct shell *shell, const struct command *command)
{
    static const char *const signs[] = {
        "mdrun",  "rterun",         "srun",      "mpi",      "python",   "gmx",
        "xargs",  "torchrun",       "snakemake", "nextflow", "=stage\t", "=-m\t",
        ".py\t",  ".R\t",           ".r\t",      ".jl\t",    ".pl\t",    ".js\t",
        ".jar\t", "\tinterpreter=", "\tmissing="};
    if (WIFSIGNALED(command->status) || WEXITSTATUS(command->status) > 128)
        return WTERMSIG(command->status) != SIGPIPE;
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(command->text, signs[i]))
            return true;
    return command->ended_ms - command->started_ms >= CX_WORK_MS || may_resume(shell, command);
}

static void write_lines(int fd, const char *lines)
{
    if (write(fd, lines, strlen(lines)) < 0)
        return; /* the shepherd takes an empty report for a failure */
}

static void write_script(int fd, const char *path)
{
    char piece[PIECE_SIZE + 1];
    char field[3 * PIECE_SIZE + 64];
    int script = path[0] ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (script < 0)
        return;
    bool fits = pread(script, piece, 1, (off_t)PIECE_SIZE * MAX_PIECES) == 0;
    ssize_t size = 0;
    for (off_t at = 0; fits && (size = pread(script, piece, PIECE_SIZE, at)) > 0; at += size) {
        piece[size] = '\0';
        text_put(&(struct text){field, 0, sizeof field}, "text", piece, PIECE_SIZE);
        write_lines(fd, field);
    }
    close(script);
}

void command_report(const struct shell *shell, const struct command *command, const char *more)
{
    char buffers[3][PATH_MAX + 64];
    struct text draft = {buffers[0], 0, sizeof buffers[0]};
    struct text path = {buffers[1], 0, sizeof buffers[1]};
    struct text end = {buffers[2], 0, sizeof buffers[2]};
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    text_add(&path, shell->dir);
    text_add(&path, "/");
    text_add_number(&path, (int64_t)time.tv_sec * 1000000000 + time.tv_nsec);
    text_add(&path, "-");
    text_add_number(&path, command->pid);
    text_add(&draft, path.data);
    text_add(&draft, CX_WATCH_DRAFT_SUFFIX);
    text_put_number(&end, "status", command->status);
    text_put_number(&end, "ms", command->ended_ms - command->started_ms);
    text_put_number(&end, "pid", command->pid);
    text_put_number(&end, "killed", command->killed);
    text_put_number(&end, "exits", command->exits);
    text_add(&end, more);

    syscall(SYS_mkdirat, AT_FDCWD, shell->dir, 0700);
    int fd = open(draft.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    write_lines(fd, shell->lines);
    write_lines(fd, command->text);
    write_lines(fd, end.data);
    write_script(fd, shell->script);
    close(fd);
    rename(draft.data, path.data);
}
