/* What a job's work directory says. */
#include "why/gather.h"

#include "format/checkpoint.h"
#include "slurm/options.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>

enum {
    SCRIPT_LIMIT = 4 << 20
};

struct cx_inquiry *cx_inquiry_new(struct clustrix *context)
{
    struct cx_inquiry *inquiry = calloc(1, sizeof *inquiry);
    if (inquiry) {
        inquiry->context = context;
        inquiry->facts.now = time(NULL);
    }
    return inquiry;
}

void cx_inquiry_free(struct cx_inquiry *inquiry)
{
    cx_list_free(&inquiry->facts.strings);
    cx_record_free(&inquiry->record);
    cJSON_Delete(inquiry->start);
    cJSON_Delete(inquiry->probe);
    free(inquiry);
}

void cx_gather_record(struct cx_inquiry *inquiry, const struct clustrix_job *job)
{
    struct cx_facts *facts = &inquiry->facts;
    struct cx_error error = {""};
    enum cx_trust trust =
        cx_job_open_record(job, cx_context_keys(inquiry->context), &inquiry->record, &error);
    if (trust == CX_TRUSTED)
        facts->record = inquiry->record.json;
    else if (trust != CX_ABSENT)
        facts->distrust = cx_facts_keep(facts, error.message);
}

/* A stage within another has the names of both, with a plus between. */
static bool is_of_stage(const char *owner, const char *stage)
{
    const char *plus = strrchr(owner, '+');
    return strcmp(owner, stage) == 0 || (plus && strcmp(plus + 1, stage) == 0);
}

static bool is_of_failed_work(const struct cx_checkpoint *checkpoint, const char *dir,
                              const char *failed_stage)
{
    char finished[PATH_MAX];
    /* What the script hands to a stage, as an argument, is the script's own. */
    if (!checkpoint->owner[0])
        return true;
    if (failed_stage)
        return is_of_stage(checkpoint->owner, failed_stage);
    cx_path(finished, "%s/" CX_STAGES "/%s", dir, checkpoint->owner);
    return !cx_file_exists(finished);
}

static const char *find_failed_stage(const cJSON *record)
{
    const cJSON *failure = NULL;
    cJSON_ArrayForEach (failure, cx_json_get(record, "reported.failures"))
        if (cx_json_string(failure, "stage"))
            return cx_json_string(failure, "stage");
    return NULL;
}

static void find_fallback(struct cx_facts *facts, const char *dir,
                          const struct cx_checkpoints *list, int64_t job, int attempt)
{
    const char *stage = find_failed_stage(facts->record);
    const struct cx_checkpoint *newest = NULL;
    for (size_t i = list->count; i > 0 && !facts->fallback; i--) {
        const struct cx_checkpoint *item = &list->items[i - 1];
        if (!item->whole)
            continue;
        if (newest) {
            if (strcmp(item->owner, newest->owner) == 0)
                facts->fallback = cx_facts_keep(facts, item->name);
        } else if (is_of_failed_work(item, dir, stage)) {
            if (item->job == job && item->attempt == attempt)
                return;
            newest = item;
            facts->resumed = cx_facts_keep(facts, item->name);
        }
    }
}

static void read_attempts(struct cx_inquiry *inquiry, const char *dir, int64_t job)
{
    struct cx_facts *facts = &inquiry->facts;
    char path[PATH_MAX];
    struct cx_checkpoints checkpoints = {0};
    int latest = cx_attempt_latest(dir);
    if (latest < 0)
        return;
    facts->attempts = latest + 1;
    cx_path(path, "%s/" CX_ATTEMPTS "/%d/" CX_START_NOTE, dir, latest);
    facts->start = inquiry->start = cx_json_read(path, CX_NOTE_LIMIT, NULL);
    int64_t runner = cx_json_number(facts->start, "job");
    cx_checkpoints_list(dir, runner > 0 ? runner : job, &checkpoints);
    if (cx_checkpoints_newest(&checkpoints, NULL))
        facts->checkpoint = cx_facts_keep(facts, cx_checkpoints_newest(&checkpoints, NULL)->name);
    find_fallback(facts, dir, &checkpoints, runner > 0 ? runner : job, latest);
    cx_checkpoints_free(&checkpoints);
}

/* Slurm shows a memory per CPU also where that is only the site's default. */
static void read_request(struct cx_facts *facts, const struct clustrix_job *job)
{
    char path[PATH_MAX];
    struct cx_buffer script = {0};
    struct cx_list options = {0};
    cx_path(path, "%s/" CX_SCRIPT, cx_job_submission(job));
    cx_file_read(path, 0, SCRIPT_LIMIT, &script);
    cx_options_add_directives(&options, cx_buffer_text(&script));
    if (cx_job_options(job))
        cx_options_add_words(&options, cx_job_options(job));
    facts->asked_memory_per_cpu = cx_options_get(&options, "mem-per-cpu");
    facts->excluded = cx_facts_keep(facts, cx_options_get(&options, "exclude"));
    cx_list_free(&options);
    cx_buffer_free(&script);
}

void cx_gather_files(struct cx_inquiry *inquiry, const struct clustrix_job *job)
{
    struct cx_facts *facts = &inquiry->facts;
    char dir[PATH_MAX];
    struct statvfs disk;
    facts->name = cx_facts_keep(facts, cx_job_name(job).text);
    facts->slurm_name = cx_facts_keep(facts, clustrix_job_id((struct clustrix_job *)job));
    facts->asked_memory_per_cpu = true;
    if (cx_job_path(dir, job) < 0)
        return;
    facts->directory = cx_facts_keep(facts, dir);
    read_request(facts, job);
    facts->retry_name = cx_job_options(job) ? facts->name : NULL;
    cx_gather_record(inquiry, job);
    read_attempts(inquiry, dir, cx_job_number(job));
    facts->directory_full = !facts->record && statvfs(dir, &disk) == 0 && disk.f_blocks > 0 &&
                            disk.f_bavail == 0 && !(disk.f_flag & ST_RDONLY);
}
