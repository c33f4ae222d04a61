/* clustrix-restore: makes a script that runs again give the answer of one that ran once, or has it
 * stopped. The batch shepherd runs it around the script, and the watch around some commands. */
#ifndef CX_RESTORE_H
#define CX_RESTORE_H

#include "format/kept.h"
#include "node/journal.h"
#include "node/seam.h"
#include "node/watch.h"
#include "resume/awaited.h"
#include "resume/first_pass.h"
#include "resume/state.h"

/* rerun.c */

/* The kept file of a path, which for $CLUSTRIX_RESULT is that of this attempt. */
void rerun_name_kept(const struct rerun *rerun, const char *file, struct cx_kept *kept);

/* Whether the program of a note goes on from a save, and does not start over. */
bool rerun_resumes(const struct rerun *rerun, const struct note *note);

/* The note on a kept file that fits the checkpoint, or else the newest; or NULL. */
struct note *rerun_stream(const struct rerun *rerun, const char *key);

/* A program that was not warned may have ended since its last save, and the script have gone on to
 * print to its file. Returns the part of those bytes up to that end. */
struct cx_view rerun_own_part(const struct rerun *rerun, const struct note *stream,
                              const struct cx_kept *kept, struct cx_view bytes);

/* Whether the script has yet to come to where an earlier attempt was interrupted. */
bool rerun_is_catching_up(const struct rerun *rerun);
bool rerun_has_stages_ahead(const struct rerun *rerun);

/* Whether no note says which program has saved, as after the death of a node. */
bool rerun_is_blind(const struct rerun *rerun);

/* Appends the stages that are open, and the last one to have begun if it has failed or none is. */
void rerun_list_interrupted(const struct rerun *rerun, struct cx_list *stages);

/* When a stage last began, and the last of all interrupted programs and stages; or -1. */
int64_t rerun_stage_began(const struct rerun *rerun, const char *stage);
int64_t rerun_last_start(const struct rerun *rerun);

/* When the first unfinished stage began, if another has finished since; or -1. */
int64_t rerun_side_by_side_since(const struct rerun *rerun);

/* Whether a stage that has finished was running at this time. */
bool rerun_is_of_finished_stage(const struct rerun *rerun, int64_t when);

/* Whether one of a command's arguments leads to this file, which is a path without links. */
bool rerun_is_named(const struct cx_list *words, const char *file);

/* When $CLUSTRIX_RESUME was saved; or -1. */
int64_t rerun_saved_at(const struct rerun *rerun);

/* The same for the checkpoint that a command is to resume, which may be that of its stage. */
int64_t rerun_owners_save(const struct rerun *rerun, const struct cx_list *words,
                          bool *is_periodic);

int64_t rerun_stages_save(const struct rerun *rerun, const char *owner, bool *is_periodic);

const char *rerun_own_node(void);
bool rerun_has_one_node(void);
bool rerun_is_checkpoint(const struct rerun *rerun, const char *file);

/* Also one that --clustrix-checkpoint names. */
bool rerun_is_save(const struct rerun *rerun, const char *file);

/* Such a script may have a file for each attempt, and know what to do with them. */
bool rerun_names_attempts(const struct rerun *rerun);

/* The line of the job's script on which a command ends; or an empty view. */
struct cx_view rerun_line_of(const struct rerun *rerun, const struct cx_list *words);

/* The same, where the shell has given the number of its line. */
struct cx_view rerun_line_at(const struct rerun *rerun, const struct cx_list *words, int number);

struct cx_view rerun_script_line(const struct rerun *rerun, int number);

/* Whether this is a rerun that has started no unfinished work so far. */
bool rerun_is_repeating(const struct rerun *rerun);

/* In nanoseconds; or -1. The second is for a file of format/carried.h. */
int64_t rerun_written_at(const char *path);
int64_t rerun_noted_at(const struct rerun *rerun, const char *kind, const char *name);

/* When a file or directory was made, as far as is known; and whether by an earlier attempt. */
int64_t rerun_made_at(const char *path);
bool rerun_has_made(const struct rerun *rerun, const char *path);

/* 0 for a missing file. */
int64_t rerun_size_of(const char *file);

/* When the stage of a note has finished; or -1. */
int64_t rerun_finish_of(const struct rerun *rerun, const struct note *note);

/* From where the program of a stream goes on; with no `stream`, that of the checkpoint. */
enum cx_restart rerun_restart(const struct rerun *rerun, const struct note *stream);

/* Whether the program of a note may have written the checkpoint. */
bool rerun_may_be_saver(const struct rerun *rerun, const struct note *program);

/* The stage that a command is, or else that it runs in; or "". */
void rerun_owner_of(const struct cx_list *words, char owner[CX_OWNER_LIMIT + 1]);

/* Notes that a program has run again. */
void rerun_note_ran(struct rerun *rerun, struct note *program);

/* Whether a stage will want what is kept of this file. */
bool rerun_is_for_stage(const struct rerun *rerun, const struct cx_kept *kept);

/* Stops the job, since what a program has printed so far is used up. */
void rerun_object_to_pipe(const struct rerun *rerun, const struct cx_list *words,
                          const char *reader);
void rerun_object_to_spent(const struct rerun *rerun, const struct note *stream);

/* likeness.c: the best that a command has with any of the note's. `source` is the path of the
 * script that has run it, and "" for the job's own. */
enum likeness note_likeness(const struct note *note, const struct cx_list *words,
                            const char *source, const struct rerun *rerun);

/* prepare.c: before the script starts. Returns when the job first did, in nanoseconds. */
int64_t prepare(struct rerun *rerun, const char *submission);

/* secure.c: `last` is the directory of the attempt before; or "". */
void secure_all(struct rerun *rerun, const char *last);

/* local_files.c: before that; and whether the job has to stop if such a file is lost. */
void local_files_prepare(struct rerun *rerun);
bool local_files_is_data(const struct rerun *rerun, const struct note *stream);

/* Whether the script has a file's name, but for a rank's number. It may then read that log. */
bool local_files_is_in_script(const struct rerun *rerun, const char *file);

/* Whether the script has sent a program's output to a temporary place. It is then there to be read
 * or copied, even if it is a log. */
bool local_files_is_staged(const struct note *stream);

/* Keeps those of this attempt's tasks on this node. Call it after conclude() has joined them. */
void local_files_keep(const struct rerun *rerun);

/* follow.c: closes the standard input once the script may start, and returns when it is told to. */
int follow(struct rerun *rerun, int64_t since);

/* interest.c */
struct reader;
void interest_judge(const struct rerun *rerun, struct reader *reader);

/* Whether a word stands in the text of a command, or of a script that it runs. */
bool interest_has_name(const struct reader *reader, const char *name);

/* The same for a word of code, which its data do not count for. */
bool interest_has_code(const struct reader *reader, const char *word);

/* Whether a command has the file in its words, as its standard input or in its code. */
bool interest_may_read(const char *path, const struct cx_list *words, const char *file);

/* Whether it opens some file to append to it. */
bool interest_appends(const struct reader *reader);

/* emptying.c: a shell is about to empty a file, or to become a command that may. */
void begin_emptying(const struct rerun *rerun, const char *file, enum cx_keeping keeping);
void begin_writing_anew(const struct rerun *rerun, pid_t pid, const char *file);
void begin_removing_tool(const struct rerun *rerun, const char *path, const struct cx_list *words);
void begin_tool(const struct rerun *rerun, const char *path, const struct cx_list *words);

/* used.c: the first notes the files that a command names. The second returns whether the command is
 * not to run, since it has done its work; or objects, if it would work on the wrong contents. */
void used_note(const struct rerun *rerun, const struct cx_list *words);
bool used_is_done(const struct rerun *rerun, const struct cx_list *words);

/* The path without links, also where the file is missing. */
bool used_resolve(const char *word, char path[PATH_MAX]);

/* Whether the script is between two stages that an earlier attempt has reached. */
bool used_is_repeating(const struct rerun *rerun);

bool used_read_stretch(const struct rerun *rerun, struct cx_stretch *stretch);

/* When that attempt came to the second; or 0. */
int64_t used_stretch_end(const struct rerun *rerun);

/* Whether a command does nothing with its files but print them to a log. */
bool used_only_shows(const struct rerun *rerun, const struct cx_list *words);

/* The file has the rows of later turns too. Lends it as this command first found it. */
void used_lend_start(const struct rerun *rerun, const struct cx_list *words, const char *file);

/* An interrupted program is about to start. */
void used_end_stretch(const struct rerun *rerun);

/* `ended` is when the last attempt did; or -1. */
void used_prepare(const struct rerun *rerun, int64_t ended);

/* appends.c: before the script; a shell is about to open a file with >>; or to become a stage or an
 * interrupted program. */
void appends_prepare(const struct rerun *rerun);
void appends_begin(const struct rerun *rerun, const char *file);
void appends_settle(const struct rerun *rerun, const struct cx_list *words);

/* openings.c: where an earlier attempt has first opened a file with >>, at or after `offset` and
 * later than `since`; or SIZE_MAX. */
size_t appends_find_opening(const struct rerun *rerun, const char *file, size_t offset,
                            int64_t since);

/* The same, but earlier than `until`. */
size_t appends_find_opening_until(const struct rerun *rerun, const char *file, size_t offset,
                                  int64_t since, int64_t until);

/* Whether the job has opened the file with >> since then. */
bool appends_was_opened(const struct rerun *rerun, const char *file, int64_t since);

/* appends.c: appends_settle() for the files that another command names; with NULL, for all. */
void appends_settle_named(const struct rerun *rerun, const struct cx_list *words);

/* The same before the interrupted program of a stage, whose lines above it have run again. */
void appends_settle_in_stage(const struct rerun *rerun, const struct cx_list *words);

/* The same for the spools alone. The second also ends the diversion of a file that is being
 * emptied. */
void appends_settle_spools(const struct rerun *rerun);
void appends_stop_diverting(const struct rerun *rerun, const char *file);

/* direct.c: a command that may not have finished before is about to append to a diverted file
 * itself. */
void direct_take_over(const struct rerun *rerun, const char *file, const struct cx_list *words);

/* skipping.c: where the rows of an unfinished turn start, in a table that tells its loop which
 * turns to leave out; or SIZE_MAX. */
size_t skipping_find_half_turn(const struct rerun *rerun, const char *last, const char *file);

/* Whether the script may leave out a turn for what it finds; and whether a command is such a test.
 */
bool skipping_is_possible(const struct rerun *rerun);
bool skipping_is_test(const struct node *node);

/* Before a command; and where those earlier rows start that may still come again. */
void skipping_begin(const struct rerun *rerun, const struct cx_list *words);
size_t skipping_find_start(const struct rerun *rerun, const char *file, size_t end);

/* collected.c: before the script. */
void collected_check(const struct rerun *rerun, const char *last);

/* diverted.c: whether a command that is no interrupted program is to append to the spools. */
bool diverted_takes(const struct rerun *rerun, const struct cx_list *words);

/* One of the user's own programs is about to. */
void diverted_note_program(const struct rerun *rerun, const struct reader *command,
                           const char *file);

/* appended.c: around a command that prints to a file with >>. */
void appended_begin(const struct rerun *rerun, pid_t pid, const char *path, const char *file,
                    const struct cx_list *words, bool is_diverted);

/* Whether it may be going on from rows of its own there. Those of the next file that is merged into
 * it may have the same numbers. */
bool appended_may_repeat(const struct rerun *rerun, const struct cx_kept *kept,
                         const struct cx_list *words);
void appended_end(const struct rerun *rerun, pid_t pid);

/* arguments.c: before a stage, or before an interrupted `program`, which is otherwise NULL. */
void arguments_check(const struct rerun *rerun, const struct note *program, const char *source,
                     const struct cx_list *words);

void arguments_object_to_turn(const struct rerun *rerun, const struct cx_list *words);

/* beside.c: as appends_begin(), which is not needed if it returns true, and appends_settle_named().
 */
bool beside_begin(const struct rerun *rerun, const struct cx_kept *kept, size_t end);
void beside_settle(const struct rerun *rerun, const struct cx_list *words);

/* After a script that has exited 0. */
void beside_conclude(const struct rerun *rerun);

bool beside_is_stages_output(const struct rerun *rerun, const char *file);

/* Stops the job if such a line would now find what a later stage has written. */
void beside_check(const struct rerun *rerun, const struct cx_list *words);

/* reopened.c: around an interrupted program or stage. With `pid` 0, for all. */
void reopened_begin(const struct rerun *rerun, pid_t pid, const char *path,
                    const struct cx_list *words);
/* For one file. Unless `is_sure` that its program goes on, it takes more to be a repetition. */
void reopened_note(const struct rerun *rerun, pid_t pid, const char *file, enum cx_restart restart,
                   bool is_sure);
void reopened_end(const struct rerun *rerun, pid_t pid);

/* read_back.c: before a program that opens the file by itself; and when rows have been taken out.
 */
void read_back_note(const struct rerun *rerun, const struct cx_list *words, const char *file);
void read_back_check(const struct rerun *rerun, const char *file);

/* new_names.c: for a file that its resumed program has not written to, whether the script has given
 * it another. */
bool new_names_has_successor(const struct rerun *rerun, const struct note *stream);

/* places.c: before an interrupted program that resumes. */
void places_check(const struct rerun *rerun, const struct note *program,
                  const struct cx_list *words);

/* Whether a file is in one of the directories that it looks at. */
bool places_have(const struct rerun *rerun, const char *file);

/* The directory in which it ran. */
const char *places_first(const struct note *program);

/* Gives a file that the rank of a note had made on its node's own disk, and that is neither
 * kept nor, unless the rank `is_apart`, on this node. */
bool places_find_local(const struct rerun *rerun, const struct note *rank, bool is_apart,
                       char file[PATH_MAX]);

/* second_answers.c: around a command that prints to a kept file. Further lines may add to it, so
 * the third comes before each command, and `is_last` before a stage, an interrupted program or the
 * end. */
void second_answers_begin(const struct rerun *rerun, pid_t pid, const char *path,
                          const struct cx_list *words, const char *file);
void second_answers_end(const struct rerun *rerun, pid_t pid);
void second_answers_settle(const struct rerun *rerun, bool is_last);

/* first_answers.c: before a command, which `is_work` if it is a stage or an interrupted program;
 * and after the script. */
void first_answers_settle(const struct rerun *rerun, const struct cx_list *words, bool is_work);
void first_answers_conclude(const struct rerun *rerun, bool has_finished);

/* Appends a command since the last stage that has not given its first answer, if there is one. */
bool first_answers_find_astray(const struct rerun *rerun, struct cx_buffer *command);

/* amended.c: `last` is the directory of the attempt before. The others return whether a retry has
 * changed the code or the variables of one command, or of any. */
void amended_prepare(const struct rerun *rerun, const char *submission, const char *last,
                     int64_t ended);
bool amended_has_command(const struct rerun *rerun, const struct reader *command);
bool amended_has_any(const struct rerun *rerun);
bool amended_has_file(const struct rerun *rerun, const char *file);
bool amended_has_in_tree(const struct rerun *rerun, const char *top);

/* Notes the time between the last attempt and this one; before any file is touched. What is written
 * in such a break is written by the job's owner. `breaks` is the note CX_JOB_BREAKS. */
void amended_note_break(const struct rerun *rerun, int64_t ended);
bool amended_is_in_break(const struct cx_list *breaks, int64_t when);

/* Once the job's files have been looked at; and before a command. */
void amended_note_any(const struct rerun *rerun);
void amended_begin(const struct rerun *rerun, const char *path, const struct cx_list *words);

/* Appends the command or line, if one has run since the last stage. */
bool amended_find_in_lines(const struct rerun *rerun, struct cx_buffer *command);

/* other_ways.c: before a command. The second says whether these lines had not run it at first. */
void other_ways_begin(const struct rerun *rerun, pid_t pid, const char *path,
                      const struct cx_list *words);
bool other_ways_is_new(const struct rerun *rerun, const struct cx_list *words);

/* removed.c: the second returns whether a command is not to run, since it has used up its files. */
void removed_prepare(const struct rerun *rerun);
bool removed_is_done(const struct rerun *rerun, const struct cx_list *words);

/* made.c and backups.c: whether a command is not to run. */
bool made_is_done(const struct rerun *rerun, const struct cx_list *words);
bool backups_is_done(const struct rerun *rerun, const struct cx_list *words);

/* parts.c: before a command. */
enum part_fate {
    PART_NONE,
    PART_LEFT_OUT,
    PART_OF_SCRIPT, /* it runs, and none of the other checks applies */
};

enum part_fate parts_begin(struct rerun *rerun, const char *source, const struct cx_list *words);

/* After a command. */
void parts_end(const struct rerun *rerun);

/* Whether the script has put a part of its program's output in this file. */
bool parts_have(const struct rerun *rerun, const char *file);

/* taken.c: as a file is removed; for a `path` that a command would have made, and whether it is
 * then there; and before the interrupted work. */
void taken_note(const struct cx_kept *kept);
bool taken_put_back(const struct rerun *rerun, const char *path);
void taken_settle(const struct rerun *rerun);

/* A program that had finished, and will find that in a state of its own, needs its files. The first
 * gives the Nth time in which such a one has run. */
bool taken_find_period(const struct rerun *rerun, size_t number, int64_t *from, int64_t *to);
void taken_begin(const struct rerun *rerun, const struct cx_list *words);

/* restarted.c: before the script; and whether it has appended its rows again, in another order. */
void restarted_prepare(const struct rerun *rerun, const char *last, int64_t ended);
bool restarted_has_same_rows(const struct rerun *rerun, const struct cx_kept *kept,
                             struct cx_view earlier, struct cx_view later);

/* Before an interrupted stage: stops the job if a loop would append what it prints once more. */
void restarted_check_loop(const struct rerun *rerun, const struct cx_list *words);

/* traps.c and trap_commands.c: before the script. The second needs the note CX_JOB_SAVES. */
void traps_take_back(const struct rerun *rerun, const char *last, int64_t ended);
void trap_commands_check(const struct rerun *rerun, const char *last);
void trap_commands_undo(const struct rerun *rerun, const char *last);

/* When a shell began the first EXIT trap of that attempt's teardown; or INT64_MAX. */
int64_t traps_find_first(const struct rerun *rerun, const char *last);

/* numbered.c: before mkdir; and before a stage or an interrupted `program`, which is otherwise
 * NULL. */
void numbered_check_mkdir(const struct rerun *rerun, const struct cx_list *words);
void numbered_check_work(const struct rerun *rerun, const struct note *program,
                         const struct cx_list *words);

/* voided.c: `ended` is when the last attempt did; or -1. */
void voided_take_back(const struct rerun *rerun, int64_t since, int64_t ended);

/* For a copy in the work directory that outlasts a success. */
void voided_name_copy(const struct cx_kept *kept, char name[PATH_MAX], char copy[PATH_MAX]);

/* Whether a file has data from `at` on; and whether others write to it, so that those must stay.
 * The third moves them to the work directory with no such checks. */
bool voided_has_rows(const struct rerun *rerun, const char *file, size_t at);
bool voided_is_shared(const struct rerun *rerun, const char *file, int64_t ended);
void voided_cut_rows(const struct rerun *rerun, const struct cx_kept *kept, size_t at);

/* These move a file, or its rows from `at` on, to the work directory. */
void voided_move(const struct rerun *rerun, const char *file, const char *reason);
void voided_set_aside(const struct rerun *rerun, const char *file);
void voided_take_rows(const struct rerun *rerun, const char *file, size_t at, int64_t ended);

/* lines.c: whether the script is above the first stage or program that had been started. */
bool lines_lead_to_work(const struct rerun *rerun);

/* Whether a command is in a chain that runs in the background, and has no stage. */
bool lines_leave_behind(const struct rerun *rerun, const struct cx_list *words);

/* unended.c: `last` is the directory of the attempt before. The second returns whether this is the
 * command in which a job with no other work had ended. */
void unended_prepare(const struct rerun *rerun, const char *last, int64_t replaced, int64_t ended);
bool unended_begin(const struct rerun *rerun, pid_t pid, const struct cx_list *words);
bool unended_is_last(const struct rerun *rerun, int64_t hash); /* or one of its earlier turns */
void unended_end(const struct rerun *rerun, pid_t pid);

/* When that attempt started; or -1. */
int64_t unended_find_start(const char *last);

/* When the teardown of that attempt began, after which only traps have run; or INT64_MAX. */
int64_t unended_find_closing(const char *last);

/* When the watch saw a process become its command, between these times; or -1. */
int64_t unended_find_launch(const struct rerun *rerun, const char *pid, int64_t from, int64_t to);

/* The node of the script's own command in which that attempt was ended; or -1. */
int unended_locate(const struct rerun *rerun, const char *last);

/* Whether a command has been started since then, and has last ended with 0. */
bool unended_has_finished(const struct rerun *rerun, const struct cx_list *words, int64_t since);

/* grown.c: for a command that turns out to run stages; and after a command. */
void grown_forget(const struct rerun *rerun, pid_t pid);
void grown_end(const struct rerun *rerun, pid_t pid);

/* task_files.c: appends those that an earlier attempt has written. */
void task_files_find(const struct rerun *rerun, const struct cx_list *words, struct cx_list *files);

/* Whether a step's --output leads elsewhere than when it was interrupted. Gives what is then in the
 * place of `file`; or "" if that is not known. */
bool task_files_have_moved(const struct note *program, const struct cx_list *words,
                           const char *file, char moved[PATH_MAX]);

/* transfers.c: the last is for a name such as results.old. */
bool transfers_is_done(const struct rerun *rerun, const struct cx_list *words);
bool transfers_has_copied_tree(const struct rerun *rerun, const char *path,
                               const struct cx_list *words);
bool transfers_is_backup(const char *path);

/* inputs.c: before the script; around a command; and before a stage or an interrupted program. */
void inputs_prepare(const struct rerun *rerun, int64_t since);
void inputs_begin(const struct rerun *rerun, pid_t pid, const char *path,
                  const struct cx_list *words);
bool inputs_is_repeated(const struct rerun *rerun, const char *path, const struct cx_list *words);
void inputs_end(const struct rerun *rerun, pid_t pid);
void inputs_check(const struct rerun *rerun, const char *path, const char *source,
                  const struct cx_list *words);

/* The same for the command of unended_begin(); with no `words`, after it. */
void inputs_check_last(const struct rerun *rerun, const char *path, const struct cx_list *words);

/* Before a stage: puts back what it had written, where a program has since removed that. */
void inputs_bring_back(const struct rerun *rerun, const struct cx_list *words);

/* The same for one note of inputs.c. */
void inputs_make_again(const struct rerun *rerun, const struct note *input);

/* After the script. */
void inputs_conclude(const struct rerun *rerun);

/* The script is about to empty or remove a file. */
void inputs_note_emptying(const struct rerun *rerun, const struct cx_kept *kept);

#define SKIPPED_WORK                                                                               \
    "A test such as `[ -e FILE ]` or `mkdir DIRECTORY &&`, a pattern, a list that the script "     \
    "shortens, or make has taken half-done work for finished."

/* half_done.c: before the script, before a command, and after a script that has exited 0. */
void half_done_prepare(const struct rerun *rerun, int64_t replaced);
void half_done_begin(const struct rerun *rerun, pid_t pid, const char *source,
                     const struct cx_list *words);
void half_done_check(const struct rerun *rerun);

/* printers.c: a command is about to print to a file that is kept. After the script, the second
 * objects if it has printed none of that again. */
void printers_note(const struct cx_kept *kept, const struct cx_list *words);
bool printers_have_lost_rows(const struct rerun *rerun, const struct cx_kept *kept);

/* Around a command that had finished: if it now prints only its ending, the rest is put back. */
void printers_begin(const struct rerun *rerun, pid_t pid, const struct cx_kept *kept,
                    const struct cx_list *words);
void printers_end(const struct rerun *rerun, pid_t pid);

/* Whether a file has just the last lines of what is kept of it, and perhaps its first. */
bool printers_has_only_ending(const struct cx_kept *kept);

/* listings.c: `replaced` is when the script was written, and `ended` when the last attempt ended.
 */
void listings_prepare(const struct rerun *rerun, int64_t replaced, int64_t ended);

/* A shell is about to list a directory. Returns whether it is to list `stand_in` in its place. */
bool listings_begin(const struct rerun *rerun, const char *directory, const char *place,
                    const char *stand_in);

/* outdated.c: before the interrupted work. */
void outdated_move(const struct rerun *rerun);

/* listers.c: or to become `find` or `ls`. Returns whether its work has been done. */
bool listers_begin(const struct rerun *rerun, const char *path, const char *place,
                   const struct cx_list *words);

/* Appends what a `find` with -delete would remove. */
void listers_find_doomed(const char *path, const struct cx_list *words, struct cx_list *files);

/* seeds.c: or to become shuf, od or date. Returns whether its work has been done. */
bool seeds_begin(const struct rerun *rerun, const char *path, const char *place,
                 const struct cx_list *words);
bool seeds_is_assignment(struct cx_view line);

/* gromacs.c */
void gromacs_check(const struct rerun *rerun, const struct cx_list *words,
                   const struct note *program);

/* begin.c: a shell is about to become this command. Returns 0, CX_RESTORE_DONE or
 * CX_RESTORE_DIVERT. */
int begin_command(struct rerun *rerun, pid_t pid, const char *path, const char *source,
                  const struct cx_list *words);

/* put_back.c: gives a program that is starting the files that it had written, as they were. */
void put_back_files(const struct rerun *rerun, const struct note *program);
void put_back_file(const struct rerun *rerun, const struct cx_kept *kept, bool stays_kept);

/* Whether the reader of an interrupted program's pipe was writing to it. */
bool put_back_is_downstream(const struct rerun *rerun, const char *file);

/* What to do with a file when the command that is writing it has ended. */
enum duty_to_file {
    FILE_JOIN,         /* put the earlier part in front of what the command wrote */
    FILE_JOIN_UNNOTED, /* the same, for a program of which there is no note */
    FILE_JOIN_IF_READ, /* the same, if the command turns out to have read the checkpoint */
    FILE_CHECK,        /* stop the job if the earlier part is not there */
    FILE_CHECK_IF_READ,
    FILE_APPEND,        /* take out what the command has appended for the second time */
    FILE_APPEND_FED,    /* the same, where a stage may be printing to it again */
    FILE_APPEND_IF_FED, /* the same, only if one is */
    FILE_APPEND_NEW,    /* leave it: the rows are new, or else appends.c knows them */
    FILE_JOIN_IF_LATER, /* join, if its rows turn out to start at a later count than before */
};

/* settle.c. `source` has the earlier part; it is `file` unless that has a new name. */
void settle_later(const struct rerun *rerun, pid_t pid, enum duty_to_file duty,
                  const struct cx_kept *source, const char *file, int64_t at);

/* Those of `pid` and of other commands that are over; with `pid` 0, of all. */
void settle_runs(struct rerun *rerun, pid_t pid);

/* The same, for the files that only this node sees. */
void settle_local_runs(struct rerun *rerun, pid_t pid);

/* losses.c: stops the job, or for a log joins the parts, unless the file has what is kept of it. */
void losses_check(struct rerun *rerun, const struct cx_kept *kept);
void losses_object_to_new_name(const struct rerun *rerun, const struct note *stream,
                               const struct cx_kept *kept);

/* Stops the job if the script has emptied the file, and then left out a turn that had appended to
 * it. */
bool losses_has_skipped_rows(const struct rerun *rerun, const struct cx_kept *kept);

/* repeats.c: takes out of a file what has been appended from `at` on, and was there already.
 * Returns whether there was any such thing. */
bool repeats_remove(const struct rerun *rerun, const struct cx_kept *kept,
                    const struct note *stream, size_t at, enum cx_restart restart, bool is_sure);

/* The same for the lines that a script has printed before its program, as it had at an earlier
 * opening. Returns where the file then ends. */
size_t repeats_remove_prelude(const struct rerun *rerun, const struct cx_kept *kept, size_t from,
                              size_t to);

/* In place of the first, for a table that other jobs may share: stops the job if any line has come
 * again. */
void repeats_check_shared(const struct rerun *rerun, const struct cx_kept *kept, size_t at);
void repeats_object_to_shared(const struct rerun *rerun, const char *writer, const char *file);

/* Keeps the helpers of other jobs from changing a file meanwhile. Returns a descriptor to close. */
int repeats_lock(const struct rerun *rerun, const char *file);

/* Does nothing, and returns false, unless the file still has this `size`. Where other jobs may be
 * appending to it, this stops the job. */
bool repeats_replace_end(const struct rerun *rerun, const char *file, size_t size, size_t at,
                         const struct cx_buffer *end);

/* Takes out the lines from `at` on that a rank has appended for the second time, or stops the job.
 * So it does unless the file `is_own`, since it may be another job's. */
void repeats_remove_of_ranks(const struct rerun *rerun, const char *file, size_t at, bool is_own);

/* Takes an earlier part out. */
void repeats_cut(const struct rerun *rerun, const struct cx_kept *kept, size_t at, size_t size);

/* Where errors go to a file too, only numbered rows that have come again give way. */
void repeats_replace_in_log(const struct rerun *rerun, const char *file, size_t at,
                            enum cx_restart restart);

/* Gives the new lines of `later`, for CX_SEAM_SHUFFLED. If it cannot, it stops the job, unless the
 * file is a log. */
bool repeats_sieve(const struct rerun *rerun, const struct note *stream, const char *file,
                   struct cx_view earlier, struct cx_view later, struct cx_buffer *new);

/* Stops the job if rows are missing at a seam, or may be there twice. Sets its flags. */
void repeats_check_seam(const struct rerun *rerun, const struct cx_kept *kept,
                        const struct note *stream, struct cx_seam *seam);

/* Returns where the earlier attempts' part of a file ends, which is `size` unless that is known. */
size_t repeats_note_end(const struct rerun *rerun, const struct cx_kept *kept, size_t size);

/* The earlier lines up to `from` have come again, in a spool. */
void repeats_pass(const struct rerun *rerun, const struct cx_kept *kept, size_t from);

/* Moves the inherited descriptors of a file to its end. Returns whether there are any. */
bool repeats_seek_end(const char *file);

/* One shell may settle the file of another's command, whose descriptors it cannot move. That one
 * does it when it reaps the command. */
void repeats_leave_seeking(const struct rerun *rerun, int64_t pid, const char *file);
void repeats_take_seeking(const struct rerun *rerun, pid_t pid);

/* conclude.c: after the script. */
void conclude(struct rerun *rerun, bool has_finished);

#endif
