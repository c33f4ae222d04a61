/* Whether a command of a later attempt is the one that an earlier attempt has interrupted, although
 * its arguments may differ. Pure. */
#ifndef CX_SAME_RUN_H
#define CX_SAME_RUN_H

#include "base/buffer.h"
#include "core/shell/syntax.h"

enum likeness {
    LIKE_NOTHING,
    LIKE_PROGRAM,     /* the same program, at other work */
    LIKE_ALTERNATIVE, /* another program, which the script runs in its place */
    LIKE_RUN,
};

/* `words` may have a wrapper, a launcher or a stage in front. `script` is the one that has both
 * commands; or NULL if they come from different ones. */
enum likeness run_likeness(const struct cx_list *saved, const struct cx_list *words,
                           const struct syntax *script);

/* Whether a node of a script stands in a loop, or in a function that is called more than once. */
bool run_may_repeat(const struct syntax *script, int index);

/* How many commands before this one run the same program outside a stage, and not in its place. */
int run_count_twins(const struct syntax *script, int index);

/* The NAME in `clustrix stage NAME`, also behind a wrapper; or NULL. */
const char *run_stage(const struct cx_list *words);

/* Whether a program runs another that is among its arguments. */
bool run_is_runner(const char *word);

/* Whether srun or a launcher is among them. */
bool run_starts_ranks(const struct cx_list *words);

/* The word that names what a command runs: for an interpreter, its script. */
const char *run_program(const struct cx_list *words);

/* Appends the command as it would stand in a script. */
void run_put(struct cx_buffer *out, const struct cx_list *words);

/* Appends the line that runs it as a stage. `number` sets the stage's name apart. */
void run_put_stage(struct cx_buffer *out, const struct cx_list *words, int number);

/* Whether two commands stand one after the other, so that neither takes the other's place. */
bool run_are_in_a_row(const struct syntax *script, const struct cx_list *one,
                      const struct cx_list *other);

#endif
