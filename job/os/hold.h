/* One node's share of a warning: holding the parents, and following the save to its last writer. */
#ifndef CX_HOLD_H
#define CX_HOLD_H

#include "os/savers.h"

/* `dir` is the work directory. */
void hold_init(struct hold *hold, struct children *children, const struct policy *policy,
               const char *dir);

/* Only looks. Returns -1 if the processes could not be listed. */
int hold_survey(const struct hold *hold, enum trap_fallback fallback, struct plan *plan);

/* Holds the parents of all that the plan names, so that none can take a save for a finish. */
struct plan hold_begin(struct hold *hold, enum trap_fallback fallback);

/* Counts the child as warned: Slurm's own signal has reached it. */
void hold_presume(struct hold *hold);

/* Lets every parent go on, and forgets who was warned. */
void hold_let_go(struct hold *hold);

/* Keeps the end of one process of a tree from its parent. */
void hold_process(struct hold *hold, const struct tree *tree, int index);

/* Lists the processes with all that is known of them. Returns -1 if some may be missing. */
int hold_scan(struct hold *hold, struct tree *tree);

/* Follows the pipes of a tree from now on. It must come fresh from tree_read_files(). */
void hold_add_pipes(struct hold *hold, struct tree *tree, bool after_parts);

/* hold_notes.c */
void hold_note_member(struct hold *hold, struct member *member, const struct process *process);
void hold_note_command(struct hold *hold, const struct cx_list *words);

/* Returns `new_files`. It searches only once, so ask when the parts have ended. */
unsigned hold_search_files(struct hold *hold, const char *attempt_dir, int ranks,
                           const struct cx_list *outputs);

/* traits.c: the first two come before the signal. The last looks at files only once, so ask when
 * the parts and their writers have ended. The results are bits of enum trait. */
unsigned traits_at_warning(const struct hold *hold, const struct member *member);
void traits_note(struct hold *hold, struct member *member, const struct process *process);
unsigned traits_of(struct hold *hold, const struct member *member);

/* tally.c */

/* The parts and the rest. Returns -1 if the processes could not be listed. */
int hold_tally(struct hold *hold, struct tally *tally);

/* Appends the name of each srun that was running, and returns whether all have exited 0. */
bool hold_sruns(const struct hold *hold, struct cx_list *names);

bool hold_has_running_srun(const struct hold *hold);

/* False for a program below a trap that has not passed the signal on. */
bool hold_has_warned(const struct hold *hold, pid_t pid);

/* A hash of the name of the first warned process; or 0. */
int64_t hold_program(const struct hold *hold);

/* Whether they all only carry further ranks of a launcher's program that was warned here. */
bool hold_sruns_are_joined(const struct hold *hold);

int hold_count(const struct hold *hold, enum duty duty);

/* teardown.c */

/* Slurm has sent its TERM to every process. Notes those that may be saving on it, since they can
 * fail before the teardown begins. */
void teardown_note_term(struct hold *hold);

/* With `had_term`, Slurm has sent its TERM to every process already. */
void teardown_begin(struct hold *hold, bool had_term);

/* Tells those to end whose turn it is. */
void teardown_continue(struct hold *hold, const struct urgency *urgency);

/* KILLs all that is left. */
void teardown_kill(struct hold *hold);

#endif
