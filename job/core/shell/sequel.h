/* What a shell or a background subshell has still to do after the command that it is running. Pure.
 */
#ifndef CX_SEQUEL_H
#define CX_SEQUEL_H

#include "core/shell/locate.h"

/* Paths, with variables expanded as far as their values are known, and a * for the rest. */
struct sequel {
    enum {
        SEQUEL_UNKNOWN,
        SEQUEL_OF_SCRIPT,
        SEQUEL_OF_SUBSHELL
    } scope;                /* which ends at an & */
    struct cx_list written; /* by a redirection, or by the likes of cp and tee */
    struct cx_list named;   /* the arguments of other programs */
    struct cx_list run;     /* the files of the programs and scripts that are started */
};

/* Returns a variable's value in the job's environment, or NULL. */
typedef char *variable_reader(const char *name);

void sequel_read(struct sequel *sequel, const struct syntax *syntax, struct wanted running,
                 variable_reader *read);
void sequel_free(struct sequel *sequel);

#endif
