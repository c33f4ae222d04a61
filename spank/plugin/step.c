/* Puts a shepherd above each task of an srun step.
 *
 * The task forks: the child goes on along Slurm's own path, through other plugins, containers,
 * --multi-prog and exec, and the parent becomes the shepherd. An earlier plugin may have changed
 * the root directory by then, so the shepherd is run from a descriptor of the host's.
 *
 * step_begin() and step_end() run as root, and look at nothing of the user's but whether one
 * variable is set. The rest runs as the user. */
#include "plugin/plugin.h"

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/mark_cache.h"
#include "format/workdir.h"
#include "node/launch.h"
#include "node/say.h"
#include "node/watch.h"

#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct step {
    bool active;
    bool broadcast;
    int host_root;
    int cache; /* of the marks: a page that this step's shepherds share */
    /* Relative to the host's root, and free of links, which would lead into the container. */
    char shepherd[PATH_MAX];
    char loader[PATH_MAX];
    struct cx_buffer libraries;
} step;

static void relative_to_root(char out[PATH_MAX], const char *path)
{
    char real[PATH_MAX];
    cx_path(out, ".%s", realpath(path, real) ? real : path);
}

/* The shepherd needs no library that slurmstepd has not loaded too. */
static int note_library(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size, (void)data;
    char path[PATH_MAX];
    char directory[PATH_MAX];
    if (library->dlpi_name[0] != '/')
        return 0;
    relative_to_root(path, library->dlpi_name);
    if (library->dlpi_addr == getauxval(AT_BASE))
        cx_path(step.loader, "%s", path);
    cx_path_parent(directory, path);
    cx_path(path, "%s:", directory);
    if (!strstr(cx_buffer_text(&step.libraries), path))
        cx_buffer_puts(&step.libraries, path);
    return 0;
}

void step_begin(spank_t spank)
{
    if (!job_variable(spank, CX_STEP_VARIABLE))
        return;
    step.active = true;
    step.broadcast = host_signals_every_process();
    step.host_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    step.cache = cx_mark_page_make();
    relative_to_root(step.shepherd, CX_TASK_SHEPHERD);
    dl_iterate_phdr(note_library, NULL);
    cx_buffer_puts(&step.libraries, "./lib");
}

void step_end(void)
{
    if (!step.active)
        return;
    cx_fd_close(step.host_root);
    cx_fd_close(step.cache);
    cx_buffer_free(&step.libraries);
    step.active = false;
}

static bool belongs_to_this_job(spank_t spank, const struct cx_list *fields)
{
    uint32_t job = 0;
    spank_get_item(spank, S_JOB_ID, &job);
    for (size_t i = 0; i < fields->count; i++)
        if (cx_number(cx_field_value(fields->items[i], "job"), UINT32_MAX) == job)
            return true;
    return false;
}

/* srun drops them in a job that was submitted with --export=NONE. */
static void restore_variables(spank_t spank, struct cx_list *fields)
{
    if (job_variable(spank, "CLUSTRIX_DIR"))
        return;
    for (size_t i = 0; i < fields->count; i++) {
        char *name = (char *)cx_field_value(fields->items[i], "variable");
        char *equals = name ? strchr(name, '=') : NULL;
        if (equals) {
            *equals = '\0';
            spank_setenv(spank, name, equals + 1, 0);
            *equals = '=';
        }
    }
}

static bool root_has_changed(void)
{
    struct stat host;
    struct stat now;
    return fstat(step.host_root, &host) < 0 || stat("/", &now) < 0 || host.st_dev != now.st_dev ||
           host.st_ino != now.st_ino;
}

static void add_item(struct cx_list *argv, spank_t spank, const char *key, spank_item_t which)
{
    uint32_t value = 0;
    spank_get_item(spank, which, &value);
    cx_list_printf(argv, "%s=%u", key, value);
}

static void add_variable(struct cx_list *argv, spank_t spank, const char *key, const char *name)
{
    const char *value = job_variable(spank, name);
    cx_list_printf(argv, "%s=%s", key, value ? value : "");
}

static void build_command(struct cx_list *argv, spank_t spank, const struct cx_list *fields)
{
    static const char *const passed[] = {"dir",    "attempt",   "signal",     "alert",
                                         "target", "kill_wait", "unsignalled"};
    if (root_has_changed()) {
        cx_list_add(argv, step.loader);
        cx_list_add(argv, "--library-path");
        cx_list_add(argv, cx_buffer_text(&step.libraries));
    }
    cx_list_add(argv, step.shepherd);
    for (size_t i = 0; i < CX_COUNT(passed); i++)
        if (cx_fields_get(fields, passed[i]))
            cx_list_printf(argv, "%s=%s", passed[i], cx_fields_get(fields, passed[i]));
    /* The first is the batch script's, where the job is heterogeneous. */
    cx_list_add(argv, fields->items[0]);
    add_item(argv, spank, "step", S_JOB_STEPID);
    const char *srun = job_variable(spank, CX_SRUN_VARIABLE);
    cx_list_printf(argv, "srun=%s", srun && cx_text_is_name(srun, 40) ? srun : "unnamed");
    /* In a heterogeneous step, the items count each part by itself. */
    add_variable(argv, spank, "task", "SLURM_PROCID");
    add_variable(argv, spank, "tasks", "SLURM_STEP_NUM_TASKS");
    const char *cpus = job_variable(spank, "SLURM_CPUS_PER_TASK");
    add_variable(argv, spank, "node", "SLURMD_NODENAME");
    cx_list_printf(argv, "cpus=%s", cpus ? cpus : "1");
    cx_list_printf(argv, "broadcast=%d", step.broadcast);
    add_variable(argv, spank, "awaits_children", CX_AWAIT_VARIABLE);
}

/* The watch is not in a container's image. */
static bool may_enter_container(spank_t spank)
{
    char **environment = NULL;
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment && *environment; environment++)
        if (strstr(*environment, "_SLURM_SPANK_OPTION_") ||
            cx_starts_with(*environment, "SLURM_CONTAINER"))
            return true;
    return root_has_changed();
}

/* A task that is a shell script is part of the script whose shell has run srun. */
static void hand_on_watch(spank_t spank, const struct cx_list *fields)
{
    int count = 0;
    char **arguments = NULL;
    char exits[PATH_MAX];
    const char *callers = job_variable(spank, CX_WATCH_SRUN_VARIABLE);
    struct cx_buffer preload = {0};
    spank_get_item(spank, S_JOB_ARGV, &count, &arguments);
    if (callers && count > 0 && cx_leads_to_shell(arguments[0], arguments) &&
        !may_enter_container(spank)) {
        cx_path(exits, "%s/" CX_ATTEMPTS "/%s/" CX_EXITS, cx_fields_get(fields, "dir"),
                cx_fields_get(fields, "attempt"));
        cx_launch_preload(job_variable(spank, "LD_PRELOAD"), &preload);
        spank_setenv(spank, CX_WATCH_CALLERS_VARIABLE, callers, 1);
        spank_setenv(spank, CX_WATCH_DIR_VARIABLE, exits, 1);
        spank_setenv(spank, "LD_PRELOAD", cx_buffer_text(&preload), 1);
    }
    spank_setenv(spank, CX_TASK_VARIABLE, "1", 1);
    spank_unsetenv(spank, CX_WATCH_SRUN_VARIABLE);
    cx_buffer_free(&preload);
}

/* Returns in the task, and never in its shepherd. */
static int fork_shepherd(struct cx_list *argv)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t task = fork();
    if (task > 0) {
        cx_list_printf(argv, "child=%d", (int)task);
        /* The task has its own standard input by now, so the cache can take that number. */
        if (!argv->failed && fchdir(step.host_root) == 0 && dup2(step.cache, STDIN_FILENO) >= 0)
            execve(argv->items[0], argv->items, (char *[]){NULL});
        cx_say("cannot run %s: %m. Tell an admin.", CX_TASK_SHEPHERD);
        kill(task, SIGKILL);
        _exit(EXIT_FAILURE);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return task < 0 ? -1 : 0;
}

void step_task_start(spank_t spank)
{
    const char *packed = step.active ? job_variable(spank, CX_STEP_VARIABLE) : NULL;
    if (!packed)
        return;
    struct cx_list fields = {0};
    struct cx_list argv = {0};
    if (cx_fields_parse_packed(packed, &fields) < 0 || !belongs_to_this_job(spank, &fields)) {
        /* srun has made a job of its own, which inherits nothing. */
        for (const char *const *name = cx_job_variables; *name; name++)
            spank_unsetenv(spank, *name);
    } else {
        restore_variables(spank, &fields);
        build_command(&argv, spank, &fields);
        hand_on_watch(spank, &fields);
        if (step.cache < 0 || faccessat(step.host_root, step.shepherd, X_OK, 0) < 0 ||
            fork_shepherd(&argv) < 0) {
            /* Without a shepherd, a task that saves on TERM would pass for finished. */
            cx_say("cannot run %s: %m. Tell an admin.", CX_TASK_SHEPHERD);
            _exit(EXIT_FAILURE);
        }
    }
    cx_list_free(&fields);
    cx_list_free(&argv);
}
