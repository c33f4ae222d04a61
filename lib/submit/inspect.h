/* What `doctor` may know of a request, beyond clustrix.h. */
#ifndef CX_SUBMIT_INSPECT_H
#define CX_SUBMIT_INSPECT_H

#include "clustrix.h"

/* Words for sbatch, which end in NULL. `request` may be NULL. */
const char *const *cx_request_options(const struct clustrix_request *request);

#endif
