/* The variables that were chosen for a job by name, as against those that it merely inherits. They
 * are part of the work that its token stands for.
 *
 * A list of them has NAME=DIGEST, since values may be secrets, and NAME=? for a value that is not
 * known. A word such as ALL or NONE is there as a variable whose name starts with a minus. */
#ifndef CX_EXPORTS_H
#define CX_EXPORTS_H

#include "base/list.h"

/* Appends the words of --export=TEXT. As for sbatch, a comma between quotes does not end one. */
void cx_exports_split(const char *text, struct cx_list *words);

/* Adds what --export=TEXT names. `shell` is sbatch's environment, or NULL if that is not known. */
void cx_exports_add_option(struct cx_list *exports, const char *token, const char *text,
                           char *const *shell);

/* Adds NAME=VALUE, or NAME for one that is unset, in place of an earlier value. */
void cx_exports_add(struct cx_list *exports, const char *token, const char *variable);

/* The same for one of sbatch's environment. Of a credential, or of what differs in each login, only
 * the name counts. */
void cx_exports_add_inherited(struct cx_list *exports, const char *token, const char *variable);

/* Adds an entry of another such list, in place of an earlier value; with its own value or none. */
void cx_exports_add_entry(struct cx_list *exports, const char *entry, bool known);

/* Whether both are the same, and known. If not, `error` names a difference, and no value. */
bool cx_exports_match(const struct cx_list *found, const struct cx_list *wanted,
                      struct cx_error *error);

/* The file CX_REQUEST has them, and the names of the files that the job was given. `files` may be
 * NULL. Loading fails with ENOENT if there is no such file. */
int cx_exports_store(const char *submission, const struct cx_list *exports,
                     const struct cx_list *files);
int cx_exports_load(const char *submission, struct cx_list *exports, struct cx_list *files);

#endif
