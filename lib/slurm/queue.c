#include "slurm/queue.h"

#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "context.h"
#include "slurm/indices.h"
#include "slurm/site.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMENT_PREFIX "clustrix:"

enum {
    CLOCK_SKEW = 300, /* seconds; MUNGE allows no more */
    RECENT_MS = 2000,
    ACCOUNTS_TIMEOUT_MS = 20000
};

bool cx_row_is_of(const struct cx_row *row, const char *token, int64_t uid, int64_t time)
{
    if (uid >= 0 && row->uid != uid)
        return false;
    if (row->token && token[0])
        return strcmp(row->token, token) == 0;
    return time < 0 || row->restarts != 0 || row->submitted <= time + CLOCK_SKEW;
}

void cx_queue_name_cluster(struct clustrix *context, const char *cluster, struct cx_list *argv)
{
    if (cx_site_is_elsewhere(context, cluster))
        cx_list_printf(argv, "--clusters=%s", cluster);
}

void cx_queue_start(struct clustrix *context, struct cx_command *command,
                    const struct cx_question *question)
{
    static const char *const squeue[] = {
        "squeue",
        "--noheader",
        "--all",
        "--array",
        "--states=all",
        ("--Format=ArrayJobID:|,ArrayTaskID:|,JobID:|,UserID:|,SubmitTime:|,EndTime:|,"
         "RestartCnt:|,State:|,BatchHost:|,Comment:|"),
        NULL};
    static const char *const sacct[] = {"sacct",
                                        "--noheader",
                                        "--parsable2",
                                        "--allocations",
                                        "--format=JobID,JobIDRaw,UID,End,State,NodeList",
                                        NULL};
    struct cx_list argv = {0};
    const char *const *words = question->accounts ? sacct : squeue;
    for (const char *const *word = words; *word; word++)
        cx_list_add(&argv, *word);
    if (question->uid >= 0 && !question->accounts)
        cx_list_printf(&argv, "--user=%" PRId64, question->uid);
    if (question->ids)
        cx_list_printf(&argv, "--jobs=%s", question->ids);
    bool is_elsewhere = cx_site_is_elsewhere(context, question->cluster);
    if (context->is_federated && !is_elsewhere)
        cx_list_add(&argv, question->accounts ? "--federation" : "--sibling");
    cx_queue_name_cluster(context, question->cluster, &argv);
    *command = (struct cx_command){.argv = (const char *const *)argv.items,
                                   .timeout_ms = question->accounts ? ACCOUNTS_TIMEOUT_MS : 0};
    if (argv.failed)
        *command = (struct cx_command){.ending = CX_COMMAND_NOT_STARTED, .status = -1};
    else
        cx_command_start(context, command);
    cx_list_free(&argv);
}

static bool split_fields(char *line, char **fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fields[i] = strsep(&line, "|")))
            return false;
    return true;
}

static int add_row(struct cx_queue *queue, const struct cx_row *row)
{
    struct cx_row *rows = cx_array_grow(queue->rows, queue->count, sizeof *rows);
    if (!rows)
        return -1;
    rows[queue->count++] = *row;
    queue->rows = rows;
    return 0;
}

/* Tasks that never started can share a line. */
static int add_rows(struct cx_queue *queue, struct cx_row row, const char *tasks)
{
    row.task = cx_number(tasks, CX_MAX_INDEX);
    if (row.task >= 0 || !tasks || strcmp(tasks, "N/A") == 0)
        return add_row(queue, &row);
    struct cx_indices indices = {0};
    bool valid = cx_indices_parse(&indices, tasks) == 0;
    int result = indices.failed ? -1 : 0;
    for (size_t i = 0; valid && i < indices.count && result == 0; i++) {
        row.task = indices.items[i];
        result = add_row(queue, &row);
    }
    cx_indices_free(&indices);
    return result;
}

static int parse_squeue_line(struct cx_queue *queue, char *line)
{
    char *field[10];
    if (!split_fields(line, field, CX_COUNT(field)))
        return 0;
    const char *token = cx_starts_with(field[9], COMMENT_PREFIX) ? strchr(field[9], ':') + 1 : "";
    struct cx_row row = {
        .id = cx_number(field[0], UINT32_MAX),
        .own_id = cx_number(field[2], UINT32_MAX),
        .uid = cx_number(field[3], UINT32_MAX),
        .submitted = cx_number(field[4], INT64_MAX / 2),
        .ended = cx_number(field[5], INT64_MAX / 2),
        .restarts = (int)cx_number(field[6], INT32_MAX),
        .word = field[7],
        .state = cx_job_state_parse(field[7]),
        .ran = field[8][0] && strcmp(field[8], "n/a") != 0,
        .token = cx_token_is_valid(token) ? token : NULL,
    };
    return row.id < 0 || row.uid < 0 ? 0 : add_rows(queue, row, field[1]);
}

static int parse_sacct_line(struct cx_queue *queue, char *line)
{
    char *field[6];
    if (!split_fields(line, field, CX_COUNT(field)))
        return 0;
    char *tasks = field[0];
    strsep(&tasks, "_");
    field[4][strcspn(field[4], " ")] = '\0'; /* "CANCELLED by 1000" */
    struct cx_row row = {
        .id = cx_number(field[0], UINT32_MAX),
        .own_id = cx_number(field[1], UINT32_MAX),
        .uid = cx_number(field[2], UINT32_MAX),
        .submitted = -1,
        .ended = cx_number(field[3], INT64_MAX / 2),
        .restarts = -1,
        .word = field[4],
        .state = cx_job_state_parse(field[4]),
        .ran = !cx_starts_with(field[5], "None"),
    };
    return row.id < 0 || row.uid < 0 ? 0 : add_rows(queue, row, tasks);
}

static int compare_rows(const void *left, const void *right)
{
    const struct cx_row *a = left;
    const struct cx_row *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return (a->task > b->task) - (a->task < b->task);
}

bool cx_row_is_better_copy(const struct cx_row *row, const struct cx_row *other)
{
    if (row->restarts != other->restarts)
        return row->restarts > other->restarts;
    if (row->state == CX_STATE_REVOKED || other->state == CX_STATE_REVOKED)
        return row->state != CX_STATE_REVOKED;
    return cx_job_state_phase(row->state) == CX_PHASE_RUNNING || cx_row_has_ended(other);
}

static void drop_copies(struct cx_queue *queue)
{
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++) {
        const struct cx_row *row = &queue->rows[i];
        bool is_copy = kept > 0 && cx_id_is_federated(row->id) &&
                       compare_rows(row, &queue->rows[kept - 1]) == 0;
        if (!is_copy)
            queue->rows[kept++] = *row;
        else if (cx_row_is_better_copy(row, &queue->rows[kept - 1]))
            queue->rows[kept - 1] = *row;
    }
    queue->count = kept;
}

int cx_queue_parse(struct cx_queue *queue, char *text, bool accounts)
{
    *queue = (struct cx_queue){.text = text};
    for (char *line = NULL; (line = strsep(&text, "\n"));)
        if ((accounts ? parse_sacct_line : parse_squeue_line)(queue, line) < 0)
            return -1;
    if (queue->count > 0)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that cx_queue_free() clears rows
        qsort(queue->rows, queue->count, sizeof *queue->rows, compare_rows);
    drop_copies(queue);
    return 0;
}

int cx_queue_finish(struct clustrix *context, struct cx_command *command, struct cx_queue *queue)
{
    *queue = (struct cx_queue){0};
    int code = CLUSTRIX_OK;
    bool printed = command->out.size > 0;
    bool accounts = strcmp(command->name, "sacct") == 0;
    if (command->status != 1 || command->meaning != CX_MEANS_NO_SUCH_JOB)
        code = cx_command_result(context, command);
    if (code == CLUSTRIX_OK && cx_queue_parse(queue, cx_buffer_take(&command->out), accounts) < 0)
        code = cx_out_of_memory(context);
    /* An answer that cannot be read must not pass for an empty queue. */
    if (code == CLUSTRIX_OK && printed && queue->count == 0 &&
        !(queue->text && cx_starts_with(queue->text, "CLUSTER:")))
        code = cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot read the answer of %s",
                         command->name);
    for (size_t i = 0; i < queue->count; i++)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that cx_queue_free() clears rows
        cx_site_note_id(context, queue->rows[i].id);
    if (code != CLUSTRIX_OK)
        cx_queue_free(queue);
    cx_command_free(command);
    return code;
}

int cx_queue_ask(struct clustrix *context, const struct cx_question *question,
                 struct cx_queue *queue)
{
    struct cx_command command;
    bool was_federated = context->is_federated;
    cx_queue_start(context, &command, question);
    cx_command_wait(&command, -1);
    int code = cx_queue_finish(context, &command, queue);
    if (context->is_federated == was_federated)
        return code;
    cx_queue_free(queue);
    return cx_queue_ask(context, question, queue);
}

void cx_queue_free(struct cx_queue *queue)
{
    free(queue->text);
    free(queue->rows); // NOLINT(clang-analyzer-unix.Malloc): it misses the next line
    *queue = (struct cx_queue){0};
}

const struct cx_queue *cx_queue_recent(struct clustrix *context)
{
    if (!context->recent && !(context->recent = calloc(1, sizeof *context->recent))) {
        cx_out_of_memory(context);
        return NULL;
    }
    context->free_recent = cx_queue_free;
    if (cx_monotonic_ms() >= context->recent_until) {
        cx_queue_free(context->recent);
        int code = cx_queue_ask(context, &(struct cx_question){.uid = geteuid()}, context->recent);
        context->recent_failure = code == CLUSTRIX_OK ? CX_REASON_NONE : context->reason;
        context->recent_until = cx_monotonic_ms() + RECENT_MS;
    } else if (context->recent_failure) {
        cx_report(context, CLUSTRIX_SYSTEM, context->recent_failure, "squeue gives no answer");
    }
    return context->recent_failure ? NULL : context->recent;
}

static const struct cx_row *at_or_after(const struct cx_queue *queue, int64_t id, int64_t task)
{
    const struct cx_row wanted = {.id = id, .task = task};
    size_t low = 0;
    for (size_t high = queue->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_rows(&queue->rows[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < queue->count && queue->rows[low].id == id ? &queue->rows[low] : NULL;
}

const struct cx_row *cx_queue_first(const struct cx_queue *queue, int64_t id)
{
    return at_or_after(queue, id, -1);
}

const struct cx_row *cx_queue_find(const struct cx_queue *queue, int64_t id, int64_t task)
{
    const struct cx_row *row = at_or_after(queue, id, task);
    return row && row->task == task ? row : NULL;
}

const struct cx_row *cx_queue_find_own(const struct cx_queue *queue, int64_t own_id)
{
    for (size_t i = 0; i < queue->count; i++)
        if (queue->rows[i].own_id == own_id)
            return &queue->rows[i];
    return NULL;
}
