/* What nvidia-smi says of the GPUs that the job may use. */
#include "probe/probe.h"

#include "base/number.h"
#include "slurm/command.h"

#include <string.h>

enum {
    TIMEOUT_MS = 8000
};

#define QUERY                                                                                      \
    "--query-gpu=index,temperature.gpu,utilization.gpu,ecc.errors.uncorrected.volatile.total"

static void describe_gpu(cJSON *gpus, char *line)
{
    static const char *const keys[] = {"index", "temperature", "utilization", "ecc_errors"};
    cJSON *gpu = cx_json_put_object(gpus, NULL);
    /* What a GPU cannot tell comes as "[N/A]", and is left out. */
    for (size_t i = 0; i < CX_COUNT(keys) && line; i++) {
        const char *field = strsep(&line, ",");
        cx_json_put_number(gpu, keys[i], cx_number(field + strspn(field, " "), INT32_MAX));
    }
}

void cx_probe_gpus(struct clustrix *context, cJSON *sample)
{
    const char *const argv[] = {"nvidia-smi", QUERY, "--format=csv,noheader,nounits", NULL};
    struct cx_command command = {.argv = argv, .timeout_ms = TIMEOUT_MS};
    cx_command_run(context, &command);
    if (command.status == 0) {
        cJSON *gpus = cx_json_put_array(sample, "gpus");
        char *rest = command.out.data;
        for (char *line = NULL; (line = strsep(&rest, "\n"));)
            if (*line)
                describe_gpu(gpus, line);
    } else if (command.ending != CX_COMMAND_NOT_FOUND) {
        /* It complains on standard output. */
        const char *words = command.out.size ? command.out.data : clustrix_message(context);
        size_t size = strcspn(words, "\n");
        cx_json_put_bytes(sample, "gpu_error", words, size < 200 ? size : 200);
    }
    cx_command_free(&command);
}
