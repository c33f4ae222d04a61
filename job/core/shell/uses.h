/* What the commands of a script do with an exit status, or with a variable that holds one. Pure. */
#ifndef CX_USES_H
#define CX_USES_H

#include "core/shell/syntax.h"

/* From least to most. Printing a status is no use of it. */
enum use {
    USE_NONE,
    USE_RETURNED,
    USE_TESTED,
};

/* What the first command of a node does with the status before it. */
enum use use_of_status(const struct syntax *syntax, int index);

/* The same for the status of one member of the pipeline before it, as in ${PIPESTATUS[0]}. */
enum use use_of_member(const struct syntax *syntax, int index, int position);

bool word_mentions(const char *word, const char *name);

#endif
