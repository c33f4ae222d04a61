/* The parts of the plugin. It lives inside sbatch, srun and slurmstepd, so it needs only the C
 * library, starts no thread, installs no handler and never holds the key. */
#ifndef CX_PLUGIN_H
#define CX_PLUGIN_H

#include "base/file.h"
#include "base/list.h"
#include "format/spec.h"

#include <slurm/spank.h>

/* site.c: the arguments in plugstack.conf. */
struct site {
    const char *key;
    const char *root;     /* or NULL */
    int64_t warn;         /* seconds, or -1 */
    int64_t max_restarts; /* or -1 */
};

/* A bad argument must fail clustrix's own jobs and no others, so it is reported only when used. */
int site_parse(struct site *site, int count, char **arguments, struct cx_error *error);

/* options.c: the --clustrix flags. */
struct request {
    bool wanted;
    bool show;
    bool has_settings; /* more than the bare --clustrix */
    struct cx_spec spec;
};

int options_register(spank_t spank);
struct request *options_request(void);

/* submit.c: in sbatch, salloc and srun, once the options are read. A refusal exits. */
void submit_check_srun(void);
void submit_prepare(spank_t spank, int count, char **arguments);

/* unfit.c: why this sbatch or srun cannot work with clustrix, or NULL. */
const char *unfit_sbatch(void);
const char *unfit_srun(void);

/* successor.c: in an sbatch that one of our jobs runs. The first comes before sbatch overwrites
 * the job's name in its environment, and the second before the job's variables are dropped. */
void successor_begin(void);
void successor_watch(void);

/* srun.c: in an srun that one of our jobs runs. */
void srun_begin(void);

/* inside.c: for those two, the directory of the attempt that runs them. */
bool inside_attempt(char attempt[PATH_MAX], char dir[PATH_MAX]);

/* batch.c: in the slurmstepd of a batch script. These do nothing for other steps and jobs. */
void batch_begin(spank_t spank, int count, char **arguments);
void batch_task_forked(spank_t spank);
void batch_task_start(spank_t spank);
void batch_task_ended(spank_t spank);
void batch_end(void);

/* key_trial.c: whether the notary has to try the key. `script` lies in slurmd's spool directory. */
struct key_trial {
    char note[PATH_MAX];
    char files[256]; /* the key and the notary, as they were before the trial */
};

bool key_trial_is_due(struct key_trial *trial, const char *key, const char *script);
void key_trial_note_pass(const struct key_trial *trial);

/* step.c: in the slurmstepd of an srun step. */
void step_begin(spank_t spank);
void step_task_start(spank_t spank);
void step_end(void);

/* host.c: what the program that loaded us knows but SPANK does not offer. */
bool host_is_sbatch(void);
bool host_has_options(void);
char *host_option(const char *name);        /* the caller frees it; NULL if unknown */
char *host_option_if_set(const char *name); /* NULL also if the user did not set it */
bool host_option_is_set(const char *name);
void host_set_option(const char *name, const char *value);
const char *host_cluster(void);        /* or NULL */
int host_unkillable_timeout(void);     /* seconds that an ending step may take */
int host_kill_wait(void);              /* seconds from TERM to KILL */
bool host_tells_end(void);             /* in SLURM_JOB_END_TIME */
bool host_signals_every_process(void); /* rather than only a step's tasks */
const char *job_variable(spank_t spank, const char *name); /* valid until the next change */

#endif
