/* Collects where this user's jobs succeeded and failed: from records, and for other jobs from
 * Slurm. */
#include "why/decide.h"
#include "why/gather.h"

#include "base/text.h"
#include "slurm/ask.h"
#include "slurm/hostlist.h"
#include "slurm/quantity.h"
#include "why/suspects.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The newest failures are explained. One with a record costs a look at its log, and one without
     * costs questions to Slurm. */
    MOST_RECORDED = 2000,
    MOST_ASKED = 100,
};

struct collection {
    struct clustrix *context;
    int64_t since;
    struct cx_run *runs;
    size_t count;
    struct cx_list strings;
    struct cx_list seen; /* Slurm's names for jobs whose records were read */
    size_t sorted;       /* of those */
    int64_t jobs;
    int recorded;
    int asked;
};

static const char *keep(struct collection *all, const char *text)
{
    cx_list_add(&all->strings, text ? text : "");
    return all->strings.failed ? "" : all->strings.items[all->strings.count - 1];
}

/* Adds the run once for each of its nodes. */
static void add(struct collection *all, struct cx_run run)
{
    struct cx_list nodes = {0};
    cx_hostlist_expand(run.time >= all->since ? run.node : NULL, &nodes);
    run.kind = keep(all, run.kind);
    run.job = keep(all, run.job);
    run.summary = keep(all, run.summary);
    for (size_t i = 0; i < nodes.count; i++) {
        struct cx_run *runs = cx_array_grow(all->runs, all->count, sizeof *runs);
        all->strings.failed |= !runs;
        if (!runs)
            break;
        run.node = keep(all, nodes.items[i]);
        all->runs = runs;
        runs[all->count++] = run;
    }
    cx_list_free(&nodes);
}

static void add_failure(struct collection *all, struct cx_inquiry *inquiry, const char *kind,
                        int64_t time)
{
    struct clustrix_diagnosis diagnosis;
    cx_gather_logs(inquiry);
    cx_why_decide(&inquiry->facts, &diagnosis);
    if (cx_why_info(diagnosis.cause)->of_node)
        add(all, (struct cx_run){cx_json_string(diagnosis.json, "node"), kind, inquiry->facts.name,
                                 time, diagnosis.cause, cx_json_string(diagnosis.json, "summary")});
    cJSON_Delete(diagnosis.json);
}

static void add_history(struct collection *all, const struct cx_facts *facts, const char *kind)
{
    const cJSON *attempt = NULL;
    /* Of a job on several nodes, the history does not say which one failed. */
    if (!cx_hostlist_is_one(cx_facts_nodes(facts)))
        return;
    cJSON_ArrayForEach (attempt, cx_json_get(facts->record, "history"))
        if (cx_cause_parse(cx_json_string(attempt, "cause")) == CX_CAUSE_NODE_FAILURE)
            add(all, (struct cx_run){cx_json_string(attempt, "node"), kind, facts->name,
                                     cx_json_number(attempt, "started"), CX_WHY_NODE_FAILURE,
                                     "The node failed, and the job was requeued."});
}

static void add_recorded(struct collection *all, const struct clustrix_job *job)
{
    struct cx_inquiry *inquiry = cx_inquiry_new(all->context);
    all->strings.failed |= !inquiry;
    if (!inquiry)
        return;
    const struct cx_facts *facts = &inquiry->facts;
    cx_gather_files(inquiry, job);
    const char *kind = cx_json_string(facts->record, "reported.name");
    int64_t time = cx_json_number(facts->record, "observed.ended");
    if (facts->record && time >= all->since) {
        all->jobs++;
        cx_list_add(&all->seen, facts->slurm_name ? facts->slurm_name : "");
        add_history(all, facts, kind);
        if (cx_facts_outcome(facts) == CX_OUTCOME_SUCCESS)
            add(all, (struct cx_run){cx_facts_nodes(facts), kind, facts->name, time,
                                     .cause = CX_WHY_SUCCEEDED});
        else if (all->recorded++ < MOST_RECORDED)
            add_failure(all, inquiry, kind, time);
    }
    cx_inquiry_free(inquiry);
}

static int collect_records(struct collection *all)
{
    char **names = NULL;
    int code = clustrix_list(all->context, &names);
    size_t count = 0;
    while (names && names[count])
        count++;
    while (count-- > 0) {
        struct clustrix_job *job = NULL;
        if (clustrix_attach(all->context, names[count], &job) != CLUSTRIX_OK)
            continue;
        for (size_t i = 0; i < cx_leaf_count(job); i++)
            add_recorded(all, cx_leaf(job, i));
        clustrix_job_free(job);
    }
    clustrix_free(names);
    return code;
}

static void add_unrecorded_failure(struct collection *all, const char *id, const char *kind,
                                   int64_t time)
{
    struct cx_inquiry *inquiry = cx_inquiry_new(all->context);
    all->strings.failed |= !inquiry;
    if (!inquiry)
        return;
    inquiry->facts.name = inquiry->facts.slurm_name = id;
    cx_gather_slurm(inquiry);
    add_failure(all, inquiry, kind, time);
    cx_inquiry_free(inquiry);
}

static int compare_names(const void *name, const void *item)
{
    return strcmp(name, *(char *const *)item);
}

/* "ID|STATE|END|NODES|NAME" */
static void add_line(struct collection *all, char *line)
{
    char *columns[4];
    for (size_t i = 0; i < CX_COUNT(columns); i++)
        columns[i] = strsep(&line, "|");
    if (!line || !*columns[0] || columns[0][strspn(columns[0], "0123456789_")] ||
        (all->sorted &&
         bsearch(columns[0], all->seen.items, all->sorted, sizeof(char *), compare_names)))
        return;
    int64_t time = cx_count_parse(columns[2]);
    if (time < all->since)
        return;
    all->jobs++;
    cx_list_add(&all->seen, columns[0]);
    if (cx_job_state_parse(columns[1]) == CX_STATE_COMPLETED)
        add(all, (struct cx_run){columns[3], line, columns[0], time, .cause = CX_WHY_SUCCEEDED});
    else if (all->asked++ < MOST_ASKED)
        add_unrecorded_failure(all, columns[0], line, time);
}

/* Newest first. Frees the text. */
static void add_lines(struct collection *all, char *text)
{
    cx_list_sort(&all->seen);
    all->sorted = all->seen.count;
    for (char *end = NULL; text && (end = strrchr(text, '\n'));) {
        *end = '\0';
        add_line(all, end + 1);
    }
    if (text)
        add_line(all, text);
    free(text);
}

static void collect_from_slurm(struct collection *all)
{
    char user[24];
    char since[32] = "";
    struct tm local;
    snprintf(user, sizeof user, "%u", geteuid());
    if (localtime_r(&(time_t){(time_t)all->since}, &local))
        strftime(since, sizeof since, "%Y-%m-%dT%H:%M:%S", &local);
    add_lines(all, CX_ASK(all->context, "squeue", "-ahr", "-u", user, "-tCD,F,NF", "-Se",
                          "-o%i|%T|%e|%N|%j"));
    add_lines(all, CX_ASK(all->context, "sacct", "-nPX", "-u", user, "-sCD,F,NF", "-S", since,
                          "-Enow", "-oJobID,State,End,NodeList,JobName"));
}

int clustrix_suspect_nodes(struct clustrix *context, int64_t since, char **json)
{
    struct collection all = {.context = context, .since = since > 86400 ? since : 86400};
    struct cx_buffer text = {0};
    *json = NULL;
    int code = collect_records(&all);
    if (code == CLUSTRIX_OK) {
        collect_from_slurm(&all);
        cJSON *report = cJSON_CreateObject();
        cx_json_put_number(report, "since", all.since);
        cx_json_put_number(report, "jobs", all.jobs);
        cx_suspects_find(all.runs, all.count, report);
        cx_json_print(report, false, &text);
        cJSON_Delete(report);
        text.failed |= all.strings.failed || all.seen.failed;
        code = cx_hand_over(context, &text, json);
    }
    cx_buffer_free(&text);
    cx_list_free(&all.strings);
    cx_list_free(&all.seen);
    free(all.runs);
    return code;
}
