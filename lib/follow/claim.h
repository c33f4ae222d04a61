/* A file in a submission's directory that says: this process is submitting or removing here. It
 * spares Slurm a second job, and tells observers that missing tasks are on their way. It is no lock
 * to rely on: it lapses, and the node has the last word on what runs. */
#ifndef CX_FOLLOW_CLAIM_H
#define CX_FOLLOW_CLAIM_H

#include <stdbool.h>

/* Waits while another live process has it. Fails with EBUSY if that goes on for minutes. */
int cx_claim_take(const char *submission);

/* To be called before each sbatch. */
void cx_claim_renew(const char *submission);

void cx_claim_release(const char *submission);

bool cx_claim_is_held(const char *submission);

#endif
