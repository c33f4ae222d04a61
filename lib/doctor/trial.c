/* Real jobs, which prove what no look at the settings can. */
#include "doctor/doctor.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/text.h"
#include "format/workdir.h"
#include "why/diagnosis.h"

#include <stdio.h>
#include <unistd.h>

/* Each hands back as its value a file that was written here, so both directions are proved. */
static const char round_trip[] = "#!/bin/sh\n"
                                 "cp \"$CLUSTRIX_DIR/" CX_FILES "/note\" \"$CLUSTRIX_RESULT\"\n";

static const char drill[] =
    "#!/bin/bash\n"
    "[ \"$CLUSTRIX_RESUME\" ] && exec cp \"$CLUSTRIX_RESUME\" \"$CLUSTRIX_RESULT\"\n"
    "trap 'cp \"$CLUSTRIX_DIR/" CX_FILES "/note\" \"$CLUSTRIX_CHECKPOINT\" && exit 85' USR1\n"
    "sleep 600 & wait\n"
    "echo 'The job was never warned.' >&2\n"
    "exit 1\n";

struct run {
    const struct cx_trial *trial;
    const char *check;
    enum cx_grade if_unproved;
    struct cx_token note;
    char log[PATH_MAX];
    struct clustrix_job *job;
    struct clustrix_record *record;
};

static int add_options(struct clustrix_request *request, const char *const *words)
{
    int code = CLUSTRIX_OK;
    for (; code == CLUSTRIX_OK && *words; words++)
        code = clustrix_request_add_option(request, *words, NULL);
    return code;
}

/* The log is outside the work directory, so that it can tell why that is unusable. */
static int submit(struct run *run, const char *script, const char *const *own_options)
{
    struct clustrix *context = run->trial->context;
    char directory[PATH_MAX];
    cx_path(directory, "%s/" CX_HOME, cx_context_home(context));
    if (cx_token_make(&run->note) < 0 || cx_directory_make(directory, 0700) < 0)
        return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot create %s: %m",
                         directory);
    cx_path(run->log, "%s/doctor-%s.log", directory, run->note.text);
    struct clustrix_request *request = clustrix_request_new(context);
    if (!request)
        return cx_out_of_memory(context);
    const char *const options[] = {"--job-name=clustrix-doctor", "--time=1", NULL};
    int code = clustrix_request_set_script_text(request, script);
    if (code == CLUSTRIX_OK)
        code = clustrix_request_add_bytes(request, "note", run->note.text, strlen(run->note.text));
    if (code == CLUSTRIX_OK)
        code = clustrix_request_add_option(request, "--output", run->log);
    const char *const *const lists[] = {options, own_options, run->trial->options};
    for (size_t i = 0; i < CX_COUNT(lists) && code == CLUSTRIX_OK; i++)
        code = add_options(request, lists[i]);
    if (code == CLUSTRIX_OK)
        code = clustrix_submit(request, &run->job);
    clustrix_request_free(request);
    return code;
}

static void report_trouble(const struct run *run, int code)
{
    const struct cx_trial *trial = run->trial;
    struct clustrix_diagnosis *why = NULL;
    char verdict[CX_MESSAGE_SIZE];
    char mend[PATH_MAX + 256];
    snprintf(verdict, sizeof verdict, "%s", clustrix_message(trial->context));
    clustrix_job_why(run->job, CLUSTRIX_WHY_NO_PROBE, &why);
    const char *summary = why ? clustrix_diagnosis_summary(why) : verdict;
    const char *id = clustrix_job_id(run->job);
    enum cx_why cause = why ? cx_diagnosis_cause(why) : CX_WHY_UNKNOWN;
    bool unseen = cause == CX_WHY_WORKDIR_UNUSABLE || cause == CX_WHY_PATH_MISSING;
    if (code == CLUSTRIX_NOT_ENDED) {
        cx_finding(trial->findings, run->check, run->if_unproved,
                   "Give it longer with --timeout, or name a quicker --partition.",
                   "Not proved: job %s did not end within %s, and was cancelled. %s", id,
                   cx_duration(trial->timeout_ms / 1000).text, summary);
        clustrix_job_cancel(run->job);
    } else {
        snprintf(mend, sizeof mend, "%s`clustrix why %s` says more, and its log is %s.",
                 unseen
                     ? "Compute nodes need the plugin, the site key, and a work directory that "
                       "they share with this machine (--clustrix-dir, or root= in plugstack.conf). "
                     : "",
                 id, run->log);
        cx_finding(trial->findings, run->check, CX_GRADE_FAILURE, mend, "Job %s: %s", id,
                   code == CLUSTRIX_UNTRUSTED ? verdict : summary);
    }
    clustrix_diagnosis_free(why);
}

/* Returns whether the job gave the note back in a verified record. If not, adds the finding. */
static bool perform(struct run *run, const char *script, const char *const *own_options)
{
    const struct cx_trial *trial = run->trial;
    char *value = NULL;
    size_t size = 0;
    if (submit(run, script, own_options) != CLUSTRIX_OK) {
        cx_finding(trial->findings, run->check, CX_GRADE_FAILURE,
                   "Give `clustrix doctor` the options that jobs need here, such as --account.",
                   "No job could be submitted: %s", clustrix_message(trial->context));
        return false;
    }
    int code = clustrix_job_wait(run->job, trial->timeout_ms);
    if (code == CLUSTRIX_OK)
        code = clustrix_job_read_value(run->job, &value, &size);
    if (code == CLUSTRIX_OK)
        code = clustrix_job_read_record(run->job, &run->record);
    bool same = value && strcmp(value, run->note.text) == 0;
    clustrix_free(value);
    if (code != CLUSTRIX_OK)
        report_trouble(run, code);
    else if (!same)
        cx_finding(trial->findings, run->check, CX_GRADE_FAILURE,
                   "Check the file system of the work directory.",
                   "Job %s read other bytes than were written here.", clustrix_job_id(run->job));
    return code == CLUSTRIX_OK && same;
}

/* A job that failed keeps its files, for `why`. */
static bool finish(struct run *run, bool proved)
{
    if (proved) {
        const char *directory = clustrix_job_directory(run->job);
        unlink(run->log);
        /* Slurm may still show it as completing, and the library would then refuse. */
        if (clustrix_job_remove(run->job) != CLUSTRIX_OK && directory)
            cx_tree_remove(directory);
    }
    clustrix_record_free(run->record);
    clustrix_job_free(run->job);
    return proved;
}

static const char *field(const struct run *run, const char *path)
{
    const char *text = clustrix_record_text(run->record, path);
    return text ? text : "?";
}

bool cx_trial_round_trip(const struct cx_trial *trial)
{
    struct run run = {.trial = trial, .check = "job", .if_unproved = CX_GRADE_WARNING};
    bool proved = perform(&run, round_trip, (const char *const[]){NULL});
    if (proved)
        cx_finding(trial->findings, run.check, CX_GRADE_OK, NULL,
                   "Node %s saw the work directory of job %s, and signed its record with the "
                   "trusted key %s.",
                   field(&run, "observed.node"), clustrix_job_id(run.job),
                   clustrix_record_key(run.record));
    return finish(&run, proved);
}

bool cx_trial_drill(const struct cx_trial *trial)
{
    static const char *const options[] = {"--clustrix-warn=50s", "--clustrix-max-restarts=2", NULL};
    /* A drill that was asked for and proved nothing has not passed. */
    struct run run = {.trial = trial, .check = "drill", .if_unproved = CX_GRADE_FAILURE};
    bool proved = perform(&run, drill, options);
    if (proved)
        cx_finding(trial->findings, run.check, CX_GRADE_OK, NULL,
                   "Job %s was warned and saved on %s, was requeued, resumed on %s, and its result "
                   "verifies.",
                   clustrix_job_id(run.job), field(&run, "history.0.node"),
                   field(&run, "observed.node"));
    return finish(&run, proved);
}
