/* The files that a success record vouches for: listing them, and checking them later.
 *
 * An entry is {"path", "size", "blake2b"}, or {"path", "link"} for a symbolic link. A path is
 * relative to the work directory, or absolute. More entries than a record should hold go into a
 * manifest, one on each line, and the record vouches for the manifest. */
#ifndef CX_OUTPUTS_H
#define CX_OUTPUTS_H

#include "base/list.h"
#include "format/json.h"

enum {
    CX_OUTPUTS_INLINE = 10000,
    CX_OUTPUTS_INLINE_BYTES = 4 << 20
};

/* Hashes the attempt's value, out/, and the absolute paths in `others`. Adds "value", "outputs",
 * "outputs_manifest" and "warnings" to `note`. A value that cannot be read is a failure. An output
 * that cannot is a warning; so is the file behind the caller's standard error, the job's log, since
 * it will still grow. */
int cx_outputs_list(cJSON *note, const char *dir, int attempt, const struct cx_list *others,
                    struct cx_error *error);

enum cx_outputs_state {
    CX_OUTPUTS_MATCH,
    CX_OUTPUTS_DIFFER,
    CX_OUTPUTS_UNREADABLE
};

/* Checks the value and outputs that a verified record names, up to the first that is wrong. */
enum cx_outputs_state cx_outputs_check(const cJSON *record, const char *dir,
                                       struct cx_error *error);

/* Appends the value that a verified record names, and checks those very bytes. A record with no
 * value appends nothing. */
enum cx_outputs_state cx_outputs_read_value(const cJSON *record, const char *dir,
                                            struct cx_buffer *value, struct cx_error *error);

#endif
