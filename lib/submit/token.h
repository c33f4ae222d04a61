/* The work that a token stands for. To hand back the results of other work under its name would be
 * a false success. */
#ifndef CX_SUBMIT_TOKEN_H
#define CX_SUBMIT_TOKEN_H

#include "follow/job.h"
#include "submit/request.h"

#include "format/spec.h"

/* Appends the variables that the request chooses, as format/exports.h lists them. `spec` is what
 * sbatch has made of the request. Returns a code. */
int cx_token_exports(const struct clustrix_request *request, const struct cx_spec *spec,
                     struct cx_list *exports);

/* Notes in a new submission's directory what `submission` does not tell of the request. */
int cx_token_note(const struct clustrix_request *request, const struct cx_list *exports,
                  const char *submission);

/* Refuses, as "exists", a request for other work than that of the job in `submission`. Returns a
 * code. */
int cx_token_check(const struct clustrix_request *request, const struct cx_spec *wanted,
                   const struct cx_list *exports, const struct cx_submission *submission);

#endif
