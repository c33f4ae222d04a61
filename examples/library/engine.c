/* A small workflow engine: it runs each step once those that it needs have succeeded, and retries
 * a step once. It keeps no state of its own. Each step's token is made from the run's name, so
 * after a crash the same command picks up every job where it is, and runs none twice.
 *
 *   cc engine.c $(pkg-config --cflags --libs clustrix) -o engine
 *   ./engine RUN fetch.sh left.sh:fetch.sh right.sh:fetch.sh join.sh:left.sh,right.sh
 *
 * A script gets the values of the steps that it needs as its arguments. */
#include <clustrix.h>

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_STEPS = 64
};

struct step {
    const char *script;
    struct step *needs[MAX_STEPS + 1];
    struct clustrix_job *job;
    char *value; /* once it has succeeded */
    bool retried;
};

struct engine {
    const char *run;
    struct clustrix *context;
    struct clustrix_waiter *waiter;
    struct step steps[MAX_STEPS];
    int count;
};

static struct step *find_step(struct engine *engine, const char *script)
{
    for (int i = 0; i < engine->count; i++)
        if (strcmp(engine->steps[i].script, script) == 0)
            return &engine->steps[i];
    return NULL;
}

/* SCRIPT[:NEED,NEED...], where each need is an earlier step. */
static bool add_step(struct engine *engine, char *word)
{
    struct step *step = &engine->steps[engine->count];
    step->script = strtok(word, ":");
    const char *need = NULL;
    for (int i = 0; (need = strtok(NULL, ",")); i++)
        if (i == MAX_STEPS || !(step->needs[i] = find_step(engine, need)))
            return false;
    engine->count++;
    return step->script;
}

static bool is_ready(const struct step *step)
{
    for (struct step *const *need = step->needs; *need; need++)
        if (!(*need)->value)
            return false;
    return !step->job;
}

static int start(struct engine *engine, struct step *step)
{
    char token[128];
    snprintf(token, sizeof token, "%s.%d", engine->run, (int)(step - engine->steps));
    struct clustrix_request *request = clustrix_request_new(engine->context);
    int code = request ? clustrix_request_set_script(request, step->script) : CLUSTRIX_SYSTEM;
    if (code == CLUSTRIX_OK)
        code = clustrix_request_set_token(request, token);
    for (struct step **need = step->needs; *need && code == CLUSTRIX_OK; need++)
        code = clustrix_request_add_argument(request, (*need)->value);
    if (code == CLUSTRIX_OK)
        code = clustrix_submit(request, &step->job);
    clustrix_request_free(request);
    return code == CLUSTRIX_OK ? clustrix_waiter_add(engine->waiter, step->job) : code;
}

static int finish(struct engine *engine, struct clustrix_job *job)
{
    struct step *step = engine->steps;
    while (step->job != job)
        step++;
    size_t size = 0;
    int code = clustrix_job_verdict(job);
    if (code == CLUSTRIX_OK && (code = clustrix_job_read_value(job, &step->value, &size)) == 0)
        printf("%s: %s\n", step->script, step->value);
    if (step->retried || (code != CLUSTRIX_FAILED && code != CLUSTRIX_MISSING))
        return code;
    fprintf(stderr, "retrying %s: %s\n", step->script, clustrix_message(engine->context));
    step->retried = true;
    code = clustrix_job_retry(job, NULL, 0, NULL);
    return code == CLUSTRIX_OK ? clustrix_waiter_add(engine->waiter, job) : code;
}

static int run(struct engine *engine)
{
    int code = CLUSTRIX_OK;
    while (code == CLUSTRIX_OK) {
        for (int i = 0; i < engine->count && code == CLUSTRIX_OK; i++)
            if (is_ready(&engine->steps[i]))
                code = start(engine, &engine->steps[i]);
        if (code != CLUSTRIX_OK || clustrix_waiter_count(engine->waiter) == 0)
            break;

        /* A real engine has descriptors of its own to watch here. One that has none can give
         * clustrix_waiter_next() a timeout of -1 instead. */
        poll(NULL, 0, (int)clustrix_waiter_delay(engine->waiter));
        struct clustrix_job *job = NULL;
        if (clustrix_waiter_next(engine->waiter, 0, &job) == CLUSTRIX_OK)
            code = finish(engine, job);
    }
    return code;
}

int main(int argc, char **argv)
{
    static struct engine engine;
    bool valid = argc > 2 && argc - 2 <= MAX_STEPS;
    for (int i = 2; i < argc && valid; i++)
        valid = add_step(&engine, argv[i]);
    if (!valid) {
        fputs("usage: engine RUN SCRIPT[:NEED,...]...\n", stderr);
        return CLUSTRIX_INVALID;
    }
    engine.run = argv[1];
    engine.context = clustrix_context_new();
    engine.waiter = engine.context ? clustrix_waiter_new(engine.context) : NULL;
    int code = engine.waiter ? run(&engine) : CLUSTRIX_SYSTEM;
    if (code != CLUSTRIX_OK && engine.waiter)
        fprintf(stderr, "%s\n", clustrix_message(engine.context));

    for (int i = 0; i < engine.count; i++) {
        clustrix_free(engine.steps[i].value);
        clustrix_job_free(engine.steps[i].job);
    }
    clustrix_waiter_free(engine.waiter);
    clustrix_context_free(engine.context);
    return code;
}
