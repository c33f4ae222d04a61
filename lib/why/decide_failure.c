/* A script that failed, or a bare log: the exit status first, then what the log adds to it. */
#include "why/decide.h"

#include "base/signame.h"
#include "slurm/hostlist.h"
#include "slurm/quantity.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

struct failure {
    int64_t code; /* -1 where it is not known */
    int signal;   /* that killed the script, or that its status passes on */
    struct cx_lead lead;
    const cJSON *first; /* the first task or stage that failed */
    const char *node;
    int64_t rank;
};

static void read_status(const struct cx_facts *facts, struct failure *failure)
{
    int64_t code = facts->slurm.state ? facts->slurm.code : -1;
    int64_t signal = facts->slurm.signal;
    if (facts->record) {
        code = cx_json_number(facts->record, "exit.code");
        signal = cx_json_number(facts->record, "exit.signal");
    }
    if (signal <= 0 && code > 128 && code <= 128 + SIGSYS)
        signal = code - 128;
    failure->signal = signal > 0 && signal <= SIGSYS ? (int)signal : 0;
    failure->code = failure->signal ? 128 + failure->signal : code;
}

/* A log line names its rank or its node, seldom both; the record and srun's line join the two. */
static void find_place(const struct cx_facts *facts, struct failure *failure)
{
    const struct cx_hit *hit = failure->lead.hit;
    const struct cx_hit *task = &facts->logs[0].findings.failed_task;
    const cJSON *item = NULL;
    failure->rank = hit ? hit->rank : -1;
    failure->node = hit && hit->node[0] ? hit->node : NULL;
    bool of_script = hit && failure->lead.weight == CX_SETUP;
    cJSON_ArrayForEach (item, cx_json_get(facts->record, "reported.failures")) {
        int64_t number = cx_json_number(item, "task");
        if (failure->node || of_script || (failure->rank >= 0 && number != failure->rank))
            continue;
        failure->node = cx_json_string(item, "node");
        failure->rank = number;
    }
    if (!failure->node && !of_script && task->found &&
        (failure->rank < 0 || failure->rank == task->rank)) {
        failure->node = task->node;
        failure->rank = task->rank;
    }
    if (!failure->node &&
        (cx_hostlist_is_one(cx_facts_nodes(facts)) || (of_script && failure->rank < 0)))
        failure->node = cx_facts_node(facts);
}

static bool was_full(const struct cx_facts *facts, bool shm)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, cx_json_get(facts->record, "reported.full_filesystems"))
        if (cx_json_equals(item, "path", "/dev/shm") == shm)
            return true;
    return false;
}

static enum cx_why cause_by_log(const struct cx_facts *facts, const struct failure *failure)
{
    const struct cx_hit *hit = failure->lead.hit;
    bool alone = failure->lead.weight == CX_SOFT && hit->offset == hit->last_offset;
    if (facts->crlf_script && cx_why_info(hit->cause)->environment)
        return CX_WHY_LINE_ENDINGS;
    /* A shell says "No such file" of a command with a slash, and "Permission denied". */
    if (alone && ((hit->cause == CX_WHY_PATH_MISSING && failure->code == 127) ||
                  (hit->cause == CX_WHY_APP_ERROR && failure->code == 126)))
        return CX_WHY_COMMAND_NOT_FOUND;
    if (hit->cause == CX_WHY_DISK_FULL && !hit->subject[0] && was_full(facts, true) &&
        !was_full(facts, false))
        return CX_WHY_SHM_FULL;
    return hit->cause;
}

/* Signals that tell more than a line does; CX_WHY_UNKNOWN for the others. */
static enum cx_why cause_by_signal(const struct cx_facts *facts, int signal)
{
    switch (signal) {
    case SIGKILL:
        return CX_WHY_KILLED;
    case SIGILL:
        return CX_WHY_WRONG_ARCHITECTURE;
    case SIGXFSZ:
        return CX_WHY_DISK_FULL;
    case SIGBUS:
        return was_full(facts, true) ? CX_WHY_SHM_FULL : CX_WHY_UNKNOWN;
    default:
        return CX_WHY_UNKNOWN;
    }
}

static bool is_out_of_memory(const struct cx_facts *facts)
{
    return cx_facts_outcome(facts) == CX_OUTCOME_OUT_OF_MEMORY ||
           cx_facts_state(facts) == CX_STATE_OUT_OF_MEMORY || facts->slurm.oom_step;
}

/* Slurm's own last word in a log, where nothing else tells how the job ended. */
static struct cx_lead find_ending(const struct cx_facts *facts)
{
    const struct cx_log *log = &facts->logs[0];
    const struct cx_hit *hit = &log->findings.hits[CX_ENDING];
    return log->read && hit->found ? (struct cx_lead){log, hit, CX_ENDING} : (struct cx_lead){0};
}

/* What the program wrote to $CLUSTRIX_ERROR is matched like a line of its log. */
static enum cx_why cause_by_report(const cJSON *error)
{
    struct cx_message_index index;
    char line[CX_EXCERPT_SIZE];
    const char *type = cx_json_string(error, "type");
    const char *text = cx_json_string(error, "message");
    const char *where = NULL;
    snprintf(line, sizeof line, "%.100s: %.290s", type ? type : "", text ? text : "");
    cx_message_index_init(&index);
    const struct cx_message *message = cx_message_match(&index, line, strlen(line), &where);
    return message && message->weight != CX_ENDING ? message->cause : CX_WHY_APP_ERROR;
}

/* May replace the lead, or drop one that does not bear the cause out. */
static enum cx_why find_cause(const struct cx_facts *facts, struct failure *failure)
{
    struct cx_lead *lead = &failure->lead;
    enum cx_why by_status =
        is_out_of_memory(facts) ? CX_WHY_OOM_CPU : cause_by_signal(facts, failure->signal);
    bool specific = lead->hit && lead->weight == CX_FATAL;
    /* srun and mpirun kill the other ranks after one has crashed, and pass that signal on. */
    bool crashed_first = by_status == CX_WHY_KILLED && lead->hit && lead->weight == CX_CRASH &&
                         (lead->hit->rank >= 0 || lead->log->findings.failed_task.found);
    if (by_status == CX_WHY_OOM_CPU ||
        (by_status != CX_WHY_UNKNOWN && !specific && !crashed_first)) {
        if (lead->hit && lead->hit->cause != by_status)
            *lead = (struct cx_lead){0};
        return by_status;
    }
    const cJSON *error = cx_json_get(facts->record, "error");
    if (error && !specific && !(lead->hit && lead->weight == CX_SETUP)) {
        enum cx_why reported = cause_by_report(error);
        if (reported != CX_WHY_PEER_FAILURE || !lead->hit) {
            *lead = lead->hit && lead->hit->cause == reported ? *lead : (struct cx_lead){0};
            return reported;
        }
    }
    bool no_status = !facts->record && !facts->slurm.state;
    if (no_status && !specific && find_ending(facts).hit)
        *lead = find_ending(facts);
    if (lead->hit)
        return cause_by_log(facts, failure);
    if (no_status)
        return CX_WHY_UNKNOWN;
    /* A log on a full disk just stops. */
    if (facts->logs[0].disk_full || facts->logs[1].disk_full || facts->directory_full)
        return CX_WHY_DISK_FULL;
    return failure->code == 127 ? CX_WHY_COMMAND_NOT_FOUND : CX_WHY_APP_ERROR;
}

static void add_detail(struct cx_buffer *out, const struct cx_facts *facts,
                       const struct failure *failure, enum cx_why cause)
{
    const char *type = cx_json_string(facts->record, "error.type");
    const char *message = cx_json_string(facts->record, "error.message");
    const char *stage = cx_json_string(failure->first, "stage");
    if (stage)
        cx_buffer_printf(out, " in stage %.128s", stage);
    if (cause == CX_WHY_OOM_CPU && cx_facts_memory(facts) > 0)
        cx_buffer_printf(out, ": it had %s", cx_size_text(cx_facts_memory(facts)).text);
    else if ((cause == CX_WHY_APP_ERROR || !failure->lead.hit) && (type || message))
        cx_buffer_printf(out, ": %.100s%s%.*s", type ? type : "", type && message ? ": " : "",
                         message ? (int)strnlen(message, 300) : 0, message ? message : "");
    else if (cause == CX_WHY_LINE_ENDINGS && facts->crlf_script)
        cx_buffer_printf(out, ": %s", facts->crlf_script);
    else if (failure->lead.hit)
        cx_buffer_printf(out, ": %s", cx_hit_gist(failure->lead.hit));
    else if (cx_json_string(facts->record, "reported.unhandled.command"))
        cx_buffer_printf(out, ": the script went on after `%.200s` had failed",
                         cx_json_string(facts->record, "reported.unhandled.command"));
    else if (failure->signal && cause != CX_WHY_KILLED)
        cx_buffer_printf(out, ": it got SIG%s", cx_signal_name(failure->signal).text);
    else if (!failure->signal && failure->code >= 0)
        cx_buffer_printf(out, ": the script exited with status %lld", (long long)failure->code);
}

static void summarise(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                      const struct failure *failure, enum cx_why cause)
{
    const struct cx_hit *hit = failure->lead.hit;
    struct cx_buffer text = {0};
    if (hit && hit->cause == cause && hit->message && hit->message->meaning)
        cx_buffer_puts(&text, hit->message->meaning);
    else if (cause == CX_WHY_COMMAND_NOT_FOUND && failure->code == 126)
        cx_buffer_puts(&text, "A command could not be run");
    else
        cx_buffer_puts(&text, cx_why_info(cause)->meaning);
    if (failure->rank >= 0)
        cx_buffer_printf(&text, " in rank %lld", (long long)failure->rank);
    if (failure->node && *failure->node)
        cx_buffer_printf(&text, " on %s", failure->node);
    add_detail(&text, facts, failure, cause);
    cx_conclude(diagnosis, cause, "%s", cx_buffer_text(&text));
    cx_locate(diagnosis->json, failure->node, failure->rank);
    cx_buffer_free(&text);
}

void cx_decide_failure(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const cJSON *failures = cx_json_get(facts->record, "reported.failures");
    struct failure failure = {.first = failures ? failures->child : NULL};
    read_status(facts, &failure);
    failure.lead = cx_lead_find(facts, failure.code);
    enum cx_why cause = find_cause(facts, &failure);
    find_place(facts, &failure);

    /* No command has failed, so the status is clustrix's own. */
    const char *objection = cx_json_string(facts->record, "reported.objection");
    if (objection && cause == CX_WHY_APP_ERROR) {
        cx_conclude(diagnosis, cause, "%.2000s", objection);
        if (!cx_json_is_true(facts->record, "reported.script_at_fault"))
            cx_offer_remedy(facts, diagnosis, NULL);
        else if (facts->retry_name)
            cx_advise(diagnosis, "Mend the script, and then: clustrix retry %s --script FILE",
                      facts->retry_name);
        return;
    }
    cx_cite_logs(facts, diagnosis, failure.lead);
    if (!failure.lead.hit && !cx_json_get(facts->record, "error"))
        cx_cite_last_lines(facts, diagnosis);
    if (cause == CX_WHY_UNKNOWN) {
        cx_conclude(diagnosis, cause, "%s",
                    facts->name ? "Slurm does not know the job, it left no record, and its log "
                                  "shows no known cause"
                                : "The log shows no known cause of a failure");
        if (facts->name)
            cx_offer_retry(facts, diagnosis, NULL);
        return;
    }
    summarise(facts, diagnosis, &failure, cause);
    cx_offer_remedy(facts, diagnosis, failure.lead.hit);
}
