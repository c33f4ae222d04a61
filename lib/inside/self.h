/* The handle of clustrix_self_open(). */
#ifndef CX_INSIDE_SELF_H
#define CX_INSIDE_SELF_H

#include "context.h"
#include "format/checkpoint.h"
#include "format/mark_cache.h"

struct clustrix_self {
    struct clustrix *context;
    char dir[PATH_MAX];
    char attempt_dir[PATH_MAX];
    char stop[PATH_MAX];
    char done[PATH_MAX];
    char resume[PATH_MAX];
    struct cx_checkpoint own; /* $CLUSTRIX_CHECKPOINT */
    int64_t keep;
    bool has_asked; /* whether to stop; the next two are open from then on */
    int listener;
    struct cx_mark_cache cache;
    bool stopping;
    int64_t next_look;
    int64_t next_refresh;

    bool has_ended_stage;
    struct {
        struct cx_checkpoint own; /* with no owner outside a stage */
        char resume[PATH_MAX];
        struct stat value; /* when it began */
        uint64_t value_print;
    } stage;
};

/* The unnumbered checkpoint of the stage that the program is in, or else its own. */
static inline const struct cx_checkpoint *cx_self_owner(const struct clustrix_self *self)
{
    return self->stage.own.owner[0] ? &self->stage.own : &self->own;
}

/* self_value.c: for a stage that begins, that has finished, and that is skipped. The second returns
 * 0 or -1, and the third a code of the library. */
void cx_self_value_begin(struct clustrix_self *self);
int cx_self_value_keep(struct clustrix_self *self, const char *stage);
int cx_self_value_restore(struct clustrix_self *self, const char *stage);

#endif
