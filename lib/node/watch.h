/* The watch: a small library that is preloaded into the shells of a job, and the wrappers that
 * start them. It sees each program that a shell starts and reaps, and reports those that fail to
 * the batch shepherd, which reads the script to see whether the failure was handled.
 *
 * A report is a file in the attempt's exits/, in lines of format/fields.h that are joined by tabs.
 * It starts with resumed=NAME for each program that an earlier attempt has interrupted. Then, for
 * each shell from the batch script's inward, it has
 *
 *   shell=CWD  argument=...   the shell, as it was started
 *   word=...  run=N           the command that it ran, and how often it has run just that
 *   line=N  source=FILE  function=NAME      where, from the innermost call outward; bash only
 *
 * and then
 *
 *   status=N  ms=N  pid=N     how it ended, as a wait status, and how long it ran
 *   killed=1                  the script had sent it a signal
 *   interpreter=NAME          from its #! line
 *   missing=1                 its path could not be run
 *   returned=N  return_line=N      the Nth call has since returned a failure; bash only
 *   exits=N                   N subshells around it have since exited with a failure
 *   last_try=1                it was not run again; not in bash
 *   text=...                  the innermost shell's script, in pieces, since it may be short-lived
 *   unwatched=1               the outermost shell is not the batch script's */
#ifndef CX_WATCH_H
#define CX_WATCH_H

#include "format/watched.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define CX_WATCH CX_LIBEXEC_DIR "/clustrix-watch.so"
#define CX_RESTORE CX_LIBEXEC_DIR "/clustrix-restore"

/* These go with LD_PRELOAD, and the watch takes all three out of the shell's environment. */
#define CX_WATCH_DIR_VARIABLE "SLURM_CLUSTRIX_EXITS"
#define CX_WATCH_CALLERS_VARIABLE "SLURM_CLUSTRIX_CALLERS" /* the lines so far, joined by tabs */

/* Given to the batch script's shell: the descriptor of its parent in which to share its commands.
 */
#define CX_WATCH_TABLE_VARIABLE "SLURM_CLUSTRIX_COMMANDS"

/* Given to it too: the seed of its $RANDOM, which is the same in all attempts of a job. */
#define CX_WATCH_SEED_VARIABLE "SLURM_CLUSTRIX_SEED"

/* Given to an srun that a watched shell has started: the lines so far, for its tasks' shells. */
#define CX_WATCH_SRUN_VARIABLE "SLURM_CLUSTRIX_WATCHED"

/* Given to `clustrix stage` where it is to start a shell: the LD_PRELOAD for that shell. */
#define CX_WATCH_STAGE_VARIABLE "SLURM_CLUSTRIX_PRELOAD"

/* Set in the tasks of srun. $SLURM_STEP_ID does not tell: Slurm 26.05 gives the script one too, and
 * a job that is submitted from a step inherits that step's. */
#define CX_TASK_VARIABLE "SLURM_CLUSTRIX_TASK"

/* The processes of bash's >(...) ignore this signal, which Linux never sends. From bash 5.3 on,
 * nothing else tells them from those of `&`. */
#define CX_SUBSTITUTION_SIGNAL SIGSTKFLT

#define CX_WATCH_APPENDER ">>" /* as the program of a shell's own opening */

/* Whether a file that a program is given is to be noted. */
bool cx_stretch_covers(const struct cx_stretch *stretch, const char *program, int64_t written);

#define CX_SHELLS "sh bash dash ash zsh ksh ksh93 mksh csh tcsh"
/* They run the command in their arguments, and hand the watch on if that is a shell. */
#define CX_WRAPPERS                                                                                \
    "env nohup timeout time nice ionice stdbuf setsid flock numactl taskset xargs "                \
    "mpirun mpiexec"
#define CX_SPOOLED_SCRIPT "slurm_script"

enum {
    CX_WORK_MS = 1000, /* a program that has run this long is real work */
    CX_WATCH_FRAMES = 8,
    CX_WATCH_WORDS = 40,
    CX_WATCH_WORD_SIZE = 200,
    CX_WATCH_USED = 100,            /* such notes after one stage */
    CX_WATCH_MOST_OPENINGS = 1000,  /* that one process notes */
    CX_WATCH_NAMING_COMMANDS = 200, /* of a shell, are noted for that */
    CX_WATCH_NOTES_LIMIT = 1 << 20, /* bytes in each of the files in carried/ */
    CX_WATCH_LISTINGS = 32,         /* directories at one line */
    CX_FIRST_LINE_SIZE = 128,
    CX_WATCH_PIPES_FD = 768, /* of a shell: see watch/pipes.c */

    CX_RESTORE_DONE = 3,        /* its status for a command that must not run, or a stand-in */
    CX_RESTORE_DIVERT = 4,      /* for one that is to append to spools */
    CX_RESTORE_END_SIGNAL = 60, /* from the batch shepherd: the script has ended */

    /* Ends a shell where it stands. bash runs its EXIT trap first. */
    CX_END_SHELL_SIGNAL = SIGVTALRM,
    /* In a bash that has traps, the watch sets one for this real-time signal. It runs the TERM
     * trap and exits with 143, which the EXIT trap then sees. */
    CX_RUN_TRAPS_SIGNAL = 61,
    /* In dash and zsh, the watch sets `exit 143` as the trap for these. Of two pending signals,
     * dash runs the lower one's trap first and zsh the higher one's, so TERM's comes first in both.
     */
    CX_DASH_EXIT_SIGNAL = SIGPWR,
    CX_ZSH_EXIT_SIGNAL = SIGTRAP,
};

/* Whether a file's name is that of a shell. */
bool cx_is_shell(const char *path);

bool cx_is_wrapper(const char *path);

/* Whether a program takes the contents of a directory that it is given. */
bool cx_takes_trees(const char *path);

/* Whether it replaces a file with a compressed one, or the other way round. */
bool cx_is_packer(const char *path);

/* How a command puts files away. */
enum cx_storing {
    CX_STORES_NOTHING,
    CX_STORES_MOVING,
    CX_STORES_COPYING,
    CX_STORES_ARCHIVING,
    CX_STORES_PACKING,
    CX_STORES_APPENDING,
};

/* `words` ends in NULL. `appends` says that its output was opened with >>. */
enum cx_storing cx_storing_of(char *const words[], bool appends);

/* The file that a word of a command may name, as in --input=FILE. */
const char *cx_word_path(const char *word);

/* It drops the statuses of what it runs, so it is watched as a shell with no script. */
bool cx_is_find(const char *path);

bool cx_is_appending_tee(char *const words[]);

/* The name of the program in a file's #! line, which points into `line`; or "". */
const char *cx_interpreter(const char *path, char line[CX_FIRST_LINE_SIZE]);

/* Whether running this file starts a shell: it is one, or its #! line names one. Safe between fork
 * and exec. */
bool cx_starts_shell(const char *path);

/* The same for a command, also where a wrapper starts the shell. `arguments` ends in NULL. */
bool cx_leads_to_shell(const char *path, char *const arguments[]);

#endif
