/* A job that has ended. Its record's outcome, or else Slurm's state, chooses the branch. */
#include "why/decide.h"

#include "base/duration.h"
#include "base/file.h"
#include "slurm/hostlist.h"
#include "slurm/pending.h"

#include <string.h>

/* What slurmstepd's ESLURMD_IO_ERROR leaves in the place of a signal. */
enum {
    LOG_FAILURE = 53
};

typedef void branch(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis);

static void succeeded(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const char *state = facts->slurm.state;
    struct cx_duration took = cx_duration(cx_facts_elapsed(facts));
    bool agrees = !state || cx_facts_state(facts) == CX_STATE_COMPLETED ||
                  cx_facts_state(facts) == CX_STATE_COMPLETING ||
                  cx_facts_state(facts) == CX_STATE_RUNNING;
    if (!agrees)
        cx_conclude(diagnosis, CX_WHY_SUCCEEDED,
                    "The job succeeded after %s, by its signed record, though Slurm then booked it "
                    "as %s",
                    took.text, state);
    else
        cx_conclude(diagnosis, CX_WHY_SUCCEEDED, "The job succeeded after %s%s", took.text,
                    facts->record ? "" : ", by Slurm's word");

    /* A script goes on after a failed command, and its status is that of the last one. */
    struct cx_lead lead = cx_lead_find(facts, 0);
    bool hidden = lead.hit && lead.log->findings.failed_task.found;
    if (hidden || (lead.hit && lead.weight <= CX_CRASH && lead.log->findings.traceback[0])) {
        cx_cite(diagnosis, lead.log, lead.hit, NULL);
        cx_advise(diagnosis, "The script exited 0, but its log shows an error. `set -e` makes a "
                             "script stop at the first command that fails.");
    }
    cx_advise_resources(facts, diagnosis);
}

static void completed(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    if (!facts->directory) {
        succeeded(facts, diagnosis);
    } else if (facts->directory_full) {
        cx_conclude(diagnosis, CX_WHY_DISK_FULL,
                    "Slurm says that the job completed, but its full disk took no record");
        cx_next(diagnosis, "df -h %s", facts->directory);
    } else {
        cx_conclude(diagnosis, CX_WHY_UNTRUSTED_RECORD,
                    "Slurm says that the job completed, but there is no record to prove it");
        cx_advise(diagnosis,
                  "A shared file system may take a minute to show a record. If none "
                  "comes, it was removed, or the node lacks the plugin or could not sign.");
        cx_next(diagnosis, "clustrix wait %s", facts->name);
        cx_next(diagnosis, "clustrix doctor");
    }
}

static void failed(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_decide_failure(facts, diagnosis);
    if (diagnosis->cause == CX_WHY_OOM_CPU)
        cx_advise_resources(facts, diagnosis);
}

static void log_unwritable(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    char parent[PATH_MAX];
    const char *node = cx_facts_node(facts);
    const char *path = facts->log_blocked ? facts->log_blocked : facts->logs[0].path;
    cx_conclude(diagnosis, CX_WHY_LOG_UNWRITABLE,
                "The script never started, because %s could not open its log%s%s%s%s",
                node ? node : "the node", *path ? " " : "", path, facts->log_obstacle ? ": " : "",
                facts->log_obstacle ? facts->log_obstacle : "");
    cx_locate(diagnosis->json, node, -1);
    cx_advise(diagnosis, "%s", cx_why_info(CX_WHY_LOG_UNWRITABLE)->advice);
    cx_path_parent(parent, path);
    if (*path)
        cx_next(diagnosis, "mkdir -p %s && ls -ld %s", parent, parent);
    if (facts->log_obstacle)
        cx_must_change(diagnosis, "--output -o --error -e --chdir -D");
    /* Another --output would not move a separate --error. */
    cx_offer_retry(facts, diagnosis, facts->logs[1].path[0] ? NULL : "--output=slurm-%j.out");
}

/* Only a shepherd notes where the log is. Without one, Slurm or another plugin ended the task. */
static void setup_failed(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *record = facts->record;
    const char *message = cx_json_string(record, "message");
    bool had_task = cx_json_get(record, "exit.code") || cx_json_get(record, "exit.signal");
    if (cx_json_get(record, "reported.log")) {
        cx_decide_failure(facts, diagnosis);
        if (diagnosis->cause == CX_WHY_APP_ERROR && message)
            cx_conclude(diagnosis, CX_WHY_WORKDIR_UNUSABLE, "%.500s", message);
    } else if (!had_task) {
        log_unwritable(facts, diagnosis);
    } else {
        cx_conclude(diagnosis, CX_WHY_UNKNOWN, "%.500s",
                    message ? message : "The script never ran");
        cx_locate(diagnosis->json, cx_facts_node(facts), -1);
        cx_advise(diagnosis, "If the log does not say why, an admin can look in slurmd's log on "
                             "that node.");
        if (facts->logs[0].path[0])
            cx_next(diagnosis, "tail %s", facts->logs[0].path);
        cx_offer_retry(facts, diagnosis, NULL);
    }
}

static void timed_out(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    int64_t limit = cx_facts_time_limit(facts);
    struct cx_lead lead = cx_lead_find(facts, -1);
    bool hung = lead.hit && lead.weight <= CX_CRASH && lead.log->findings.failed_task.found &&
                lead.log->findings.failed_task.offset < lead.log->findings.hits[CX_ENDING].offset;
    cx_conclude(diagnosis, CX_WHY_TIME_LIMIT, "The job reached its time limit%s%s%s%s",
                limit > 0 ? " of " : "", limit > 0 ? cx_duration(limit).text : "",
                hung ? ", waiting for a rank that had failed: " : "",
                hung ? cx_hit_gist(lead.hit) : "");
    cx_cite_logs(facts, diagnosis, hung ? lead : (struct cx_lead){0});
    if (hung) {
        cx_advise(diagnosis, "More time will not help. With `srun --kill-on-bad-exit`, the step "
                             "ends when one rank fails.");
        return;
    }
    cx_cite_last_lines(facts, diagnosis);
    if (facts->checkpoint) {
        cx_offer_retry(facts, diagnosis, NULL);
    } else {
        cx_must_change(diagnosis, "--time -t --clustrix-signal --clustrix-target --cpus-per-task "
                                  "-c --ntasks -n --nodes -N --partition -p");
        cx_advise(diagnosis, "A program that saves on a signal outlives the limit with --clustrix; "
                             "--clustrix-signal chooses the signal.");
        cx_offer_more_time(facts, diagnosis);
    }
    cx_advise_resources(facts, diagnosis);
}

static void missed_deadline(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    (void)facts;
    cx_conclude(diagnosis, CX_WHY_TIME_LIMIT, "The job could not end before its --deadline");
}

static void cancelled(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    bool ran = facts->record || slurm->nodes;
    int64_t waited = slurm->ended > slurm->submitted ? slurm->ended - slurm->submitted : 0;
    if (cx_pending_topic(slurm->reason) == CX_TOPIC_DEPENDENCY)
        cx_conclude(diagnosis, CX_WHY_CANCELLED,
                    "The job was cancelled, when its dependency could no longer be met");
    else
        cx_conclude(diagnosis, CX_WHY_CANCELLED, "The job was cancelled%s%s after %s for %s",
                    slurm->cancelled_by ? " by " : "",
                    slurm->cancelled_by ? slurm->cancelled_by : "", ran ? "running" : "waiting",
                    cx_duration(ran ? cx_facts_elapsed(facts) : waited).text);
    if (ran)
        cx_cite_logs(facts, diagnosis, (struct cx_lead){0});
    if (!slurm->cancelled_by)
        cx_advise(diagnosis, "Slurm keeps who cancelled it only in its accounts and in the "
                             "controller's log.");
    cx_advise(diagnosis, "Tools that manage jobs, such as Dask, also cancel in their user's name.");
    cx_offer_retry(facts, diagnosis, NULL);
}

static void preempted(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_PREEMPTED,
                "The job was preempted after %s, and Slurm did not requeue it",
                cx_duration(cx_facts_elapsed(facts)).text);
    cx_cite_logs(facts, diagnosis, (struct cx_lead){0});
    cx_advise(diagnosis, "Slurm requeues a preempted job only with --requeue, and where the "
                         "partition or QOS has PreemptMode=REQUEUE.");
    cx_offer_retry(facts, diagnosis, NULL);
}

static void node_failed(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const char *node = cx_facts_nodes(facts);
    bool known = cx_hostlist_is_one(node);
    for (const struct cx_node_group *group = facts->groups;
         group < facts->groups + facts->group_count; group++) {
        if (!group->reason && !strchr(group->state, '*'))
            continue;
        node = group->names;
        known = true;
        cx_locate(cx_evidence(diagnosis, "slurm", "Now %s: %s.", group->state,
                              group->reason ? group->reason : "no reason given"),
                  node, -1);
    }
    cx_conclude(diagnosis, CX_WHY_NODE_FAILURE, "%s%s failed after the job had run for %s",
                known  ? "Node "
                : node ? "One of "
                       : "A node",
                node ? node : "", cx_duration(cx_facts_elapsed(facts)).text);
    cx_locate(diagnosis->json, known ? node : NULL, -1);
    cx_cite_logs(facts, diagnosis, (struct cx_lead){0});
    cx_offer_other_nodes(facts, diagnosis, known ? node : NULL);
}

static void stalled(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *stall = cx_json_get(facts->record, "reported.stall");
    const char *finding = cx_json_string(stall, "summary");
    cx_conclude(diagnosis, CX_WHY_STALLED, "The job was ended after %s without output%s%.500s",
                cx_duration(cx_json_number(stall, "seconds")).text, finding ? ": " : "",
                finding ? finding : "");
    cx_locate(diagnosis->json, cx_json_string(stall, "stuck.node"),
              cx_json_number(stall, "stuck.rank"));
    cx_cite_probe(stall, diagnosis);
    cx_cite_logs(facts, diagnosis, cx_lead_find(facts, -1));
    cx_cite_last_lines(facts, diagnosis);
    if (cx_json_equals(stall, "activity", "busy") && !cx_json_get(stall, "stuck"))
        cx_advise(diagnosis, "It was using CPU. If it was working, raise --clustrix-stall, or have "
                             "it flush its output, as with PYTHONUNBUFFERED=1.");
    cx_offer_retry(facts, diagnosis, NULL);
}

static void cite_message(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const char *message = cx_json_string(facts->record, "message");
    if (message)
        cx_evidence(diagnosis, "record", "%.1000s", message);
}

static void no_progress(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_NO_PROGRESS,
                "The job was stopped in attempt %lld, because its last attempts made no new "
                "checkpoint and finished no stage",
                (long long)cx_json_number(facts->record, "attempt"));
    cite_message(facts, diagnosis);
    cx_cite_logs(facts, diagnosis, cx_lead_find(facts, -1));
    cx_advise(diagnosis, "Save to $CLUSTRIX_CHECKPOINT, or name the program's own files with "
                         "--clustrix-checkpoint. If a save takes longer than the warning leaves, "
                         "raise --clustrix-warn.");
    cx_must_change(diagnosis, "--time -t --clustrix-checkpoint --clustrix-warn --clustrix-signal "
                              "--clustrix-target --clustrix-max-idle --clustrix-done");
    if (cx_facts_cause(facts) == CX_CAUSE_TIME_LIMIT)
        cx_offer_more_time(facts, diagnosis);
    else
        cx_next(diagnosis, "clustrix logs %s", facts->name);
}

static void restart_limit(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_RESTART_LIMIT,
                "The job is unfinished, and was stopped in attempt %lld by the limit on restarts",
                (long long)cx_json_number(facts->record, "attempt"));
    cite_message(facts, diagnosis);
    cx_advise(diagnosis, "A retry goes on from the newest checkpoint, and counts afresh. "
                         "--clustrix-max-restarts sets the limit, up to the site's own.");
    cx_offer_retry(facts, diagnosis, NULL);
}

static void unfinished(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_UNFINISHED,
                "The job stopped to run again, but was not requeued%s",
                facts->checkpoint ? "; a retry goes on from its checkpoint" : "");
    cite_message(facts, diagnosis);
    cx_offer_retry(facts, diagnosis, NULL);
}

static void handed_over(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_UNFINISHED,
                "The job has no result of its own, because its script submitted a successor");
    cite_message(facts, diagnosis);
    cx_next(diagnosis, "clustrix logs %s", facts->name);
}

static const struct {
    enum cx_outcome outcome;
    enum cx_job_state state;
    branch *explain;
} branches[] = {
    {CX_OUTCOME_SUCCESS, CX_STATE_NONE, succeeded},
    {CX_OUTCOME_UNKNOWN, CX_STATE_COMPLETED, completed},
    {CX_OUTCOME_FAILED, CX_STATE_FAILED, failed},
    {CX_OUTCOME_OUT_OF_MEMORY, CX_STATE_OUT_OF_MEMORY, failed},
    {CX_OUTCOME_TIMEOUT, CX_STATE_TIMEOUT, timed_out},
    {CX_OUTCOME_UNKNOWN, CX_STATE_DEADLINE, missed_deadline},
    {CX_OUTCOME_CANCELLED, CX_STATE_CANCELLED, cancelled},
    {CX_OUTCOME_PREEMPTED, CX_STATE_PREEMPTED, preempted},
    {CX_OUTCOME_UNKNOWN, CX_STATE_NODE_FAIL, node_failed},
    {CX_OUTCOME_UNKNOWN, CX_STATE_BOOT_FAIL, node_failed},
    {CX_OUTCOME_STALLED, CX_STATE_NONE, stalled},
    {CX_OUTCOME_NO_PROGRESS, CX_STATE_NONE, no_progress},
    {CX_OUTCOME_RESTART_LIMIT, CX_STATE_NONE, restart_limit},
    {CX_OUTCOME_UNFINISHED, CX_STATE_NONE, unfinished},
    {CX_OUTCOME_HANDED_OVER, CX_STATE_NONE, handed_over},
    {CX_OUTCOME_SETUP_FAILED, CX_STATE_NONE, setup_failed},
};

static branch *choose(const struct cx_facts *facts)
{
    enum cx_outcome outcome = cx_facts_outcome(facts);
    enum cx_job_state state = cx_facts_state(facts);
    bool succeeded_by_record = outcome == CX_OUTCOME_SUCCESS;
    if (state == CX_STATE_FAILED && facts->slurm.signal == LOG_FAILURE && !succeeded_by_record)
        return log_unwritable;
    /* When another of its nodes dies, the script sees only that srun failed. */
    bool lost_controller = cx_json_is_true(facts->record, "reported.lost_controller");
    if ((cx_facts_cause(facts) == CX_CAUSE_NODE_FAILURE && !lost_controller) ||
        (state == CX_STATE_NODE_FAIL && !succeeded_by_record))
        return node_failed;
    for (size_t i = 0; i < CX_COUNT(branches); i++) {
        bool by_record = outcome != CX_OUTCOME_UNKNOWN && outcome == branches[i].outcome;
        bool by_slurm = !facts->record && state != CX_STATE_NONE && state == branches[i].state;
        if (by_record || by_slurm)
            return branches[i].explain;
    }
    return facts->record || facts->slurm.state ? NULL : cx_decide_failure;
}

void cx_decide_ended(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    branch *explain = choose(facts);
    const char *outcome = cx_json_string(facts->record, "outcome");
    if (explain) {
        explain(facts, diagnosis);
    } else if (facts->record) {
        cx_conclude(diagnosis, CX_WHY_UNKNOWN, "The job ended with the outcome %.100s",
                    outcome ? outcome : "?");
        cite_message(facts, diagnosis);
    } else {
        cx_conclude(diagnosis, CX_WHY_UNKNOWN, "Slurm shows the job as %s%s", facts->slurm.state,
                    cx_facts_state(facts) == CX_STATE_COMPLETING
                        ? ", and does not yet say how it ended"
                        : "");
        cx_cite_logs(facts, diagnosis, cx_lead_find(facts, -1));
    }
    if (cx_job_state_is_parked(cx_facts_state(facts)))
        cx_advise(diagnosis, "Slurm has requeued the job, and holds it. `scontrol release` runs it "
                             "again as it is, and `clustrix retry` takes its place.");
    cx_cite_record(facts, diagnosis);
    cx_cite_slurm(facts, diagnosis);
    if (diagnosis->cause != CX_WHY_SUCCEEDED)
        cx_cite_files(facts, diagnosis);
}
