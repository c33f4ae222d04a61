/* The watch: a small library that is preloaded into the shells of a job, and the wrappers that
 * start them. It sees each program that a shell starts and reaps, and reports those that fail to
 * the batch shepherd, which reads the script to see whether the failure was handled.
 *
 * A report is a file in the attempt's exits/, in lines of format/fields.h that are joined by tabs.
 * For each shell from the batch script's inward, it has
 *
 *   shell=CWD  argument=...   the shell, as it was started
 *   word=...  run=N           the command that it ran, and how often it has run just that
 *   line=N  source=FILE  function=NAME      where, from the innermost call outward; bash only
 *
 * and then status (a wait status), ms, pid, killed=1 if the script had sent it a signal, and
 * unwatched=1 if the outermost shell is not the batch script's. */
#ifndef CX_WATCH_H
#define CX_WATCH_H

#include <signal.h>
#include <stdbool.h>

#define CX_WATCH CX_LIBEXEC_DIR "/clustrix-watch.so"

/* These go with LD_PRELOAD, and the watch takes all three out of the shell's environment. */
#define CX_WATCH_DIR_VARIABLE "SLURM_CLUSTRIX_EXITS"
#define CX_WATCH_CALLERS_VARIABLE "SLURM_CLUSTRIX_CALLERS" /* the lines so far, joined by tabs */

/* Given to an srun that a watched shell has started: the lines so far, for its tasks' shells. */
#define CX_WATCH_SRUN_VARIABLE "SLURM_CLUSTRIX_WATCHED"

/* Given to `clustrix stage` where it is to start a shell: the LD_PRELOAD for that shell. */
#define CX_WATCH_STAGE_VARIABLE "SLURM_CLUSTRIX_PRELOAD"

#define CX_WATCH_DRAFT_SUFFIX ".tmp"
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

    /* Ends a shell where it stands. bash runs its EXIT trap first. */
    CX_END_SHELL_SIGNAL = SIGVTALRM,
    /* In a bash that has traps, the watch sets one for this real-time signal. It runs the TERM
     * trap and exits with 143, which the EXIT trap then sees. */
    CX_RUN_TRAPS_SIGNAL = 61,
};

/* Whether a file's name is that of a shell. */
bool cx_is_shell(const char *path);

bool cx_is_wrapper(const char *path);

/* Whether running this file starts a shell: it is one, or its #! line names one. Safe between fork
 * and exec. */
bool cx_starts_shell(const char *path);

/* The same for a command, also where a wrapper starts the shell. `arguments` ends in NULL. */
bool cx_leads_to_shell(const char *path, char *const arguments[]);

#endif
