/* Finds the deciding attempt's logs, reads them, and looks at the files that they complain of. */
#include "why/gather.h"

#include "base/text.h"
#include "slurm/log_name.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void place_by_note(struct cx_log *log, const cJSON *note, const char *stream,
                          const char *offset)
{
    const cJSON *logs = cx_json_get(note, "reported.log");
    char *path = cx_json_name(logs, stream);
    cx_path(log->path, "%s", path ? path : "");
    log->start = cx_json_number(logs, offset);
    free(path);
}

static void place_by_slurm(struct cx_facts *facts)
{
    if (!cx_log_name(&facts->slurm, false, facts->logs[1].path))
        return;
    cx_log_name(&facts->slurm, true, facts->logs[0].path);
    facts->logs[0].start = facts->logs[1].start = 0;
}

static void place_logs(struct cx_facts *facts)
{
    struct cx_log *logs = facts->logs;
    const cJSON *note = facts->record ? facts->record : facts->start;
    place_by_note(&logs[0], note, "stderr", "stderr_offset");
    place_by_note(&logs[1], note, "stdout", "stdout_offset");
    if (!logs[0].path[0] && !logs[1].path[0])
        place_by_slurm(facts);
    if (strcmp(logs[0].path, logs[1].path) == 0)
        logs[1].path[0] = '\0';
    for (size_t i = 0; i < 2; i++) {
        if (strcmp(logs[i].path, "/dev/null") == 0)
            logs[i].path[0] = '\0';
        snprintf(logs[i].job, sizeof logs[i].job, "%s", facts->slurm_name ? facts->slurm_name : "");
        logs[i].restarted = facts->slurm.restarts > 0 &&
                            cx_facts_state(facts) != CX_STATE_PREEMPTED &&
                            cx_facts_state(facts) != CX_STATE_NODE_FAIL;
    }
}

/* A log that was removed, or rewritten by a later job, no longer has the attempt's first line; and
 * of a long one that has grown since, the end is another job's. */
static void fall_back_on_record(struct cx_facts *facts)
{
    struct cx_log *log = &facts->logs[0];
    const char *tail = cx_json_string(facts->record, "reported.log_tail");
    bool intact = log->read && log->findings.attempt == cx_json_number(facts->record, "attempt");
    bool grown =
        log->skipped > 0 && log->modified > cx_json_number(facts->record, "observed.ended") + 300;
    if (!facts->record || (intact && !(grown && tail)))
        return;
    int error = log->error;
    log->read = false;
    log->skipped = 0;
    log->from_record = tail && cx_log_read_text(log, tail, strlen(tail)) == 0;
    log->error = error;
    if (!error)
        facts->logs[1].read = false;
}

static const char *find_obstacle(struct cx_facts *facts, const char *path)
{
    char parent[PATH_MAX];
    struct stat status;
    cx_path_parent(parent, path);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return "it is a directory";
    if (access(path, F_OK) == 0)
        return access(path, W_OK) == 0 ? NULL : cx_facts_printf(facts, "%m");
    if (access(parent, W_OK | X_OK) == 0)
        return NULL;
    return errno == ENOENT ? cx_facts_printf(facts, "there is no directory %s", parent)
                           : cx_facts_printf(facts, "%m");
}

static bool has_crlf_shebang(const char *path)
{
    char start[256] = "";
    int fd = cx_file_open(path, CX_FILE_FOLLOW, NULL);
    ssize_t got = fd < 0 ? -1 : read(fd, start, sizeof start - 1);
    cx_fd_close(fd);
    const char *end = got > 2 ? strchr(start, '\n') : NULL;
    return end && cx_starts_with(start, "#!") && end[-1] == '\r';
}

/* Shells say little of a #! line that ends in CR, such as "required file not found". Any word of
 * the complaint may be the script. */
static void find_crlf_script(struct cx_facts *facts, const struct cx_hit *hit)
{
    char words[CX_EXCERPT_SIZE];
    char path[PATH_MAX];
    char *rest = NULL;
    const char *cwd = cx_facts_cwd(facts);
    if (!hit->found || !cx_why_info(hit->cause)->environment)
        return;
    memcpy(words, hit->text, sizeof words);
    for (char *word = strtok_r(words, ": ", &rest); word && !facts->crlf_script;
         word = strtok_r(NULL, ": ", &rest)) {
        if (word[0] == '/' || !cwd)
            cx_path(path, "%s", word);
        else
            cx_path(path, "%s/%s", cwd, word + (cx_starts_with(word, "./") ? 2 : 0));
        if ((cwd || word[0] == '/') && strchr(word, '/') && has_crlf_shebang(path))
            facts->crlf_script = cx_facts_keep(facts, path);
    }
}

void cx_gather_logs(struct cx_inquiry *inquiry)
{
    struct cx_facts *facts = &inquiry->facts;
    place_logs(facts);
    for (struct cx_log *log = facts->logs; log < facts->logs + 2; log++) {
        if (!log->path[0])
            continue;
        cx_log_read(log);
        if (!facts->log_obstacle && (facts->log_obstacle = find_obstacle(facts, log->path)))
            facts->log_blocked = log->path;
    }
    fall_back_on_record(facts);
    if (facts->logs[0].read) {
        find_crlf_script(facts, &facts->logs[0].findings.hits[CX_SETUP]);
        find_crlf_script(facts, &facts->logs[0].findings.hits[CX_SOFT]);
    }
}
