/* Slurm's reasons for a pending job, classed. */
#ifndef CX_SLURM_PENDING_H
#define CX_SLURM_PENDING_H

enum cx_pending_class {
    CX_PENDING_WAIT,   /* passes by itself */
    CX_PENDING_SHARED, /* a limit on several jobs together: passes, unless this one alone is over */
    CX_PENDING_BUDGET, /* an allowance that is spent */
    CX_PENDING_NEVER,  /* the job cannot start as it was submitted */
    CX_PENDING_HELD,   /* somebody must release the job */
    CX_PENDING_CLOSED, /* an admin must act */
    CX_PENDING_NODES,  /* depends on what is wrong with the nodes */
};

/* Who sets the limit that a reason is about. */
enum cx_limit_owner {
    CX_NO_LIMIT,
    CX_OF_PARTITION,
    CX_OF_QOS,
    CX_OF_ASSOCIATION,
};

/* What a reason is about. */
enum cx_pending_topic {
    CX_TOPIC_OTHER,
    CX_TOPIC_LAUNCH,
    CX_TOPIC_DEPENDENCY, /* that can no longer be met */
    CX_TOPIC_NODES,      /* how many */
    CX_TOPIC_TIME,
    CX_TOPIC_MEMORY,
    CX_TOPIC_QOS,
    CX_TOPIC_ACCOUNT,
    CX_TOPIC_RESOURCE, /* this and the rest have a list of resources as their limit */
    CX_TOPIC_RESOURCE_PER_NODE,
    CX_TOPIC_RESOURCE_MINUTES,
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order in which a row is read
struct cx_pending_reason {
    const char *pattern; /* for fnmatch(), without regard to case */
    enum cx_pending_class class;
    const char *meaning; /* a clause */
    const char *limit;   /* its name in sacctmgr, or in `scontrol show partition` */
    enum cx_pending_topic topic;
};

/* NULL for a reason that is not known. */
const struct cx_pending_reason *cx_pending_find(const char *reason);

/* `reason` may be NULL. */
enum cx_pending_topic cx_pending_topic(const char *reason);

enum cx_limit_owner cx_pending_owner(const char *reason);

/* The start of the name of the resource that it is about, such as "cpu" or "gres/"; or NULL. */
const char *cx_pending_resource(const char *reason);

#endif
