/* Adds up 1 to 10 in the stage a, and 1000 to 10000 in the stage b, both through libclustrix. In a
 * job's first attempt it waits half-way through a. Its value is the two sums. */
#include <clustrix.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct state {
    long terms;
    long sum;
};

static struct clustrix_self *self;

static void check(int code)
{
    if (code != CLUSTRIX_OK)
        exit(code);
}

static void save(const struct state *state)
{
    char *draft = NULL;
    check(clustrix_self_draft_checkpoint(self, &draft));
    FILE *file = fopen(draft, "w");
    check(!file || fwrite(state, sizeof *state, 1, file) != 1 || fclose(file) != 0);
    check(clustrix_self_commit_checkpoint(self, draft, NULL));
    clustrix_free(draft);
}

static struct state resume(void)
{
    struct state state = {0};
    const char *path = clustrix_self_resume_path(self);
    FILE *file = path ? fopen(path, "r") : NULL;
    if (file) {
        check(fread(&state, sizeof state, 1, file) != 1 || fclose(file) != 0);
        fputs("it has resumed\n", stderr);
    }
    return state;
}

/* Returns -1 if it has been stopped. */
static long run_stage(const char *name, long step)
{
    int finished = 0;
    const char *attempt = getenv("CLUSTRIX_ATTEMPT");
    check(clustrix_self_stage_finished(self, name, &finished));
    struct state state = resume();
    while (state.terms < 10) {
        state.sum += ++state.terms * step;
        if (state.terms != 5 || !attempt || strcmp(attempt, "0") != 0)
            continue;
        clustrix_self_stop_requested(self);
        fputs("it is ready\n", stderr);
        while (!clustrix_self_stop_requested(self))
            usleep(50000);
        save(&state);
        return -1;
    }
    check(clustrix_self_end_stage(self, name, 0));
    return state.sum;
}

int main(void)
{
    char value[64];
    struct clustrix *context = clustrix_context_new();
    check(context ? CLUSTRIX_OK : CLUSTRIX_SYSTEM);
    check(clustrix_self_open(context, &self));
    long first = run_stage("a", 1);
    if (first >= 0) {
        int size = snprintf(value, sizeof value, "%ld %ld", first, run_stage("b", 1000));
        check(clustrix_self_set_value(self, value, (size_t)size));
    }
    clustrix_self_free(self);
    clustrix_context_free(context);
    return 0;
}
