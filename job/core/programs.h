/* What clustrix knows about particular programs. Pure. */
#ifndef CX_PROGRAMS_H
#define CX_PROGRAMS_H

#include "base/buffer.h"
#include "base/list.h"
#include "core/process.h"

/* Only a KIND_PROGRAM or a shell's trap is warned without being named as the target. */
enum kind {
    KIND_PROGRAM,
    KIND_SHELL,     /* would run its next command on half-done work */
    KIND_SRUN,      /* its tasks have shepherds of their own */
    KIND_BYSTANDER, /* a handler in it does not mean that it saves */
    KIND_WRAPPER,   /* once it has had TERM, it only tidies up and passes a status on */
    KIND_LAUNCHER,  /* a wrapper whose children are the ranks of one program, and need it running */
    KIND_READER,    /* of a pipe; it ends when its input does */
    KIND_CHORE,     /* no part of the job's real work, so its failure is not the job's */
};

struct program {
    const char *names; /* patterns for fnmatch(), between spaces */
    enum kind kind;
    bool interprets;      /* its first operand is a script, whose name it also goes by */
    bool is_work;         /* however soon it fails */
    bool filters;         /* it polls no $CLUSTRIX_STOP, unless its words say so */
    bool moves_files;     /* a checkpoint that it makes is that of the script which runs it */
    uint64_t own_signals; /* it catches these for its own ends */
    int save_signal;      /* it saves on this one, whichever the job has chosen; or 0 */
    int saved_status;     /* and then exits with this; or 0 */
    /* Appends the file that it saves to and will resume from, if its arguments name one. */
    void (*find_state)(const struct cx_list *arguments, struct cx_buffer *path);
    const char *script; /* the one that it runs unless -f names another; or NULL */
};

/* The row for a file's name. Never NULL: an unknown program is a plain KIND_PROGRAM. */
const struct program *program_named(const char *name);

/* The row for a process whose names are filled in. */
const struct program *program_of(const struct process *process);

/* An option's value: NULL if the option is absent, and "" if it has none. */
const char *program_option(const struct cx_list *arguments, const char *option);

/* An interpreter's first argument that is no option: its script, module or command; or NULL. */
const char *program_operand(const struct cx_list *arguments, bool *is_command);

/* R is one too, although its script is not its first operand. */
static inline bool program_runs_source(const struct program *program)
{
    return program->interprets || (program->own_signals && !program->save_signal);
}

static inline enum kind kind_of(const struct process *process)
{
    return process->program->kind;
}

static inline bool kind_passes_status_on(enum kind kind)
{
    return kind == KIND_WRAPPER || kind == KIND_LAUNCHER;
}

bool process_goes_by(const struct process *process, const char *name);

/* The name that a user would know it by. */
const char *process_name(const struct process *process);

/* Whether it catches or waits for a signal, other than by catching them all. */
bool process_takes(const struct process *process, int signal);

#endif
