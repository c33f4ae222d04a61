#include "doctor/doctor.h"

#include "submit/inspect.h"

static int count_failures(const cJSON *findings)
{
    const cJSON *finding = NULL;
    int count = 0;
    cJSON_ArrayForEach (finding, findings)
        count += cx_json_equals(finding, "status", "failure");
    return count;
}

static void run_trials(const struct cx_trial *trial, const struct cx_site_facts *facts,
                       unsigned flags)
{
    bool can_submit = facts->config && !facts->plugin_trouble && !facts->root_trouble;
    bool works = can_submit && cx_trial_round_trip(trial);
    if (!can_submit)
        cx_finding(trial->findings, "job", CX_GRADE_NOTE, NULL, "No job was tried.");
    if (flags & CLUSTRIX_DOCTOR_DRILL && works)
        cx_trial_drill(trial);
    else if (flags & CLUSTRIX_DOCTOR_DRILL)
        cx_finding(trial->findings, "drill", CX_GRADE_FAILURE, "Mend what is listed above first.",
                   "Not tried, because a plain job did not work.");
}

int clustrix_doctor(struct clustrix *context, const struct clustrix_request *like, unsigned flags,
                    int64_t timeout_ms, char **json)
{
    *json = NULL;
    if (flags != 0 && flags != CLUSTRIX_DOCTOR_NO_JOB && flags != CLUSTRIX_DOCTOR_DRILL)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "the doctor's flags are unknown, or ask for a drill without a job: %#x",
                         flags);
    const char *const *options = cx_request_options(like);
    struct cx_site_facts facts;
    cJSON *report = cJSON_CreateObject();
    struct cx_trial trial = {context, options, timeout_ms, cx_json_put_array(report, "findings")};
    cx_site_examine(context, trial.options, &facts);
    cx_site_judge(&facts, trial.findings);
    if (!(flags & CLUSTRIX_DOCTOR_NO_JOB))
        run_trials(&trial, &facts, flags);

    struct cx_buffer text = {0};
    int failures = count_failures(trial.findings);
    cx_json_put_bool(report, "ok", failures == 0);
    cx_json_print(report, false, &text);
    text.failed |= facts.strings.failed;
    int code = cx_hand_over(context, &text, json);
    cx_buffer_free(&text);
    cx_list_free(&facts.strings);
    cJSON_Delete(report);
    if (code == CLUSTRIX_OK && failures > 0)
        return cx_report(context, CLUSTRIX_FAILED, CX_REASON_FAILED,
                         "%d of the site's checks failed", failures);
    return code;
}
