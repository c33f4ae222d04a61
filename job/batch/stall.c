/* --clustrix-stall: ends a job that writes nothing, with a sample of what it was doing. */
#include "batch/attempt.h"

#include "base/duration.h"
#include "node/launch.h"
#include "node/say.h"

#include <stdio.h>
#include <unistd.h>

enum {
    LONGEST_LOOK_MS = 60000,
    PROBE_MS = 30000,
};

static uint64_t measure_activity(const struct attempt *attempt)
{
    return progress_activity(&attempt->directory, &attempt->globs, &attempt->outputs);
}

static void end_stalled(struct attempt *attempt, const struct cx_buffer *sample)
{
    cJSON *stall = cx_json_parse(cx_buffer_text(sample), sample->size, NULL);
    if (!stall)
        stall = cJSON_CreateObject();
    const char *summary = cx_json_string(stall, "summary");
    cx_say("no output, checkpoint or log line for %s: ending the job.%s%s",
           cx_duration(attempt->directory.spec.stall).text, summary ? " " : "",
           summary ? summary : "");
    cx_json_put_number(stall, "seconds", attempt->directory.spec.stall);
    cx_json_put(notes_reported(attempt), "stall", stall);
    attempt->stall.stalled = true;
}

static void follow_probe(struct attempt *attempt, int64_t now)
{
    struct stall_watch *stall = &attempt->stall;
    if (attempt->children.helpers[HELPER_PROBE]) {
        if (now > stall->probed_at + PROBE_MS)
            children_dismiss(&attempt->children, HELPER_PROBE);
        return;
    }
    struct cx_buffer sample = {0};
    cx_helper_collect(&stall->probe, &sample);
    if (measure_activity(attempt) == stall->activity)
        end_stalled(attempt, &sample);
    cx_buffer_free(&sample);
}

static void start_probe(struct attempt *attempt, int64_t now)
{
    char id[24];
    snprintf(id, sizeof id, "%lld", (long long)attempt->directory.job);
    attempt->stall.probed_at = now;
    if (cx_helper_start(&attempt->stall.probe, (char *[]){CX_PROBE, "--gather", id, NULL}, environ,
                        -1, -1) == 0)
        attempt->children.helpers[HELPER_PROBE] = attempt->stall.probe.pid;
    else
        end_stalled(attempt, &(struct cx_buffer){0});
}

static void watch(struct attempt *attempt)
{
    struct stall_watch *stall = &attempt->stall;
    int64_t limit_ms = attempt->directory.spec.stall * 1000;
    int64_t now = cx_monotonic_ms();
    int64_t period = limit_ms / 8 < LONGEST_LOOK_MS ? limit_ms / 8 : LONGEST_LOOK_MS;
    if (limit_ms > 0 && stall->probe.pid) {
        follow_probe(attempt, now);
        return;
    }
    if (limit_ms <= 0 || (stall->looked_at && now < stall->looked_at + period))
        return;
    /* If we ourselves could not look for long, the job was suspended. */
    bool was_frozen = now > stall->looked_at + period + 15000;
    uint64_t activity = measure_activity(attempt);
    if (!stall->looked_at || was_frozen || activity != stall->activity)
        stall->active_at = now;
    stall->activity = activity;
    stall->looked_at = cx_monotonic_ms();
    if (now >= stall->active_at + limit_ms)
        start_probe(attempt, now);
}

bool stall_look(struct attempt *attempt)
{
    if (!attempt->stall.stalled && attempt->children.status < 0 &&
        !term_ends_job(attempt->batch.evidence.term))
        watch(attempt);
    return attempt->stall.stalled;
}
