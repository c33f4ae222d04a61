#include "base/proc.h"

#include "base/directory.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Numbered as in proc(5). */
enum {
    PARENT = 4,
    FLAGS = 9,
    USER_TIME = 14,
    SYSTEM_TIME = 15,
    THREADS = 20,
    START = 22,
    EXIT_CODE = 52
};

enum {
    FORKED_WITHOUT_EXEC = 0x40,
    ENVIRONMENT_LIMIT = 4 << 20,
};

int cx_proc_parse_stat(const char *text, struct cx_proc_stat *out)
{
    /* The name may itself hold spaces and parentheses. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || !close[2]) {
        errno = EINVAL;
        return -1;
    }
    uint64_t fields[EXIT_CODE + 1] = {0};
    char *at = (char *)close + 3;
    for (int i = PARENT; i <= EXIT_CODE; i++)
        fields[i] = strtoull(at, &at, 10);
    *out = (struct cx_proc_stat){
        .pid = (pid_t)strtol(text, NULL, 10),
        .parent = (pid_t)fields[PARENT],
        .state = close[2],
        .has_run_exec = !(fields[FLAGS] & FORKED_WITHOUT_EXEC),
        .threads = (int)fields[THREADS],
        .cpu_ticks = (int64_t)(fields[USER_TIME] + fields[SYSTEM_TIME]),
        .start_ticks = (int64_t)fields[START],
        .wait_status = (int)fields[EXIT_CODE],
    };
    snprintf(out->name, sizeof out->name, "%.*s", (int)(close - open - 1), open + 1);
    return 0;
}

ssize_t cx_proc_read(pid_t pid, const char *name, char *text, size_t size)
{
    char path[128];
    snprintf(path, sizeof path, CX_HOST_ROOT "/proc/%d/%s", (int)pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    cx_fd_close(fd);
    text[got < 0 ? 0 : got] = '\0';
    return got;
}

int cx_proc_stat(pid_t pid, struct cx_proc_stat *out)
{
    char text[2048];
    return cx_proc_read(pid, "stat", text, sizeof text) < 0 ? -1 : cx_proc_parse_stat(text, out);
}

uint64_t cx_proc_field(const char *text, const char *key, int base)
{
    while (!cx_starts_with(text, key)) {
        text = strchr(text, '\n');
        if (!text)
            return 0;
        text++;
    }
    return strtoull(text + strlen(key), NULL, base);
}

void cx_proc_arguments(pid_t pid, struct cx_list *arguments)
{
    char text[4096];
    ssize_t size = cx_proc_read(pid, "cmdline", text, sizeof text);
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(text + at) + 1)
        cx_list_add(arguments, text + at);
}

void cx_proc_variables(pid_t pid, struct cx_list *variables)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, CX_HOST_ROOT "/proc/%d/environ", (int)pid);
    cx_file_read(path, 0, ENVIRONMENT_LIMIT, &text);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        cx_list_add(variables, text.data + at);
    cx_buffer_free(&text);
}

bool cx_proc_writes_to(pid_t pid, const char *file)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    struct stat wanted;
    bool has = false;
    cx_path(path, CX_HOST_ROOT "/proc/%d/fd", (int)pid);
    if (stat(file, &wanted) == 0)
        cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count && !has; i++) {
        struct stat status;
        cx_path(path, CX_HOST_ROOT "/proc/%d/fd/%s", (int)pid, names.items[i]);
        has = lstat(path, &status) == 0 && status.st_mode & S_IWUSR && stat(path, &status) == 0 &&
              status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino;
    }
    cx_list_free(&names);
    return has;
}
