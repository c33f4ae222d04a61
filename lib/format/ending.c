#include "format/ending.h"

#include "base/list.h"

static const char *const endings[] = {
    [CX_ENDING_UNKNOWN] = "unknown",         [CX_ENDING_SETUP_FAILED] = "setup_failed",
    [CX_ENDING_FAILED] = "failed",           [CX_ENDING_STALLED] = "stalled",
    [CX_ENDING_HANDED_OVER] = "handed_over", [CX_ENDING_AGAIN] = "again",
    [CX_ENDING_FINISHED] = "finished",
};

static const char *const causes[] = {
    [CX_CAUSE_TIME_LIMIT] = "time_limit",     [CX_CAUSE_PREEMPTED] = "preempted",
    [CX_CAUSE_NODE_FAILURE] = "node_failure", [CX_CAUSE_REQUESTED] = "requested",
    [CX_CAUSE_REQUEUED] = "requeued",         [CX_CAUSE_FAILED] = "failed",
    [CX_CAUSE_UNKNOWN] = "unknown",
};

const char *cx_ending_name(enum cx_ending ending)
{
    return endings[ending];
}

enum cx_ending cx_ending_parse(const char *name)
{
    return (enum cx_ending)cx_name_index(endings, CX_COUNT(endings), name, CX_ENDING_UNKNOWN);
}

const char *cx_cause_name(enum cx_cause cause)
{
    return causes[cause];
}

enum cx_cause cx_cause_parse(const char *name)
{
    return (enum cx_cause)cx_name_index(causes, CX_COUNT(causes), name, CX_CAUSE_UNKNOWN);
}
