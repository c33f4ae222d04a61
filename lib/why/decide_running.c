/* A running job: does it write, does it only compute, or does nothing move? */
#include "why/decide.h"

#include "base/duration.h"
#include "slurm/quantity.h"

#include <stdio.h>

static int64_t stored_bytes(const cJSON *report)
{
    int64_t bytes = 0;
    const cJSON *sample = NULL;
    const cJSON *task = NULL;
    cJSON_ArrayForEach (sample, cx_json_get(report, "probes"))
        cJSON_ArrayForEach (task, cx_json_get(sample, "tasks"))
            bytes +=
                cx_json_number(task, "stored_bytes") > 0 ? cx_json_number(task, "stored_bytes") : 0;
    return bytes;
}

static bool conclude_working(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    struct cx_duration watched = cx_duration(facts->watched);
    int64_t stored = stored_bytes(facts->probe);
    if (facts->log_growth > 0)
        cx_conclude(diagnosis, CX_WHY_WORKING, "The job is working: its log grew by %s in %s",
                    cx_size_text(facts->log_growth).text, watched.text);
    else if (facts->files_grew)
        cx_conclude(diagnosis, CX_WHY_WORKING,
                    "The job is working: it wrote checkpoints or outputs within %s", watched.text);
    else if (stored > 0)
        cx_conclude(diagnosis, CX_WHY_WORKING, "The job is working: it wrote %s to files in %s",
                    cx_size_text(stored).text, watched.text);
    return diagnosis->cause == CX_WHY_WORKING;
}

static void offer_look_inside(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    char id[24];
    const char *node = cx_json_string(facts->probe, "stuck.node");
    snprintf(id, sizeof id, "%lld", (long long)facts->slurm.id);
    if (node || cx_facts_node(facts))
        cx_next(diagnosis,
                "srun --jobid=%s --overlap --nodes=1 --ntasks=1 --nodelist=%s --pty bash", id,
                node ? node : cx_facts_node(facts));
}

static bool sampled_every_node(const cJSON *report)
{
    const cJSON *sample = NULL;
    cJSON_ArrayForEach (sample, cx_json_get(report, "probes"))
        if (cx_json_get(sample, "error"))
            return false;
    return true;
}

static void conclude_quiet(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const char *finding = cx_json_string(facts->probe, "summary");
    int64_t since =
        facts->last_write > facts->slurm.started ? facts->last_write : facts->slurm.started;
    int64_t quiet =
        since > 0 && facts->now - since > facts->watched ? facts->now - since : facts->watched;
    bool still = cx_json_equals(facts->probe, "activity", "still");
    enum cx_why cause = CX_WHY_SILENT;
    const char *motion = "The job wakes but uses next to no CPU";
    if (cx_json_equals(facts->probe, "activity", "busy")) {
        motion = "The job uses CPU";
    } else if (still && sampled_every_node(facts->probe)) {
        cause = CX_WHY_DEADLOCK;
        motion = "No thread of the job moves";
    } else if (still) {
        cause = CX_WHY_UNKNOWN;
        motion = "The job does not move on the nodes that answered";
    }
    cx_conclude(diagnosis, cause,
                "%s, and its log, checkpoints and outputs have not grown for %s: %s", motion,
                cx_duration(quiet).text, finding ? finding : "?");
    cx_locate(diagnosis->json, cx_json_string(facts->probe, "stuck.node"),
              cx_json_number(facts->probe, "stuck.rank"));
    if (still)
        cx_advise(diagnosis, "The sample took %s, so a long sleep or a slow server looks the same.",
                  cx_duration(facts->watched).text);
    else
        cx_advise(diagnosis,
                  "That may be work: output to a file is buffered, unless the program "
                  "flushes it, as with PYTHONUNBUFFERED=1. But MPI and NCCL also use CPU "
                  "while they wait.");
    cx_advise(diagnosis, "On the node, `gdb -p PID` or `py-spy dump -p PID` shows where a process "
                         "is. --clustrix-stall=TIME ends a job that stays quiet.");
    offer_look_inside(facts, diagnosis);
    if (cause == CX_WHY_DEADLOCK)
        cx_next(diagnosis, "scancel %s", facts->slurm_name);
}

void cx_decide_running(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    if (cx_facts_state(facts) == CX_STATE_SUSPENDED) {
        cx_conclude(diagnosis, CX_WHY_PENDING_WAITING,
                    "The job is suspended, by an admin or to let another job run");
    } else if (cx_facts_state(facts) == CX_STATE_STOPPED) {
        cx_conclude(diagnosis, CX_WHY_DEADLOCK, "The job was stopped with SIGSTOP");
        cx_next(diagnosis, "scancel --signal=CONT %s", facts->slurm_name);
    } else if (conclude_working(facts, diagnosis)) {
        cx_advise_resources(facts, diagnosis);
    } else if (facts->probe) {
        conclude_quiet(facts, diagnosis);
        if (diagnosis->cause == CX_WHY_SILENT && !cx_json_get(facts->probe, "stuck"))
            cx_advise_resources(facts, diagnosis);
    } else {
        cx_conclude(diagnosis, CX_WHY_UNKNOWN, "The job is running, and %s",
                    facts->probe_trouble ? "could not be sampled" : "was not sampled");
    }
    if (facts->probe_trouble)
        cx_evidence(diagnosis, "probe", "%s", facts->probe_trouble);
    cx_cite_probe(facts->probe, diagnosis);
    if (diagnosis->cause != CX_WHY_WORKING)
        cx_cite_logs(facts, diagnosis, cx_lead_find(facts, -1));
    cx_cite_last_lines(facts, diagnosis);
    cx_locate(cx_evidence(diagnosis, "slurm", "%s for %s%s%s.", slurm->state,
                          cx_duration(slurm->elapsed).text, slurm->time_limit ? " of " : "",
                          slurm->time_limit ? cx_duration(slurm->time_limit).text : ""),
              slurm->nodes, -1);
    cx_cite_files(facts, diagnosis);
}
