/* What a shell script's text says about signals. /proc cannot tell a trap for our signal from a
 * trap for EXIT, since bash catches nearly everything for the latter. Pure. */
#ifndef CX_SCRIPT_H
#define CX_SCRIPT_H

#include <stdbool.h>

struct script {
    bool traps;            /* has a trap for the signal */
    bool only_forwards;    /* and that only passes the same signal on, and lets the script go on */
    bool exits_on_term;    /* has traps for TERM, and all of them exit */
    bool term_is_exit;     /* the last of them is its EXIT trap too */
    bool waits;            /* uses the wait builtin, during which a trap runs at once */
    bool srun_foreground;  /* has srun commands, and none of them ends in & */
    bool polls;            /* tests whether $CLUSTRIX_STOP exists */
    bool launches;         /* mentions srun */
    bool draws;            /* uses $RANDOM */
    bool requeues;         /* runs scontrol requeue */
    bool redirects_itself; /* has `exec >FILE`, which all that it starts later inherits */
};

struct script script_read(const char *text, int signal);

#endif
