/* A program that sums the numbers up to N, and goes on where it was after any interruption.
 *
 *   cc resumable.c $(pkg-config --cflags --libs clustrix) -o resumable
 *   clustrix submit --time=5 -- ./resumable 1000000000000 */
#include <clustrix.h>

#include <stdio.h>
#include <stdlib.h>

struct state {
    unsigned long long next;
    unsigned long long sum;
};

static int load(const char *path, struct state *state)
{
    FILE *file = fopen(path, "rb");
    size_t got = file ? fread(state, sizeof *state, 1, file) : 0;
    if (file)
        fclose(file);
    return got == 1 ? CLUSTRIX_OK : CLUSTRIX_SYSTEM;
}

static int save(struct clustrix_self *self, const struct state *state)
{
    char *draft = NULL;
    int code = clustrix_self_draft_checkpoint(self, &draft);
    FILE *file = code == CLUSTRIX_OK ? fopen(draft, "wb") : NULL;
    size_t wrote = file ? fwrite(state, sizeof *state, 1, file) : 0;
    if (file && fclose(file) == 0 && wrote == 1)
        code = clustrix_self_commit_checkpoint(self, draft, NULL);
    else
        code = CLUSTRIX_SYSTEM;
    clustrix_free(draft);
    return code;
}

static int work(struct clustrix_self *self, unsigned long long last)
{
    struct state state = {1, 0};
    const char *resume = clustrix_self_resume_path(self);
    if (resume && load(resume, &state) != CLUSTRIX_OK) {
        clustrix_self_report_error(self, "BadCheckpoint", resume, NULL);
        return CLUSTRIX_FAILED;
    }
    for (; state.next <= last; state.sum += state.next++)
        if (clustrix_self_stop_requested(self))
            return save(self, &state);

    char text[32];
    int size = snprintf(text, sizeof text, "%llu\n", state.sum);
    int code = clustrix_self_set_value(self, text, (size_t)size);
    return code == CLUSTRIX_OK ? clustrix_self_done(self) : code;
}

int main(int argc, char **argv)
{
    struct clustrix *context = clustrix_context_new();
    struct clustrix_self *self = NULL;
    if (!context)
        return CLUSTRIX_SYSTEM;
    int code = clustrix_self_open(context, &self);
    if (code == CLUSTRIX_OK)
        code = work(self, argc > 1 ? strtoull(argv[1], NULL, 10) : 0);
    if (code != CLUSTRIX_OK)
        fprintf(stderr, "resumable failed. %s\n", clustrix_message(context));
    clustrix_self_free(self);
    clustrix_context_free(context);
    return code;
}
