/* The parts of keeping the first answers of lines that run again: see second_answers.c. */
#ifndef CX_RESUME_ANSWERS_H
#define CX_RESUME_ANSWERS_H

#include "resume/inputs.h"

/* A link that leads nowhere is not. */
static inline bool is_missing(const char *file)
{
    struct stat status;
    return lstat(file, &status) < 0;
}

/* earlier.c: what a file held when this attempt began. */
struct earlier {
    struct cx_kept kept;
    struct note input;   /* with no fields if the file is kept in the other way */
    char copy[PATH_MAX]; /* missing if it was too large */
    int64_t written;     /* when the job first came to the line that wrote it last */
};

/* Returns false, with nothing to free, unless the script alone has written the file. */
bool earlier_find(const struct rerun *rerun, const char *file, struct earlier *earlier);
void earlier_free(struct earlier *earlier);

/* Appends the files that may have such contents. */
void earlier_list(const struct rerun *rerun, struct cx_list *files);

/* Who has written it in this attempt. */
enum doer earlier_doer(const struct rerun *rerun, const struct earlier *earlier);

bool earlier_differs(const struct earlier *earlier);

/* Whether the script has appended to it, and has not made it anew. Other jobs may do so too. */
bool earlier_has_grown(const struct rerun *rerun, const struct earlier *earlier);

/* Stops the job if it cannot. */
void earlier_put_back(const struct rerun *rerun, const struct earlier *earlier);

/* The same for the first lines alone, if they differ only in numbers. Returns whether it has. */
bool earlier_put_rows_back(const struct rerun *rerun, const struct earlier *earlier);

/* The same line has written the file again, which the next attempt cannot tell from its time. */
void earlier_note_rewriting(const struct earlier *earlier);
int64_t earlier_first_written(const struct cx_kept *kept, int64_t written);

/* lines.c: when the job first ran the lines that the script is now in. They reach from the top, or
 * from a stage, to the next stage or saved program. */
struct lines {
    int64_t from;
    int64_t to;      /* -1 if no work has followed them */
    int64_t reached; /* when this attempt came to the stage before them */
    bool are_known;  /* false beside other stages: `to` is then that of the last work */
    bool were_cut;   /* the last attempt has ended in them */
    char stage[256]; /* the one before them; or "" */
};

void lines_find(const struct rerun *rerun, struct lines *lines);

static inline bool lines_have(const struct lines *lines, int64_t when)
{
    return when >= lines->from && when <= lines->to;
}

bool lines_say(struct cx_view text, const char *sign);

/* Whether a command's output goes into a variable. */
bool lines_set_variable(const struct rerun *rerun, const struct cx_list *words);

/* Whether it stands in a condition, or in a chain with ||. */
bool lines_test(const struct rerun *rerun, const struct cx_list *words);

/* Whether the script itself was the last to write a file, before the last work and in no stage. */
bool lines_wrote(const struct rerun *rerun, const char *file);

/* Whether a finished stage or a save is yet to come, which rests on what they have written. */
bool lines_carry_work(const struct rerun *rerun);

/* Whether a word of the script, which may have expansions, can be the name of this file. */
bool lines_may_name(const char *word, const char *file);

/* sift.c */
struct sifting {
    const struct rerun *rerun; /* these two only with `is_shared` or `may_differ` */
    const char *file;
    struct cx_view earlier; /* the start of the file's view, of which the later lines are a part */
    size_t from;            /* where it has lines that have yet to come again */
    int64_t since;          /* when the later ones began */
    bool is_held;           /* a command that may print had the file open by then */
    bool is_own;            /* the later lines are from a spool, and so all the job's own */
    bool is_certain;        /* and the script had once come to the end of its present lines */
    bool is_shared;         /* others have been seen to append */
    bool may_be_sorted;     /* the script may have changed their order */
    bool may_differ;        /* a line counts as repeated although its numbers differ */
};

/* Gives the lines that are `new`. False if it cannot tell the job's own among them. */
bool sift(struct sifting *sifting, struct cx_view later, struct cx_buffer *new);
bool sift_starts_with_own(const struct sifting *sifting, struct cx_view later);

/* appends.c: the second stops the job if lines that follow a skipped stage must not be `new`. */
bool appends_may_be_sorted(const struct rerun *rerun, const char *file);
void appends_check_new_lines(const struct rerun *rerun, const char *file,
                             const struct cx_buffer *new);

/* Returns whether it has stopped the job, for new rows that ought to replace the earlier ones. */
bool appends_check_amended(const struct rerun *rerun, const struct cx_kept *kept,
                           struct cx_view earlier, size_t from, struct cx_view later);

/* direct.c: `words` is the command that is about to run, or NULL. For the rest, see appends.c. */
void direct_begin(const struct cx_kept *kept, size_t end, bool is_shared);
void direct_settle(const struct rerun *rerun, const struct note *note, const struct cx_list *words,
                   bool is_sure, bool follows_skip);

/* openings.c: where all of these bytes end, if the job has appended just those before; or 0. They
 * need be no lines, as from gzip or printf. */
size_t appends_find_whole(const struct rerun *rerun, const char *file, struct cx_view earlier,
                          size_t from, struct cx_view later);

/* diverted.c: the first returns false if the file, whose earlier rows reach to `end`, gets no
 * spool. The second appends the `new` rows to it. With `is_last`, no line is still being written.
 */
bool diverted_begin(const struct rerun *rerun, const struct cx_kept *kept, size_t end);
void diverted_settle(const struct rerun *rerun, const struct note *note, bool is_last,
                     struct sifting *sifting, struct cx_buffer *new);

/* second_answers.c: the file to which a command is about to print is to keep its contents. */
void second_answers_keep_printed(const struct rerun *rerun, pid_t pid, const struct cx_list *words,
                                 const char *file);

/* The same at once, for a command that is left out. */
void second_answers_put_back(const struct rerun *rerun, const struct lines *lines,
                             const struct cx_list *words, const char *file);

/* first_answers.c */
void first_answers_say(const char *file);
void first_answers_doubt(const struct rerun *rerun);
void first_answers_go_astray(const struct rerun *rerun, const struct lines *lines,
                             const char *command);

#endif
