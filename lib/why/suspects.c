#include "why/suspects.h"

#include "why/diagnosis.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_FAILURES = 2,
    MOST_SHOWN = 20
};

static int by_node_and_time(const void *left, const void *right)
{
    const struct cx_run *a = left;
    const struct cx_run *b = right;
    int order = strcmp(a->node, b->node);
    return order ? order : (a->time < b->time) - (a->time > b->time);
}

/* A failure counts against its node if a like job succeeded elsewhere, and none did there since. */
static bool counts(const struct cx_run *failure, const struct cx_run *runs, size_t count)
{
    bool elsewhere = false;
    for (const struct cx_run *run = runs; run < runs + count; run++) {
        if (run->cause != CX_WHY_SUCCEEDED || strcmp(run->kind, failure->kind) != 0)
            continue;
        bool here = strcmp(run->node, failure->node) == 0;
        if (here && run->time > failure->time)
            return false;
        elsewhere |= !here;
    }
    return elsewhere;
}

static void describe_failure(cJSON *json, const struct cx_run *run)
{
    cx_put_printable(json, "job", "%s", run->job);
    cx_put_printable(json, "name", "%s", run->kind);
    cx_json_put_number(json, "time", run->time);
    cx_json_put_text(json, "cause", cx_why_info(run->cause)->name);
    cx_json_put_text(json, "summary", run->summary);
}

/* Returns NULL for a node that is not suspect. */
static cJSON *judge_node(const struct cx_run *first, const struct cx_run *end,
                         const struct cx_run *runs, size_t count)
{
    cJSON *node = cJSON_CreateObject();
    cx_put_printable(node, "node", "%s", first->node);
    cJSON *list = cx_json_put_array(node, "failures");
    int failures = 0;
    for (const struct cx_run *run = first; run < end; run++)
        if (run->cause != CX_WHY_SUCCEEDED && counts(run, runs, count) && failures++ < MOST_SHOWN)
            describe_failure(cx_json_put_object(list, NULL), run);
    cx_json_put_number(node, "failure_count", failures);
    if (failures >= LEAST_FAILURES)
        return node;
    cJSON_Delete(node);
    return NULL;
}

void cx_suspects_find(struct cx_run *runs, size_t count, cJSON *json)
{
    struct cx_buffer exclude = {0};
    cJSON *nodes = cx_json_put_array(json, "nodes");
    if (count == 0)
        return;
    qsort(runs, count, sizeof *runs, by_node_and_time);
    for (const struct cx_run *first = runs, *end = runs; first < runs + count; first = end) {
        while (end < runs + count && strcmp(end->node, first->node) == 0)
            end++;
        cJSON *node = judge_node(first, end, runs, count);
        if (node) {
            cx_json_put(nodes, NULL, node);
            cx_buffer_printf(&exclude, "%s%s", exclude.size ? "," : "--exclude=", first->node);
        }
    }
    if (exclude.size)
        cx_json_put_text(json, "exclude", cx_buffer_text(&exclude));
    cx_buffer_free(&exclude);
}
