/* The files that some work has left in a directory, and what their names say about them. */
#ifndef CX_MADE_H
#define CX_MADE_H

#include "base/list.h"

#include <stdint.h>

/* Appends the nearest few entries in `dir` that were written since then, as paths from there. With
 * `is_deep`, those further down too. Hidden ones are left out. `since` is in nanoseconds. */
void cx_made_list(const char *dir, int64_t since, bool is_deep, struct cx_list *names);

/* Tells a directory from another one, even from a new one with its name. */
int64_t cx_made_identify(const char *dir);

/* A program's save, as state.json or md.cpt. */
bool cx_is_named_as_state(const char *name);

/* A lock, a mark or a draft. A script removes such files so that its program can start at all. */
bool cx_is_named_as_transient(const char *name);

/* The same, or it has "tmp" in it. */
bool cx_is_named_as_temporary(const char *name);

/* Whether a small file has this node's name in it, and so is made anew for each allocation. */
bool cx_names_this_node(const char *path);

#endif
