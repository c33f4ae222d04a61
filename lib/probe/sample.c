/* Two snapshots of a node, as what each task did in between. */
#include "probe/probe.h"

#include "base/duration.h"
#include "probe/processes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct task {
    const struct cx_membership *membership;
    const struct cx_process *leader; /* of the thread that says most about the task */
    pid_t thread;
    char state;
    int64_t weight;
    int64_t threads;
    int64_t moving;
    int64_t memory;
    struct cx_thread sum;
};

static struct task *find_task(struct task *tasks, size_t *count, const struct cx_process *process)
{
    const struct cx_membership *wanted = &process->membership;
    for (size_t i = 0; i < *count; i++) {
        const struct cx_membership *known = tasks[i].membership;
        if (known->step == wanted->step && known->task == wanted->task &&
            known->worker == wanted->worker)
            return &tasks[i];
    }
    tasks[*count] = (struct task){.membership = wanted, .leader = process, .weight = -1};
    return &tasks[(*count)++];
}

static int64_t growth(int64_t before, int64_t after)
{
    return after > before ? after - before : 0;
}

/* A thread that is stuck says most; then the busiest; then the main thread of the newest process,
 * which in a script is the program and not the shell that waits for it. */
static int64_t weigh(const struct cx_thread *thread, const struct cx_process *process, bool stuck,
                     int64_t ticks)
{
    return (int64_t)stuck << 62 | (ticks & 0xffff) << 44 |
           (process->stat.start_ticks & 0x7ffffffffff) << 1 | (thread->id == process->stat.pid);
}

static void add_thread(struct task *task, const struct cx_process *process,
                       const struct cx_thread *now, const struct cx_thread *then)
{
    static const struct cx_thread unborn;
    const struct cx_thread *base = then ? then : &unborn;
    int64_t ticks = growth(base->cpu_ticks, now->cpu_ticks);
    int64_t switches = growth(base->switches, now->switches);
    int64_t bytes = growth(base->io_bytes, now->io_bytes);
    /* A runnable thread may get no CPU for seconds on a crowded node. */
    bool moved = !then || ticks || switches || bytes || now->state == 'R';
    task->sum.cpu_ticks += ticks;
    task->sum.switches += switches;
    task->sum.io_bytes += bytes;
    task->sum.stored_bytes += growth(base->stored_bytes, now->stored_bytes);
    task->threads++;
    task->moving += moved;
    task->memory += now->id == process->stat.pid ? process->memory : 0;

    bool stuck = !moved && strchr("DTt", now->state);
    int64_t weight = weigh(now, process, stuck, ticks);
    if (weight >= task->weight) {
        task->weight = weight;
        task->leader = process;
        task->thread = now->id;
        task->state = now->state == 'D' && moved ? 'R' : now->state;
    }
}

static const char *state_name(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'D':
        return "blocked";
    case 'T':
    case 't':
        return "stopped";
    default:
        return "sleeping";
    }
}

static void describe_task(cJSON *json, const struct task *task)
{
    const struct cx_membership *membership = task->membership;
    char channel[64];
    cx_json_put_number(json, "step", membership->step);
    cx_json_put_number(json, "task", membership->task);
    cx_json_put_number(json, "rank",
                       membership->worker >= 0 ? membership->worker : membership->task);
    if (membership->worker >= 0)
        cx_json_put_bool(json, "worker", true);
    cx_json_put_text(json, "command", task->leader->stat.name);
    cx_json_put_number(json, "pid", task->leader->stat.pid);
    cx_json_put_text(json, "state", state_name(task->state));
    if (cx_proc_read(task->thread, "wchan", channel, sizeof channel) > 1)
        cx_json_put_text(json, "waits_in", channel);
    cx_json_put_number(json, "threads", task->threads);
    cx_json_put_number(json, "moving_threads", task->moving);
    cx_json_put_number(json, "cpu_ms", task->sum.cpu_ticks * 1000 / sysconf(_SC_CLK_TCK));
    cx_json_put_number(json, "switches", task->sum.switches);
    cx_json_put_number(json, "io_bytes", task->sum.io_bytes);
    cx_json_put_number(json, "stored_bytes", task->sum.stored_bytes);
    cx_json_put_number(json, "memory", task->memory);
}

/* What the surviving tasks know of their step shows which ones have gone. */
static void describe_step(cJSON *steps, const struct cx_membership *membership)
{
    const cJSON *known = NULL;
    cJSON_ArrayForEach (known, steps)
        if (cx_json_number(known, "step") == membership->step)
            return;
    if (membership->step < 0 || membership->step_tasks < 0)
        return;
    cJSON *step = cx_json_put_object(steps, NULL);
    cx_json_put_number(step, "step", membership->step);
    cx_json_put_number(step, "tasks", membership->step_tasks);
    cx_json_put_text(step, "nodes", membership->step_nodes);
    cx_json_put_text(step, "tasks_here", membership->tasks_here);
}

static int describe_tasks(cJSON *sample, const struct cx_snapshot *before,
                          const struct cx_snapshot *after)
{
    size_t count = 0;
    struct task *tasks = calloc(after->process_count + 1, sizeof *tasks);
    if (!tasks)
        return -1;
    for (size_t i = 0; i < after->thread_count; i++) {
        const struct cx_thread *thread = &after->threads[i];
        const struct cx_process *process = &after->processes[thread->process];
        add_thread(find_task(tasks, &count, process), process, thread,
                   cx_snapshot_find(before, thread->id));
    }
    cJSON *list = cx_json_put_array(sample, "tasks");
    cJSON *steps = cx_json_put_array(sample, "steps");
    for (size_t i = 0; i < count; i++) {
        describe_task(cx_json_put_object(list, NULL), &tasks[i]);
        describe_step(steps, tasks[i].membership);
    }
    free(tasks);

    int64_t ended = 0;
    for (size_t i = 0; i < before->thread_count; i++)
        ended += !cx_snapshot_find(after, before->threads[i].id);
    cx_json_put_number(sample, "ended_threads", ended);
    return 0;
}

static void describe_filesystem(cJSON *list, const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || disk.f_blocks == 0)
        return;
    uint64_t used = disk.f_blocks - disk.f_bfree;
    uint64_t usable = used + disk.f_bavail;
    cJSON *json = cx_json_put_object(list, NULL);
    cx_json_put_text(json, "path", path);
    cx_json_put_number(json, "percent", usable ? (int64_t)(used * 100 / usable) : 100);
}

cJSON *cx_probe_sample(struct clustrix *context, int64_t job)
{
    struct cx_snapshot before = {0};
    struct cx_snapshot after = {0};
    char host[HOST_NAME_MAX + 1] = "";
    const char *node = getenv("SLURMD_NODENAME");
    gethostname(host, sizeof host - 1);
    cJSON *sample = cJSON_CreateObject();
    cx_json_put_text(sample, "node", node ? node : host);

    int64_t start = cx_monotonic_ms();
    int result = cx_snapshot_take(&before, job);
    cx_sleep_ms(CX_PROBE_INTERVAL_MS);
    cx_json_put_number(sample, "interval_ms", cx_monotonic_ms() - start);
    if (result < 0 || cx_snapshot_take(&after, job) < 0 ||
        describe_tasks(sample, &before, &after) < 0)
        cx_json_printf(sample, "error", "cannot read /proc: %m");
    cx_snapshot_free(&before);
    cx_snapshot_free(&after);

    cJSON *filesystems = cx_json_put_array(sample, "filesystems");
    describe_filesystem(filesystems, "/tmp");
    describe_filesystem(filesystems, "/dev/shm");
    cx_probe_gpus(context, sample);
    return sample;
}
