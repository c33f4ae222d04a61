/* Evidence from the logs. */
#include "why/decide.h"

#include "base/file.h"
#include "slurm/quantity.h"

enum {
    STALE_SECONDS = 300
};

void cx_cite(struct clustrix_diagnosis *diagnosis, const struct cx_log *log,
             const struct cx_hit *hit, const char *remark)
{
    const struct cx_findings *findings = &log->findings;
    const struct cx_hit *crash = &findings->hits[CX_CRASH];
    const char *source = log->from_record ? "record" : "log";
    bool traced = findings->traceback[0] && crash->found && crash->offset == hit->offset;
    cJSON *entry = traced ? cx_evidence_lines(diagnosis, source, findings->traceback)
                          : cx_evidence(diagnosis, source, "%s", hit->text);
    cx_json_put_text(entry, "remark", remark);
    cx_locate(entry, hit->node, hit->rank);
    if (log->from_record)
        return;
    cx_put_printable(entry, "path", "%s", log->path);
    cx_json_put_number(entry, "line", hit->number > 0 ? hit->number : -1);
    cx_json_put_number(entry, "offset", hit->offset);
}

static void cite_gaps(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                      const struct cx_log *log)
{
    if (log->error)
        cx_evidence(diagnosis, "files", "The log %s cannot be read: %s.", log->path,
                    cx_file_strerror(log->error));
    if (log->disk_full)
        cx_evidence(diagnosis, "files", "The file system of %s is full.", log->path);
    if (log->read && log->skipped > 0)
        cx_evidence(diagnosis, "files", "%s in the middle of %s was not read.",
                    cx_size_text(log->skipped).text, log->path);
    if (log->read && facts->attempts == 0 && facts->slurm.ended > 0 &&
        log->modified > facts->slurm.ended + STALE_SECONDS)
        cx_evidence(diagnosis, "files", "%s was written after the job ended, perhaps by another.",
                    log->path);
}

static void cite_findings(struct clustrix_diagnosis *diagnosis, const struct cx_log *log,
                          struct cx_lead lead)
{
    const struct cx_findings *findings = &log->findings;
    const struct cx_hit *task = &findings->failed_task;
    bool task_cited = false;
    for (enum cx_weight weight = CX_FATAL; weight < CX_WEIGHTS; weight++) {
        const struct cx_hit *hit = &findings->hits[weight];
        if (!hit->found)
            continue;
        task_cited |= hit->offset == task->offset;
        bool leads = lead.hit && log == lead.log;
        if (leads && hit->offset == lead.hit->offset)
            continue;
        bool later = leads && hit->offset > lead.hit->offset;
        cx_cite(diagnosis, log, hit, weight == CX_ENDING ? NULL : later ? "later" : "also");
    }
    if (task->found && !task_cited)
        cx_cite(diagnosis, log, task, NULL);
    if (findings->survived.found)
        cx_cite(diagnosis, log, &findings->survived, "earlier, and survived");
}

void cx_cite_logs(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                  struct cx_lead lead)
{
    if (lead.hit)
        cx_cite(diagnosis, lead.log, lead.hit, NULL);
    for (const struct cx_log *log = facts->logs; log < facts->logs + 2; log++) {
        if (log->read)
            cite_findings(diagnosis, log, lead);
        cite_gaps(facts, diagnosis, log);
    }
}

void cx_cite_last_lines(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    for (const struct cx_log *log = facts->logs; log < facts->logs + 2; log++) {
        for (int64_t i = 0; log->read && i < CX_LAST_LINES; i++) {
            const struct cx_hit *hit =
                &log->findings.last[(log->findings.ordinary + i) % CX_LAST_LINES];
            if (hit->found)
                cx_cite(diagnosis, log, hit, NULL);
        }
    }
}
