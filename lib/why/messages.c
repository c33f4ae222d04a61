#include "why/messages.h"

#include "base/error.h"

#include <string.h>

#define CONDA_ADVICE                                                                               \
    "A batch script does not read ~/.bashrc. Put `eval \"$(conda shell.bash hook)\"` before "      \
    "`conda activate`."
#define MODULE_ADVICE "Start the script with `#!/bin/bash -l`, which defines `module`."
#define LOST_MEANING "A file system went away"
#define LOST_ADVICE "The node lost a mount, or another process replaced the file."
#define NEWER_CPU "The program needs a newer CPU than the node has"
#define GPU_BUG_ADVICE "CUDA_LAUNCH_BLOCKING=1 makes the traceback point at the failing call."
#define WARNING_ADVICE                                                                             \
    "The signal reached a program that does not catch it. Choose the signal with "                 \
    "--clustrix-signal, and who gets it with --clustrix-target."
#define LEAK_ADVICE                                                                                \
    "The job inherited SLURM_* variables from the job that submitted it. Unset them before "       \
    "sbatch."
#define NO_INTERPRETER "A script's interpreter is missing"
#define NO_INTERPRETER_ADVICE "Check its #! line; a virtual environment breaks when it is moved."

/* Where a line matches several rows the first one counts, so special cases come first. Slurm's
 * prefix differs between releases, and no row depends on it. */
/* clang-format off */
static const struct cx_message messages[] = {
    {"given to --clustrix-done, exists already", CX_WHY_WORKDIR_UNUSABLE, CX_FATAL,
     .advice = "The file is left from an earlier job: remove it, or put %j into its name."},
    {"given to --clustrix-done, is the same file", CX_WHY_WORKDIR_UNUSABLE, CX_FATAL,
     .advice = "Each job and task needs a file of its own, such as --clustrix-done=done.%j."},
    {"in its name, and cannot be renamed", CX_WHY_WORKDIR_UNUSABLE, CX_FATAL,
     .advice = "A retry has another job id. Give the files that id, or start over with --fresh."},
    {"clustrix: cannot start job ", CX_WHY_WORKDIR_UNUSABLE, .weight = CX_FATAL},
    {"Could not open stdout file", CX_WHY_LOG_UNWRITABLE, .weight = CX_FATAL},
    {"Could not open stderr file", CX_WHY_LOG_UNWRITABLE, .weight = CX_FATAL},
    {"IO setup failed", CX_WHY_LOG_UNWRITABLE, .weight = CX_FATAL},

    {"DUE TO TIME LIMIT", CX_WHY_TIME_LIMIT, .weight = CX_ENDING},
    {"DUE TO PREEMPTION", CX_WHY_PREEMPTED, .weight = CX_ENDING},
    {"DUE TO NODE FAILURE", CX_WHY_NODE_FAILURE, .weight = CX_ENDING},
    {"DUE TO TASK FAILURE", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"JOB NOT ENDING WITH SIGNALS", CX_WHY_NODE_FAILURE, CX_ENDING,
     .meaning = "A process could not be killed, which points at a hung file system or driver"},
    /* srun also cancels a step when one of its tasks fails, so only the job's line counts. */
    {" CANCELLED AT ", CX_WHY_CANCELLED, CX_ENDING, .also = "*** JOB "},

    {"CUDA out of memory", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"CUDA error: out of memory", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"CUDA_ERROR_OUT_OF_MEMORY", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"cudaErrorMemoryAllocation", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"Cuda failure", CX_WHY_OOM_GPU, CX_FATAL, .also = "out of memory"},
    {"CUBLAS_STATUS_ALLOC_FAILED", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"RESOURCE_EXHAUSTED", CX_WHY_OOM_GPU, CX_FATAL, .also = "allocat"},
    {"RESOURCE_EXHAUSTED", CX_WHY_OOM_GPU, CX_FATAL, .also = "ut of memory"},
    {"OOM when allocating tensor", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"HIP out of memory", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"hipErrorOutOfMemory", CX_WHY_OOM_GPU, .weight = CX_FATAL},
    {"OutOfMemoryError", CX_WHY_OOM_GPU, CX_FATAL, .also = "torch."},
    {"cupy.cuda.memory.OutOfMemoryError", CX_WHY_OOM_GPU, .weight = CX_FATAL},

    {"uncorrectable ECC error", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"uncorrectable NVLink error", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"CUDA_ERROR_ECC_UNCORRECTABLE", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"fallen off the bus", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"GPU is lost", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"Unable to determine the device handle", CX_WHY_GPU_HARDWARE, .weight = CX_FATAL},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 48,"},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 74,"},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 79,"},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 94,"},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 95,"},
    {"NVRM: Xid", CX_WHY_GPU_HARDWARE, CX_FATAL, .also = "): 119,"},
    {"NVRM: Xid", CX_WHY_APP_ERROR, CX_CRASH,
     .advice = "Xid 13, 31 and 43 usually come from the program; NVIDIA's catalog has the rest."},
    {"device-side assert triggered", CX_WHY_APP_ERROR, CX_CRASH, .advice = GPU_BUG_ADVICE},
    {"an illegal memory access was", CX_WHY_APP_ERROR, CX_CRASH, .advice = GPU_BUG_ADVICE},
    {"no kernel image is available", CX_WHY_WRONG_ARCHITECTURE, CX_FATAL,
     .meaning = "The program was built for another kind of GPU"},

    {"oom-kill event", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"oom_kill event", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {": Out Of Memory", CX_WHY_OOM_CPU, CX_FATAL, .also = "task"},
    {"Exceeded job memory limit", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"Exceeded step memory limit", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"exceeded memory limit (", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"java.lang.OutOfMemoryError", CX_WHY_OOM_CPU, CX_FATAL,
     .advice = "Java has a limit of its own: raise -Xmx too."},
    {"MemoryError", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"std::bad_alloc", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"cannot allocate vector of size", CX_WHY_OOM_CPU, .weight = CX_FATAL},
    {"DefaultCPUAllocator: can't allocate", CX_WHY_OOM_CPU, .weight = CX_FATAL},

    {"Unexpected bus error encountered in worker", CX_WHY_SHM_FULL, .weight = CX_FATAL},
    {"out of shared memory", CX_WHY_SHM_FULL, .weight = CX_FATAL},
    {"unable to write to file </torch_", CX_WHY_SHM_FULL, .weight = CX_FATAL},
    {"while creating shared memory segment", CX_WHY_SHM_FULL, .weight = CX_FATAL},
    {"No space left on device", CX_WHY_SHM_FULL, CX_FATAL, .also = "/dev/shm"},
    {"No space left on device", CX_WHY_DISK_FULL, CX_FATAL, .subject = CX_NEARBY},
    {"Disk quota exceeded", CX_WHY_DISK_FULL, CX_FATAL, .subject = CX_NEARBY},
    {"Stale file handle", CX_WHY_PATH_MISSING, CX_FATAL, CX_NEARBY,
     .meaning = LOST_MEANING, .advice = LOST_ADVICE},
    {"Transport endpoint is not connected", CX_WHY_PATH_MISSING, CX_FATAL, CX_NEARBY,
     .meaning = LOST_MEANING, .advice = LOST_ADVICE},

    {"cannot execute binary file", CX_WHY_WRONG_ARCHITECTURE, CX_SOFT, .subject = CX_NEARBY},
    {"Exec format error", CX_WHY_WRONG_ARCHITECTURE, CX_SOFT, .subject = CX_NEARBY},
    {"CPU ISA level is lower than", CX_WHY_WRONG_ARCHITECTURE, CX_FATAL, .meaning = NEWER_CPU},
    {"Illegal instruction", CX_WHY_WRONG_ARCHITECTURE, CX_FATAL, .meaning = NEWER_CPU},

    {"\\r': command not found", CX_WHY_LINE_ENDINGS, CX_SETUP, .subject = CX_FIRST_FIELD},
    {"\r: not found", CX_WHY_LINE_ENDINGS, CX_SETUP, .subject = CX_FIRST_FIELD},
    {"^M: bad interpreter", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},
    {"\r): No such file", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},
    {"\r: No such file", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},
    {"\\r': No such file", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},
    {"\\r\xe2\x80\x99: No such file", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},
    {"contains DOS line breaks", CX_WHY_LINE_ENDINGS, .weight = CX_SETUP},

    {"The following module(s) are unknown", CX_WHY_MODULE_MISSING, CX_SETUP, .subject = CX_NEARBY},
    {"cannot be loaded as requested", CX_WHY_MODULE_MISSING, CX_SETUP, .subject = CX_NEARBY},
    {"Unable to locate a modulefile for", CX_WHY_MODULE_MISSING, CX_SETUP, .subject = CX_NEARBY},
    {" module: command not found", CX_WHY_MODULE_MISSING, CX_SETUP, .advice = MODULE_ADVICE},
    {" module: not found", CX_WHY_MODULE_MISSING, CX_SETUP, .advice = MODULE_ADVICE},

    {"Run 'conda init' before", CX_WHY_PYTHON_ENVIRONMENT, CX_SETUP, .advice = CONDA_ADVICE},
    {"CommandNotFoundError", CX_WHY_PYTHON_ENVIRONMENT, CX_SETUP, .advice = CONDA_ADVICE},
    {" conda: command not found", CX_WHY_PYTHON_ENVIRONMENT, .weight = CX_SETUP},
    {"EnvironmentNameNotFound", CX_WHY_PYTHON_ENVIRONMENT, .weight = CX_SETUP},
    {"EnvironmentLocationNotFound", CX_WHY_PYTHON_ENVIRONMENT, .weight = CX_SETUP},
    {"bin/activate: No such file", CX_WHY_PYTHON_ENVIRONMENT, .weight = CX_SETUP},
    {"No module named ", CX_WHY_PYTHON_ENVIRONMENT, CX_SOFT, .subject = CX_NEARBY},
    {"ImportError: cannot import name", CX_WHY_PYTHON_ENVIRONMENT, CX_SOFT, .also = "-packages/"},

    {"error while loading shared libraries", CX_WHY_MISSING_LIBRARY, CX_SOFT, .subject = CX_NEARBY},
    {"symbol lookup error", CX_WHY_MISSING_LIBRARY, CX_SOFT, .subject = CX_NEARBY},
    {"cannot open shared object file", CX_WHY_MISSING_LIBRARY, .weight = CX_SOFT},
    {": undefined symbol: ", CX_WHY_MISSING_LIBRARY, .weight = CX_SOFT},
    {"GLIBC_", CX_WHY_MISSING_LIBRARY, CX_SOFT, .also = "not found"},
    {"GLIBCXX_", CX_WHY_MISSING_LIBRARY, CX_SOFT, .also = "not found"},
    {"CXXABI_", CX_WHY_MISSING_LIBRARY, CX_SOFT, .also = "not found"},

    {"couldn't chdir to", CX_WHY_PATH_MISSING, CX_SETUP, CX_NEARBY,
     .meaning = "The job could not enter its current directory, and ran in /tmp"},
    {"No such file or directory", CX_WHY_PATH_MISSING, CX_SETUP, CX_NEARBY, .also = " cd: "},
    {"can't cd to ", CX_WHY_PATH_MISSING, .weight = CX_SETUP},
    {"cannot execute: required file not found", CX_WHY_COMMAND_NOT_FOUND, CX_SOFT, CX_NEARBY,
     .meaning = NO_INTERPRETER, .advice = NO_INTERPRETER_ADVICE},
    {"bad interpreter", CX_WHY_COMMAND_NOT_FOUND, CX_SOFT,
     .meaning = NO_INTERPRETER, .advice = NO_INTERPRETER_ADVICE},
    {"No such file or directory", CX_WHY_COMMAND_NOT_FOUND, CX_SOFT, CX_NEARBY, .also = "execve()"},
    {": command not found", CX_WHY_COMMAND_NOT_FOUND, CX_SOFT, .subject = CX_NEARBY},
    {": not found", CX_WHY_COMMAND_NOT_FOUND, CX_SOFT, .subject = CX_NEARBY},
    {"can't open file", CX_WHY_PATH_MISSING, CX_SOFT, CX_NEARBY, .also = "No such file"},
    {"No such file or directory", CX_WHY_PATH_MISSING, CX_SOFT, .subject = CX_NEARBY},
    {"FileNotFoundError", CX_WHY_PATH_MISSING, .weight = CX_SOFT},
    {"Permission denied", CX_WHY_APP_ERROR, CX_SOFT, .subject = CX_NEARBY},

    {"is killed by signal: Killed", CX_WHY_KILLED, .weight = CX_KILL},
    {" Killed  ", CX_WHY_KILLED, CX_KILL, .also = ": line "},
    {": Killed", CX_WHY_KILLED, CX_KILL, .also = "srun: "},
    {"exited on signal 9 (Killed)", CX_WHY_KILLED, .weight = CX_KILL},
    {"(exitcode: -9)", CX_WHY_KILLED, .weight = CX_KILL},

    {"Watchdog caught collective operation timeout", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"ncclSystemError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"ncclRemoteError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"ncclInternalError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"ncclUnhandledCudaError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"NCCL error", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"NCCL communicator was aborted", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"DistBackendError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"DistNetworkError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"DistStoreError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"RendezvousConnectionError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"Connection closed by peer", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"Connection reset by peer", CX_WHY_PEER_FAILURE, CX_SYMPTOM, .also = "gloo"},
    {"ChildFailedError", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"death signal, shutting down workers", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"MPI_ABORT was invoked on rank", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"application called MPI_Abort", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},
    {"BAD TERMINATION OF ONE OF YOUR", CX_WHY_PEER_FAILURE, .weight = CX_SYMPTOM},

    {"failed finding central directory", CX_WHY_APP_ERROR, CX_CRASH,
     .meaning = "A checkpoint is torn",
     .advice = "Save under another name and then rename, as `clustrix "
               "checkpoint commit` does."},
    {"User defined signal ", CX_WHY_APP_ERROR, CX_CRASH, .advice = WARNING_ADVICE},
    {"CPU binding outside of job step", CX_WHY_APP_ERROR, CX_CRASH, .advice = LEAK_ADVICE},
    {"set by two different environment", CX_WHY_APP_ERROR, CX_CRASH, .advice = LEAK_ADVICE},
    {"Unable to create step for job", CX_WHY_APP_ERROR, CX_CRASH,
     .meaning = "srun could not start a step",
     .advice = "A step cannot ask for more than the job was given."},
    {"Segmentation fault", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"Bus error", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"Floating point exception", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"terminate called after throwing", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {": Assertion ", CX_WHY_APP_ERROR, CX_CRASH, .also = "failed"},
    {"Fortran runtime error", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"forrtl: severe", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"' panicked at ", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"Exception in thread \"", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"ERROR: LoadError", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"SyntaxError: ", CX_WHY_APP_ERROR, .weight = CX_CRASH},
    {"IndentationError: ", CX_WHY_APP_ERROR, .weight = CX_CRASH},
};
/* clang-format on */

_Static_assert(CX_COUNT(messages) <= CX_MESSAGES_MOST, "the index counts rows in one byte");

/* With one of these, in any case, the program is telling of an error that it has dealt with. */
static const char *const carrying_on[] = {
    "warning:",     "warning ", "[warning]", "retrying", "trying again",
    "falling back", "skipping", "ignoring",  "ignored",  "could not load dynamic library",
};

static size_t bucket(const char *four_bytes)
{
    uint32_t word = 0;
    memcpy(&word, four_bytes, sizeof word);
    return (word * UINT32_C(2654435761) >> 20) % CX_MESSAGE_BUCKETS;
}

void cx_message_index_init(struct cx_message_index *index)
{
    memset(index, 0, sizeof *index);
    for (size_t row = CX_COUNT(messages); row-- > 0;) {
        uint8_t *first = &index->first[bucket(messages[row].text)];
        index->next[row] = *first;
        *first = (uint8_t)(row + 1);
    }
}

/* Neither a word inside a path nor Slurm's and the shell's own lines say anything of the kind. */
static bool carries_on(const struct cx_message *message, const char *line)
{
    if (message->weight == CX_SETUP || message->weight == CX_ENDING)
        return false;
    for (size_t i = 0; i < CX_COUNT(carrying_on); i++) {
        const char *word = strcasestr(line, carrying_on[i]);
        if (word && (word == line || !strchr("/_'", word[-1])))
            return true;
    }
    return false;
}

const struct cx_message *cx_message_match(const struct cx_message_index *index, const char *line,
                                          size_t size, const char **where)
{
    size_t best = CX_COUNT(messages);
    bool ruled_out[CX_COUNT(messages)] = {0};
    for (size_t at = 0; at + 4 <= size; at++) {
        for (size_t link = index->first[bucket(line + at)]; link; link = index->next[link - 1]) {
            const struct cx_message *row = &messages[link - 1];
            if (link - 1 >= best || row->text[0] != line[at] || ruled_out[link - 1] ||
                strncmp(line + at, row->text, strlen(row->text)) != 0)
                continue;
            /* Remembered, or a long line that repeats the text would take quadratic time. */
            ruled_out[link - 1] = row->also && !strstr(line, row->also);
            if (!ruled_out[link - 1]) {
                best = link - 1;
                *where = line + at;
            }
        }
    }
    return best == CX_COUNT(messages) || carries_on(&messages[best], line) ? NULL : &messages[best];
}

const struct cx_message *cx_message_row(size_t number)
{
    return number < CX_COUNT(messages) ? &messages[number] : NULL;
}
