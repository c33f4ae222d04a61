/* Spreading independent pieces of work over the CPUs that this process may use. */
#ifndef CX_PARALLEL_H
#define CX_PARALLEL_H

#include <stddef.h>

/* Calls work(0, data) to work(count - 1, data) in at most `threads` threads, the caller's among
 * them, and returns when all are done. No signal is delivered to the other threads. */
void cx_parallel(size_t count, size_t threads, void (*work)(size_t, void *), void *data);

#endif
