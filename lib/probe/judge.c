/* From the samples of all nodes: does anything move, and which rank holds the others up? */
#include "probe/probe.h"

#include "base/number.h"
#include "slurm/hostlist.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUSY_PERCENT = 2,
    MOST_RANKS = 1 << 20
};

enum pace {
    STILL,
    POLLING, /* wakes, but uses next to no CPU */
    BUSY,
    PACES
};

struct place {
    const cJSON *sample;
    const cJSON *task;
};

struct poll {
    int ranks[PACES]; /* of the tasks that have a rank, if any has */
    struct place first[PACES];
    struct place stuck; /* the first that is stopped or blocked in the kernel */
    const cJSON *mute;  /* the first node with no sample */
    bool moves;
    bool busy;
    int64_t step; /* with the most tasks, or -1 */
    int64_t step_tasks;
    const char *step_nodes;
};

static enum pace pace_of(const cJSON *sample, const cJSON *task)
{
    if (cx_json_number(task, "moving_threads") <= 0)
        return STILL;
    bool busy = cx_json_number(task, "cpu_ms") * 100 >=
                cx_json_number(sample, "interval_ms") * BUSY_PERCENT;
    return busy ? BUSY : POLLING;
}

static bool has_ranks(const cJSON *probes)
{
    const cJSON *sample = NULL;
    const cJSON *task = NULL;
    cJSON_ArrayForEach (sample, probes)
        cJSON_ArrayForEach (task, cx_json_get(sample, "tasks"))
            if (cx_json_number(task, "rank") >= 0)
                return true;
    return false;
}

/* A launcher shares its task with its workers, and only waits for them. */
static bool is_launcher(const cJSON *sample, const cJSON *task)
{
    const cJSON *other = NULL;
    if (cx_json_is_true(task, "worker"))
        return false;
    cJSON_ArrayForEach (other, cx_json_get(sample, "tasks"))
        if (cx_json_is_true(other, "worker") &&
            cx_json_number(other, "step") == cx_json_number(task, "step") &&
            cx_json_number(other, "task") == cx_json_number(task, "task"))
            return true;
    return false;
}

static void survey_node(struct poll *poll, const cJSON *sample, bool ranked)
{
    const cJSON *item = NULL;
    if (!poll->mute && cx_json_get(sample, "error"))
        poll->mute = sample;
    poll->moves |= cx_json_number(sample, "ended_threads") > 0;
    cJSON_ArrayForEach (item, cx_json_get(sample, "tasks")) {
        enum pace pace = pace_of(sample, item);
        struct place place = {sample, item};
        poll->moves |= pace != STILL;
        poll->busy |= pace == BUSY;
        if (!poll->stuck.task &&
            (cx_json_equals(item, "state", "blocked") || cx_json_equals(item, "state", "stopped")))
            poll->stuck = place;
        if ((ranked && cx_json_number(item, "rank") < 0) || is_launcher(sample, item))
            continue;
        if (poll->ranks[pace]++ == 0)
            poll->first[pace] = place;
    }
    cJSON_ArrayForEach (item, cx_json_get(sample, "steps")) {
        if (cx_json_number(item, "tasks") > poll->step_tasks) {
            poll->step = cx_json_number(item, "step");
            poll->step_tasks = cx_json_number(item, "tasks");
            poll->step_nodes = cx_json_string(item, "nodes");
        }
    }
}

/* The lowest task of the step that has no process left, or -1; and how many there are. */
static int64_t find_gone(const cJSON *probes, const struct poll *poll, int64_t *count)
{
    const cJSON *sample = NULL;
    const cJSON *task = NULL;
    int64_t total = poll->step_tasks;
    bool *seen = total > 0 && total <= MOST_RANKS ? calloc((size_t)total, sizeof *seen) : NULL;
    if (!seen)
        return -1;
    cJSON_ArrayForEach (sample, probes) {
        cJSON_ArrayForEach (task, cx_json_get(sample, "tasks")) {
            int64_t number = cx_json_number(task, "task");
            if (cx_json_number(task, "step") == poll->step && number >= 0 && number < total)
                seen[number] = true;
        }
    }
    int64_t lowest = -1;
    for (int64_t i = total; i-- > 0;) {
        *count += !seen[i];
        lowest = seen[i] ? lowest : i;
    }
    free(seen);
    return lowest;
}

static bool lists(const char *numbers, int64_t wanted)
{
    for (const char *at = numbers; at && *at; at += *at != '\0')
        if (cx_number_scan(&at, INT32_MAX) == wanted)
            return true;
    return false;
}

/* Its neighbours know where it ran. If it had none left, that was the first of the step's nodes
 * with no task, since Slurm numbers tasks in the order of the nodes. */
static const char *node_of_gone(const cJSON *probes, const struct poll *poll, int64_t gone)
{
    const cJSON *sample = NULL;
    const cJSON *step = NULL;
    const char *emptied = NULL;
    struct cx_list nodes = {0};
    cx_hostlist_expand(poll->step_nodes, &nodes);
    size_t earliest = nodes.count;
    const char *known = NULL;
    cJSON_ArrayForEach (sample, probes) {
        const char *node = cx_json_string(sample, "node");
        bool alive = false;
        cJSON_ArrayForEach (step, cx_json_get(sample, "steps")) {
            if (cx_json_number(step, "step") != poll->step)
                continue;
            alive = true;
            known = lists(cx_json_string(step, "tasks_here"), gone) ? node : known;
        }
        for (size_t i = 0; node && !alive && i < earliest; i++) {
            if (strcmp(nodes.items[i], node) == 0) {
                earliest = i;
                emptied = node;
            }
        }
    }
    cx_list_free(&nodes);
    return known ? known : emptied;
}

static void blame(cJSON *report, const char *node, int64_t rank, int64_t pid)
{
    cJSON *stuck = cx_json_put_object(report, "stuck");
    cx_json_put_text(stuck, "node", node);
    cx_json_put_number(stuck, "rank", rank);
    cx_json_put_number(stuck, "pid", pid);
}

static const char *text_of(const cJSON *json, const char *key)
{
    const char *text = cx_json_string(json, key);
    return text ? text : "?";
}

/* "rank 3 (python) on n2" */
static void name_task(struct cx_buffer *out, struct place place)
{
    int64_t rank = cx_json_number(place.task, "rank");
    const char *command = text_of(place.task, "command");
    if (rank >= 0)
        cx_buffer_printf(out, "rank %lld (%s)", (long long)rank, command);
    else
        cx_buffer_puts(out, command);
    cx_buffer_printf(out, " on %s", text_of(place.sample, "node"));
}

static void accuse(cJSON *report, struct cx_buffer *out, struct place place, const char *deed)
{
    const char *channel = cx_json_string(place.task, "waits_in");
    name_task(out, place);
    cx_buffer_printf(out, " %s", deed);
    if (channel && pace_of(place.sample, place.task) != BUSY &&
        !cx_json_equals(place.task, "state", "stopped"))
        cx_buffer_printf(out, " in %s", channel);
    blame(report, cx_json_string(place.sample, "node"), cx_json_number(place.task, "rank"),
          cx_json_number(place.task, "pid"));
}

static void tell_of_gone(cJSON *report, struct cx_buffer *out, const struct poll *poll,
                         int64_t gone, int64_t count)
{
    const char *node = node_of_gone(cx_json_get(report, "probes"), poll, gone);
    cx_buffer_printf(out, "rank %lld%s%s", (long long)gone, node ? " on " : "", node ? node : "");
    if (count > 1)
        cx_buffer_printf(out, " and %lld more have", (long long)count - 1);
    cx_buffer_printf(out, "%s exited, while ", count > 1 ? "" : " has");
    enum pace pace = poll->ranks[BUSY] ? BUSY : poll->ranks[POLLING] ? POLLING : STILL;
    int others = poll->ranks[STILL] + poll->ranks[POLLING] + poll->ranks[BUSY] - 1;
    name_task(out, poll->first[pace]);
    if (others > 0)
        cx_buffer_printf(out, " and %d more", others);
    cx_buffer_printf(out, " still %s%s%s", pace == BUSY ? "use" : "wait", others > 0 ? "" : "s",
                     pace == BUSY ? " CPU" : "");
    blame(report, node, gone, -1);
}

/* Ranks that wait for a peer either all sleep or all spin, so the few that differ are the peer. */
static void tell_of_paces(cJSON *report, struct cx_buffer *out, const struct poll *poll)
{
    int busy = poll->ranks[BUSY];
    int idle = poll->ranks[STILL] + poll->ranks[POLLING];
    struct place sleeper = poll->first[poll->ranks[STILL] ? STILL : POLLING];
    if (busy > 0 && idle > busy) {
        accuse(report, out, poll->first[BUSY], "uses CPU");
        cx_buffer_printf(out, ", while %d of %d ranks wait", idle, busy + idle);
    } else if (busy > 0 && idle > 0) {
        accuse(report, out, sleeper, "waits");
        cx_buffer_printf(out, ", while %d of %d ranks %s CPU", busy, busy + idle,
                         busy > 1 ? "use" : "uses");
    } else if (busy > 0) {
        name_task(out, poll->first[BUSY]);
        cx_buffer_printf(out, " uses CPU%s", busy > 1 ? ", and so do all other ranks" : "");
    } else if (idle > 0) {
        accuse(report, out, sleeper, "waits");
        cx_buffer_puts(out, idle > 1 ? ", and all other ranks wait too" : "");
    } else {
        cx_buffer_puts(out, "no process of the job's program is left");
    }
}

void cx_probe_judge(cJSON *report)
{
    const cJSON *probes = cx_json_get(report, "probes");
    const cJSON *sample = NULL;
    struct poll poll = {.step = -1};
    bool ranked = has_ranks(probes);
    cJSON_ArrayForEach (sample, probes)
        survey_node(&poll, sample, ranked);

    struct cx_buffer out = {0};
    int64_t count = 0;
    int64_t gone = ranked ? find_gone(probes, &poll, &count) : -1;
    if (poll.mute) {
        cx_buffer_printf(&out, "node %s could not be sampled: %s", text_of(poll.mute, "node"),
                         text_of(poll.mute, "error"));
        blame(report, cx_json_string(poll.mute, "node"), -1, -1);
    } else if (poll.stuck.task) {
        bool stopped = cx_json_equals(poll.stuck.task, "state", "stopped");
        accuse(report, &out, poll.stuck, stopped ? "is stopped" : "is blocked by the kernel");
    } else if (gone >= 0 && count < poll.step_tasks) {
        tell_of_gone(report, &out, &poll, gone, count);
    } else {
        tell_of_paces(report, &out, &poll);
    }
    cx_json_put_text(report, "activity", poll.busy ? "busy" : poll.moves ? "polling" : "still");
    cx_json_put_text(report, "summary", cx_buffer_text(&out));
    cx_buffer_free(&out);
}
