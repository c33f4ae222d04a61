#include "node/oom.h"

#include "base/directory.h"
#include "base/proc.h"
#include "base/text.h"

#include <unistd.h>

/* The path in the line that starts so, up to the end of its step_ component; or NULL. */
static const char *find_step(const char *text, const char *start, int *size)
{
    const char *line = strstr(text, start);
    if (!line)
        return NULL;
    const char *path = line + strlen(start);
    const char *end = path + strcspn(path, "\n");
    const char *step = NULL;
    /* The last one: a cluster may itself run inside a job. */
    for (const char *at = path; (at = strstr(at, "/step_")) && at < end; at++)
        step = at;
    if (step)
        *size = (int)(step + 1 + strcspn(step + 1, "/\n") - path);
    return step ? path : NULL;
}

void cx_step_cgroup_parse(struct cx_step_cgroup *cgroup, const char *text, const char *mount)
{
    int size = 0;
    cgroup->path[0] = '\0';
    cgroup->unified = !strstr(text, ":memory:");
    const char *path = find_step(text, cgroup->unified ? "0::" : ":memory:", &size);
    if (path)
        cx_path(cgroup->path, "%s%s%.*s", mount, cgroup->unified ? "" : "/memory", size, path);
}

void cx_step_cgroup_find(struct cx_step_cgroup *cgroup, pid_t pid)
{
    char text[8192];
    cx_proc_read(pid, "cgroup", text, sizeof text);
    cx_step_cgroup_parse(cgroup, text, CX_HOST_ROOT "/sys/fs/cgroup");
}

static int64_t read_count(const char *step, const char *below, const char *file)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/%s/%s", step, below, file);
    int64_t count = 0;
    if (cx_file_read(path, 0, 65536, &text) == 0)
        count = (int64_t)cx_proc_field(text.data, "oom_kill ", 10);
    cx_buffer_free(&text);
    return count;
}

int64_t cx_oom_kills(const struct cx_step_cgroup *cgroup)
{
    if (!cgroup->path[0])
        return 0;
    if (cgroup->unified)
        return read_count(cgroup->path, "user", "memory.events");

    /* Version 1 counts a kill only in the victim's own cgroup. */
    struct cx_list names = {0};
    int64_t count = read_count(cgroup->path, ".", "memory.oom_control");
    cx_directory_list(cgroup->path, &names);
    for (size_t i = 0; i < names.count; i++)
        if (cx_starts_with(names.items[i], "task_"))
            count += read_count(cgroup->path, names.items[i], "memory.oom_control");
    cx_list_free(&names);
    return count;
}

int64_t cx_own_oom_kills(void)
{
    struct cx_step_cgroup cgroup;
    cx_step_cgroup_find(&cgroup, getpid());
    return cx_oom_kills(&cgroup);
}
