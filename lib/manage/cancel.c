#include "manage/cancel.h"

#include "follow/ledger.h"
#include "follow/poll.h"

#include <inttypes.h>
#include <stdio.h>

static void add_target(struct cx_list *argv, const struct clustrix_job *leaf, bool alone)
{
    char id[48];
    if (leaf->array_task >= 0 && alone)
        snprintf(id, sizeof id, "%" PRId64 "_%" PRId64, leaf->id, leaf->array_task);
    else
        snprintf(id, sizeof id, "%" PRId64, leaf->id);
    if (leaf->id >= 0 && !cx_list_has(argv, id))
        cx_list_add(argv, id);
    /* An sbatch that never replied may have made the job that really runs. */
    snprintf(id, sizeof id, "%" PRId64, leaf->files.runner);
    if (leaf->submission->ledger->repeated && leaf->array_task < 0 && leaf->files.runner >= 0 &&
        leaf->slurm.own_id == leaf->files.runner && !cx_list_has(argv, id))
        cx_list_add(argv, id);
}

static int run_scancel(struct clustrix_job *job, const struct cx_list *targets)
{
    struct clustrix *context = job->context;
    struct cx_list argv = {.failed = targets->failed};
    cx_list_add(&argv, "scancel");
    cx_list_add(&argv, "--quiet");
    cx_queue_name_cluster(context, job->submission->cluster, &argv);
    for (size_t i = 0; i < targets->count; i++)
        cx_list_add(&argv, targets->items[i]);
    struct cx_command command = {.argv = (const char *const *)argv.items};
    int code = argv.failed ? cx_out_of_memory(context) : CLUSTRIX_OK;
    if (code == CLUSTRIX_OK && targets->count > 0)
        code = cx_command_run(context, &command);
    /* scancel exits 0 after some refusals. */
    if (code == CLUSTRIX_OK && command.meaning != CX_MEANS_NOTHING)
        code = cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_REFUSED, "%s", command.err.data);
    cx_command_free(&command);
    cx_list_free(&argv);
    return code;
}

int cx_cancel_parked(struct clustrix_job *job)
{
    struct cx_list targets = {0};
    for (size_t i = 0; i < cx_leaf_count(job); i++)
        if (cx_job_is_parked(cx_leaf(job, i)))
            add_target(&targets, cx_leaf(job, i), true);
    int code = run_scancel(job, &targets);
    if (code == CLUSTRIX_OK && targets.count > 0)
        code = clustrix_job_update(job);
    cx_list_free(&targets);
    return code;
}

int clustrix_job_cancel(struct clustrix_job *job)
{
    struct cx_list targets = {0};
    int code = clustrix_job_update(job);
    /* Later arrays go first: they may be waiting for the end of earlier ones. */
    for (size_t i = cx_leaf_count(job); i > 0 && code == CLUSTRIX_OK; i--) {
        const struct clustrix_job *leaf = cx_leaf(job, i - 1);
        if (leaf->slurm.answer == CX_POLLED_ABSENT && leaf->files.trust != CX_TRUSTED)
            code = cx_report(job->context, CLUSTRIX_SYSTEM, CX_REASON_NO_SLURM,
                             "cannot cancel job %s: there is no Slurm here", cx_job_name(job).text);
        else if (cx_slurm_is_live(&leaf->slurm) && leaf->status.state != CLUSTRIX_STATE_SUCCEEDED)
            add_target(&targets, leaf, !cx_job_has_tasks(job));
    }
    if (code == CLUSTRIX_OK)
        code = run_scancel(job, &targets);
    /* So that a waiter asks again soon. */
    for (size_t i = 0; i < cx_leaf_count(job) && targets.count > 0; i++)
        cx_leaf(job, i)->slurm.ending = cx_slurm_is_live(&cx_leaf(job, i)->slurm);
    cx_list_free(&targets);
    return code;
}
