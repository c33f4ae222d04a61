/* Evidence from the record, the work directory, Slurm and the probe. */
#include "why/decide.h"

#include "base/duration.h"
#include "base/signame.h"
#include "slurm/quantity.h"

#include <string.h>

enum {
    MOST_ITEMS = 8,
    NEARLY_FULL = 90, /* percent */
    HOT = 85,         /* degrees Celsius */
};

static const char *text_of(const cJSON *json, const char *path)
{
    const char *text = cx_json_string(json, path);
    return text ? text : "?";
}

static void describe_exit(struct cx_buffer *out, int64_t code, int64_t signal)
{
    if (signal > 0 && signal < 128)
        cx_buffer_printf(out, "signal %s", cx_signal_name((int)signal).text);
    else
        cx_buffer_printf(out, "exit status %lld", (long long)code);
}

static void cite_failure(struct clustrix_diagnosis *diagnosis, const cJSON *failure, bool first)
{
    struct cx_buffer text = {0};
    if (cx_json_string(failure, "stage"))
        cx_buffer_printf(&text, "stage %s", text_of(failure, "stage"));
    else
        cx_buffer_printf(&text, "task %lld of step %lld",
                         (long long)cx_json_number(failure, "task"),
                         (long long)cx_json_number(failure, "step"));
    cx_buffer_puts(&text, ", with ");
    describe_exit(&text, cx_json_number(failure, "code"), cx_json_number(failure, "signal"));
    cx_buffer_puts(&text, cx_json_number(failure, "oom_kills") > 0 ? ", out of memory" : "");
    cx_locate(cx_evidence(diagnosis, "record", "%s: %s.", first ? "First to fail" : "Then",
                          cx_buffer_text(&text)),
              cx_json_string(failure, "node"), cx_json_number(failure, "task"));
    cx_buffer_free(&text);
}

static void cite_outcome(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *record = facts->record;
    struct cx_buffer text = {0};
    int64_t kills = cx_json_number(record, "observed.oom_kills");
    if (cx_json_get(record, "exit.code") || cx_json_get(record, "exit.signal"))
        describe_exit(&text, cx_json_number(record, "exit.code"),
                      cx_json_number(record, "exit.signal"));
    else
        cx_buffer_puts(&text, "never started");
    if (kills > 0)
        cx_buffer_printf(&text, ", %lld out-of-memory kill%s", (long long)kills,
                         kills > 1 ? "s" : "");
    cx_locate(cx_evidence(diagnosis, "record", "Attempt %lld: %s, %s, after %s. Verified.",
                          (long long)cx_json_number(record, "attempt"), text_of(record, "outcome"),
                          cx_buffer_text(&text), cx_duration(cx_facts_elapsed(facts)).text),
              cx_json_string(record, "observed.node"), -1);
    cx_buffer_free(&text);
}

static void cite_history(const cJSON *history, struct clustrix_diagnosis *diagnosis)
{
    struct cx_buffer text = {0};
    for (enum cx_cause cause = 0; cause <= CX_CAUSE_UNKNOWN; cause++) {
        const cJSON *attempt = NULL;
        int count = 0;
        cJSON_ArrayForEach (attempt, history)
            count += cx_cause_parse(cx_json_string(attempt, "cause")) == cause;
        if (count > 0)
            cx_buffer_printf(&text, "%s%s (%d)", text.size ? ", " : "",
                             cause == CX_CAUSE_UNKNOWN ? "unknown" : cx_cause_name(cause), count);
    }
    if (text.size)
        cx_evidence(diagnosis, "record", "Earlier attempts ended by: %s.", cx_buffer_text(&text));
    cx_buffer_free(&text);
}

void cx_cite_record(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *record = facts->record;
    const cJSON *item = NULL;
    if (!record)
        return;
    cite_outcome(facts, diagnosis);
    if (cx_json_string(record, "error.traceback"))
        cx_evidence_lines(diagnosis, "record", cx_json_string(record, "error.traceback"));
    const cJSON *failures = cx_json_get(record, "reported.failures");
    cJSON_ArrayForEach (item, failures)
        cite_failure(diagnosis, item, item == failures->child);
    cJSON_ArrayForEach (item, cx_json_get(record, "reported.full_filesystems"))
        cx_evidence(diagnosis, "record", "%s was %lld%% full.", text_of(item, "path"),
                    (long long)cx_json_number(item, "percent"));
    int count = 0;
    cJSON_ArrayForEach (item, cx_json_get(record, "warnings"))
        if (cJSON_IsString(item) && count++ < MOST_ITEMS)
            cx_evidence(diagnosis, "record", "%.500s", item->valuestring);
    cite_history(cx_json_get(record, "history"), diagnosis);
}

void cx_cite_files(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    int64_t started = cx_json_number(facts->start, "started");
    if (!facts->record && started > 0)
        cx_locate(cx_evidence(diagnosis, "files", "Attempt %lld started at %s%s.",
                              (long long)facts->attempts - 1, cx_date_text(started).text,
                              cx_facts_phase(facts) == CX_PHASE_ENDED && !facts->distrust
                                  ? ", and has left no record"
                                  : ""),
                  cx_json_string(facts->start, "node"), -1);
    if (facts->checkpoint)
        cx_evidence(diagnosis, "files", "The newest whole checkpoint is %s.", facts->checkpoint);
    if (facts->directory_full)
        cx_evidence(diagnosis, "files", "The file system of %s is full.", facts->directory);
}

void cx_cite_slurm(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    if (slurm->unreachable)
        cx_evidence(diagnosis, "slurm", "%s", slurm->unreachable);
    if (!slurm->state || cx_facts_state(facts) == CX_STATE_RUNNING)
        return;
    cx_locate(cx_evidence(diagnosis, "slurm", "%s%s%s, ExitCode %lld:%lld, after %s%s.",
                          slurm->state, slurm->cancelled_by ? " by " : "",
                          slurm->cancelled_by ? slurm->cancelled_by : "", (long long)slurm->code,
                          (long long)slurm->signal, cx_duration(slurm->elapsed).text,
                          slurm->accounted ? ", by the accounts" : ""),
              slurm->nodes, -1);
    if (slurm->oom_step)
        cx_evidence(diagnosis, "slurm", "Step %s ran out of memory.", slurm->oom_step);
}

static void cite_task(struct clustrix_diagnosis *diagnosis, const cJSON *sample, const cJSON *task)
{
    const char *channel = cx_json_string(task, "waits_in");
    cx_locate(cx_evidence(diagnosis, "probe",
                          "%s (pid %lld) is %s%s%s. In %s, %lld of %lld threads moved: %lld ms of "
                          "CPU, %lld context switches, %s of I/O.",
                          text_of(task, "command"), (long long)cx_json_number(task, "pid"),
                          text_of(task, "state"), channel ? " in " : "", channel ? channel : "",
                          cx_duration(cx_json_number(sample, "interval_ms") / 1000).text,
                          (long long)cx_json_number(task, "moving_threads"),
                          (long long)cx_json_number(task, "threads"),
                          (long long)cx_json_number(task, "cpu_ms"),
                          (long long)cx_json_number(task, "switches"),
                          cx_size_text(cx_json_number(task, "io_bytes")).text),
              cx_json_string(sample, "node"), cx_json_number(task, "rank"));
}

/* With `all`, also the GPUs with which nothing is wrong. */
static void cite_node(struct clustrix_diagnosis *diagnosis, const cJSON *sample, bool all)
{
    const char *node = cx_json_string(sample, "node");
    const cJSON *item = NULL;
    if (cx_json_string(sample, "error"))
        cx_locate(cx_evidence(diagnosis, "probe", "No sample: %s.", text_of(sample, "error")), node,
                  -1);
    if (cx_json_string(sample, "gpu_error"))
        cx_locate(cx_evidence(diagnosis, "probe", "nvidia-smi: %s", text_of(sample, "gpu_error")),
                  node, -1);
    cJSON_ArrayForEach (item, cx_json_get(sample, "filesystems"))
        if (cx_json_number(item, "percent") >= NEARLY_FULL)
            cx_locate(cx_evidence(diagnosis, "probe", "%s is %lld%% full.", text_of(item, "path"),
                                  (long long)cx_json_number(item, "percent")),
                      node, -1);
    cJSON_ArrayForEach (item, cx_json_get(sample, "gpus")) {
        int64_t errors = cx_json_number(item, "ecc_errors");
        int64_t temperature = cx_json_number(item, "temperature");
        int64_t utilization = cx_json_number(item, "utilization");
        if (!all && errors <= 0 && temperature < HOT)
            continue;
        struct cx_buffer text = {0};
        if (utilization >= 0)
            cx_buffer_printf(&text, ", %lld%% busy", (long long)utilization);
        if (temperature >= 0)
            cx_buffer_printf(&text, ", %lld C%s", (long long)temperature,
                             temperature >= HOT ? " (hot)" : "");
        if (errors > 0)
            cx_buffer_printf(&text, ", %lld uncorrected ECC errors", (long long)errors);
        cx_locate(cx_evidence(diagnosis, "probe", "GPU %lld%s.",
                              (long long)cx_json_number(item, "index"), cx_buffer_text(&text)),
                  node, -1);
        cx_buffer_free(&text);
    }
}

void cx_cite_probe(const cJSON *report, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *probes = cx_json_get(report, "probes");
    const char *stuck_node = cx_json_string(report, "stuck.node");
    const cJSON *sample = NULL;
    const cJSON *task = NULL;
    int cited = 0;
    cJSON_ArrayForEach (sample, probes) {
        bool suspect = stuck_node && cx_json_equals(sample, "node", stuck_node);
        cJSON_ArrayForEach (task, cx_json_get(sample, "tasks"))
            if (cited++ < MOST_ITEMS ||
                (suspect && cx_json_number(task, "pid") == cx_json_number(report, "stuck.pid")))
                cite_task(diagnosis, sample, task);
        cite_node(diagnosis, sample, suspect || sample == probes->child);
    }
}
