#include "why/decide.h"

#include "base/duration.h"

static void untrusted(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    cx_conclude(diagnosis, CX_WHY_UNTRUSTED_RECORD, "The job's record cannot be trusted: %s",
                facts->distrust);
    cx_evidence(diagnosis, "files", "%s", facts->distrust);
    cx_cite_slurm(facts, diagnosis);
    cx_cite_files(facts, diagnosis);
    cx_advise(diagnosis, "Do not use its results. A record that was just written may take a minute "
                         "to show whole on a shared file system, and one from another cluster "
                         "needs that cluster's key.");
    cx_next(diagnosis, "clustrix verify %s", facts->name);
    cx_next(diagnosis, "clustrix doctor");
}

static void unreachable(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    struct cx_buffer text = {0};
    const char *node = cx_json_string(facts->start, "node");
    if (node)
        cx_buffer_printf(&text, "; by its files, attempt %lld started on %s and has not ended",
                         (long long)facts->attempts - 1, node);
    if (node && facts->last_write > 0 && facts->last_write <= facts->now)
        cx_buffer_printf(&text, ", and it last wrote %s ago",
                         cx_duration(facts->now - facts->last_write).text);
    cx_conclude(diagnosis, CX_WHY_CONTROLLER_UNREACHABLE, "Slurm's controller does not answer%s",
                cx_buffer_text(&text));
    cx_buffer_free(&text);
    cx_cite_slurm(facts, diagnosis);
    cx_cite_files(facts, diagnosis);
    cx_cite_logs(facts, diagnosis, cx_lead_find(facts, -1));
    cx_cite_last_lines(facts, diagnosis);
    cx_advise(diagnosis, "Running jobs go on without the controller. Do not submit this one again "
                         "until it answers.");
    cx_next(diagnosis, "scontrol ping");
}

void cx_why_decide(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    enum cx_phase phase = cx_facts_phase(facts);
    cx_diagnosis_begin(diagnosis, facts->name);
    if (phase == CX_PHASE_PENDING)
        cx_decide_pending(facts, diagnosis);
    else if (phase == CX_PHASE_RUNNING)
        cx_decide_running(facts, diagnosis);
    else if (facts->distrust)
        untrusted(facts, diagnosis);
    else if (facts->slurm.unreachable && !facts->record)
        unreachable(facts, diagnosis);
    else
        cx_decide_ended(facts, diagnosis);
}
