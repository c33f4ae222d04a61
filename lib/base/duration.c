#include "base/duration.h"

#include "base/error.h"
#include "base/number.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

enum {
    LONGEST = 3650 * 86400
};

static const struct {
    char letter;
    int seconds;
} units[] = {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}};

int64_t cx_duration_parse(const char *text)
{
    int64_t total = 0;
    size_t unit = 0;
    do {
        int64_t count = cx_number_scan(&text, LONGEST);
        while (unit < CX_COUNT(units) && units[unit].letter != *text)
            unit++;
        if (count < 0 || unit == CX_COUNT(units))
            return -1;
        total += count * units[unit++].seconds;
    } while (*++text);
    return total <= LONGEST ? total : -1;
}

struct cx_duration cx_duration(int64_t seconds)
{
    struct cx_duration out = {"0s"};
    size_t used = 0;
    for (size_t i = 0; i < CX_COUNT(units); i++) {
        if (seconds < units[i].seconds)
            continue;
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%lld%c",
                                 (long long)(seconds / units[i].seconds), units[i].letter);
        seconds %= units[i].seconds;
    }
    return out;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t cx_monotonic_ms(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t cx_wall_ms(void)
{
    return read_clock(CLOCK_REALTIME);
}

void cx_sleep_ms(int64_t ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

int64_t cx_jitter(int64_t ms)
{
    uint16_t chance = 0;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        return ms;
    return ms - ms * chance / UINT16_MAX / 4;
}
