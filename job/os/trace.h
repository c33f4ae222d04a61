/* Keeping a process's end from its parent. The kernel tells a tracer first, and the parent only
 * once the tracer has taken the news; so we trace it, pass its signals on, and only peek. */
#ifndef CX_TRACE_H
#define CX_TRACE_H

#include "os/members.h"

/* Fails where ptrace is forbidden, or the process is setuid, has a debugger or checks for leaks. */
int trace_begin(struct member *member, enum grip grip);

/* From its next signal on, it stops for the `take_call` of trace_serve() at each system call, until
 * `calls` is CALLS_DONE. */
void trace_calls(struct member *member);

/* Lets every traced process go on that has stopped for us, and notes those that have ended.
 * Returns how many are still traced. */
typedef void trace_call_taker(struct members *members, struct member *member);
int trace_serve(struct members *members, trace_call_taker *take_call);

/* Its parent learns of its end, now or when it comes. */
void trace_let_go(struct member *member);

/* Its parent sees the end of its output. */
void trace_close_pipes(struct member *member);

/* For a thread that is blocked in a system call. The first two return whether it has stopped at
 * the start of that call, and at its end. */
bool trace_thread_begin(struct member *member, pid_t thread);
bool trace_thread_step(pid_t thread);
void trace_thread_end(struct member *member);

#endif
