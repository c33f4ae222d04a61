/* The programs that a warning has reached, and where their output was going: what the next attempt
 * needs to know to go on from them. format/notes.h has the form in which they are left. */
#ifndef CX_SAVERS_H
#define CX_SAVERS_H

#include "os/hold_state.h"

/* Notes them before they have the warning. `tree` must come fresh from tree_read_files(), and have
 * its standings. */
void savers_note(struct hold *hold, const struct tree *tree);

/* For the batch shepherd: adds the words with which its script started a saver's `top`. That may
 * have become another program since, as mpirun becomes prterun. */
void savers_add_command(struct savers *savers, int index, const struct cx_list *words);

/* The attempt whose notes are being left. */
struct savers_place {
    const char *dir;
    const char *attempt_dir;
    int64_t job;
    int attempt;
    int64_t task; /* these two in a task; or -1 and NULL */
    const char *srun;
    bool is_final; /* the processes have ended */
};

/* For the batch shepherd, where nobody is warned: notes in their place the programs that know of
 * checkpoints, if this attempt has written one for them. */
void savers_guess(struct hold *hold, const struct savers_place *place);

/* Whether the attempt has written one for a stage, for the script (""), or for any (NULL). */
bool savers_have_checkpoint(const struct savers_place *place, const char *stage, int64_t since);

/* When a process began, by the clock of files. */
int64_t savers_start_time(const struct process *process);

/* By its words and a glance at its code. */
bool saver_knows_checkpoints(const struct hold *hold, const struct saver *saver);

/* Whether a warned process may have written to storage since the warning; with `pid` 0, any. */
bool savers_have_written(const struct hold *hold, pid_t pid);

/* savers_leave.c: writes the notes, in place of those that it has written before. */
void savers_leave(struct hold *hold, const struct savers_place *place);

void savers_leave_local(struct savers *savers, int index, const struct savers_place *place);

/* Where those that were guessed at have ended, leaves their notes for good. Returns whether it has.
 */
bool savers_retire(struct hold *hold, const struct savers_place *place, bool has_gone_on);

void savers_forget(struct savers *savers);

/* savers_places.c: fills in `places`. `work` is the work directory. */
void saver_note_places(struct saver *saver, const char *work);

/* For a task that may die with its node: notes a program's files on that node's own disk. Returns
 * whether there are any. */
bool savers_guess_local(struct hold *hold, const struct savers_place *place);

/* streams.c: notes where the output of process `index` goes. */
void streams_note(struct hold *hold, int saver, const struct tree *tree, int index);

/* Whether something has gone into that pipe, or that file has been opened or moved. */
bool stream_was_touched(const struct savers *savers, const struct stream *stream);

bool savers_is_in_stage(pid_t pid);

/* Appends a `command` for a process, and for each above it that is no shell. Returns whether one of
 * those is a driver. */
bool savers_put_commands(struct cx_buffer *text, const struct tree *tree, int index);

#endif
