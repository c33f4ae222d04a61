/* The notary is two processes. The parent is root: it asks the controller, requeues and signs, and
 * reads nothing that a user wrote. Its child is the job's owner: it reads the work directory,
 * decides, and composes and publishes the record. They exchange fixed-size messages:
 *
 *   child  -> parent   one byte, an enum wish
 *   parent -> child    struct hearing
 *   child  -> parent   struct cx_digest, of the record
 *   parent -> child    struct cx_signature */
#ifndef CX_NOTARY_H
#define CX_NOTARY_H

#include "base/list.h"
#include "record/evidence.h"

enum wish {
    WISH_NOTHING = 'n',
    WISH_SIGN = 's',
    WISH_CONFIRM = 'c', /* that the job is still running, and then sign */
    WISH_REQUEUE = 'r'
};

/* controller.c, as root. Both retry until `deadline`, on the monotonic clock. */
struct cx_answer controller_query(int64_t job, int64_t attempt, int64_t deadline);
void controller_requeue(struct hearing *hearing, int64_t job, int64_t attempt, int64_t deadline);

/* privilege.c: forks a child that is the job's owner for good. Returns 0 in it. */
pid_t fork_as_owner(const struct cx_list *facts);

/* writer.c: the child's work. Standard input holds the spec. Returns its exit status. */
int writer_run(int parent, const struct cx_list *facts, const struct cx_statement *statement,
               const struct cx_answer *slurm);

/* secrets.c: for the writer, after a success. */
void secrets_remove(const struct cx_attempt_dir *directory);

#endif
