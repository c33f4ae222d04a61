/* clustrix-probe looks at a running job on each of its nodes, as the job's owner.
 * docs/troubleshooting.md lists the fields of a sample. */
#ifndef CX_PROBE_H
#define CX_PROBE_H

#include "format/json.h"
#include "report.h"

#define CX_PROBE CX_LIBEXEC_DIR "/clustrix-probe"

enum {
    CX_PROBE_INTERVAL_MS = 3000,
    CX_PROBE_TIMEOUT_MS = 22000 /* for the step; a stalled job's shepherd waits 30 s in all */
};

/* Watches the job's processes on this node for the interval. */
cJSON *cx_probe_sample(struct clustrix *context, int64_t job);

/* Adds "gpus" or "gpu_error" to a sample, from what `nvidia-smi` says. */
void cx_probe_gpus(struct clustrix *context, cJSON *sample);

/* Prints a sample in the form that cx_probe_gather() puts together again. */
void cx_probe_print_part(const cJSON *sample);

/* Samples every node of the job through srun. NULL, with the context's message, if none answers. */
cJSON *cx_probe_gather(struct clustrix *context, int64_t job);

/* Adds "activity", "summary" and, where one rank stands out, "stuck" to {"probes": [SAMPLE...]}. */
void cx_probe_judge(cJSON *report);

#endif
