/* What a script does with the exit status of one of its commands. Pure. */
#ifndef CX_STATUS_H
#define CX_STATUS_H

#include "core/shell/syntax.h"

/* What an `exit 1` or a `return 1` is taking the failure out of. */
enum leaving {
    LEAVING_NONE,
    LEAVING_FUNCTION,
    LEAVING_SHELL,
};

/* A failure on its way out from the command that failed, through all that encloses it. */
struct trail {
    bool handled;    /* something has tested it, or has allowed for it */
    bool carried;    /* it is still the exit status of what encloses it */
    bool masked;     /* a test here would see only the status of the likes of tee or echo */
    bool allowed;    /* it is handled for good, as by `|| true` */
    bool cut_short;  /* it wrote to a reader that leaves early, such as head */
    bool repeats;    /* it is in a while or until loop */
    bool background; /* it is below an & */
    bool unawaited;  /* and no `wait` is for it */
    bool waits;      /* it is the status of a `wait` */
    enum leaving leaving;
    int exits;     /* how many more subshells around it are known to have exited with a failure */
    bool gives_up; /* so it is leaving the next one, although it was tested */
};

/* Follows a failure outward from a command, until it is handled or leaves its function or the
 * script. Returns the function's index, or -1. */
int status_follow(const struct syntax *syntax, int command, struct trail *trail);

/* The function that runs a command in a loop and may return a failure; or -1. */
int status_retrier(const struct syntax *syntax, int command);

#endif
