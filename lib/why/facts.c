#include "why/facts.h"

#include <stdarg.h>
#include <stdio.h>

const char *cx_facts_printf(struct cx_facts *facts, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    cx_list_adopt(&facts->strings, size < 0 ? NULL : text);
    return facts->strings.failed ? NULL : facts->strings.items[facts->strings.count - 1];
}

const char *cx_facts_keep(struct cx_facts *facts, const char *text)
{
    return text ? cx_facts_printf(facts, "%s", text) : NULL;
}

enum cx_job_state cx_facts_state(const struct cx_facts *facts)
{
    return cx_job_state_parse(facts->slurm.state);
}

enum cx_outcome cx_facts_outcome(const struct cx_facts *facts)
{
    return cx_outcome_parse(cx_json_string(facts->record, "outcome"));
}

enum cx_cause cx_facts_cause(const struct cx_facts *facts)
{
    return cx_cause_parse(cx_json_string(facts->record, "cause"));
}

enum cx_phase cx_facts_phase(const struct cx_facts *facts)
{
    enum cx_phase phase = cx_job_state_phase(cx_facts_state(facts));
    /* A record is written just before Slurm learns of the end. It is history only once somebody
     * has requeued the job. */
    bool concluded =
        facts->record && facts->slurm.restarts <= cx_json_number(facts->record, "attempt");
    concluded |= facts->record && cx_job_state_is_parked(cx_facts_state(facts));
    return concluded || phase == CX_PHASE_UNSURE ? CX_PHASE_ENDED : phase;
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

const char *cx_facts_node(const struct cx_facts *facts)
{
    const char *logged = facts->logs[0].findings.attempt_node;
    return either(either(cx_json_string(facts->record, "observed.node"), facts->slurm.batch_host),
                  either(cx_json_string(facts->start, "node"), *logged ? logged : NULL));
}

const char *cx_facts_nodes(const struct cx_facts *facts)
{
    return either(either(cx_json_string(facts->record, "reported.nodes"), facts->slurm.nodes),
                  either(cx_json_string(facts->start, "reported.nodes"), cx_facts_node(facts)));
}

const char *cx_facts_cwd(const struct cx_facts *facts)
{
    return either(cx_json_string(facts->record, "reported.cwd"), facts->slurm.cwd);
}

int64_t cx_facts_elapsed(const struct cx_facts *facts)
{
    int64_t started = cx_json_number(facts->record, "observed.started");
    int64_t ended = cx_json_number(facts->record, "observed.ended");
    return started > 0 && ended >= started ? ended - started : facts->slurm.elapsed;
}

int64_t cx_facts_time_limit(const struct cx_facts *facts)
{
    int64_t reported = cx_json_number(facts->record, "reported.time_limit");
    return reported > 0 ? reported : facts->slurm.time_limit;
}

int64_t cx_facts_memory(const struct cx_facts *facts)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    int64_t reported = cx_json_number(facts->record, "reported.memory_limit");
    if (reported > 0)
        return reported;
    if (slurm->memory_per_node > 0 || slurm->node_count == 0)
        return slurm->memory_per_node;
    return slurm->memory_per_cpu * ((slurm->cpus + slurm->node_count - 1) / slurm->node_count);
}
