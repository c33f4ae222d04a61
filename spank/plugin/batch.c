/* Runs as root, except for batch_task_start(). It notes what only slurmstepd sees, and carries the
 * user's spec to the shepherd and the notary's child without looking into it. */
#include "plugin/plugin.h"

#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/workdir.h"
#include "node/helper.h"
#include "node/launch.h"
#include "node/oom.h"
#include "node/say.h"

#include <signal.h>
#include <slurm/slurm.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define INHERITED_OPTION "SLURM_SPANK__SLURM_SPANK_OPTION_clustrix_"
#define RESTART_COUNT "SLURM_RESTART_COUNT"

enum {
    SCRIPT_LIMIT = 512 << 20,
    CHECK_MS = 10000,
    LONGEST_NOTARY_MS = 90000
};

static struct batch {
    bool active;
    struct cx_error error;  /* why the job cannot run; empty if it can */
    struct cx_buffer input; /* for the notary: the spec, and then the script */
    struct cx_buffer facts; /* lines of format/fields.h */
    struct cx_step_cgroup cgroup;
    int64_t attempt; /* -1 until the task has ended */
    int status;
    int64_t oom_kills;
    int64_t job;
    bool *launched; /* shared with the task until its exec; or NULL */
} batch;

/* Names go into the signed statement and into paths, so they are held to a few characters. */
static void note_name(const char *key, const char *name)
{
    char safe[CX_NAME_LIMIT + 1] = "_";
    for (size_t i = 0; name && name[i] && i < CX_NAME_LIMIT; i++) {
        safe[i] = name[i];
        if (!cx_text_is_name(safe, CX_NAME_LIMIT))
            safe[i] = '_';
    }
    cx_fields_put(&batch.facts, key, safe);
}

static int64_t item(spank_t spank, spank_item_t which)
{
    uint32_t value = 0;
    return spank_get_item(spank, which, &value) == ESPANK_SUCCESS ? (int64_t)value : -1;
}

static void note_identity(spank_t spank)
{
    struct cx_buffer *facts = &batch.facts;
    batch.job = item(spank, S_JOB_ID);
    cx_fields_put_number(facts, "job", batch.job);
    if (item(spank, S_JOB_ARRAY_ID) > 0 && item(spank, S_JOB_ARRAY_TASK_ID) < NO_VAL) {
        cx_fields_put_number(facts, "array_id", item(spank, S_JOB_ARRAY_ID));
        cx_fields_put_number(facts, "array_task", item(spank, S_JOB_ARRAY_TASK_ID));
    }
    cx_fields_put_number(facts, "uid", item(spank, S_JOB_UID));
    cx_fields_put_number(facts, "gid", item(spank, S_JOB_GID));
    gid_t *groups = NULL;
    int count = 0;
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
    for (int i = 0; groups && i < count; i++)
        cx_fields_put_number(facts, "group", groups[i]);

    /* Not from the job's environment, which is the user's. */
    note_name("cluster", host_cluster());
    note_name("node", getenv("SLURMD_NODENAME"));
    cx_fields_put_number(facts, "started", time(NULL));
}

static void note_site(const struct site *site)
{
    cx_fields_put(&batch.facts, "key", site->key);
    cx_fields_put_number(&batch.facts, "site_warn", site->warn);
    cx_fields_put_number(&batch.facts, "site_max_restarts", site->max_restarts);
    cx_fields_put_number(&batch.facts, "kill_wait", host_kill_wait());
    cx_fields_put(&batch.facts, "slurm_conf", getenv("SLURM_CONF"));
    cx_fields_put_number(&batch.facts, "tells_end", host_tells_end());
    cx_fields_put_number(&batch.facts, "broadcast", host_signals_every_process());
}

/* Gives the notary our facts as its arguments, and a fresh environment. */
static int run_notary(const char *verb, int input, int errors, int64_t bound, struct cx_buffer *out)
{
    struct cx_list argv = {0};
    struct cx_list envp = {0};
    cx_list_add(&argv, CX_NOTARY);
    cx_list_add(&argv, verb);
    cx_list_add(&envp, "LC_ALL=C");
    if (getenv("SLURM_CONF"))
        cx_list_printf(&envp, "SLURM_CONF=%s", getenv("SLURM_CONF"));
    struct cx_helper notary;
    int status = -1;
    if (input >= 0 && !batch.facts.failed && cx_fields_parse(batch.facts.data, &argv) == 0 &&
        !envp.failed && cx_helper_start(&notary, argv.items, envp.items, input, errors) == 0)
        status = cx_helper_finish(&notary, bound, out);
    cx_fd_close(input);
    cx_list_free(&argv);
    cx_list_free(&envp);
    return status;
}

static char **task_arguments(spank_t spank)
{
    int count = 0;
    char **arguments = NULL;
    spank_get_item(spank, S_JOB_ARGV, &count, &arguments);
    return count > 0 ? arguments : NULL;
}

/* So that a week's work does not end unsigned. */
static void try_key(const char *key, const char *script)
{
    struct key_trial trial;
    struct cx_buffer said = {0};
    if (!key_trial_is_due(&trial, key, script))
        return;
    int status = run_notary("check", cx_memory_file("", 0), -1, CHECK_MS, &said);
    if (status == 0)
        key_trial_note_pass(&trial);
    else if (said.size > 0)
        cx_fail(&batch.error, "%s", said.data);
    else if (status < 0)
        cx_fail(&batch.error, "cannot run %s: %m. Tell an admin.", CX_NOTARY);
    else
        cx_fail(&batch.error, "%s failed with wait status %d. Tell an admin.", CX_NOTARY, status);
    cx_buffer_free(&said);
}

/* The script is kept for the notary to hash, since its owner can change it once the job runs. */
static void prepare_for_notary(spank_t spank, const char *key)
{
    char **arguments = task_arguments(spank);
    struct cx_buffer *input = &batch.input;
    cx_fields_put_number(&batch.facts, "spec_size", (int64_t)input->size);
    if (!arguments || cx_file_read(arguments[0], 0, SCRIPT_LIMIT, input) < 0)
        cx_fail(&batch.error, "cannot read the job's script: %m");
    else
        try_key(key, arguments[0]);
}

/* sbatch and srun would take these copies of the job's options as their own. */
static void drop_inherited_options(spank_t spank)
{
    char **environment = NULL;
    struct cx_list names = {0};
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment && *environment; environment++)
        if (cx_starts_with(*environment, INHERITED_OPTION))
            cx_list_adopt(&names, strndup(*environment, strcspn(*environment, "=")));
    for (size_t i = 0; i < names.count; i++)
        spank_unsetenv(spank, names.items[i]);
    cx_list_free(&names);
}

void batch_begin(spank_t spank, int count, char **arguments)
{
    const char *spec = job_variable(spank, CX_SPEC_VARIABLE);
    if (!spec && !options_request()->wanted)
        return;
    batch = (struct batch){.active = true, .attempt = -1};
    cx_buffer_add(&batch.input, spec ? spec : "", spec ? strnlen(spec, CX_SPEC_LIMIT + 1) : 0);
    void *page =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    batch.launched = page == MAP_FAILED ? NULL : page;
    drop_inherited_options(spank);
    /* Slurm sets this only when it is not 0, so one inherited from another job would stand. */
    spank_unsetenv(spank, RESTART_COUNT);

    struct site site;
    int parsed = site_parse(&site, count, arguments, &batch.error);
    note_identity(spank);
    note_site(&site);
    if (parsed == 0)
        prepare_for_notary(spank, site.key);
    if (batch.error.message[0])
        slurm_info("clustrix: job %lld cannot start: %s", (long long)batch.job,
                   batch.error.message);
}

void batch_task_forked(spank_t spank)
{
    pid_t pid = 0;
    if (batch.active && spank_get_item(spank, S_TASK_PID, &pid) == ESPANK_SUCCESS)
        cx_step_cgroup_find(&batch.cgroup, pid);
}

/* As the user. Changing argv, rather than calling exec, leaves later plugins, the task prolog and
 * the resource limits in force. */
void batch_task_start(spank_t spank)
{
    if (!batch.active)
        return;
    char **arguments = task_arguments(spank);
    char *shepherd = strdup(CX_SHEPHERD); /* the plugin is not there for ever */
    cx_fields_put(&batch.facts, "script_path", arguments ? arguments[0] : NULL);
    cx_fields_put(&batch.facts, "error", batch.error.message[0] ? batch.error.message : NULL);
    cx_fields_pack(&batch.facts);
    if (!arguments || !shepherd || batch.facts.failed || access(shepherd, X_OK) < 0 ||
        spank_setenv(spank, CX_LAUNCH_VARIABLE, batch.facts.data, 1) != ESPANK_SUCCESS) {
        cx_say("cannot start job %lld on node %s: cannot run %s: %m. Tell an admin.",
               (long long)batch.job, getenv("SLURMD_NODENAME"), CX_SHEPHERD);
        _exit(EXIT_FAILURE);
    }
    arguments[0] = shepherd;

    /* Keeps an early request to save until the shepherd can take it. No hook can do so sooner,
     * since Slurm resets the signals after them; the notary answers one that came before. */
    sigset_t early;
    sigemptyset(&early);
    sigaddset(&early, SIGUSR1);
    sigprocmask(SIG_BLOCK, &early, NULL);
    if (batch.launched)
        *batch.launched = true;
}

void batch_task_ended(spank_t spank)
{
    if (!batch.active || spank_get_item(spank, S_TASK_EXIT_STATUS, &batch.status) != ESPANK_SUCCESS)
        return;
    /* S_SLURM_RESTART_COUNT is always 0. slurmstepd has just set the variable, in its own copy. */
    int64_t restarts = cx_number(job_variable(spank, RESTART_COUNT), CX_MAX_ATTEMPT);
    batch.attempt = restarts < 0 ? 0 : restarts;
    batch.oom_kills = cx_oom_kills(&batch.cgroup); /* by the exit hook the cgroup is gone */
}

/* A cancel or requeue that arrives during the exit hook starts Slurm's timer for unkillable steps,
 * and that drains the node when it runs out. */
static int64_t notary_bound(void)
{
    int64_t timeout = (int64_t)host_unkillable_timeout() * 1000;
    int64_t bound = timeout > 10000 ? timeout - 5000 : timeout / 2;
    return bound < LONGEST_NOTARY_MS ? bound : LONGEST_NOTARY_MS;
}

/* Slurm reports the job's end only after this hook, so dependent jobs find the record. */
static void notarise(void)
{
    bool ran = batch.attempt >= 0;
    if (ran) {
        cx_fields_put_number(&batch.facts, "attempt", batch.attempt);
        cx_fields_put_number(&batch.facts, "status", batch.status);
    }
    cx_fields_put_number(&batch.facts, "launched", ran && (!batch.launched || *batch.launched));
    cx_fields_put_number(&batch.facts, "oom_kills", batch.oom_kills);
    cx_fields_put_number(&batch.facts, "bound_ms", notary_bound());
    struct cx_buffer said = {0};
    int input = cx_memory_file(batch.input.data, batch.input.size);
    /* Once the task has been started, our standard error is the job's log. */
    int status = run_notary("sign", input, ran ? STDERR_FILENO : -1, notary_bound(), &said);
    char *rest = NULL;
    for (char *line = said.data ? strtok_r(said.data, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest))
        slurm_info("clustrix: %s", line);
    if (status != 0)
        slurm_info("clustrix: the notary of job %lld ended with wait status %d",
                   (long long)batch.job, status);
    cx_buffer_free(&said);
}

void batch_end(void)
{
    if (batch.active && !batch.error.message[0])
        notarise();
    if (batch.launched)
        munmap(batch.launched, sizeof(bool));
    cx_buffer_free(&batch.input);
    cx_buffer_free(&batch.facts);
    batch = (struct batch){0};
}
