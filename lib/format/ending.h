/* How an attempt ended, as its shepherd tells the notary in the end note. */
#ifndef CX_FORMAT_ENDING_H
#define CX_FORMAT_ENDING_H

enum {
    CX_EXIT_AGAIN = 85 /* a script's "saved, run me again" */
};

/* The notary may lower an ending, and never raises one. */
enum cx_ending {
    CX_ENDING_UNKNOWN, /* the shepherd did not live to say */
    CX_ENDING_SETUP_FAILED,
    CX_ENDING_FAILED,
    CX_ENDING_STALLED,
    CX_ENDING_HANDED_OVER,
    CX_ENDING_AGAIN,
    CX_ENDING_FINISHED,
};

/* Why an attempt was not the last. */
enum cx_cause {
    CX_CAUSE_TIME_LIMIT,
    CX_CAUSE_PREEMPTED,
    CX_CAUSE_NODE_FAILURE,
    CX_CAUSE_REQUESTED,
    CX_CAUSE_REQUEUED,
    CX_CAUSE_FAILED,
    CX_CAUSE_UNKNOWN,
};

/* When a job runs that the script has submitted to go on in its place. */
enum cx_successor {
    CX_SUCCESSOR_NONE,
    CX_SUCCESSOR_ALWAYS,
    CX_SUCCESSOR_AFTER_SUCCESS,
    CX_SUCCESSOR_AFTER_FAILURE,
};

/* The parsers take NULL. */
const char *cx_ending_name(enum cx_ending ending);
enum cx_ending cx_ending_parse(const char *name);
const char *cx_cause_name(enum cx_cause cause);
enum cx_cause cx_cause_parse(const char *name);

#endif
