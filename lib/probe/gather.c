/* Runs the probe on every node of a job, as a step beside the job's own. */
#include "probe/probe.h"

#include "base/number.h"
#include "base/text.h"
#include "format/workdir.h"
#include "slurm/command.h"
#include "slurm/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* srun mixes the lines of different tasks once they exceed 1,024 bytes. */
    CHUNK = 512,
    SQUEUE_TIMEOUT_MS = 6000,
    /* Past so many tasks, only the node that stands out keeps its list; past so many nodes, only
     * those are kept. So the report of any job fits in a record. */
    MOST_TASKS = 1024,
    MOST_NODES = 1024,
};

void cx_probe_print_part(const cJSON *sample)
{
    struct cx_buffer text = {0};
    cx_json_print(sample, false, &text);
    const char *node = cx_json_string(sample, "node");
    for (size_t at = 0; node && at + 1 < text.size; at += CHUNK) {
        size_t size = text.size - 1 - at < CHUNK ? text.size - 1 - at : CHUNK;
        printf("%s\t%.*s\n", node, (int)size, text.data + at);
        fflush(stdout);
    }
    cx_buffer_free(&text);
}

/* `cluster` gets the name of the one that runs a federated job. */
static int find_nodes(struct clustrix *context, int64_t job, struct cx_list *nodes,
                      struct cx_buffer *cluster)
{
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)job);
    const char *const argv[] = {"squeue",
                                "-h",
                                "-tR",
                                "-j",
                                id,
                                "-OJobID: ,NodeList: ,Cluster:",
                                cx_id_is_federated(job) ? "--sibling" : "--all",
                                NULL};
    struct cx_command command = {.argv = argv, .timeout_ms = SQUEUE_TIMEOUT_MS};
    int code = cx_command_run(context, &command);
    /* One task of an array has the array's id, and for that squeue lists them all. */
    char *rest = command.out.data;
    for (char *line = NULL; code == CLUSTRIX_OK && (line = strsep(&rest, "\n"));) {
        if (cx_number(strsep(&line, " "), INT64_MAX) != job || !line)
            continue;
        cx_hostlist_expand(strsep(&line, " "), nodes);
        if (line && cx_id_is_federated(job))
            cx_buffer_puts(cluster, line);
    }
    cx_command_free(&command);
    if (code == CLUSTRIX_OK && nodes->count == 0)
        return cx_report(context, CLUSTRIX_MISSING, CX_REASON_NO_SUCH_JOB, "job %s is not running",
                         id);
    return code;
}

/* srun takes what the job asked for from the environment, and SLURM_CLUSTRIX_STEP would put a
 * shepherd in front of the probe. Only the way to the controller stays. */
static void list_job_variables(struct cx_list *names)
{
    static const char *const dropped[] = {"SLURM_", "SRUN_", "_SLURM_SPANK_", "CLUSTRIX_"};
    for (char **at = environ; *at; at++) {
        bool needed = cx_starts_with(*at, "SLURM_CONF") || cx_starts_with(*at, "SLURM_JWT=");
        for (size_t i = 0; i < CX_COUNT(dropped) && !needed; i++)
            if (cx_starts_with(*at, dropped[i]))
                cx_list_printf(names, "%.*s", (int)strcspn(*at, "="), *at);
    }
}

static void run_step(struct clustrix *context, int64_t job, size_t nodes,
                     const struct cx_buffer *cluster, struct cx_command *command)
{
    static const char *const options[] = {
        "--overlap",       "--ntasks-per-node=1", "--cpus-per-task=1", "--mem=0",
        "--cpu-bind=none", "--mpi=none",          "--input=none",      "--kill-on-bad-exit=0",
        "--chdir=/",       "--immediate=10",      "--quiet",           "--job-name=clustrix-probe",
    };
    struct cx_list argv = {0};
    struct cx_list variables = {0};
    cx_list_add(&argv, "srun");
    cx_list_printf(&argv, "--jobid=%lld", (long long)job);
    if (cluster->size > 0)
        cx_list_printf(&argv, "--clusters=%s", cluster->data);
    cx_list_printf(&argv, "--nodes=%zu", nodes);
    cx_list_printf(&argv, "--ntasks=%zu", nodes);
    for (size_t i = 0; i < CX_COUNT(options); i++)
        cx_list_add(&argv, options[i]);
    cx_list_add(&argv, CX_PROBE);
    cx_list_add(&argv, "--part");
    cx_list_printf(&argv, "%lld", (long long)job);
    list_job_variables(&variables);
    *command = (struct cx_command){.argv = (const char *const *)argv.items,
                                   .variables = &variables,
                                   .timeout_ms = CX_PROBE_TIMEOUT_MS};
    if (argv.failed || variables.failed)
        cx_out_of_memory(context);
    else if (cx_command_run(context, command) == CLUSTRIX_OK)
        cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "the probe printed nothing");
    command->argv = NULL;
    command->variables = NULL;
    cx_list_free(&argv);
    cx_list_free(&variables);
}

static int compare_names(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

/* Returns how many nodes answered. `nodes` is sorted. */
static size_t assemble(cJSON *probes, const struct cx_list *nodes, char *output)
{
    size_t answered = 0;
    struct cx_buffer *parts = calloc(nodes->count, sizeof *parts);
    for (char *line = NULL; parts && (line = strsep(&output, "\n"));) {
        const char *name = strsep(&line, "\t");
        char **node = bsearch(name, nodes->items, nodes->count, sizeof *node, compare_names);
        if (node && line)
            cx_buffer_puts(&parts[node - nodes->items], line);
    }
    for (size_t i = 0; parts && i < nodes->count; i++) {
        cJSON *sample = cx_json_parse(cx_buffer_text(&parts[i]), parts[i].size, NULL);
        answered += sample != NULL;
        if (!sample) {
            sample = cJSON_CreateObject();
            cx_json_put_text(sample, "node", nodes->items[i]);
            cx_json_put_text(sample, "error", "it did not answer");
        }
        cx_json_put(probes, NULL, sample);
        cx_buffer_free(&parts[i]);
    }
    free(parts);
    return answered;
}

static void trim(cJSON *report)
{
    cJSON *probes = cx_json_get(report, "probes");
    const char *stuck = cx_json_string(report, "stuck.node");
    int tasks = 0;
    int nodes = 0;
    for (cJSON *sample = probes ? probes->child : NULL, *next = NULL; sample; sample = next) {
        next = sample->next;
        tasks += cJSON_GetArraySize(cx_json_get(sample, "tasks"));
        if (stuck && cx_json_equals(sample, "node", stuck))
            continue;
        if (++nodes > MOST_NODES)
            cJSON_Delete(cJSON_DetachItemViaPointer(probes, sample));
        else if (tasks > MOST_TASKS)
            cJSON_DeleteItemFromObjectCaseSensitive(sample, "tasks");
    }
}

cJSON *cx_probe_gather(struct clustrix *context, int64_t job)
{
    struct cx_list nodes = {0};
    struct cx_buffer cluster = {0};
    struct cx_command command = {0};
    cJSON *report = cJSON_CreateObject();
    size_t answered = 0;
    if (find_nodes(context, job, &nodes, &cluster) == CLUSTRIX_OK) {
        cx_list_sort(&nodes);
        run_step(context, job, nodes.count, &cluster, &command);
        answered = assemble(cx_json_put_array(report, "probes"), &nodes, command.out.data);
    }
    cx_command_free(&command);
    cx_buffer_free(&cluster);
    cx_list_free(&nodes);
    if (answered == 0) {
        cJSON_Delete(report);
        return NULL;
    }
    cx_probe_judge(report);
    trim(report);
    return report;
}
