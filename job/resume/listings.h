/* What a pattern, `find` or `ls` has listed at one place in a script: see listings.c. */
#ifndef CX_RESUME_LISTINGS_H
#define CX_RESUME_LISTINGS_H

#include "core/shell/patterns.h"
#include "resume/restore.h"

struct listing {
    char dir[PATH_MAX];
    char key[17];
    const struct syntax *script; /* the job's, or else `inner` */
    struct syntax inner;
    int line; /* 0 where the shell does not tell */
    bool is_in_stage;
    struct patterns patterns;
    int64_t saves_from;   /* what was written since may be a program's own save */
    struct cx_list names; /* all that are there */
    struct cx_list known; /* sorted */
    int64_t ended;
    struct cx_list matches; /* that the script is to see */
    struct cx_list hidden;  /* and those that it is not; sorted */
};

/* Takes `dir`, and finds the script. `place` has the lines of node/watch.h for the shells and the
 * call. `words` are those of a command that lists; or NULL. False if all is to be listed. */
bool listing_open(const struct rerun *rerun, struct listing *listing, const char *place,
                  const struct cx_list *words);

/* Takes `patterns` and `names`. Returns whether some are to be left out. */
bool listing_judge(const struct rerun *rerun, struct listing *listing);
bool listing_hides(const struct listing *listing, const char *name);

/* Whether its patterns may match a name; and where that is. */
bool listing_takes(const struct listing *listing, const char *name);
void listing_path(const struct listing *listing, const char *name, char path[PATH_MAX]);

/* Says in the log that they are, or stops the job since they cannot be. */
void listing_tell(const struct listing *listing);
void listing_object(const struct rerun *rerun, const struct listing *listing);

void listing_free(struct listing *listing);

/* outdated.c: hides the files that this attempt has made again under other names, or objects. */
void outdated_hide(const struct rerun *rerun, struct listing *listing);

/* listers.c: appends what a tool of the system prints. Fails unless that soon exits 0. */
int listers_run_copy(const char *path, const struct cx_list *words, struct cx_buffer *output);

#endif
