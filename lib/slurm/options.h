/* sbatch's options. The library keeps each as one word, --NAME or --NAME=VALUE. */
#ifndef CX_SLURM_OPTIONS_H
#define CX_SLURM_OPTIONS_H

#include "base/list.h"

/* Appends the options in `word`, which may be a run of short ones. `next` may be NULL. Returns how
 * many of the two words it used, or -1 if `word` is no option or lacks its value. */
int cx_options_add(struct cx_list *options, const char *word, const char *next);

/* Appends those of a command line, and those of a script's #SBATCH lines. */
void cx_options_add_words(struct cx_list *options, const struct cx_list *words);
void cx_options_add_directives(struct cx_list *options, const char *script);

/* Appends those of a heterogeneous job's further components, each component after a ":". `words`
 * is the rest of a command line, which may end in a script and that many arguments. */
void cx_options_add_parts(struct cx_list *options, const struct cx_list *words, size_t arguments);

/* Whether `option` is --NAME, perhaps abbreviated. */
bool cx_option_is(const char *option, const char *name);

/* "" if it has none. */
const char *cx_option_value(const char *option);

/* The value of the last --NAME, or NULL. */
const char *cx_options_get(const struct cx_list *options, const char *name);

void cx_options_drop(struct cx_list *options, const char *name);

/* Appends `option`, and drops those that it replaces or that sbatch would refuse beside it. */
void cx_options_override(struct cx_list *options, const char *option);

#endif
