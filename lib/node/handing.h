/* A script's shell expands $CLUSTRIX_CHECKPOINT and $CLUSTRIX_RESUME on a stage's line before the
 * stage runs. This turns those words into what they would be with the stage's own values. Pure. */
#ifndef CX_HANDING_H
#define CX_HANDING_H

#include "base/buffer.h"
#include "base/list.h"

struct cx_handing {
    const char *script;     /* its text */
    const char *checkpoint; /* the script's; this and the next three may be "" */
    const char *resume;
    const char *own_checkpoint;
    const char *own_resume;
};

/* Whether the command may depend on the script's own $CLUSTRIX_RESUME. */
bool cx_handing_is_needed(const struct cx_handing *handing, char *const *given);

/* Appends one word, or a variable's value, with the paths exchanged. */
void cx_handing_exchange(const struct cx_handing *handing, const char *word, struct cx_buffer *out);

/* Appends the command. Returns -1 if it has the script's $CLUSTRIX_RESUME, the stage has none, and
 * the script's text does not show what it would then be. */
int cx_handing_command(const struct cx_handing *handing, char *const *given, struct cx_list *words);

#endif
