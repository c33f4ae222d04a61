#include "record/evidence.h"

#include "base/duration.h"
#include "base/signame.h"

#include <sys/utsname.h>
#include <sys/wait.h>

static const char *const requeue_reasons[] = {
    [CX_CAUSE_TIME_LIMIT] = "because of its time limit",
    [CX_CAUSE_PREEMPTED] = "because it was preempted",
    [CX_CAUSE_NODE_FAILURE] = "because a node failed, or was cut off from the controller",
    [CX_CAUSE_REQUESTED] = "on request",
    [CX_CAUSE_REQUEUED] = "by someone other than clustrix",
    [CX_CAUSE_FAILED] = "after a failure",
    [CX_CAUSE_UNKNOWN] = "for an unknown reason",
};

static void explain_failure(const struct record_evidence *evidence, struct cx_buffer *out)
{
    int status = (int)evidence->facts.status;
    const char *problem = cx_json_string(evidence->end, "problem");
    if (problem)
        cx_buffer_printf(out, "%.2000s", problem);
    else if (WIFSIGNALED(status))
        cx_buffer_printf(out, "The %s was killed by signal %s.",
                         evidence->end ? "script" : "job's shepherd",
                         cx_signal_name(WTERMSIG(status)).text);
    else if (status == 0)
        cx_buffer_printf(out, "The job exited 0, but %s/" CX_END_NOTE " is missing or damaged.",
                         evidence->directory->path);
    else
        cx_buffer_printf(out, "The script exited with status %d%s.", WEXITSTATUS(status),
                         WEXITSTATUS(status) == 127 ? ": a command was not found" : "");
}

static void explain_unfinished(const struct record_evidence *evidence,
                               const struct hearing *hearing, struct cx_buffer *out)
{
    cx_buffer_puts(out, "The job is unfinished and was not requeued: ");
    if (hearing->slurm.state == CX_SLURM_UNREACHABLE)
        cx_buffer_puts(out, "the Slurm controller did not answer.");
    else if (evidence->directory->spec.no_requeue == 1)
        cx_buffer_puts(out, "it was submitted with --no-requeue.");
    else
        cx_buffer_printf(out, "Slurm refused (%s).",
                         hearing->refusal[0] ? hearing->refusal : "the job is no longer running");
}

static const char *why_it_never_ran(const struct record_evidence *evidence)
{
    const char *setup_error = cx_json_string(evidence->end, "problem");
    if (setup_error)
        return setup_error;
    if (evidence->facts.status >= 0)
        return "its task ended while Slurm's plugins were setting it up. The job's log may say "
               "why.";
    return "Slurm could not start it. Most often the directory of --output or --error is missing "
           "or cannot be written.";
}

/* Returns the options with which a retry could do better, or NULL if a retry is not the cure. */
static const char *explain(const struct record_evidence *evidence, const struct decision *decision,
                           const struct hearing *hearing, struct cx_buffer *out)
{
    switch (decision->outcome) {
    case CX_OUTCOME_SUCCESS:
        cx_buffer_puts(out, "The job succeeded.");
        return NULL;
    case CX_OUTCOME_REQUEUED:
        cx_buffer_printf(out, "The job was requeued %s.", requeue_reasons[decision->cause]);
        return NULL;
    case CX_OUTCOME_SETUP_FAILED:
        cx_buffer_printf(out, "The script never ran: %.2000s", why_it_never_ran(evidence));
        return NULL;
    case CX_OUTCOME_OUT_OF_MEMORY:
        cx_buffer_puts(out, "A process of the job ran out of memory and was killed.");
        if (cx_json_get(evidence->reported, "unhandled.line"))
            cx_buffer_printf(out, " The script went on after a failure in line %lld.",
                             (long long)cx_json_number(evidence->reported, "unhandled.line"));
        return " --mem=MORE";
    case CX_OUTCOME_TIMEOUT:
        cx_buffer_puts(out, "The job reached its time limit.");
        return " --time=MORE";
    case CX_OUTCOME_CANCELLED:
        cx_buffer_puts(out, "The job was cancelled.");
        return "";
    case CX_OUTCOME_PREEMPTED:
        cx_buffer_puts(out, "The job was preempted, and Slurm did not requeue it.");
        return "";
    case CX_OUTCOME_HANDED_OVER:
        cx_buffer_puts(out,
                       "The script handed over to a successor that it submitted itself, so this "
                       "job was not requeued and has no result. Without that sbatch, clustrix "
                       "requeues the job and hands it its checkpoint.");
        return NULL;
    case CX_OUTCOME_STALLED:
        cx_buffer_printf(out, "The job was ended because it wrote nothing for %s.",
                         cx_duration(evidence->directory->spec.stall).text);
        return "";
    case CX_OUTCOME_NO_PROGRESS:
        cx_buffer_printf(out,
                         "The job was not requeued: %lld attempts in a row made no new whole "
                         "checkpoint or stage. If the program names its checkpoints itself, give "
                         "--clustrix-checkpoint=GLOB.",
                         (long long)decision->idle);
        return "";
    case CX_OUTCOME_RESTART_LIMIT:
        cx_buffer_printf(out,
                         "The job was not requeued: it has reached its limit of %lld restarts.",
                         (long long)evidence->facts.max_restarts);
        return "";
    case CX_OUTCOME_UNFINISHED:
        explain_unfinished(evidence, hearing, out);
        return "";
    default:
        explain_failure(evidence, out);
        return NULL;
    }
}

static void put_observed(cJSON *record, const struct hearing *hearing, int64_t started)
{
    struct utsname system;
    cJSON *observed = cx_json_get(record, "observed");
    cx_json_put_number(observed, "started", started);
    cx_json_put_text(observed, "architecture", uname(&system) == 0 ? system.machine : NULL);
    cx_json_put_text(observed, "slurm_state", cx_slurm_state_name(hearing->slurm.state));
}

static void put_files(cJSON *record, const struct record_evidence *evidence)
{
    static const char *const keys[] = {"value", "outputs", "outputs_manifest"};
    for (size_t i = 0; i < CX_COUNT(keys); i++)
        cx_json_put_copy(record, keys[i], cx_json_get(evidence->end, keys[i]));
}

static void print_record(cJSON *record, struct cx_buffer *out)
{
    cx_json_print(record, true, out);
    if (!out->failed && out->size <= CX_RECORD_LIMIT)
        return;
    /* Only forged notes get here. What they say may go, but not the outputs of a success. */
    cx_buffer_free(out);
    cx_json_put_object(record, "reported");
    cx_json_put_text(cx_json_put_array(record, "warnings"), NULL,
                     "What the job reported was too large, and is left out.");
    cx_json_print(record, false, out);
    out->failed |= out->size > CX_RECORD_LIMIT;
}

void compose_record(const struct record_evidence *evidence, const struct decision *decision,
                    const struct hearing *hearing, const struct cx_statement *statement,
                    int64_t started, struct cx_buffer *record, struct cx_buffer *message)
{
    const char *options = explain(evidence, decision, hearing, message);
    if (options)
        cx_buffer_printf(message, " To go on: clustrix retry %s%s", evidence->directory->name,
                         options);

    cJSON *json = cx_record_begin(statement, decision->outcome);
    cx_json_put_text(cx_json_get(json, "job"), "token", evidence->directory->spec.token);
    cx_json_put_number(cx_json_get(json, "job"), "task", evidence->directory->task);
    put_observed(json, hearing, started);
    if (decision->outcome == CX_OUTCOME_SUCCESS) {
        put_files(json, evidence);
    } else {
        cx_json_put_text(json, "cause", cx_cause_name(decision->cause));
        cx_json_put_text(json, "message", cx_buffer_text(message));
        cx_json_put_number(evidence->reported, "requeues", decision->requeues);
        cx_json_put_number(evidence->reported, "idle_attempts", decision->idle);
        if (decision->next_unsignalled)
            cx_json_put_bool(evidence->reported, "next_unsignalled", true);
    }
    cx_json_put_copy(json, "error", evidence->error);
    cx_json_put_copy(json, "reported", evidence->reported);
    cx_json_put_copy(json, "warnings", evidence->warnings);
    cx_json_put_copy(json, "history", evidence->history);
    print_record(json, record);
    cJSON_Delete(json);
}
