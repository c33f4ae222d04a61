/* What a bug report needs. Of the environment it takes names, and never values. */
#include "why/gather.h"

#include "base/directory.h"
#include "base/text.h"
#include "slurm/ask.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    MOST_FILES = 200
};

static void put_versions(struct clustrix *context, cJSON *report)
{
    struct utsname system;
    char *notary = CX_ASK(context, CX_LIBEXEC_DIR "/clustrix-notary", "--version");
    cx_json_put_text(report, "clustrix", clustrix_version());
    if (notary)
        cx_put_printable(report, "plugin", "%.*s", (int)strcspn(notary, "\n"), notary);
    if (uname(&system) == 0)
        cx_put_printable(report, "system", "%s %s %s", system.sysname, system.release,
                         system.machine);
    free(notary);
}

static void put_site(struct clustrix *context, cJSON *report)
{
    static const char *const keys[] = {
        "SLURM_VERSION",    "AccountingStorageType",
        "JobContainerType", "JobRequeue",
        "KillWait",         "MaxBatchRequeue",
        "MinJobAge",        "NamespaceType",
        "OverTimeLimit",    "PreemptMode",
        "PreemptType",      "PreemptParameters",
        "ProctrackType",    "PrologFlags",
        "SelectType",       "SlurmctldParameters",
        "SlurmdParameters", "TaskPlugin",
    };
    char *config = CX_ASK(context, "scontrol", "show", "config");
    cJSON *slurm = cx_json_put_object(report, "slurm");
    for (size_t i = 0; i < CX_COUNT(keys); i++)
        if (cx_config_value(config, keys[i]).text[0])
            cx_put_printable(slurm, keys[i], "%s", cx_config_value(config, keys[i]).text);
    free(config);
}

static void put_variable_names(cJSON *report)
{
    static const char *const starts[] = {"SLURM", "SBATCH_", "SRUN_", "CLUSTRIX_"};
    cJSON *names = cx_json_put_array(report, "variables");
    for (char **at = environ; at && *at; at++)
        for (size_t i = 0; i < CX_COUNT(starts); i++)
            if (cx_starts_with(*at, starts[i]))
                cx_put_printable(names, NULL, "%.*s", (int)strcspn(*at, "="), *at);
}

/* --export carries values, in its own word or the next. sbatch also takes it shortened. */
static void put_options(cJSON *report, const struct cx_list *options)
{
    cJSON *list = cx_json_put_array(report, "options");
    bool follows_export = false;
    for (size_t i = 0; i < options->count; i++) {
        const char *word = options->items[i];
        bool exports = cx_starts_with(word, "--exp");
        if (follows_export)
            cx_json_put_text(list, NULL, "...");
        else if (exports && strchr(word, '='))
            cx_put_printable(list, NULL, "%.*s=...", (int)strcspn(word, "="), word);
        else
            cx_put_printable(list, NULL, "%s", word);
        follows_export = exports && !strchr(word, '=');
    }
}

struct listing {
    cJSON *files;
    size_t skip;
    int count;
};

static int list_file(const char *path, const struct stat *status, void *data)
{
    struct listing *listing = data;
    if (status && !S_ISDIR(status->st_mode)) {
        cx_put_printable(listing->files, NULL, "%s %lld", path + listing->skip,
                         (long long)status->st_size);
        listing->count++;
    }
    return listing->count >= MOST_FILES;
}

static void put_record(cJSON *report, const cJSON *record)
{
    cx_json_put_copy(report, "record", record);
    cJSON *copy = cx_json_get(report, "record");
    /* A log may show anything, the environment included. */
    cJSON_DeleteItemFromObjectCaseSensitive(cx_json_get(copy, "reported"), "log_tail");
    cJSON_DeleteItemFromObjectCaseSensitive(copy, "outputs");
}

void cx_gather_report(struct cx_inquiry *inquiry, const struct clustrix_job *job, cJSON *json)
{
    const struct cx_facts *facts = &inquiry->facts;
    cJSON *report = cx_json_put_object(json, "report");
    put_versions(inquiry->context, report);
    put_variable_names(report);
    if (!job)
        return;
    if (!facts->slurm.unreachable)
        put_site(inquiry->context, report);
    if (cx_job_options(job))
        put_options(report, cx_job_options(job));
    if (facts->directory) {
        struct listing listing = {cx_json_put_array(report, "files"), strlen(facts->directory) + 1,
                                  0};
        cx_tree_walk(facts->directory, list_file, &listing);
    }
    if (facts->record)
        put_record(report, facts->record);
}
