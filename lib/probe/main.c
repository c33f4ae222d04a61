/* clustrix-probe: prints what a running job is doing, as one JSON object. */
#include "probe/probe.h"

#include "base/number.h"

#include <stdio.h>
#include <string.h>

static int usage(void)
{
    fputs("usage: clustrix-probe --gather JOBID   sample every node of a running job\n"
          "       clustrix-probe --sample JOBID   sample this node\n",
          stderr);
    return CLUSTRIX_INVALID;
}

static int print(const cJSON *json)
{
    struct cx_buffer text = {0};
    cx_json_print(json, false, &text);
    bool printed = !text.failed && fputs(text.data, stdout) >= 0 && fflush(stdout) == 0;
    cx_buffer_free(&text);
    return printed ? CLUSTRIX_OK : CLUSTRIX_SYSTEM;
}

int main(int argc, char **argv)
{
    int64_t job = argc == 3 ? cx_number(argv[2], UINT32_MAX) : -1;
    if (job < 0)
        return usage();
    bool gather = strcmp(argv[1], "--gather") == 0;
    bool part = strcmp(argv[1], "--part") == 0; /* what --gather runs on each node */
    if (!gather && !part && strcmp(argv[1], "--sample") != 0)
        return usage();
    struct clustrix *context = clustrix_context_new();
    if (!context)
        return CLUSTRIX_SYSTEM;

    int status = CLUSTRIX_OK;
    cJSON *json = gather ? cx_probe_gather(context, job) : cx_probe_sample(context, job);
    if (!json) {
        fprintf(stderr, "clustrix: cannot sample job %s: %s\n", argv[2], clustrix_message(context));
        status = CLUSTRIX_SYSTEM;
    } else if (part) {
        cx_probe_print_part(json);
    } else {
        status = print(json);
    }
    cJSON_Delete(json);
    clustrix_context_free(context);
    return status;
}
