#include "why/facts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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

bool cx_facts_state_is(const struct cx_facts *facts, const char *state)
{
    return facts->slurm.state && strcmp(facts->slurm.state, state) == 0;
}

enum cx_phase cx_facts_phase(const struct cx_facts *facts)
{
    static const struct {
        const char *state;
        enum cx_phase phase;
    } live[] = {
        {"PENDING", CX_PHASE_PENDING},       {"CONFIGURING", CX_PHASE_PENDING},
        {"REQUEUED", CX_PHASE_PENDING},      {"REQUEUE_HOLD", CX_PHASE_PENDING},
        {"REQUEUE_FED", CX_PHASE_PENDING},   {"SPECIAL_EXIT", CX_PHASE_PENDING},
        {"RESV_DEL_HOLD", CX_PHASE_PENDING}, {"POWER_UP_NODE", CX_PHASE_PENDING},
        {"RUNNING", CX_PHASE_RUNNING},       {"SUSPENDED", CX_PHASE_RUNNING},
        {"STOPPED", CX_PHASE_RUNNING},       {"SIGNALING", CX_PHASE_RUNNING},
        {"RESIZING", CX_PHASE_RUNNING},
    };
    /* A record is written just before Slurm learns of the end. It is history only once somebody
     * has requeued the job. */
    bool concluded =
        facts->record && facts->slurm.restarts <= cx_json_number(facts->record, "attempt");
    for (size_t i = 0; i < CX_COUNT(live) && !concluded; i++)
        if (cx_facts_state_is(facts, live[i].state))
            return live[i].phase;
    return CX_PHASE_ENDED;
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
