#include "core/reports.h"

#include "base/number.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const parts[PART_STATES] = {"unknown", "none",    "saving", "exited",
                                               "saved",   "stopped", "failed"};
static const char *const rests[REST_STATES] = {"unknown", "writing", "orphans", "idle",
                                               "gone",    "obeyed",  "cut",     "torn"};

void report_format(const struct report *report, struct cx_buffer *name)
{
    cx_buffer_printf(name, "%s.%" PRId64 ".%" PRId64 ".%s.%s.%d.%u.%" PRId64, report->srun,
                     report->task, report->tasks, parts[report->part], rests[report->rest],
                     report->progressed, report->traits, report->program);
}

/* These read a dot and one field, and return -1 if it is not there. */

static int64_t scan_number(const char **at)
{
    if (**at != '.')
        return -1;
    ++*at;
    return cx_number_scan(at, UINT32_MAX);
}

static int scan_word(const char **at, const char *const *words, int count)
{
    for (int i = 0; **at == '.' && i < count; i++) {
        if (cx_starts_with(*at + 1, words[i])) {
            *at += 1 + strlen(words[i]);
            return i;
        }
    }
    return -1;
}

bool report_parse(const char *name, struct report *report)
{
    size_t size = strcspn(name, ".");
    const char *at = name + size;
    snprintf(report->srun, sizeof report->srun, "%.*s", (int)size, name);
    report->task = scan_number(&at);
    report->tasks = scan_number(&at);
    int part = scan_word(&at, parts, PART_STATES);
    int rest = scan_word(&at, rests, REST_STATES);
    int64_t progressed = scan_number(&at);
    int64_t traits = scan_number(&at);
    report->program = scan_number(&at);
    report->part = (enum part)part;
    report->rest = (enum rest)rest;
    report->progressed = progressed > 0;
    report->traits = (unsigned)traits;
    return size > 0 && report->task >= 0 && report->tasks > 0 && part >= 0 && rest >= 0 &&
           progressed >= 0 && traits >= 0 && report->program >= 0 && !*at;
}

static void note_failed_rank(struct reports *reports, const struct cx_list *names, const char *srun)
{
    char name[SRUN_NAME_SIZE + sizeof CX_FAILED_RANK_SUFFIX];
    snprintf(name, sizeof name, "%s" CX_FAILED_RANK_SUFFIX, srun);
    if (cx_list_has(names, name))
        snprintf(reports->failed, sizeof reports->failed, "%s", srun);
}

/* Counts the step whose first report is names[first], and returns the index after its last. */
static size_t count_step(struct reports *reports, const struct cx_list *names, size_t first,
                         const struct report *step)
{
    int ranks[PART_STATES] = {0};
    int64_t reported = 0;
    int64_t last_task = -1;
    int64_t program = 0;
    bool is_mixed = false;
    bool has_absent = false;
    struct report report;
    size_t index = first;
    for (; index < names->count; index++) {
        if (!report_parse(names->items[index], &report) || strcmp(report.srun, step->srun) != 0)
            break;
        /* A task that is seen under both names of a rename counts in both states. */
        reported += report.task != last_task;
        last_task = report.task;
        ranks[report.part]++;
        has_absent |= report.part == PART_NONE && !rest_is_final(report.rest);
        is_mixed |= program != 0 && report.program != 0 && report.program != program;
        if (report.program != 0)
            program = report.program;
        reports->tally.rests[report.rest]++;
        reports->tally.progressed |= report.progressed;
        reports->tally.traits |= report.traits;
    }
    int warned_before = tally_warned(&reports->tally);
    tally_add_program(&reports->tally, ranks);
    if (has_absent && tally_warned(&reports->tally) > warned_before)
        reports->tally.traits |= TRAIT_ABSENT;
    else
        reports->passed_over += has_absent;
    reports->tally.programs += is_mixed;
    reports->program = program;
    reports->steps++;
    reports->tasks += (int)step->tasks;
    if (reported < step->tasks) {
        reports->short_of++;
        note_failed_rank(reports, names, step->srun);
    }
    return index;
}

struct reports reports_count(struct cx_list *names, const struct cx_list *sruns)
{
    struct reports reports = {0};
    struct cx_list steps = {0};
    cx_list_sort(names);
    for (size_t i = 0; i < names->count;) {
        struct report report;
        if (report_parse(names->items[i], &report)) {
            i = count_step(&reports, names, i, &report);
            cx_list_add(&steps, report.srun);
        } else {
            i++;
        }
    }
    for (size_t i = 0; i < sruns->count; i++) {
        if (!cx_list_has(&steps, sruns->items[i])) {
            reports.short_of++;
            note_failed_rank(&reports, names, sruns->items[i]);
        }
    }
    cx_list_free(&steps);
    return reports;
}
