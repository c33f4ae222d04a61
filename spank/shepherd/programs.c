#include "shepherd/programs.h"

#include "base/error.h"

#include <fnmatch.h>
#include <string.h>

/* All of these are patterns for fnmatch(). */

static const char *const shells[] = {
    "sh",
    "bash",
    "dash",
    "ash",
    "zsh",
    "ksh",
    "ksh93",
    "mksh",
    "csh",
    "tcsh",
    "fish",
    /* `clustrix stage`, which would note its stage as finished */
    "clustrix",
    NULL,
};

static const char *const interpreters[] = {
    "python*", "pypy*", "perl*", "ruby*", "node", "nodejs", "julia", "java", "lua*", NULL,
};

static const char *const bystanders[] = {
    /* They catch USR1 for their own ends: progress, debugging, parallelism. */
    "xargs",
    "make",
    "gmake",
    "dd",
    "rsync",
    "parallel",
    "pv",
    "node",
    "nodejs",
    /* Launchers that would cut a save short, or pass the signal to wrappers that die of it. */
    "torchrun",
    "torch.distributed.run",
    "torch.distributed.launch",
    "pt_elastic",
    "accelerate",
    "deepspeed",
    "deepspeed.launcher.launch",
    "horovodrun",
    "mpirun",
    "mpirun.*",
    "mpiexec",
    "mpiexec.*",
    "orterun",
    "orted",
    "prterun",
    "prted",
    "hydra_pmi_proxy",
    "hydra_bstrap_proxy",
    /* A task that is still being set up. From Slurm 24.11 on, it has its daemon's handlers. */
    "slurmstepd",
    /* Wrappers that stay as the parent. */
    "timeout",
    "time",
    "flock",
    "strace",
    "perf",
    "nsys",
    "conda",
    "mamba",
    "micromamba",
    "uv",
    "pixi",
    "poetry",
    "pipenv",
    "apptainer",
    "singularity",
    "starter",
    "starter-suid",
    "enroot",
    "ch-run",
    "crun",
    "runc",
    "conmon",
    "tini",
    "dumb-init",
    "squashfuse*",
    "fuse-overlayfs",
    /* Readers of a pipe, which end when their input does. */
    "tee",
    "ts",
    "logger",
    NULL,
};

static bool matches(const char *name, const char *const *patterns)
{
    for (; name[0] && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static bool runs_as(const struct process *process, const char *const *patterns)
{
    return matches(process->names[NAME_FILE], patterns) ||
           matches(process->names[NAME_ARGUMENT], patterns);
}

bool is_interpreter(const struct process *process)
{
    return runs_as(process, interpreters) || runs_as(process, shells);
}

enum kind kind_of(const struct process *process)
{
    /* One that is exiting has lost its program and arguments, but still shows its masks. */
    if (!process->names[NAME_FILE][0] && !process->names[NAME_ARGUMENT][0])
        return KIND_BYSTANDER;
    if (runs_as(process, shells))
        return KIND_SHELL;
    if (runs_as(process, (const char *[]){"srun", "srun.*", NULL}))
        return KIND_SRUN;
    for (int name = 0; name < NAME_KINDS; name++)
        if (matches(process->names[name], bystanders))
            return KIND_BYSTANDER;
    return KIND_PROGRAM;
}

bool process_goes_by(const struct process *process, const char *name)
{
    for (int kind = 0; kind < NAME_KINDS; kind++)
        if (strcmp(process->names[kind], name) == 0)
            return true;
    return false;
}
