#include "why/findings.h"

#include "base/number.h"
#include "base/text.h"

#include <stdio.h>

enum {
    BURST_GAP = 40,   /* the most ordinary lines between two errors of one burst */
    CHAIN_GAP = 3,    /* between failing commands of which the first explains the rest */
    MOST_STRAYS = 20, /* lines of others in a traceback, before it is given up */
    /* Beyond any distance that counts, and whole turns of the ring of last lines. */
    FAR = 300000 * CX_LAST_LINES,
};

static void start_attempt(struct cx_scan *scan)
{
    memset(scan->findings, 0, sizeof *scan->findings);
    scan->findings->attempt = -1;
    scan->last_error = scan->last_symptom = -FAR;
    for (size_t i = 0; i < CX_OPEN_TRACEBACKS; i++)
        scan->tracebacks[i].open = false;
}

void cx_scan_begin(struct cx_scan *scan, struct cx_findings *findings, const char *job,
                   bool restarted)
{
    scan->findings = findings;
    scan->job = job;
    scan->restarted = restarted;
    scan->foreign = false;
    cx_message_index_init(&scan->index);
    start_attempt(scan);
}

void cx_scan_skip(struct cx_scan *scan)
{
    scan->findings->ordinary += FAR;
    for (size_t i = 0; i < CX_OPEN_TRACEBACKS; i++)
        scan->tracebacks[i].open = false;
}

/* Of a long line, keeps the part around `where`. */
static void quote_line(struct cx_hit *hit, const struct cx_line *line, const char *where)
{
    const char *start = line->text + strspn(line->text, " \t");
    if (where - start > CX_EXCERPT_SIZE / 2 && line->size >= CX_EXCERPT_SIZE)
        start = where - CX_EXCERPT_SIZE / 4;
    size_t size = line->size - (size_t)(start - line->text);
    if (size >= CX_EXCERPT_SIZE)
        size = CX_EXCERPT_SIZE - 1;
    memcpy(hit->text, start, size);
    hit->text[size] = '\0';
    hit->found = true;
    hit->rank = line->rank;
    hit->number = line->number;
    hit->offset = hit->last_offset = line->offset;
}

static void take(struct cx_scan *scan, struct cx_hit *hit, const struct cx_line *line,
                 const struct cx_message *message, const char *where)
{
    *hit = (struct cx_hit){.cause = message ? message->cause : CX_WHY_APP_ERROR,
                           .message = message,
                           .since = scan->findings->ordinary,
                           .until = scan->findings->ordinary};
    quote_line(hit, line, where);
    cx_line_place(line, hit->node, &hit->rank);
    if (message)
        cx_line_subject(line, message, where, hit->subject);
}

static void start_burst(struct cx_findings *findings)
{
    for (int weight = CX_SYMPTOM; weight >= CX_FATAL; weight--) {
        if (findings->hits[weight].found)
            findings->survived = findings->hits[weight];
        findings->hits[weight].found = false;
    }
    findings->traceback[0] = '\0';
    /* srun hears of a task's end apart from its output, and may say so before its last lines. */
    if (findings->ordinary - findings->failed_task.until > CHAIN_GAP)
        findings->failed_task.found = false;
}

/* A rank's later traceback replaces its earlier one, which it caught. Another rank's does not. */
static bool replaces(const struct cx_scan *scan, enum cx_weight weight, const struct cx_line *line,
                     bool traceback)
{
    const struct cx_hit *old = &scan->findings->hits[weight];
    if (!old->found)
        return true;
    if (weight == CX_CRASH)
        return traceback && (old->rank == line->rank || !scan->findings->traceback[0]);
    return weight == CX_SOFT && scan->findings->ordinary - old->until > CHAIN_GAP;
}

static void note(struct cx_scan *scan, enum cx_weight weight, const struct cx_line *line,
                 const struct cx_message *message, const char *where,
                 const struct cx_open_traceback *traceback)
{
    struct cx_findings *findings = scan->findings;
    /* Once the ranks have lost each other, whatever they go on to say is a symptom too. */
    bool after_symptom =
        traceback ? traceback->after_symptom : findings->ordinary - scan->last_symptom <= BURST_GAP;
    if (after_symptom && (weight == CX_CRASH || weight == CX_SOFT)) {
        scan->last_error = scan->last_symptom = findings->ordinary;
        findings->hits[CX_SYMPTOM].until = findings->ordinary;
        return;
    }
    if (weight <= CX_SOFT && findings->ordinary - scan->last_error > BURST_GAP)
        start_burst(findings);
    if (weight <= CX_SYMPTOM)
        scan->last_error = findings->ordinary;
    if (weight == CX_SYMPTOM)
        scan->last_symptom = findings->ordinary;

    struct cx_hit *hit = &findings->hits[weight];
    if (!replaces(scan, weight, line, traceback != NULL)) {
        hit->until = findings->ordinary;
        hit->last_offset = line->offset;
        return;
    }
    take(scan, hit, line, message, where);
    if (weight == CX_CRASH)
        snprintf(findings->traceback, CX_TRACEBACK_SIZE, "%s", traceback ? traceback->text : "");
}

/* A deep traceback loses its outermost frames. */
static void extend(struct cx_open_traceback *traceback, const struct cx_line *line)
{
    size_t size = line->size < CX_EXCERPT_SIZE ? line->size : CX_EXCERPT_SIZE;
    if (traceback->size + size + 2 > CX_TRACEBACK_SIZE) {
        const char *kept = strchr(traceback->text + CX_TRACEBACK_SIZE / 3, '\n') + 1;
        traceback->size -= (size_t)(kept - traceback->text);
        memmove(traceback->text, kept, traceback->size);
    }
    memcpy(traceback->text + traceback->size, line->text, size);
    traceback->size += size;
    memcpy(traceback->text + traceback->size++, "\n", 2);
}

static struct cx_open_traceback *find_traceback(struct cx_scan *scan, bool open, int64_t rank)
{
    for (size_t i = 0; i < CX_OPEN_TRACEBACKS; i++) {
        struct cx_open_traceback *traceback = &scan->tracebacks[i];
        if (traceback->open == open && (!open || traceback->rank == rank))
            return traceback;
    }
    return NULL;
}

/* Returns whether the line belongs to a Python traceback. The source lines in one are never
 * matched: they may hold any message. */
static bool follow_traceback(struct cx_scan *scan, const struct cx_line *line)
{
    struct cx_open_traceback *traceback = find_traceback(scan, true, line->rank);
    if (line->size >= 34 && line->text[line->size - 1] == ':' &&
        strstr(line->text, "Traceback (most recent call last):")) {
        if (!traceback && !(traceback = find_traceback(scan, false, 0)))
            return true;
        traceback->open = true;
        traceback->after_symptom = scan->findings->ordinary - scan->last_symptom <= BURST_GAP;
        traceback->rank = line->rank;
        traceback->strays = 0;
        traceback->size = 0;
        extend(traceback, line);
        return true;
    }
    if (!traceback)
        return false;
    if (line->text[0] == ' ') {
        extend(traceback, line);
        return true;
    }
    if (!cx_line_is_exception(line)) {
        traceback->open = ++traceback->strays < MOST_STRAYS;
        return false;
    }
    const char *where = line->text;
    const struct cx_message *message =
        cx_message_match(&scan->index, line->text, line->size, &where);
    extend(traceback, line);
    traceback->open = false;
    enum cx_weight weight = message && message->weight != CX_SOFT ? message->weight : CX_CRASH;
    note(scan, weight, line, message, where, traceback);
    if (weight == CX_FATAL)
        note(scan, CX_CRASH, line, message, where, traceback);
    return true;
}

/* A job that cannot set up may say so with no line for its attempt, after another job's output. */
static void follow_refusals(struct cx_scan *scan, const struct cx_line *line)
{
    static const char start[] = "clustrix: cannot start job ";
    if (!scan->foreign || !cx_starts_with(line->text, start))
        return;
    const char *job = line->text + strlen(start);
    if (cx_starts_with(job, scan->job) && job[strlen(scan->job)] == ' ') {
        scan->foreign = false;
        start_attempt(scan);
    }
}

/* "clustrix: attempt N of job ID starts on NODE" */
static bool follow_attempts(struct cx_scan *scan, const struct cx_line *line)
{
    const char *at = line->text;
    if (at[0] != 'c' || !cx_starts_with(at, "clustrix: attempt "))
        return false;
    at += strlen("clustrix: attempt ");
    int64_t attempt = cx_number_scan(&at, INT32_MAX);
    const char *node = strstr(at, " starts on ");
    if (attempt < 0 || !node || !cx_starts_with(at, " of job "))
        return false;
    at += strlen(" of job ");
    scan->foreign =
        *scan->job && !(cx_starts_with(at, scan->job) && at + strlen(scan->job) == node);
    if (!scan->foreign) {
        start_attempt(scan);
        scan->findings->attempt = attempt;
        node += strlen(" starts on ");
        snprintf(scan->findings->attempt_node, CX_NODE_SIZE, "%.*s", (int)strcspn(node, ", "),
                 node);
    }
    return true;
}

/* Without clustrix's lines, Slurm's own show where an attempt ended and another began. */
static bool ends_earlier_attempt(const struct cx_scan *scan, const struct cx_line *line,
                                 const struct cx_message *message)
{
    return strstr(line->text, "DUE TO JOB REQUEUE") ||
           (scan->restarted && scan->findings->attempt < 0 &&
            (message->cause == CX_WHY_PREEMPTED || message->cause == CX_WHY_NODE_FAILURE));
}

static void note_ordinary(struct cx_findings *findings, const struct cx_line *line)
{
    quote_line(&findings->last[findings->ordinary++ % CX_LAST_LINES], line, line->text);
}

void cx_scan_line(struct cx_scan *scan, const struct cx_line *line)
{
    struct cx_findings *findings = scan->findings;
    follow_refusals(scan, line);
    if (line->size == 0 || follow_attempts(scan, line) || scan->foreign ||
        follow_traceback(scan, line))
        return;
    const char *where = NULL;
    const struct cx_message *message =
        cx_message_match(&scan->index, line->text, line->size, &where);
    /* `set -x` shows commands, not what they said. */
    if (line->text[0] == '+')
        message = NULL;

    if (message && message->weight == CX_ENDING && ends_earlier_attempt(scan, line, message))
        start_attempt(scan);
    else if (message)
        note(scan, message->weight, line, message, where, NULL);
    else if (!cx_line_is_noise(line))
        note_ordinary(findings, line);

    if (!findings->failed_task.found && line->text[0] == 's' &&
        cx_starts_with(line->text, "srun: error: ") && strstr(line->text, ": task"))
        take(scan, &findings->failed_task, line, NULL, line->text);
}

const char *cx_hit_gist(const struct cx_hit *hit)
{
    const char *script = strstr(hit->text, "/slurm_script: ");
    const char *error = strstr(hit->text, " error: ");
    const char *setup = strstr(hit->text, ": cannot start job ");
    if (script)
        return script + strlen("/slurm_script: ");
    if (setup && strstr(setup + 1, ": "))
        return strstr(setup + 1, ": ") + 2;
    if (error && error == hit->text + strcspn(hit->text, " "))
        return error + strlen(" error: ");
    return hit->text;
}
