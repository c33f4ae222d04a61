/* Nodes on which jobs fail that succeed elsewhere. */
#ifndef CX_WHY_SUSPECTS_H
#define CX_WHY_SUSPECTS_H

#include "format/json.h"
#include "why/cause.h"

/* How one job, or one attempt, went on one node. */
struct cx_run {
    const char *node;
    const char *kind; /* the job's name: jobs that share it are taken to be alike */
    const char *job;
    int64_t time;
    enum cx_why cause; /* CX_WHY_SUCCEEDED, or one that a node can be to blame for */
    const char *summary;
};

/* Sorts the runs, and adds "nodes" and, if there are any, "exclude". */
void cx_suspects_find(struct cx_run *runs, size_t count, cJSON *json);

#endif
