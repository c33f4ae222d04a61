/* What clustrix-restore knows of the attempt that it serves. */
#ifndef CX_RESUME_STATE_H
#define CX_RESUME_STATE_H

#include "node/journal.h"
#include "resume/notes.h"

struct rerun {
    char dir[PATH_MAX];
    const char *attempt_dir;
    int attempt;
    int64_t job;                 /* only where the shepherd has run us */
    const char *resume_path;     /* $CLUSTRIX_RESUME; or NULL */
    struct cx_checkpoint resume; /* as far as its name says */
    struct cx_journal journal;
    struct notes programs;
    struct notes streams;
    struct syntax script;
    struct cx_buffer text; /* the script's */
};

static inline const struct cx_checkpoint *rerun_resume(const struct rerun *rerun)
{
    return rerun->resume_path ? &rerun->resume : NULL;
}

#endif
