/* The log's lines about the warning and the ending. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "base/signame.h"
#include "node/say.h"
#include "os/report_files.h"
#include "save/signal.h"

enum {
    NAMES_SHOWN = 4,
};

static void put_occasion(const struct attempt *attempt, struct cx_buffer *out)
{
    const struct batch *batch = &attempt->batch;
    const struct controller_view *view = &attempt->controller.questions.view;
    int64_t end_at = view->end_at == NEVER ? view->grace_end_at : view->end_at;
    int64_t left = (end_at - batch->warning.due_at + 500) / 1000;
    enum cx_cause cause = batch->evidence.cause;
    if (cause == CX_CAUSE_TIME_LIMIT && left > 0)
        cx_buffer_printf(out, "%s before the time limit", cx_duration(left).text);
    else if (cause == CX_CAUSE_TIME_LIMIT)
        cx_buffer_puts(out, "at the time limit");
    else if (cause == CX_CAUSE_PREEMPTED)
        cx_buffer_puts(out, "the job is being preempted");
    else if (cause == CX_CAUSE_REQUEUED)
        cx_buffer_puts(out, "the job is being requeued");
    else
        cx_buffer_puts(out, "a save was requested");
}

void say_nobody(const struct attempt *attempt)
{
    const struct cx_spec *spec = &attempt->directory.spec;
    struct cx_buffer line = {0};
    put_occasion(attempt, &line);
    if (attempt->left == LEFT_UNSIGNALLED)
        cx_say("%s, but in this attempt nobody is warned.", cx_buffer_text(&line));
    else
        cx_say("%s: no process%s%s takes %s, so nobody is warned for now.", cx_buffer_text(&line),
               spec->target ? " named " : "", spec->target ? spec->target : "",
               spec->signal == CX_SIGNAL_FILE ? "file" : cx_signal_name((int)spec->signal).text);
    cx_buffer_free(&line);
}

void say_warned(struct attempt *attempt, const struct reports *reports)
{
    struct cx_list *warned = &attempt->save.warned;
    struct cx_buffer line = {0};
    int signal = (int)attempt->directory.spec.signal;
    save_name_receivers(&attempt->hold, warned);
    size_t local = warned->count;
    size_t total = local + (size_t)tally_warned(&reports->tally);
    report_files_read(attempt->directory.path, NULL, warned, NAMES_KEPT);
    size_t shown = warned->count < NAMES_SHOWN ? warned->count : NAMES_SHOWN;
    put_occasion(attempt, &line);
    cx_buffer_puts(&line, ": warned ");
    for (size_t i = 0; i < shown; i++)
        cx_buffer_printf(&line, "%s%s", i > 0 ? ", " : "", warned->items[i]);
    if (total > shown)
        cx_buffer_printf(&line, " and %zu more", total - shown);
    bool all_poll = total == local && (size_t)hold_count(&attempt->hold, DUTY_POLL) == local;
    if (signal == CX_SIGNAL_FILE || all_poll)
        cx_say("%s through $CLUSTRIX_STOP.", cx_buffer_text(&line));
    else
        cx_say("%s with %s.", cx_buffer_text(&line), cx_signal_name(signal).text);
    cx_buffer_free(&line);
}

static void say_save_time(const struct attempt *attempt, int64_t took_ms)
{
    const struct batch *batch = &attempt->batch;
    int64_t deadline = batch_schedule(batch, &attempt->controller.questions.view).give_up_at;
    bool is_close = deadline != NEVER && took_ms * 10 > (deadline - batch->warning.began_at) * 7;
    const char *hint = " That is close to the time it has.";
    if (batch->evidence.cut_short)
        hint = " A warned process, or its child, did not end by itself, and was sent TERM.";
    else if (!is_close)
        hint = "";
    else if (batch->evidence.cause == CX_CAUSE_TIME_LIMIT)
        hint = " That is close to the time it has: raise --clustrix-warn.";
    cx_say("the save took %.1f s.%s", (double)took_ms / 1000, hint);
}

static const char *when_it_was_given_up(enum term term)
{
    if (term == TERM_CANCEL)
        return "when the job was cancelled";
    return term_ends_job(term) ? "when Slurm was about to kill the job" : "when its time was up";
}

static void say_save(const struct attempt *attempt)
{
    const struct batch *batch = &attempt->batch;
    bool was_warned = tally_warned(&batch->evidence.tally) > 0 && batch->warning.began_at > 0;
    int64_t took_ms = was_warned ? attempt->save.ended_at - batch->warning.began_at : 0;
    switch (batch->ending.save) {
    case SAVE_NONE:
        break;
    case SAVE_WHOLE:
        if (was_warned)
            say_save_time(attempt, took_ms);
        break;
    case SAVE_FAILED:
        cx_say("the save is not confirmed: a warned process failed, or one that was writing it.");
        break;
    case SAVE_UNDER_WAY:
        cx_say("the save is not confirmed: it was still under way after %.1f s, %s.",
               (double)took_ms / 1000, when_it_was_given_up(batch->evidence.term));
        break;
    case SAVE_LACKS_RANK:
        cx_say("the save is not confirmed: it lacks a rank, which may have been starting. Have "
               "every rank take the warning and save, or save to $CLUSTRIX_CHECKPOINT.N.");
        break;
    case SAVE_IN_DOUBT:
        cx_say("the save is not confirmed: its program had to be stopped, and may have had more "
               "files to write.");
        break;
    case SAVE_UNKNOWN:
        cx_say("the save is not confirmed: not every process has said how it ended. Save to "
               "$CLUSTRIX_CHECKPOINT.N, which needs no confirmation.");
        break;
    }
}

void say_ending(const struct attempt *attempt)
{
    say_save(attempt);
    const struct tally *tally = &attempt->batch.evidence.tally;
    switch (attempt->batch.ending.reason) {
    case REASON_WARNED:
        if (attempt->save.done > 0 && attempt->save.done < tally_warned(tally) - tally->traps)
            cx_say("not every warned process was seen to create $CLUSTRIX_DONE, and the others may "
                   "have stopped, so the script is to run again. Each that finishes should create "
                   "it.");
        break;
    case REASON_EXIT_AGAIN:
        cx_say("the script exited 85: it has saved, and is to run again.");
        break;
    case REASON_NOT_DONE:
        cx_say("the script exited 0 without %s, so it is to run again.", attempt->done.path);
        break;
    case REASON_LOST_HOST:
        cx_say("srun could not reach %s, so the script is to run again.",
               cx_marked(attempt->batch.evidence.marks, CX_MARK_LOST_CONTROLLER) ? "the controller"
                                                                                 : "a node");
        break;
    case REASON_STEP_REFUSED:
        cx_say("Slurm refused to start a step, since the job's time is over.");
        break;
    case REASON_HASHING_CUT_OFF:
        cx_say("the script has finished, but there was no time to hash its outputs.");
        break;
    default:
        break;
    }
}
