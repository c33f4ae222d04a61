/* What a shell script's text says about signals. /proc cannot tell a trap for our signal from a
 * trap for EXIT, since bash catches nearly everything for the latter. Pure. */
#ifndef CX_SCRIPT_H
#define CX_SCRIPT_H

#include <stdbool.h>

struct script {
    bool traps;           /* has a trap for the signal */
    bool waits;           /* uses the wait builtin, during which a trap runs at once */
    bool srun_foreground; /* has srun commands, and none of them ends in & */
    bool polls;           /* tests whether $CLUSTRIX_STOP exists */
    bool launches;        /* mentions srun */
    bool requeues;        /* runs scontrol requeue */
};

struct script script_read(const char *text, int signal);

#endif
