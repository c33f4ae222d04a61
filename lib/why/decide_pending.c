/* A pending job: will waiting help? */
#include "why/decide.h"

#include "base/duration.h"
#include "base/text.h"
#include "slurm/pending.h"
#include "slurm/quantity.h"

#include <stdio.h>

enum {
    MOST_GROUPS = 8
};

/* A request beside the limit that a reason is about. */
struct breach {
    bool certain; /* the job breaks it all by itself */
    char asked[96];
    char allowed[256];
    char update[160]; /* what `scontrol update` needs to make it fit, or "" */
};

/* With --ntasks-per-node, sbatch has fixed the number of tasks in the job's environment, and on
 * fewer nodes its srun would fail. */
static void fit_nodes(const struct cx_facts *facts, long long count, struct breach *breach)
{
    if (facts->slurm.tasks_per_node == 0)
        snprintf(breach->update, sizeof breach->update, "NumNodes=%lld-%lld", count, count);
}

static void fit_resource(const struct cx_facts *facts, const char *entry, bool per_node,
                         struct breach *breach)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    long long value = cx_resource_value(entry);
    long long nodes = slurm->node_count > 0 && !per_node ? slurm->node_count : 1;
    if (value <= 0)
        return;
    if (cx_starts_with(entry, "cpu=") && slurm->tasks <= 1)
        snprintf(breach->update, sizeof breach->update,
                 "CPUsPerTask=%lld MinCPUsNode=%lld NumCPUs=%lld", value, value, value);
    else if (cx_starts_with(entry, "mem="))
        snprintf(breach->update, sizeof breach->update, "MinMemoryNode=%lld",
                 value / nodes / CX_MIB);
    else if (cx_starts_with(entry, "node="))
        fit_nodes(facts, value, breach);
}

static void compare_resource(const struct cx_facts *facts, const struct cx_pending_reason *reason,
                             struct breach *breach)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    const char *resource = cx_pending_resource(slurm->reason);
    struct cx_quantity allowed = cx_resource_find(facts->limit, resource ? resource : "?");
    struct cx_quantity name = allowed;
    name.text[strcspn(name.text, "=")] = '\0';
    if (!name.text[0])
        return;
    struct cx_quantity asked = cx_resource_find(slurm->resources, name.text);
    bool per_node = reason->topic == CX_TOPIC_RESOURCE_PER_NODE;
    bool in_minutes = reason->topic == CX_TOPIC_RESOURCE_MINUTES;
    double amount = (double)cx_resource_value(asked.text);
    amount *= in_minutes ? (double)slurm->time_limit / 60 : 1;
    amount /= per_node && slurm->node_count > 0 ? (double)slurm->node_count : 1;
    snprintf(breach->allowed, sizeof breach->allowed, "%s", allowed.text);
    snprintf(breach->asked, sizeof breach->asked, "%.40s%s%.20s",
             asked.text[0] ? asked.text : "none", in_minutes ? " for " : "",
             in_minutes ? cx_span_option(slurm->time_limit).text : "");
    breach->certain = amount > (double)cx_resource_value(allowed.text);
    if (!in_minutes)
        fit_resource(facts, allowed.text, per_node, breach);
}

static int64_t count_nodes(const struct cx_facts *facts)
{
    int64_t count = 0;
    for (size_t i = 0; i < facts->group_count; i++)
        count += facts->groups[i].count;
    return count;
}

static void compare_node_count(const struct cx_facts *facts, struct breach *breach)
{
    int64_t most = cx_count_parse(facts->limit);
    int64_t there = facts->slurm.wanted_nodes ? 0 : count_nodes(facts);
    bool by_size = there > 0 && (most == 0 || there < most);
    most = by_size ? there : most;
    breach->certain = most > 0 && facts->slurm.node_count > most;
    snprintf(breach->asked, sizeof breach->asked, "%lld nodes", (long long)facts->slurm.node_count);
    snprintf(breach->allowed, sizeof breach->allowed, "%lld%s", (long long)most,
             by_size ? ", all that there are" : "");
    if (breach->certain)
        fit_nodes(facts, most, breach);
    else
        breach->allowed[0] = '\0';
}

static struct breach compare(const struct cx_facts *facts, const struct cx_pending_reason *reason)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    struct breach breach = {0};
    if (!reason->limit || !facts->limit)
        return breach;
    snprintf(breach.allowed, sizeof breach.allowed, "%s", facts->limit);
    if (reason->topic >= CX_TOPIC_RESOURCE) {
        compare_resource(facts, reason, &breach);
    } else if (reason->topic == CX_TOPIC_NODES) {
        compare_node_count(facts, &breach);
    } else if (reason->topic == CX_TOPIC_TIME) {
        snprintf(breach.asked, sizeof breach.asked, "%s",
                 slurm->time_limit ? cx_span_option(slurm->time_limit).text : "unlimited time");
        if (cx_span_parse_ms(facts->limit) > 0)
            snprintf(breach.update, sizeof breach.update, "TimeLimit=%s",
                     cx_span_option(cx_span_parse_ms(facts->limit) / 1000).text);
    } else if (reason->topic == CX_TOPIC_MEMORY) {
        snprintf(breach.asked, sizeof breach.asked, "%s",
                 cx_size_option(cx_facts_memory(facts)).text);
    } else if (reason->topic == CX_TOPIC_QOS || reason->topic == CX_TOPIC_ACCOUNT) {
        const char *own = reason->topic == CX_TOPIC_QOS ? slurm->qos : slurm->account;
        snprintf(breach.asked, sizeof breach.asked, "%s", own ? own : "");
    }
    return breach;
}

static bool is_out_of_service(const struct cx_node_group *group)
{
    static const char *const states[] = {"down", "drain", "fail", "inval", "future"};
    for (size_t i = 0; i < CX_COUNT(states); i++)
        if (cx_starts_with(group->state, states[i]))
            return true;
    return strchr(group->state, '*');
}

static bool failed_to_resume(const struct cx_node_group *group)
{
    return is_out_of_service(group) && group->reason && strstr(group->reason, "ResumeTimeout");
}

/* Powering up, or down, after which it can be powered up again. */
static bool is_switching(const struct cx_node_group *group)
{
    return !is_out_of_service(group) && strpbrk(group->state, "#%!");
}

typedef bool group_test(const struct cx_node_group *group);

static const struct cx_node_group *find_group(const struct cx_facts *facts, group_test *test)
{
    for (size_t i = 0; i < facts->group_count; i++)
        if (test(&facts->groups[i]))
            return &facts->groups[i];
    return NULL;
}

static void cite_groups(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    size_t cited = 0;
    for (const struct cx_node_group *group = facts->groups;
         group < facts->groups + facts->group_count; group++)
        if ((is_out_of_service(group) || is_switching(group)) && cited++ < MOST_GROUPS)
            cx_locate(cx_evidence(diagnosis, "slurm", "%s%s%s.", group->state,
                                  group->reason ? ": " : "", group->reason ? group->reason : ""),
                      group->names, -1);
}

/* Whether the job cannot start until somebody mends a node. */
static bool lacks_nodes(const struct cx_facts *facts)
{
    int64_t usable = 0;
    for (size_t i = 0; i < facts->group_count; i++)
        usable += is_out_of_service(&facts->groups[i]) ? 0 : facts->groups[i].count;
    if (!find_group(facts, is_out_of_service))
        return false;
    return facts->slurm.wanted_nodes || usable == 0 || usable < facts->slurm.node_count;
}

static void waiting(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                    const struct cx_pending_reason *reason, const struct breach *breach)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    struct cx_buffer text = {0};
    if (slurm->restarts > 0 && strcasecmp(reason->pattern, "BeginTime") == 0)
        cx_buffer_puts(&text, "it was requeued, after which Slurm makes a job wait a moment");
    else
        cx_buffer_puts(&text, reason->meaning);
    if (breach->allowed[0])
        cx_buffer_printf(&text, " (%s has %s %s)", facts->limit_owner, reason->limit,
                         breach->allowed);
    if (slurm->started > facts->now)
        cx_buffer_printf(&text, "; Slurm expects it to start at %s, in %s",
                         cx_date_text(slurm->started).text,
                         cx_duration(slurm->started - facts->now).text);
    else
        cx_buffer_puts(&text, "; Slurm has no estimate of its start");
    cx_conclude(diagnosis, CX_WHY_PENDING_WAITING, "The job waits because %s",
                cx_buffer_text(&text));
    cx_buffer_free(&text);
    if (reason->class == CX_PENDING_SHARED && slurm->user)
        cx_next(diagnosis, "squeue --user=%s --states=running", slurm->user);
    cx_next(diagnosis, "squeue --start --jobs=%s", facts->slurm_name);
}

static void cite_largest_node(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    int64_t cpus = 0;
    int64_t memory = 0;
    for (size_t i = 0; i < facts->group_count; i++) {
        cpus = facts->groups[i].cpus > cpus ? facts->groups[i].cpus : cpus;
        memory = facts->groups[i].memory > memory ? facts->groups[i].memory : memory;
    }
    if (cpus > 0 && !facts->slurm.wanted_nodes)
        cx_evidence(diagnosis, "slurm", "Its partition has %lld nodes, of up to %lld CPUs and %s.",
                    (long long)count_nodes(facts), (long long)cpus, cx_size_text(memory).text);
}

static void offer_update(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                         const char *update)
{
    char format[256];
    /* `update` is made of numbers alone. */
    snprintf(format, sizeof format, "scontrol update JobId=%%s %s", update);
    cx_next(diagnosis, format, facts->slurm_name);
}

static void never(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                  const struct cx_pending_reason *reason, const struct breach *breach)
{
    const char *dependency = facts->slurm.dependency;
    const char *start = reason->class == CX_PENDING_BUDGET
                            ? "The job cannot start until an admin renews an allowance"
                            : "The job will never start as submitted";
    if (breach->asked[0] && breach->allowed[0])
        cx_conclude(diagnosis, CX_WHY_PENDING_NEVER, "%s: it asks for %s, and %s has %s %s", start,
                    breach->asked, facts->limit_owner, reason->limit, breach->allowed);
    else if (breach->allowed[0])
        cx_conclude(diagnosis, CX_WHY_PENDING_NEVER, "%s: %s has %s %s", start, facts->limit_owner,
                    reason->limit, breach->allowed);
    else
        cx_conclude(diagnosis, CX_WHY_PENDING_NEVER, "%s: %s", start, reason->meaning);

    if (cx_starts_with(reason->pattern, "Dependency") && dependency) {
        const char *failed = strstr(dependency, "(failed)");
        char id[32] = "";
        while (failed && failed > dependency && failed[-1] != ':')
            failed--;
        if (failed && sscanf(failed, "%31[0-9]", id) == 1)
            cx_next(diagnosis, "clustrix why %s", id);
        offer_update(facts, diagnosis, "Dependency=");
    } else if (breach->update[0]) {
        offer_update(facts, diagnosis, breach->update);
    } else {
        cite_largest_node(facts, diagnosis);
    }
    if (cx_starts_with(breach->update, "TimeLimit"))
        cx_advise(diagnosis, "With --clustrix, a program that saves outlives a shorter limit.");
    cx_advise(diagnosis, "Waiting will not help: change the job, or cancel it and submit another.");
    cx_next(diagnosis, "scancel %s", facts->slurm_name);
}

static void held(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                 const struct cx_pending_reason *reason)
{
    bool by_node =
        cx_starts_with(reason->pattern, "launch") || cx_starts_with(reason->pattern, "JobHoldMax");
    const struct cx_node_group *group = by_node ? find_group(facts, is_out_of_service) : NULL;
    if (group && group->reason) {
        cx_conclude(diagnosis, CX_WHY_PENDING_HELD,
                    "The job is held because %s (%s is %s: %s), and waiting will not help",
                    reason->meaning, group->names, group->state, group->reason);
        cx_locate(diagnosis->json, group->names, -1);
    } else {
        cx_conclude(diagnosis, CX_WHY_PENDING_HELD,
                    "The job is held because %s, and waiting will not help", reason->meaning);
    }
    if (by_node)
        cite_groups(facts, diagnosis);
    if (reason->class == CX_PENDING_CLOSED)
        cx_advise(diagnosis, "Only an admin can change that.");
    if (cx_starts_with(reason->pattern, "Partition"))
        cx_next(diagnosis, "sinfo --summarize");
    else
        cx_next(diagnosis, "scontrol release %s", facts->slurm_name);
}

static void without_nodes(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const struct cx_node_group *unwoken = find_group(facts, failed_to_resume);
    const struct cx_node_group *group = unwoken ? unwoken : find_group(facts, is_out_of_service);
    cx_conclude(diagnosis, unwoken ? CX_WHY_PENDING_POWERING_UP : CX_WHY_PENDING_HELD,
                "The job needs %s, which %s%s: %s", group->names,
                unwoken ? "failed to power up" : "is ", unwoken ? "" : group->state,
                group->reason ? group->reason : "no reason given");
    cx_locate(diagnosis->json, group->names, -1);
    cite_groups(facts, diagnosis);
    if (facts->slurm.wanted_nodes)
        offer_update(facts, diagnosis, "ReqNodeList=");
    cx_advise(diagnosis, "%sThe last command is for an admin, once the node is mended.",
              unwoken ? "A cloud may have had no such instance, or a quota was reached. " : "");
    cx_next(diagnosis, "scontrol update NodeName=%s State=RESUME", group->names);
}

static bool powering_up(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                        const struct cx_pending_reason *reason)
{
    const struct cx_node_group *group = find_group(facts, is_switching);
    bool configuring = cx_facts_state(facts) == CX_STATE_CONFIGURING ||
                       cx_facts_state(facts) == CX_STATE_POWER_UP_NODE;
    if (!configuring && !(group && reason && reason->class == CX_PENDING_NODES))
        return false;
    const char *nodes = group ? group->names : facts->slurm.nodes;
    cx_conclude(diagnosis, CX_WHY_PENDING_POWERING_UP, "The job waits for %s to %s",
                nodes ? nodes : "its nodes",
                !group                      ? "boot or finish the prolog"
                : strchr(group->state, '#') ? "power up"
                                            : "power down, and then up again");
    cite_groups(facts, diagnosis);
    cx_advise(diagnosis,
              "Cloud and power-saved nodes take minutes. After the site's ResumeTimeout, "
              "Slurm gives the node up and requeues the job.");
    return true;
}

static void cite_request(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    const char *const parts[][2] = {{"", slurm->resources},
                                    {"partition ", slurm->partition},
                                    {"QOS ", slurm->qos},
                                    {"account ", slurm->account},
                                    {"features ", slurm->features},
                                    {"nodes ", slurm->wanted_nodes},
                                    {"dependency ", slurm->dependency}};
    struct cx_buffer text = {0};
    for (size_t i = 0; i < CX_COUNT(parts); i++)
        if (parts[i][1])
            cx_buffer_printf(&text, "; %s%.300s", parts[i][0], parts[i][1]);
    cx_evidence(diagnosis, "slurm", "%s for %s, with the reason %s.", slurm->state,
                cx_duration(slurm->submitted ? facts->now - slurm->submitted : 0).text,
                slurm->reason ? slurm->reason : "None");
    cx_evidence(diagnosis, "slurm", "It asks for %s%s.",
                slurm->time_limit ? cx_span_option(slurm->time_limit).text : "unlimited time",
                cx_buffer_text(&text));
    cx_buffer_free(&text);
}

void cx_decide_pending(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    const char *words = facts->slurm.reason ? facts->slurm.reason : "None";
    const struct cx_pending_reason *reason = cx_pending_find(words);
    cite_request(facts, diagnosis);
    cx_cite_files(facts, diagnosis);
    if (powering_up(facts, diagnosis, reason))
        return;
    if (!reason) {
        cx_conclude(diagnosis, CX_WHY_UNKNOWN, "The job is pending, and Slurm's reason is: %s",
                    words);
        cx_next(diagnosis, "scontrol show job %s", facts->slurm_name);
        return;
    }
    struct breach breach = compare(facts, reason);
    /* Slurm also gives PartitionNodeLimit when too many nodes are down, and after a failed resume
     * the reason of any requeued job. */
    bool about_nodes = reason->class == CX_PENDING_NODES ||
                       (reason->topic == CX_TOPIC_NODES && !breach.certain) ||
                       (reason->class == CX_PENDING_WAIT && find_group(facts, failed_to_resume));
    if (about_nodes && lacks_nodes(facts)) {
        without_nodes(facts, diagnosis);
    } else if (reason->class == CX_PENDING_HELD || reason->class == CX_PENDING_CLOSED) {
        held(facts, diagnosis, reason);
    } else if (reason->class == CX_PENDING_NEVER || reason->class == CX_PENDING_BUDGET ||
               breach.certain) {
        never(facts, diagnosis, reason, &breach);
    } else {
        waiting(facts, diagnosis, reason, &breach);
        if (about_nodes)
            cite_groups(facts, diagnosis);
    }
}
