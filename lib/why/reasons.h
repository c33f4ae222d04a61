/* Slurm's reasons for a pending job, classed. */
#ifndef CX_WHY_REASONS_H
#define CX_WHY_REASONS_H

enum cx_reason_class {
    CX_REASON_WAIT,   /* passes by itself */
    CX_REASON_SHARED, /* a limit on several jobs together: passes, unless this one alone is over */
    CX_REASON_BUDGET, /* an allowance that is spent */
    CX_REASON_NEVER,  /* the job cannot start as it was submitted */
    CX_REASON_HELD,   /* somebody must release the job */
    CX_REASON_CLOSED, /* an admin must act */
    CX_REASON_NODES,  /* depends on what is wrong with the nodes */
};

/* Who sets the limit that a reason is about. */
enum cx_limit_owner {
    CX_NO_LIMIT,
    CX_OF_PARTITION,
    CX_OF_QOS,
    CX_OF_ASSOCIATION,
};

struct cx_reason {
    const char *pattern; /* for fnmatch(), without regard to case */
    enum cx_reason_class class;
    const char *meaning; /* a clause */
    const char *limit;   /* its name in sacctmgr, or in `scontrol show partition` */
};

/* NULL for a reason that is not known. */
const struct cx_reason *cx_reason_find(const char *reason);

enum cx_limit_owner cx_reason_owner(const char *reason);

/* The start of the name of the resource that it is about, such as "cpu" or "gres/"; or NULL. */
const char *cx_reason_resource(const char *reason);

#endif
