/* What /proc says about how a process would take a signal. */
#include "os/tree.h"

#include "base/directory.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/programs.h"
#include "format/marks.h"
#include "format/spec.h"
#include "format/workdir.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void set_name(struct process *process, enum name kind, const char *path)
{
    snprintf(process->names[kind], NAME_SIZE, "%.*s", NAME_SIZE - 1, cx_path_name(path));
}

bool process_read_link(pid_t pid, const char *directory, const char *name, char target[PATH_MAX])
{
    char path[PATH_MAX];
    cx_path(path, CX_HOST_ROOT "/proc/%d/%s%s", (int)pid, directory, name);
    ssize_t size = readlink(path, target, PATH_MAX - 1);
    target[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

/* While a thread is in sigwait(), the signals that it waits for do not show as blocked. */
static uint64_t awaited_signals(pid_t pid)
{
    char text[256];
    char *rest = NULL;
    if (cx_proc_read(pid, "syscall", text, sizeof text) <= 0 ||
        strtol(text, &rest, 10) != SYS_rt_sigtimedwait)
        return 0;
    char path[PATH_MAX];
    uint64_t set = 0;
    cx_path(path, CX_HOST_ROOT "/proc/%d/mem", (int)pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || pread(fd, &set, sizeof set, (off_t)strtoull(rest, NULL, 16)) != sizeof set)
        set = 0;
    cx_fd_close(fd);
    return set;
}

static bool holds_listener(pid_t pid)
{
    char path[PATH_MAX];
    struct cx_list descriptors = {0};
    cx_path(path, CX_HOST_ROOT "/proc/%d/fd", (int)pid);
    cx_directory_list(path, &descriptors);
    bool found = false;
    for (size_t i = 0; i < descriptors.count && !found; i++)
        found = process_read_link(pid, "fd/", descriptors.items[i], path) &&
                cx_starts_with(path, "/memfd:" CX_LISTENER);
    cx_list_free(&descriptors);
    return found;
}

static void read_script(pid_t pid, const char *operand, struct cx_buffer *text)
{
    /* bash and dash keep their script open; its name may be relative to where they have left. */
    static const char *const descriptors[] = {"255", "10"};
    char path[PATH_MAX];
    int result = -1;
    for (size_t i = 0; i < CX_COUNT(descriptors) && result < 0; i++) {
        if (process_read_link(pid, "fd/", descriptors[i], path) &&
            strcmp(cx_path_name(path), cx_path_name(operand)) == 0) {
            cx_path(path, CX_HOST_ROOT "/proc/%d/fd/%s", (int)pid, descriptors[i]);
            result = cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
        }
    }
    if (result < 0) {
        cx_path(path, CX_HOST_ROOT "/proc/%d/%s/%s", (int)pid, operand[0] == '/' ? "root" : "cwd",
                operand);
        cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
    }
}

void process_read_script(pid_t pid, const struct cx_list *arguments, struct cx_buffer *text)
{
    bool is_command = false;
    const char *operand = program_operand(arguments, &is_command);
    if (operand && is_command)
        cx_buffer_puts(text, operand);
    else if (operand)
        read_script(pid, operand, text);
}

static void describe_script(struct process *process, const struct cx_list *arguments, int signal)
{
    bool is_shell = kind_of(process) == KIND_SHELL;
    if (!is_shell && signal != CX_SIGNAL_FILE)
        return;
    struct cx_buffer text = {0};
    process_read_script(process->pid, arguments, &text);
    if (is_shell)
        process->script = script_read(cx_buffer_text(&text), signal);
    else
        process->drives = text.size > 0 && !strstr(text.data, "CLUSTRIX_STOP");
    cx_buffer_free(&text);
}

static bool may_poll(const struct cx_list *arguments)
{
    for (size_t i = 1; i < arguments->count; i++)
        if (strcasestr(arguments->items[i], "stop") || strcmp(arguments->items[i], "-f") == 0)
            return true;
    return false;
}

static void describe_command(struct process *process, int signal)
{
    char text[PATH_MAX];
    struct cx_list arguments = {0};
    cx_proc_arguments(process->pid, &arguments);
    process_read_link(process->pid, "", "exe", text);
    set_name(process, NAME_FILE, text);
    set_name(process, NAME_ARGUMENT, arguments.count > 0 ? arguments.items[0] : "");
    cx_proc_read(process->pid, "comm", text, sizeof text);
    text[strcspn(text, "\n")] = '\0';
    set_name(process, NAME_TITLE, process->start == START_HIDDEN ? "a hidden process" : text);

    bool is_command = false;
    bool interprets = program_named(process->names[NAME_FILE])->interprets ||
                      program_named(process->names[NAME_ARGUMENT])->interprets;
    const char *operand = interprets ? program_operand(&arguments, &is_command) : NULL;
    if (operand && !is_command)
        set_name(process, NAME_SCRIPT, operand);
    process->program = program_of(process);
    if (operand)
        describe_script(process, &arguments, signal);
    else if (process->program->filters)
        process->drives = !may_poll(&arguments);
    cx_list_free(&arguments);
}

void tree_describe(struct tree *tree, int signal)
{
    for (int i = 0; i < tree->count; i++) {
        struct process *process = &tree->items[i];
        char status[16384];
        uint64_t awaited = awaited_signals(process->pid);
        cx_proc_read(process->pid, "status", status, sizeof status);
        process->caught = cx_proc_field(status, "SigCgt:", 16);
        process->blocked = cx_proc_field(status, "SigBlk:", 16) | awaited;
        process->ignored = cx_proc_field(status, "SigIgn:", 16);
        process->listens = holds_listener(process->pid);
        describe_command(process, signal);
    }
}
