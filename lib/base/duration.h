/* Spans of time: as users write them, and as a clock measures them. */
#ifndef CX_DURATION_H
#define CX_DURATION_H

#include <stdint.h>

/* Seconds in "90s", "5m", "1h30m" or "2d", up to ten years. -1 for anything else, which includes
 * a bare number: Slurm reads one as minutes in one flag and as seconds in another. */
int64_t cx_duration_parse(const char *text);

/* Returned by value, so that cx_duration(n).text can be an argument of printf. */
struct cx_duration {
    char text[48];
};

/* The form that cx_duration_parse() reads. */
struct cx_duration cx_duration(int64_t seconds);

/* Milliseconds on a clock that never jumps. */
int64_t cx_monotonic_ms(void);

/* Milliseconds since 1970. */
int64_t cx_wall_ms(void);

/* Sleeps for the whole time, also where a signal arrives. */
void cx_sleep_ms(int64_t ms);

/* `ms` less up to a quarter, so that many processes drift apart. */
int64_t cx_jitter(int64_t ms);

#endif
