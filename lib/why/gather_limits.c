/* Asks Slurm what a job is up against: the limit behind its pending reason, and its nodes. */
#include "why/gather.h"

#include "slurm/ask.h"
#include "slurm/pending.h"

#include <stdlib.h>
#include <string.h>

static bool take_limit(struct cx_facts *facts, char *text, const char *resource)
{
    char *rest = text;
    for (const char *line = NULL; !facts->limit && (line = strsep(&rest, "\n"));)
        if (*line && (!resource || strstr(line, resource)))
            facts->limit = cx_facts_keep(facts, line);
    free(text);
    return facts->limit;
}

/* A partition's QOS outranks the job's. */
static void ask_qos_limit(struct cx_inquiry *inquiry, const char *partition, const char *format,
                          const char *resource)
{
    struct cx_facts *facts = &inquiry->facts;
    struct cx_setting own = cx_word_value(partition, "QoS");
    const char *const names[] = {strcmp(own.text, "N/A") == 0 ? "" : own.text, facts->slurm.qos};
    for (size_t i = 0; i < CX_COUNT(names) && !facts->limit; i++) {
        const char *name =
            names[i] && *names[i] ? cx_facts_printf(facts, "name=%s", names[i]) : NULL;
        if (name &&
            take_limit(facts,
                       CX_ASK(inquiry->context, "sacctmgr", "-nP", "show", "qos", name, format),
                       resource))
            facts->limit_owner = cx_facts_printf(facts, "QOS %s", names[i]);
    }
}

/* A limit on a group may be the user's, or that of the account above. */
static void ask_association_limit(struct cx_inquiry *inquiry, const char *format,
                                  const char *resource)
{
    struct cx_facts *facts = &inquiry->facts;
    if (!facts->slurm.account || !facts->slurm.user)
        return;
    const char *account = cx_facts_printf(facts, "account=%s", facts->slurm.account);
    const char *const users[] = {cx_facts_printf(facts, "user=%s", facts->slurm.user), "user="};
    for (size_t i = 0; i < CX_COUNT(users) && account && users[0] && !facts->limit; i++)
        if (take_limit(facts,
                       CX_ASK(inquiry->context, "sacctmgr", "-nP", "show", "association", account,
                              users[i], format),
                       resource))
            facts->limit_owner = cx_facts_printf(facts, "account %s", facts->slurm.account);
}

static void ask_limit(struct cx_inquiry *inquiry, const char *partition_name)
{
    struct cx_facts *facts = &inquiry->facts;
    const char *words = facts->slurm.reason;
    enum cx_limit_owner owner = words ? cx_pending_owner(words) : CX_NO_LIMIT;
    if (owner == CX_NO_LIMIT)
        return;
    const char *limit = cx_pending_find(words)->limit;
    const char *resource = cx_pending_resource(words);
    const char *format = cx_facts_printf(facts, "format=%s", limit);
    char *partition = owner == CX_OF_ASSOCIATION ? NULL
                                                 : CX_ASK(inquiry->context, "scontrol", "--all",
                                                          "show", "partition", partition_name);
    if (owner == CX_OF_PARTITION && cx_word_value(partition, limit).text[0]) {
        facts->limit = cx_facts_keep(facts, cx_word_value(partition, limit).text);
        facts->limit_owner = cx_facts_printf(facts, "partition %s", partition_name);
    } else if (owner == CX_OF_QOS && format) {
        ask_qos_limit(inquiry, partition, format, resource);
    } else if (owner == CX_OF_ASSOCIATION && format) {
        ask_association_limit(inquiry, format, resource);
    }
    if (!facts->limit_owner)
        facts->limit = NULL;
    free(partition);
}

static void ask_nodes(struct cx_inquiry *inquiry, const char *partition, const char *nodes)
{
    struct cx_facts *facts = &inquiry->facts;
    char *text = CX_ASK(inquiry->context, "sinfo", "-he", "-o", CX_SINFO_FORMAT, "-p", partition,
                        nodes ? "-n" : NULL, nodes);
    if (text)
        facts->group_count = cx_parse_sinfo(facts->groups, CX_NODE_GROUPS, &facts->strings, text);
    free(text);
}

static bool ended_as(const struct cx_facts *facts, enum cx_outcome outcome, enum cx_job_state state)
{
    return cx_facts_outcome(facts) == outcome || cx_facts_state(facts) == state;
}

static bool lacked_memory(const struct cx_facts *facts)
{
    for (const struct cx_log *log = facts->logs; log < facts->logs + 2; log++) {
        const struct cx_hit *hit = &log->findings.hits[CX_FATAL];
        if (hit->found && hit->cause == CX_WHY_OOM_CPU &&
            ended_as(facts, CX_OUTCOME_FAILED, CX_STATE_FAILED))
            return true;
    }
    return ended_as(facts, CX_OUTCOME_OUT_OF_MEMORY, CX_STATE_OUT_OF_MEMORY) ||
           facts->slurm.oom_step;
}

void cx_gather_limits(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    const struct cx_slurm_facts *slurm = &facts->slurm;
    const char *listed =
        slurm->partition ? slurm->partition : cx_json_string(facts->record, "reported.partition");
    /* Of several partitions, the reason is about one; the first stands for them. */
    const char *partition =
        listed ? cx_facts_printf(facts, "%.*s", (int)strcspn(listed, ","), listed) : NULL;
    if (!partition || slurm->unreachable)
        return;
    if (cx_facts_phase(facts) == CX_PHASE_PENDING) {
        bool launch_failed = cx_pending_topic(slurm->reason) == CX_TOPIC_LAUNCH;
        ask_limit(inquiry, partition);
        ask_nodes(inquiry, partition,
                  launch_failed && slurm->batch_host ? slurm->batch_host
                  : slurm->nodes                     ? slurm->nodes
                                                     : slurm->wanted_nodes);
    } else if (cx_facts_state(facts) == CX_STATE_NODE_FAIL ||
               cx_facts_state(facts) == CX_STATE_BOOT_FAIL ||
               cx_facts_cause(facts) == CX_CAUSE_NODE_FAILURE) {
        if (cx_facts_nodes(facts))
            ask_nodes(inquiry, partition, cx_facts_nodes(facts));
    } else if (lacked_memory(facts) || ended_as(facts, CX_OUTCOME_TIMEOUT, CX_STATE_TIMEOUT) ||
               cx_facts_outcome(facts) == CX_OUTCOME_NO_PROGRESS) {
        ask_nodes(inquiry, partition, NULL);
    }
}
