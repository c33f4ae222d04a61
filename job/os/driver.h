/* A driver's clean-up on TERM, which most often kills its child and waits for it.
 *
 * The child has saved and exited 0, and is held. If the driver never hears of that, its clean-up
 * hangs; if it does, it may take the save for a finish. So we follow the driver's system calls.
 * Once it has signalled the child, its wait says that the child died of TERM, as under plain Slurm.
 */
#ifndef CX_DRIVER_H
#define CX_DRIVER_H

#include "os/members.h"

/* For a driver that is about to get TERM. Does nothing where it cannot be traced. */
void driver_follow(struct members *members, struct member *driver);

/* It has stopped on its way into a system call, or out of one. */
void driver_take_call(struct members *members, struct member *driver);

/* Lets it hear of the children that it has given up, if it is waiting. */
void driver_hand_over(struct members *members, struct member *driver);

#endif
