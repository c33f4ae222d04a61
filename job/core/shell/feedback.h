/* Where a script builds on what it has itself done before, so that a rerun gives another answer.
 * Pure. */
#ifndef CX_FEEDBACK_H
#define CX_FEEDBACK_H

#include "core/shell/syntax.h"

/* Whether the words of a command come in part from a file that it names, as after
 * `next=$(head -n 1 queue)` those of `sed -i "/$next/d" queue` do. */
bool feedback_edits(const struct syntax *script, int index);

/* Whether a number that is read from the file with this name goes into the work. One that the
 * script tests or only prints is there to count its attempts. */
bool feedback_has_counter(const struct syntax *script, const char *name);

/* Whether what is read from the file with this name is only printed to a result, and so is no place
 * to go on from. */
bool feedback_only_reports(const struct syntax *script, const char *name);

/* Whether a word of the text has a variable that the script counts up, as with `i=$((i + 1))`. */
bool feedback_counts_turns(const struct syntax *script, const char *word);

/* Whether the loop at a line adds up a number that goes into a file or a command after it. */
bool feedback_sums_turns(const struct syntax *script, int line);

/* Whether what a command prints into a $(...) goes into the name of a file. Unless it `is_number`,
 * which may be a time that is left, so does any argument of a program. */
bool feedback_names_file(const struct syntax *script, int index, bool is_number);

#endif
