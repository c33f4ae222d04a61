/* Short questions to Slurm's commands, and the KEY=VALUE text in which scontrol answers. */
#ifndef CX_SLURM_ASK_H
#define CX_SLURM_ASK_H

#include "report.h"

/* The output of a command that succeeded, which the caller frees; or NULL, with the context's
 * message and reason set. `argv` ends in NULL. */
char *cx_ask(struct clustrix *context, const char *const *argv);

#define CX_ASK(context, ...) cx_ask(context, (const char *const[]){__VA_ARGS__, NULL})

struct cx_setting {
    char text[512];
};

/* The value of the first word KEY=VALUE in `text`, or "". `text` may be NULL. */
struct cx_setting cx_word_value(const char *text, const char *key);

/* The same for a line "KEY   = VALUE" of `scontrol show config`. */
struct cx_setting cx_config_value(const char *text, const char *key);

#endif
