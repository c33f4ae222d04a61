/* What /proc says about the files and pipes that a process has open. */
#include "os/tree.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool path_is_output(const char *path, const struct cx_list *outputs)
{
    for (size_t i = 0; outputs && i < outputs->count; i++)
        if (cx_path_is_within(path, outputs->items[i]))
            return true;
    return false;
}

/* The job's log may lie among the outputs, but is never listed; nor is a deleted file. */
static bool would_be_listed(const char *link)
{
    struct stat file;
    struct stat log;
    if (stat(link, &file) < 0 || !S_ISREG(file.st_mode) || file.st_nlink == 0)
        return false;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &log) == 0 && log.st_dev == file.st_dev && log.st_ino == file.st_ino)
            return false;
    return true;
}

static int add_end(struct tree *tree, const struct pipe_end *end)
{
    struct pipe_end *ends = cx_array_grow(tree->ends, (size_t)tree->end_count, sizeof *ends);
    if (!ends)
        return -1;
    ends[tree->end_count++] = *end;
    tree->ends = ends;
    return 0;
}

static int read_descriptor(struct tree *tree, int index, const char *name,
                           const struct watched_files *files)
{
    struct process *process = &tree->items[index];
    char link[PATH_MAX];
    char target[PATH_MAX];
    struct stat mode;
    cx_path(link, CX_HOST_ROOT "/proc/%d/fd/%s", (int)process->pid, name);
    if (!process_read_link(process->pid, "fd/", name, target) || lstat(link, &mode) < 0)
        return 0;
    /* The link's own permissions show how the file was opened. */
    bool writes = mode.st_mode & S_IWUSR;
    int fd = (int)cx_number(name, INT32_MAX);
    if (cx_starts_with(target, "pipe:[")) {
        process->substitutes |= !writes && fd > STDERR_FILENO;
        ino_t pipe = strtoull(target + strlen("pipe:["), NULL, 10);
        return add_end(tree, &(struct pipe_end){pipe, index, fd, writes});
    }
    process->writes_save |= writes && strstr(target, files->save);
    if (!writes || !path_is_output(target, files->outputs) || !would_be_listed(link))
        return 0;
    process->output_fd = fd;
    if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
        process->prints_to_output = true;
    else
        process->writes_output = true;
    return 0;
}

static int by_pipe(const void *one, const void *other)
{
    const struct pipe_end *a = one;
    const struct pipe_end *b = other;
    return (a->pipe > b->pipe) - (a->pipe < b->pipe);
}

int tree_read_files(struct tree *tree, const struct watched_files *files)
{
    int result = 0;
    for (int i = 0; i < tree->count; i++) {
        char path[PATH_MAX];
        struct cx_list names = {0};
        cx_path(path, CX_HOST_ROOT "/proc/%d/fd", (int)tree->items[i].pid);
        cx_directory_list(path, &names); /* it may have ended, or be setuid */
        for (size_t k = 0; k < names.count; k++)
            if (read_descriptor(tree, i, names.items[k], files) < 0)
                result = -1;
        cx_list_free(&names);
    }
    if (tree->end_count > 0)
        qsort(tree->ends, (size_t)tree->end_count, sizeof *tree->ends, by_pipe);
    return result;
}

bool process_output(const struct process *process, char path[PATH_MAX])
{
    char fd[16];
    snprintf(fd, sizeof fd, "%d", process->output_fd);
    return (process->writes_output || process->prints_to_output) &&
           process_read_link(process->pid, "fd/", fd, path);
}
