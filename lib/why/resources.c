/* What a job used, against what it was given. */
#include "why/decide.h"

#include "slurm/quantity.h"

enum {
    SHORTEST_MS = 2000 /* below this, start-up is all that was measured */
};

struct use {
    const char *source;
    const char *who;
    int64_t cpus;
    int64_t cpu_ms;
    int64_t wall_ms;
    int64_t peak_memory;
};

/* Where srun does the work, the batch step only waits: its longest step speaks for the job. */
static struct use use_by_record(const struct cx_facts *facts)
{
    const cJSON *reported = cx_json_get(facts->record, "reported");
    const cJSON *step = NULL;
    struct use use = {"record",
                      "The job",
                      cx_json_number(reported, "cpus"),
                      cx_json_number(reported, "cpu_ms"),
                      cx_facts_elapsed(facts) * 1000,
                      cx_json_number(reported, "peak_memory")};
    int64_t longest = use.wall_ms / 2;
    bool batch_works = use.cpu_ms * 10 > use.wall_ms;
    cJSON_ArrayForEach (step, cx_json_get(reported, "steps")) {
        if (cx_json_number(step, "peak_memory") > use.peak_memory)
            use.peak_memory = cx_json_number(step, "peak_memory");
        if (batch_works || cx_json_number(step, "wall_ms") < longest)
            continue;
        use.who = "The first task of its longest step";
        use.cpus = cx_json_number(step, "cpus");
        use.cpu_ms = cx_json_number(step, "cpu_ms");
        use.wall_ms = longest = cx_json_number(step, "wall_ms");
    }
    /* Many short steps, or steps beside the script's own work, are only partly measured. */
    if (use.wall_ms != longest && cJSON_GetArraySize(cx_json_get(reported, "steps")) > 0)
        use.cpu_ms = -1;
    return use;
}

static struct use use_by_probe(const struct cx_facts *facts)
{
    struct use use = {"probe", "In the sample, the job", .cpus = facts->slurm.cpus};
    const cJSON *sample = NULL;
    const cJSON *task = NULL;
    cJSON_ArrayForEach (sample, cx_json_get(facts->probe, "probes")) {
        use.wall_ms = cx_json_number(sample, "interval_ms");
        if (!cx_json_get(sample, "tasks"))
            return (struct use){0};
        cJSON_ArrayForEach (task, cx_json_get(sample, "tasks"))
            use.cpu_ms += cx_json_number(task, "cpu_ms");
    }
    return use;
}

static struct use find_use(const struct cx_facts *facts)
{
    const struct cx_slurm_facts *slurm = &facts->slurm;
    if (facts->probe)
        return use_by_probe(facts);
    if (facts->record)
        return use_by_record(facts);
    /* Slurm loses the CPU time of what it kills. */
    bool whole = cx_facts_state(facts) == CX_STATE_COMPLETED && slurm->cpu_ms > 0;
    return (struct use){"slurm",
                        "The job",
                        slurm->cpus,
                        whole ? slurm->cpu_ms : -1,
                        slurm->elapsed * 1000,
                        slurm->peak_memory};
}

static void advise_cpus(struct clustrix_diagnosis *diagnosis, const struct use *use)
{
    if (use->cpus <= 1 || use->cpu_ms < 0 || use->wall_ms < SHORTEST_MS)
        return;
    int64_t tenths = (use->cpu_ms * 10 + use->wall_ms / 2) / use->wall_ms;
    int64_t needed = tenths <= 12 ? 1 : (tenths + 9) / 10;
    if (needed * 2 <= use->cpus)
        cx_advise(diagnosis,
                  "%s was given %lld CPUs and used %lld.%lld. Ask for %lld, or tell the program to "
                  "use more, as with OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK.",
                  use->who, (long long)use->cpus, (long long)tenths / 10, (long long)tenths % 10,
                  (long long)needed);
}

static void advise_memory(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                          const struct use *use)
{
    int64_t allowed = cx_facts_memory(facts);
    if (allowed <= 0 || use->peak_memory <= 0)
        return;
    cx_evidence(diagnosis, use->source, "The largest process peaked at %s; the job had %s a node.",
                cx_size_text(use->peak_memory).text, cx_size_text(allowed).text);
    if (diagnosis->cause != CX_WHY_SUCCEEDED)
        return;
    int64_t enough = (use->peak_memory * 3 / 2 / (100 * CX_MIB) + 1) * 100 * CX_MIB;
    if (use->peak_memory * 10 >= allowed * 9)
        cx_advise(diagnosis, "It used %s of its %s of memory, so a larger input may not fit.",
                  cx_size_text(use->peak_memory).text, cx_size_text(allowed).text);
    else if (allowed >= 2 * CX_GIB && enough * 3 <= allowed)
        cx_advise(diagnosis,
                  "It was given %s of memory, and its largest process used %s. %s for each such "
                  "process would do, and smaller jobs start sooner.",
                  cx_size_text(allowed).text, cx_size_text(use->peak_memory).text,
                  cx_size_option(enough).text);
}

void cx_advise_resources(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    struct use use = find_use(facts);
    advise_memory(facts, diagnosis, &use);
    if (diagnosis->cause != CX_WHY_OOM_CPU)
        advise_cpus(diagnosis, &use);
}
