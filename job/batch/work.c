/* The failures that the job's shells and sruns have reported: see node/watch.h. */
#include "batch/attempt.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/signame.h"
#include "base/text.h"
#include "format/fields.h"
#include "node/launch.h"
#include "node/watch.h"
#include "os/report_files.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    REPORT_LIMIT = 1 << 20,
};

int work_read_script(const char *cwd, const char *name, struct cx_buffer *text)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", name[0] == '/' ? "" : cwd, name);
    return cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
}

static void put_status(struct cx_buffer *out, int status)
{
    if (WIFSIGNALED(status))
        cx_buffer_printf(out, "was killed by signal %s", cx_signal_name(WTERMSIG(status)).text);
    else
        cx_buffer_printf(out, "exited with status %d", WEXITSTATUS(status));
}

/* Returns the rank's wait status, or -1 if the step has no failed rank. */
static int put_failed_rank(struct cx_buffer *out, const struct attempt *attempt, const char *srun)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    failed_rank_path(path, attempt->directory.path, srun);
    int status = cx_fields_read(path, REPORT_LIMIT, &fields) == 0 && cx_fields_get(&fields, "node")
                     ? (int)cx_fields_number(&fields, "status")
                     : -1;
    if (status > 0) {
        cx_buffer_printf(
            out, "task %lld of step %lld on %s ", (long long)cx_fields_number(&fields, "task"),
            (long long)cx_fields_number(&fields, "step"), cx_fields_get(&fields, "node"));
        put_status(out, status);
    }
    cx_list_free(&fields);
    return status;
}

/* The report of an srun's failure has its pid, which starts the name of its step. */
static void find_failed_srun(struct attempt *attempt, int64_t pid)
{
    char path[PATH_MAX];
    char pattern[64];
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_TASKS, attempt->directory.path);
    snprintf(pattern, sizeof pattern, "%lld-*" CX_FAILED_RANK_SUFFIX, (long long)pid);
    cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (fnmatch(pattern, name, 0) == 0)
            snprintf(attempt->failed_srun, SRUN_NAME_SIZE, "%.*s", (int)strcspn(name, "."), name);
    }
    cx_list_free(&names);
}

static void put_cause_in_step(struct cx_buffer *out, const struct attempt *attempt)
{
    if (!attempt->failed_srun[0])
        return;
    cx_buffer_puts(out, " after ");
    put_failed_rank(out, attempt, attempt->failed_srun);
}

static void explain(struct attempt *attempt, const struct failure *failure)
{
    struct cx_buffer text = {0};
    cx_buffer_puts(&text, "The script went on after a failure");
    if (failure->line > 0)
        cx_buffer_printf(&text, " in line %d", failure->line);
    if (failure->inner[0])
        cx_buffer_printf(&text, " (%s)", failure->inner);
    cx_buffer_printf(&text, ": `%s` ", failure->command);
    put_status(&text, failure->status);
    find_failed_srun(attempt, failure->pid);
    put_cause_in_step(&text, attempt);
    cx_fail(&attempt->problem, "%s. If that command may fail, add `|| true` to it.",
            cx_buffer_text(&text));
    cx_buffer_free(&text);

    cJSON *unhandled = cx_json_put_object(notes_reported(attempt), "unhandled");
    cx_json_put_number(unhandled, "line", failure->line > 0 ? failure->line : -1);
    cx_json_put_text(unhandled, "command", failure->command);
    attempt->failure_status = failure->status;
    attempt->failed_at = cx_monotonic_ms();
}

static enum work review_report(struct attempt *attempt, const char *path)
{
    struct cx_buffer text = {0};
    struct cx_list fields = {0};
    struct failure failure;
    enum work work = WORK_UNKNOWN;
    if (cx_file_read(path, 0, REPORT_LIMIT, &text) == 0 &&
        cx_fields_parse_packed(cx_buffer_text(&text), &fields) == 0 &&
        cx_fields_get(&fields, "pid"))
        work = failure_is_unhandled(&fields, work_read_script, &failure) ? WORK_FAILED : WORK_SOUND;
    if (work == WORK_FAILED) {
        explain(attempt, &failure);
        rerun_note_failure(attempt, path, cx_list_has(&fields, "word=stage"));
    }
    if (work == WORK_SOUND)
        unlink(path);
    cx_list_free(&fields);
    cx_buffer_free(&text);
    return work;
}

/* Of the orphans that are not the script's commands, most are a program's own helpers, whose
 * statuses mean nothing. */
static void review_orphans(struct attempt *attempt)
{
    const struct children *children = &attempt->children;
    const struct orphan *orphan = children->crashed.pid ? &children->crashed : &children->writer;
    if (orphan->status == 0 || attempt->work == WORK_FAILED)
        return;
    struct cx_buffer text = {0};
    put_status(&text, orphan->status);
    cx_fail(&attempt->problem,
            "The script did not notice that %s (pid %d) %s, since it ran in >(...) or had been "
            "left behind.",
            orphan->name, (int)orphan->pid, cx_buffer_text(&text));
    cx_buffer_free(&text);
    attempt->work = WORK_FAILED;
    attempt->failure_status = orphan->status;
    attempt->failed_at = cx_monotonic_ms();
}

enum work work_review(struct attempt *attempt, int marks)
{
    review_orphans(attempt);
    if (attempt->work == WORK_FAILED)
        return WORK_FAILED;
    if (marks < 0 || !cx_marked(marks, CX_MARK_EXITS))
        return marks < 0 ? WORK_UNKNOWN : WORK_SOUND;
    char path[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_EXITS, attempt->directory.path);
    attempt->work = cx_directory_list(path, &names) < 0 ? WORK_UNKNOWN : WORK_SOUND;
    cx_list_sort(&names); /* by time */
    for (size_t i = 0; i < names.count && attempt->work != WORK_FAILED; i++) {
        if (strchr(names.items[i], '.'))
            continue; /* a draft */
        cx_path(path, "%s/" CX_EXITS "/%s", attempt->directory.path, names.items[i]);
        enum work work = review_report(attempt, path);
        if (work != WORK_SOUND)
            attempt->work = work;
    }
    cx_list_free(&names);
    return attempt->work;
}

void work_explain_rank(struct attempt *attempt)
{
    struct cx_buffer text = {0};
    attempt->failure_status = put_failed_rank(&text, attempt, attempt->failed_srun);
    cx_fail(&attempt->problem,
            "A rank had failed before the warning: %s. With `srun --kill-on-bad-exit`, the other "
            "ranks do not wait for it.",
            cx_buffer_text(&text));
    cx_buffer_free(&text);
}

bool work_explain_status(struct attempt *attempt)
{
    const struct evidence *evidence = &attempt->batch.evidence;
    if (evidence->script != SCRIPT_EXITED || evidence->status == 0 || !attempt->failed_srun[0])
        return false;
    struct cx_buffer text = {0};
    put_status(&text, evidence->status);
    put_cause_in_step(&text, attempt);
    cx_fail(&attempt->problem, "The script %s.", cx_buffer_text(&text));
    cx_buffer_free(&text);
    return true;
}
