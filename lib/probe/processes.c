#include "probe/processes.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* These wake every few seconds whatever the program does. The kernel cuts names at 15 bytes. */
static const char *const bystanders[] = {"clustrix-shephe", "clustrix-probe", "srun", "slurmstepd"};

static const char *variable(const struct cx_buffer *environment, const char *name)
{
    for (size_t at = 0; at < environment->size; at += strlen(environment->data + at) + 1) {
        const char *value = cx_field_value(environment->data + at, name);
        if (value)
            return value;
    }
    return NULL;
}

/* A list that was cut would name the wrong nodes. */
static void copy_whole(char *out, size_t size, const char *text)
{
    snprintf(out, size, "%s", text && strlen(text) < size ? text : "");
}

static void read_membership(struct cx_membership *out, const struct cx_buffer *environment)
{
    out->step = cx_number(variable(environment, "SLURM_STEP_ID"), INT32_MAX);
    out->worker = cx_number(variable(environment, "RANK"), INT32_MAX);
    if (out->step < 0)
        return;
    out->task = cx_number(variable(environment, "SLURM_PROCID"), INT32_MAX);
    out->step_tasks = cx_number(variable(environment, "SLURM_STEP_NUM_TASKS"), INT32_MAX);
    copy_whole(out->step_nodes, sizeof out->step_nodes,
               variable(environment, "SLURM_STEP_NODELIST"));
    copy_whole(out->tasks_here, sizeof out->tasks_here, variable(environment, "SLURM_GTIDS"));
}

static bool is_in_cgroup(pid_t pid, int64_t job)
{
    char text[4096];
    char name[48];
    snprintf(name, sizeof name, "/job_%lld/", (long long)job);
    return cx_proc_read(pid, "cgroup", text, sizeof text) > 0 && strstr(text, name);
}

static bool is_own(const char *name, const struct cx_buffer *environment)
{
    const char *ours = getenv(name);
    const char *theirs = variable(environment, name);
    return ours && theirs && strcmp(ours, theirs) == 0;
}

static void identify(struct cx_process *process, int64_t job)
{
    char path[PATH_MAX];
    struct cx_buffer environment = {0};
    process->membership = (struct cx_membership){-1, -1, -1, -1, "", ""};
    cx_path(path, "/proc/%d/environ", (int)process->stat.pid);
    cx_file_read(path, 0, 8 << 20, &environment);
    const char *id = variable(&environment, "SLURM_JOB_ID");
    process->names_job = id != NULL;
    if (id) {
        /* One host may carry several nodes. */
        bool here = !getenv("SLURMD_NODENAME") || !variable(&environment, "SLURMD_NODENAME") ||
                    is_own("SLURMD_NODENAME", &environment);
        process->of_job =
            cx_number(id, INT64_MAX) == job && here && !is_own("SLURM_STEP_ID", &environment);
        read_membership(&process->membership, &environment);
    } else {
        process->of_job = is_in_cgroup(process->stat.pid, job);
    }
    cx_buffer_free(&environment);
}

static int compare_processes(const void *a, const void *b)
{
    return ((const struct cx_process *)a)->stat.pid - ((const struct cx_process *)b)->stat.pid;
}

static int compare_threads(const void *a, const void *b)
{
    return ((const struct cx_thread *)a)->id - ((const struct cx_thread *)b)->id;
}

static int list_processes(struct cx_snapshot *snapshot, int64_t job)
{
    struct cx_list names = {0};
    int result = cx_directory_list("/proc", &names);
    snapshot->processes = result < 0 ? NULL : calloc(names.count + 1, sizeof *snapshot->processes);
    for (size_t i = 0; snapshot->processes && i < names.count; i++) {
        char status[4096];
        struct cx_process *process = &snapshot->processes[snapshot->process_count];
        pid_t pid = (pid_t)cx_number(names.items[i], INT32_MAX);
        if (pid <= 0 || cx_proc_read(pid, "status", status, sizeof status) <= 0 ||
            cx_proc_field(status, "Uid:", 10) != getuid() || cx_proc_stat(pid, &process->stat) < 0)
            continue;
        process->memory = (int64_t)cx_proc_field(status, "VmRSS:", 10) * 1024;
        identify(process, job);
        snapshot->process_count++;
    }
    cx_list_free(&names);
    if (!snapshot->processes)
        return -1;
    qsort(snapshot->processes, snapshot->process_count, sizeof *snapshot->processes,
          compare_processes);
    return 0;
}

/* A process that cleared its environment, or rewrote it to show a title, goes by its ancestors. */
static void inherit(const struct cx_snapshot *snapshot, struct cx_process *process)
{
    const struct cx_process *ancestor = process;
    for (size_t depth = 0; ancestor && !ancestor->names_job && depth < 256; depth++) {
        struct cx_process wanted = {.stat.pid = ancestor->stat.parent};
        ancestor = bsearch(&wanted, snapshot->processes, snapshot->process_count, sizeof wanted,
                           compare_processes);
    }
    if (ancestor && ancestor != process && ancestor->names_job) {
        process->of_job = ancestor->of_job;
        process->membership = ancestor->membership;
    }
}

static ssize_t read_of_thread(pid_t pid, const char *thread, const char *file, char text[4096])
{
    char name[64];
    snprintf(name, sizeof name, "task/%s/%s", thread, file);
    return cx_proc_read(pid, name, text, 4096);
}

static bool read_thread(pid_t pid, const char *id, struct cx_thread *thread)
{
    char text[4096];
    struct cx_proc_stat stat;
    if (read_of_thread(pid, id, "stat", text) <= 0 || cx_proc_parse_stat(text, &stat) < 0 ||
        stat.state == 'Z')
        return false;
    *thread = (struct cx_thread){.id = stat.pid, .state = stat.state, .cpu_ticks = stat.cpu_ticks};
    read_of_thread(pid, id, "status", text);
    thread->switches = (int64_t)(cx_proc_field(text, "voluntary_ctxt_switches:", 10) +
                                 cx_proc_field(text, "nonvoluntary_ctxt_switches:", 10));
    read_of_thread(pid, id, "io", text);
    thread->io_bytes =
        (int64_t)(cx_proc_field(text, "rchar:", 10) + cx_proc_field(text, "wchar:", 10));
    thread->stored_bytes = (int64_t)cx_proc_field(text, "write_bytes:", 10);
    return true;
}

static int list_threads(struct cx_snapshot *snapshot, size_t process)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    pid_t pid = snapshot->processes[process].stat.pid;
    int result = 0;
    cx_path(path, "/proc/%d/task", (int)pid);
    cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        struct cx_thread thread;
        if (!read_thread(pid, names.items[i], &thread))
            continue;
        struct cx_thread *grown =
            cx_array_grow(snapshot->threads, snapshot->thread_count, sizeof thread);
        if (grown) {
            thread.process = process;
            snapshot->threads = grown;
            grown[snapshot->thread_count++] = thread;
        }
        result = grown ? 0 : -1;
    }
    cx_list_free(&names);
    return result;
}

static bool is_bystander(const struct cx_process *process)
{
    for (size_t i = 0; i < CX_COUNT(bystanders); i++)
        if (strcmp(process->stat.name, bystanders[i]) == 0)
            return true;
    return false;
}

int cx_snapshot_take(struct cx_snapshot *snapshot, int64_t job)
{
    *snapshot = (struct cx_snapshot){0};
    if (list_processes(snapshot, job) < 0)
        return -1;
    for (size_t i = 0; i < snapshot->process_count; i++) {
        struct cx_process *process = &snapshot->processes[i];
        inherit(snapshot, process);
        if (process->of_job && !is_bystander(process) && list_threads(snapshot, i) < 0)
            return -1;
    }
    if (snapshot->threads)
        qsort(snapshot->threads, snapshot->thread_count, sizeof *snapshot->threads,
              compare_threads);
    return 0;
}

const struct cx_thread *cx_snapshot_find(const struct cx_snapshot *snapshot, pid_t thread)
{
    struct cx_thread wanted = {.id = thread};
    if (!snapshot->threads)
        return NULL;
    return bsearch(&wanted, snapshot->threads, snapshot->thread_count, sizeof wanted,
                   compare_threads);
}

void cx_snapshot_free(struct cx_snapshot *snapshot)
{
    free(snapshot->processes);
    free(snapshot->threads);
    *snapshot = (struct cx_snapshot){0};
}
