#include "slurm/job_info.h"

#include "base/text.h"
#include "slurm/ask.h"
#include "slurm/quantity.h"

#include <stdio.h>

#define AT(field) offsetof(struct cx_slurm_facts, field)

enum form {
    WORD,
    LINE, /* may hold spaces, and has a line to itself */
    COUNT,
    SPAN,
    SIZE,
};

static const struct {
    const char *key;
    enum form form;
    size_t offset;
} job_fields[] = {
    {"JobState", WORD, AT(state)},
    {"Reason", WORD, AT(reason)},
    {"UserId", WORD, AT(user)},
    {"Partition", WORD, AT(partition)},
    {"QOS", WORD, AT(qos)},
    {"Account", WORD, AT(account)},
    {"NodeList", WORD, AT(nodes)},
    {"BatchHost", WORD, AT(batch_host)},
    {"ReqNodeList", WORD, AT(wanted_nodes)},
    {"ExcNodeList", WORD, AT(excluded)},
    {"Dependency", WORD, AT(dependency)},
    {"Features", WORD, AT(features)},
    {"TRES", WORD, AT(resources)},
    {"ReqTRES", WORD, AT(resources)}, /* since 23.02 */
    {"Command", LINE, AT(script)},
    {"WorkDir", LINE, AT(cwd)},
    {"StdOut", LINE, AT(out)},
    {"StdErr", LINE, AT(err)},
    {"ExitCode", COUNT, AT(code)},
    {"Restarts", COUNT, AT(restarts)},
    {"SubmitTime", COUNT, AT(submitted)},
    {"StartTime", COUNT, AT(started)},
    {"EndTime", COUNT, AT(ended)},
    {"NumCPUs", COUNT, AT(cpus)},
    {"NumNodes", COUNT, AT(node_count)},
    {"NumTasks", COUNT, AT(tasks)},
    {"NtasksPerN:B:S:C", COUNT, AT(tasks_per_node)},
    {"RunTime", SPAN, AT(elapsed)},
    {"TimeLimit", SPAN, AT(time_limit)},
    {"MinMemoryNode", SIZE, AT(memory_per_node)},
    {"MinMemoryCPU", SIZE, AT(memory_per_cpu)},
};

static const char *keep_value(struct cx_list *strings, const char *value, size_t size)
{
    static const char *const nothing[] = {"", "(null)", "None assigned", "none"};
    for (size_t i = 0; i < CX_COUNT(nothing); i++)
        if (strlen(nothing[i]) == size && strncmp(value, nothing[i], size) == 0)
            return NULL;
    cx_list_adopt(strings, strndup(value, size));
    return strings->failed ? NULL : strings->items[strings->count - 1];
}

static const char *keep(struct cx_list *strings, const char *value)
{
    return keep_value(strings, value, strlen(value));
}

static const char *find_value(const char *text, const char *key, enum form form)
{
    char start[32];
    snprintf(start, sizeof start, "%s %s=", form == LINE ? "\n  " : "", key);
    const char *at = strstr(text, start);
    return at ? at + strlen(start) : NULL;
}

static void take_field(struct cx_list *strings, const char *value, enum form form, void *field)
{
    struct cx_quantity word;
    size_t size = strcspn(value, form == LINE ? "\n" : " \n");
    snprintf(word.text, sizeof word.text, "%.*s", (int)(size < 63 ? size : 63), value);
    if (form == WORD || form == LINE)
        *(const char **)field = keep_value(strings, value, size);
    else
        *(int64_t *)field = form == COUNT  ? cx_count_parse(word.text)
                            : form == SPAN ? cx_span_parse_ms(word.text) / 1000
                                           : cx_size_parse(word.text, CX_MIB);
}

static int64_t signal_of(const char *exit_code)
{
    const char *colon = exit_code ? strchr(exit_code, ':') : NULL;
    return colon ? cx_count_parse(colon + 1) : 0;
}

/* A job's name may hold anything, even lines that look like fields. It comes first, so the fields
 * are sought from the line that must follow it; the other free texts come after those that count.
 */
void cx_parse_scontrol_job(struct cx_slurm_facts *slurm, struct cx_list *strings, char *text)
{
    char *next_job = strstr(text, "\n\nJobId=");
    if (next_job)
        next_job[1] = '\0';
    char *name = strstr(text, " JobName=");
    char *body = name ? strstr(name, "\n   UserId=") : NULL;
    if (!body)
        return;
    slurm->name = keep_value(strings, name + 9, (size_t)(body - name - 9));
    *name = '\0';
    slurm->id = cx_count_parse(cx_word_value(text, "JobId").text);
    slurm->array_id = cx_count_parse(cx_word_value(text, "ArrayJobId").text);
    slurm->array_task = cx_count_parse(cx_word_value(text, "ArrayTaskId").text);
    for (size_t i = 0; i < CX_COUNT(job_fields); i++) {
        const char *value = find_value(body, job_fields[i].key, job_fields[i].form);
        if (value)
            take_field(strings, value, job_fields[i].form, (char *)slurm + job_fields[i].offset);
    }
    slurm->signal = signal_of(cx_word_value(body, "ExitCode").text);
    if (slurm->user)
        slurm->user = keep_value(strings, slurm->user, strcspn(slurm->user, "("));
}

/* In the order of CX_SACCT_FIELDS. */
enum column {
    JOB_ID,
    OWN_ID,
    STATE,
    EXIT_CODE,
    SUBMIT,
    START,
    END,
    ELAPSED,
    MINUTES,
    CPUS,
    NODE_COUNT,
    NODES,
    MEMORY,
    CPU_TIME,
    PEAK,
    PARTITION,
    USER,
    CWD,
    NAME,
    COLUMNS
};

static void take_accounted_job(struct cx_slurm_facts *slurm, struct cx_list *strings,
                               char *const *columns)
{
    const char *task = strchr(columns[JOB_ID], '_');
    slurm->accounted = true;
    slurm->state = keep_value(strings, columns[STATE], strcspn(columns[STATE], " "));
    slurm->id = cx_count_parse(columns[OWN_ID]);
    slurm->array_id = task ? cx_count_parse(columns[JOB_ID]) : 0;
    slurm->array_task = task ? cx_count_parse(task + 1) : 0;
    slurm->code = cx_count_parse(columns[EXIT_CODE]);
    slurm->signal = signal_of(columns[EXIT_CODE]);
    slurm->submitted = cx_count_parse(columns[SUBMIT]);
    slurm->started = cx_count_parse(columns[START]);
    slurm->ended = cx_count_parse(columns[END]);
    slurm->elapsed = cx_count_parse(columns[ELAPSED]);
    slurm->time_limit = cx_count_parse(columns[MINUTES]) * 60;
    slurm->cpus = cx_count_parse(columns[CPUS]);
    slurm->node_count = cx_count_parse(columns[NODE_COUNT]);
    slurm->nodes = keep(strings, columns[NODES]);
    slurm->partition = keep(strings, columns[PARTITION]);
    slurm->user = keep(strings, columns[USER]);
    slurm->cwd = keep(strings, columns[CWD]);
    slurm->name = keep(strings, columns[NAME]);
    if (slurm->node_count > 0)
        slurm->memory_per_node = cx_size_parse(columns[MEMORY], CX_MIB) / slurm->node_count;
}

static void take_accounted_step(struct cx_slurm_facts *slurm, struct cx_list *strings,
                                char *const *columns)
{
    const char *step = strchr(columns[JOB_ID], '.');
    int64_t peak = cx_size_parse(columns[PEAK], 1);
    if (strcmp(columns[NAME], "clustrix-probe") == 0 || strcmp(step, ".extern") == 0)
        return;
    slurm->peak_memory = peak > slurm->peak_memory ? peak : slurm->peak_memory;
    if (!slurm->oom_step && cx_starts_with(columns[STATE], "OUT_OF_ME"))
        slurm->oom_step = keep(strings, columns[JOB_ID]);
    if (!slurm->batch_host && strcmp(step, ".batch") == 0)
        slurm->batch_host = keep(strings, columns[NODES]);
}

void cx_parse_sacct(struct cx_slurm_facts *slurm, struct cx_list *strings, char *text)
{
    for (char *line = NULL; (line = strsep(&text, "\n"));) {
        char *columns[COLUMNS];
        size_t count = 0;
        while (line && count < COLUMNS)
            columns[count++] = strsep(&line, CX_SEPARATOR);
        if (count < COLUMNS)
            continue;
        if (strchr(columns[JOB_ID], '.')) {
            take_accounted_step(slurm, strings, columns);
            continue;
        }
        if (!slurm->state)
            take_accounted_job(slurm, strings, columns);
        slurm->cpu_ms = cx_span_parse_ms(columns[CPU_TIME]);
        if (cx_starts_with(columns[STATE], "CANCELLED by "))
            slurm->cancelled_by = keep(strings, columns[STATE] + strlen("CANCELLED by "));
    }
}

size_t cx_parse_sinfo(struct cx_node_group *groups, size_t most, struct cx_list *strings,
                      char *text)
{
    size_t found = 0;
    for (char *line = NULL; found < most && (line = strsep(&text, "\n"));) {
        char *columns[6];
        size_t count = 0;
        while (line && count < CX_COUNT(columns))
            columns[count++] = strsep(&line, "|");
        if (!line)
            continue;
        struct cx_node_group group = {.names = keep(strings, columns[0]),
                                      .state = keep(strings, columns[1]),
                                      .count = cx_count_parse(columns[2]),
                                      .cpus = cx_count_parse(columns[3]),
                                      .memory = cx_size_parse(columns[4], CX_MIB),
                                      .time_limit = cx_span_parse_ms(columns[5]) / 1000,
                                      .reason = keep(strings, line)};
        if (group.names && group.state)
            groups[found++] = group;
    }
    return found;
}
