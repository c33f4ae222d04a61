/* What a log shows, gathered line by line in constant memory.
 *
 * Errors that follow each other closely make a burst. Only the last burst can have ended the job:
 * the program lived through the others. Distances are counted in lines of ordinary output. */
#ifndef CX_WHY_FINDINGS_H
#define CX_WHY_FINDINGS_H

#include "why/line.h"

enum {
    CX_EXCERPT_SIZE = 400,
    CX_TRACEBACK_SIZE = 3072,
    CX_LAST_LINES = 3,
    CX_OPEN_TRACEBACKS = 8,
};

struct cx_hit {
    bool found;
    enum cx_why cause;
    const struct cx_message *message; /* NULL for an exception that no row knows */
    char text[CX_EXCERPT_SIZE];
    char subject[CX_SUBJECT_SIZE];
    char node[CX_NODE_SIZE];
    int64_t rank;   /* or -1 */
    int64_t number; /* of the line; 0 where the lines before it were not read */
    int64_t offset;
    int64_t last_offset;
    int64_t since; /* the ordinary lines before it */
    int64_t until; /* and before the last hit that it stands for */
};

struct cx_findings {
    struct cx_hit hits[CX_WEIGHTS];
    char traceback[CX_TRACEBACK_SIZE]; /* of the CX_CRASH hit, which a CX_FATAL one may share */
    struct cx_hit survived;            /* the lead of the burst before the last */
    struct cx_hit failed_task;         /* the first that srun tells of in the last burst */
    struct cx_hit last[CX_LAST_LINES]; /* a ring: the oldest is at ordinary % CX_LAST_LINES */
    int64_t ordinary;                  /* lines */
    int64_t attempt;                   /* by clustrix's own line, or -1 */
    char attempt_node[CX_NODE_SIZE];
};

struct cx_open_traceback {
    bool open;
    bool after_symptom;
    int64_t rank;
    int strays;
    size_t size;
    char text[CX_TRACEBACK_SIZE];
};

struct cx_scan {
    struct cx_findings *findings;
    const char *job; /* lines of other jobs are skipped; "" takes the last job's */
    bool restarted;  /* a preemption or node failure in the log was not the job's end */

    bool foreign;
    int64_t last_error;
    int64_t last_symptom;
    struct cx_message_index index;
    struct cx_open_traceback tracebacks[CX_OPEN_TRACEBACKS];
};

void cx_scan_begin(struct cx_scan *scan, struct cx_findings *findings, const char *job,
                   bool restarted);
void cx_scan_line(struct cx_scan *scan, const struct cx_line *line);

/* A hit's line without the name of the spooled script or of Slurm's daemon in front. */
const char *cx_hit_gist(const struct cx_hit *hit);

/* Says that a part of the log was not read. */
void cx_scan_skip(struct cx_scan *scan);

#endif
