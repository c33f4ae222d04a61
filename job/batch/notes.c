/* What the shepherd tells the notary: start.json and end.json. */
#include "batch/attempt.h"

#include "base/number.h"
#include "base/signame.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void put_log(cJSON *log, int fd, const char *key, const char *offset_key)
{
    char link[PATH_MAX];
    char target[PATH_MAX];
    struct stat status;
    cx_path(link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, target, sizeof target - 1);
    if (size <= 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    target[size] = '\0';
    cx_json_put_name(log, key, target);
    cx_json_put_number(log, offset_key, status.st_size);
}

static int64_t variable(const char *name)
{
    return cx_number(getenv(name), INT32_MAX);
}

static void put_allocation(cJSON *reported)
{
    int64_t cpus = variable("SLURM_CPUS_ON_NODE");
    int64_t megabytes = variable("SLURM_MEM_PER_NODE");
    if (megabytes < 0 && cpus > 0 && cpus < 1 << 16 && variable("SLURM_MEM_PER_CPU") < 1 << 24)
        megabytes = cpus * variable("SLURM_MEM_PER_CPU");
    cx_json_put_text(reported, "name", getenv("SLURM_JOB_NAME"));
    cx_json_put_text(reported, "partition", getenv("SLURM_JOB_PARTITION"));
    cx_json_put_text(reported, "nodes", getenv("SLURM_JOB_NODELIST"));
    cx_json_put_number(reported, "cpus", cpus);
    cx_json_put_number(reported, "memory_limit", megabytes > 0 ? megabytes << 20 : -1);
}

cJSON *notes_start(const struct attempt *attempt, const char *resume, const char *input)
{
    char cwd[PATH_MAX];
    cJSON *note = cx_attempt_dir_start_note(&attempt->directory, time(NULL));
    cx_json_put_text(note, "progress", attempt->progress.text);
    cJSON *reported = cx_json_put_object(note, "reported");
    put_allocation(reported);
    cx_json_put_name(reported, "cwd", getcwd(cwd, sizeof cwd));
    cx_json_put_name(reported, "input", input);
    cx_json_put_text(reported, "resumed_from", resume);
    cJSON *log = cx_json_put_object(reported, "log");
    put_log(log, STDOUT_FILENO, "stdout", "stdout_offset");
    put_log(log, STDERR_FILENO, "stderr", "stderr_offset");
    return note;
}

cJSON *notes_reported(const struct attempt *attempt)
{
    cJSON *reported = cx_json_get(attempt->end_note, "reported");
    return reported ? reported : cx_json_put_object(attempt->end_note, "reported");
}

void notes_put_warning(struct attempt *attempt, bool confirmed)
{
    const struct save_notes *save = &attempt->save;
    int signal = (int)attempt->directory.spec.signal;
    cJSON *warning = cx_json_put_object(notes_reported(attempt), "warning");
    cx_json_put_text(warning, "cause", cx_cause_name(attempt->batch.evidence.cause));
    cx_json_put_text(warning, "signal",
                     signal == CX_SIGNAL_FILE ? "file" : cx_signal_name(signal).text);
    cJSON *processes = cx_json_put_array(warning, "processes");
    for (size_t i = 0; i < save->warned.count && i < NAMES_KEPT; i++)
        cx_json_put_text(processes, NULL, save->warned.items[i]);
    cx_json_put_number(warning, "save_ms", save->ended_at - attempt->batch.warning.began_at);
    cx_json_put_bool(warning, "confirmed", confirmed);
}

void notes_put_programs(struct attempt *attempt)
{
    struct cx_list *names = &attempt->programs;
    const struct cx_list *held = &attempt->hold.programs;
    for (size_t i = 0; i < held->count && names->count < NAMES_KEPT; i++)
        if (!cx_list_has(names, held->items[i]))
            cx_list_add(names, held->items[i]);
    cJSON *programs = cx_json_put_array(attempt->end_note, "programs");
    for (size_t i = 0; i < names->count; i++)
        cx_json_put_text(programs, NULL, names->items[i]);
}

int notes_write_end(const struct attempt *attempt)
{
    return cx_note_write(attempt->directory.path, CX_END_NOTE, attempt->end_note);
}
