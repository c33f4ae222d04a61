#include "core/programs.h"

#include "base/text.h"
#include "format/stage.h"
#include "node/watch.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>

#define USER_SIGNALS (SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGUSR2))

/* Nobody handles all of these on purpose. Go's runtime does, and so does bash with an EXIT trap. */
#define EVERYTHING                                                                                 \
    (USER_SIGNALS | SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGVTALRM) | SIGNAL_BIT(SIGXFSZ))

const char *program_option(const struct cx_list *arguments, const char *option)
{
    for (size_t i = 1; i < arguments->count; i++) {
        const char *next = arguments->items[i + 1];
        if (strcmp(arguments->items[i], option) == 0)
            return next && next[0] != '-' ? next : "";
    }
    return NULL;
}

/* Without -cpi, mdrun starts afresh whatever it has saved. */
static void find_gromacs_state(const struct cx_list *arguments, struct cx_buffer *path)
{
    const char *name = program_option(arguments, "-cpi");
    if (!name)
        return;
    if (!name[0])
        name = program_option(arguments, "-deffnm");
    if (!name)
        name = "state";
    cx_buffer_puts(path, name);
    if (fnmatch("*.cpt", name, 0) != 0)
        cx_buffer_puts(path, ".cpt");
}

static const struct program programs[] = {
    {CX_SHELLS " fish", KIND_SHELL, .interprets = true},
    /* `clustrix stage` would note its stage as finished. */
    {"clustrix", KIND_SHELL, .interprets = true},
    {"srun srun.*", KIND_SRUN, .interprets = false},

    {"python* pypy* perl* ruby* lua*", KIND_PROGRAM, .interprets = true},
    /* R writes its workspace and quits with an error on both. */
    {"R Rscript", KIND_PROGRAM, .own_signals = USER_SIGNALS},
    /* Julia prints a profile on USR1, and steers its threads with USR2. */
    {"julia", KIND_PROGRAM, .interprets = true, .own_signals = USER_SIGNALS},
    {"java", KIND_PROGRAM, .interprets = true, .own_signals = SIGNAL_BIT(SIGUSR2)},
    /* Node starts its debugger on USR1, and has handlers of its own for INT and TERM. */
    {"node nodejs", KIND_BYSTANDER, .interprets = true},
    /* mdrun catches USR1 without saving. */
    {"gmx gmx_d gmx_mpi gmx_mpi_d mdrun mdrun_mpi", KIND_PROGRAM, .own_signals = USER_SIGNALS,
     .save_signal = SIGTERM, .saved_status = 1, .find_state = find_gromacs_state},

    /* They catch signals for progress, debugging or parallelism, or to end what they run. */
    {"xargs dd rsync parallel squashfuse* fuse-overlayfs", KIND_BYSTANDER, .interprets = false},
    {"tensorboard jupyter* mlflow wandb*", KIND_BYSTANDER, .interprets = false},
    {"snakemake nextflow", KIND_BYSTANDER, .is_work = true},
    /* A task that is still being set up. From Slurm 24.11 on, it has its daemon's handlers. */
    {"slurmstepd clustrix-restore", KIND_BYSTANDER, .interprets = false},
    /* They would cut a save short, or pass the signal to wrappers that die of it. */
    {"torchrun torch.distributed.run torch.distributed.launch pt_elastic accelerate deepspeed "
     "deepspeed.launcher.launch horovodrun mpirun mpirun.* mpiexec mpiexec.* orterun orted "
     "prterun prted hydra_pmi_proxy hydra_bstrap_proxy",
     KIND_LAUNCHER, .interprets = false},
    /* What they trace stands still when they do. */
    {"strace ltrace gdb", KIND_LAUNCHER, .interprets = false},
    /* On TERM, make deletes the targets that are half made. */
    {"make gmake", KIND_WRAPPER, .script = "Makefile"},
    {"timeout time flock perf nsys conda mamba micromamba uv pixi poetry pipenv "
     "apptainer singularity starter starter-suid enroot ch-run crun runc conmon tini dumb-init",
     KIND_WRAPPER, .interprets = false},
    {"tee ts logger pv cat gzip pigz bzip2 xz zstd sort " CX_STAGE_RELAY, KIND_READER,
     .interprets = false},

    {"awk gawk mawk sed cut tr uniq wc head column", KIND_PROGRAM, .filters = true},
    {"mv cp ln touch install sync tar", KIND_PROGRAM, .moves_files = true},

    /* Their status is an answer, or they tidy up or describe the machine. */
    {"grep egrep fgrep zgrep rg diff cmp test ls find du df stat which mkdir rm rmdir chmod chgrp "
     "sleep tail watch top htop ps pgrep pkill kill killall ping hostname lscpu free vmstat iostat "
     "nvidia-smi rocm-smi dcgmi nvtop quota lfs mail squeue sinfo sacct sstat scontrol scancel "
     "seff module ml _module_raw modulecmd* lmod",
     KIND_CHORE, .interprets = false},
};

static const struct program unknown = {.kind = KIND_PROGRAM};
static const struct program exiting = {.kind = KIND_BYSTANDER};

static bool matches(const char *name, const char *patterns)
{
    for (size_t size = 0; *patterns; patterns += size + (patterns[size] == ' ')) {
        char pattern[NAME_SIZE];
        size = strcspn(patterns, " ");
        if (patterns[0] != name[0])
            continue;
        snprintf(pattern, sizeof pattern, "%.*s", (int)size, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

const struct program *program_named(const char *name)
{
    for (size_t i = 0; i < CX_COUNT(programs); i++)
        if (matches(name, programs[i].names))
            return &programs[i];
    return &unknown;
}

const struct program *program_of(const struct process *process)
{
    /* A process that is exiting has lost its program and arguments, but still shows its masks. */
    if (!process->names[NAME_FILE][0] && !process->names[NAME_ARGUMENT][0])
        return &exiting;
    const struct program *program = program_named(process->names[NAME_FILE]);
    if (program == &unknown)
        program = program_named(process->names[NAME_ARGUMENT]);
    if (program->kind != KIND_PROGRAM && strcmp(process->names[NAME_TITLE], CX_STAGE_RELAY) != 0)
        return program;
    /* Many tools are scripts, or give themselves a title. */
    for (enum name name = NAME_TITLE; name < NAME_KINDS; name++) {
        const struct program *tool = program_named(process->names[name]);
        if (tool->kind == KIND_BYSTANDER || tool->kind == KIND_READER ||
            kind_passes_status_on(tool->kind))
            return tool;
    }
    return program;
}

const char *program_operand(const struct cx_list *arguments, bool *is_command)
{
    static const char *const valued[] = {"-o", "-O", "-W", "-X", "-cp", "-classpath"};
    bool reads_input = false;
    *is_command = false;
    for (size_t i = 1; i < arguments->count; i++) {
        const char *word = arguments->items[i];
        if (word[0] != '-')
            return reads_input ? NULL : word;
        reads_input |= strcmp(word, "-s") == 0 && cx_is_shell(arguments->items[0]);
        *is_command |= word[1] != '-' && word[strlen(word) - 1] == 'c';
        /* As in `bash -euo pipefail`. */
        i += cx_is_shell(arguments->items[0]) && fnmatch("-[a-z]*o", word, 0) == 0;
        for (size_t k = 0; k < CX_COUNT(valued); k++)
            i += strcmp(word, valued[k]) == 0;
    }
    return NULL;
}

bool process_goes_by(const struct process *process, const char *name)
{
    for (int kind = 0; kind < NAME_KINDS; kind++)
        if (strcmp(process->names[kind], name) == 0)
            return true;
    return false;
}

const char *process_name(const struct process *process)
{
    const char *script = process->names[NAME_SCRIPT];
    if (strcmp(script, CX_SPOOLED_SCRIPT) == 0)
        return "the batch script";
    return script[0] ? script : process->names[NAME_TITLE];
}

bool process_takes(const struct process *process, int signal)
{
    if ((process->caught & EVERYTHING) == EVERYTHING)
        return false;
    if (process->caught & SIGNAL_BIT(signal))
        return true;
    /* A full blocked mask means an init-like wrapper, or the instant of a fork or a new thread. */
    return process->blocked & SIGNAL_BIT(signal) && (process->blocked & EVERYTHING) != EVERYTHING;
}
