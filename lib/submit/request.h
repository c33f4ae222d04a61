/* What a caller wants submitted. */
#ifndef CX_SUBMIT_REQUEST_H
#define CX_SUBMIT_REQUEST_H

#include "context.h"

#include "base/list.h"
#include "submit/inspect.h"

enum {
    CX_SCRIPT_LIMIT = 64 << 20 /* far above Slurm's own, which a site can raise */
};

struct cx_attachment {
    char *name;
    char *path; /* of a file to copy, or NULL for `bytes` */
    struct cx_buffer bytes;
};

struct clustrix_request {
    struct clustrix *context;
    struct cx_buffer script;
    char *script_path; /* absolute, where the script is a regular file */
    char *program;     /* instead of a script */
    char *name;        /* what sbatch would call the job; NULL until there is something to run */
    char *token;
    char *cwd;
    char *checkpoint; /* that a retry goes on from */
    struct cx_list arguments;
    struct cx_list options; /* as slurm/options.h keeps them */
    struct cx_list variables;
    struct cx_list inputs;
    int64_t max_running; /* -1 if it was not set */
    struct cx_attachment *attachments;
    size_t attachment_count;
};

/* The script that is submitted, which for a program is one that runs its arguments. */
const char *cx_request_script(const struct clustrix_request *request);

/* Appends that script's arguments. */
void cx_request_arguments(const struct clustrix_request *request, struct cx_list *arguments);

#endif
