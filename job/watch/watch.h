/* The parts of the watch, which node/watch.h describes.
 *
 * It runs inside other people's shells, between vfork and exec and in their signal handlers. So it
 * leaves allocating to the shell, uses no stdio, and calls no function that a shell may define for
 * itself, such as getenv. It names no version of the C library, since a shell may bring its own. */
#ifndef CX_WATCH_PARTS_H
#define CX_WATCH_PARTS_H

#include "node/watch.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define EXPORT __attribute__((visibility("default")))

enum {
    SHELL_TEXT_SIZE = 32768,
    COMMAND_TEXT_SIZE = 4000,
};

struct shell {
    char dir[PATH_MAX];          /* for its reports */
    char lines[SHELL_TEXT_SIZE]; /* its callers and itself */
    char script[PATH_MAX];       /* to be copied into its reports; or "" */
};

/* watch.c: the function that ours of this name stands in front of; or NULL. */
void *next_function(const char *name);

/* text.c: lines of format/fields.h, joined by tabs. A line that does not fit is left out. */
struct text {
    char *data; /* ends in a NUL */
    size_t size;
    size_t capacity;
};

void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, int64_t number);
void text_put(struct text *text, const char *key, const char *value, size_t limit);
void text_put_number(struct text *text, const char *key, int64_t number);
uint32_t text_hash(const char *string);

/* Of its words, without the temporary file that mv, cp or cat may be given. */
uint32_t text_hash_command(char *const words[]);
uint32_t text_hash_words(char *const words[]);
bool is_named(const char *path, const char *name);
bool is_left_unnoted(char *const words[]); /* in CX_WATCH_NAMED */

/* Reads the link whose path is `link` and then `fd`, unless that is -1. Gives "" if it cannot. */
void read_link(const char *link, int fd, char target[PATH_MAX]);

/* commands.c: the commands that are running, in memory that a shell shares with its subshells. */
struct command {
    pid_t pid;
    int status; /* once it has ended */
    int64_t started_ms;
    int64_t ended_ms;
    bool killed;
    bool is_noted; /* as a launch of the first pass */
    uint32_t hash; /* of its words and its place */
    int run;       /* how often just that has run */
    bool is_kept;  /* as the last failure of the shell whose pid the slot has */
    int exits;     /* how many subshells have since exited with a failure */
    bool is_shell;
    int pipe_watch; /* from pipes_watch_output() */
    char text[COMMAND_TEXT_SIZE];
};

/* For the batch shepherd: makes the empty file at `fd` the table. */
bool commands_create(int fd);

/* For a shell: `shared` is the number of that descriptor in its parent, or NULL. */
bool commands_begin(const char *shared, const struct shell *shell);

const struct shell *commands_shell(void);
struct command *command_add(pid_t pid);  /* NULL if there is no room */
struct command *command_find(pid_t pid); /* or NULL */
void command_remove(const struct command *command);
int command_count_run(uint32_t hash);

/* Each returns how many there have been: of all commands, and of listings at one place. */
int commands_count_start(void);
int commands_count_listing(uint32_t hash);

/* report.c */
int64_t command_clock(void);

/* Only spares the file system the failures of small commands; the shepherd decides. */
bool command_may_be_work(const struct shell *shell, const struct command *command);

/* `more` has further lines. */
void command_report(const struct shell *shell, const struct command *command, const char *more);

/* last_failure.c: command_end() takes the wait status of a process that has a slot. */
void command_end(const struct shell *shell, struct command *command, int status);
const struct command *last_failure(void); /* or NULL */
void last_failure_forget(void);

/* variables.c */
typedef int runner(const char *path, char *const arguments[], char *const environment[]);

struct start {
    runner *run;
    const char *path;
    char *const *arguments;
    char *const *environment;
};

/* Leaves the environment as it would have been without the watch. Returns the table's descriptor,
 * or NULL. */
const char *variables_take(char **environment, struct shell *shell, bool hands_on);

/* Hands the watch on to a shell, or else tells an srun where it stands. */
int run_with_callers(const struct shell *shell, const struct start *start, const char *command,
                     bool is_shell);

/* pipes.c: the first is for a shell that starts, and the second for one that makes a pipe. The next
 * two are for a process that is about to become a command. */
void pipes_take_over(void);
void pipes_begin(void);
void pipes_lend(const char *path);
int pipes_watch_output(void);
void pipes_note_end(const struct command *command);

/* used.c: whether a command names a file that is yet to be noted for this stretch. */
bool used_has_new(const char *stretch, char *const words[]);

/* first_pass.c */
void first_pass_note_exit_trap(const char *attempt_dir);
void first_pass_note_trap_tee(const char *attempt_dir, char *const words[]);
void first_pass_note_opening(const char *attempt_dir, int fd);
void first_pass_note_command(const char *attempt_dir, char *const words[], bool is_in_task);
void first_pass_note_launch(const char *attempt_dir, char *const words[], const char *script);
void first_pass_note_end(const char *attempt_dir, pid_t pid, int status);
bool is_output_apart(void); /* from the standard error */

/* divert.c: the last gives the descriptors their tables back. A child
 * of vfork() shares its parent's memory, so it must not do that `is_for_good`. */
void divert_descriptor(const char *awaited, int fd);
void divert_command(const char *awaited, char *const words[]);
bool divert_has_begun(void);
void divert_take_back(const char *awaited, bool is_for_good);

/* rerun.c: in a job's first attempt, these only have files noted. */
void rerun_enter(const struct shell *shell, char *const environment[]);
void rerun_note_start(const struct shell *shell, const struct start *start, struct command *command,
                      bool encloses);
void rerun_note_exit_trap(void);
void rerun_note_end(pid_t pid, int status);

/* For one that is in the table. */
void rerun_note_ending(const struct command *command, int status);

/* bash.c and prelude.c: these do nothing in the shells that they are not for. */
void bash_begin(const struct shell *shell);
bool bash_is_here(void);
bool bash_runs_exit_trap(void);
void bash_put_frames(struct text *text);
void bash_set_trap(void);
void bash_take_seed(char *seed);
void bash_sow(void); /* once it has set up its variables */
void prelude_begin(const char *script);
void prelude_note_opening(const char *file);
bool runs_exit_trap(void);               /* in any shell */
void prelude_put_before(char **command); /* the argument of -c */

#endif
