#include "core/parts.h"

#include "core/programs.h"
#include "format/ending.h"
#include "node/watch.h"

#include <signal.h>
#include <sys/wait.h>

enum part part_judge(const struct part_end *end)
{
    if (end->status < 0)
        return PART_UNKNOWN;
    /* As a shell would give it. */
    int code = WIFEXITED(end->status) ? WEXITSTATUS(end->status) : 128 + WTERMSIG(end->status);
    bool saved = code == CX_EXIT_AGAIN || (code != 0 && code == end->program->saved_status);
    bool of_term = code == 128 + SIGTERM;
    if (end->told) {
        bool of_our_signal = of_term || code == 128 + CX_END_SHELL_SIGNAL;
        return code == 0 || saved || of_our_signal ? PART_STOPPED : PART_FAILED;
    }
    if (code == 0)
        return PART_EXITED;
    if (end->duty == DUTY_TRAP) {
        /* A script that ends with the `wait` that our signal interrupted has that one's status. */
        saved |= WIFEXITED(end->status) && code == 128 + end->signal;
        saved |= end->requeues && of_term;
    }
    return saved ? PART_SAVED : PART_FAILED;
}

void tally_add_program(struct tally *tally, const int ranks[PART_STATES])
{
    int before = tally_warned(tally);
    for (int state = 0; state < PART_STATES; state++)
        tally->parts[state] += ranks[state];
    tally->programs += tally_warned(tally) > before;
    tally->uneven |= ranks[PART_STOPPED] > 0 && ranks[PART_EXITED] + ranks[PART_SAVED] > 0;
}

void tally_add(struct tally *tally, const struct tally *more)
{
    for (int state = 0; state < PART_STATES; state++)
        tally->parts[state] += more->parts[state];
    for (int state = 0; state < REST_STATES; state++)
        tally->rests[state] += more->rests[state];
    tally->programs += more->programs;
    tally->traps += more->traps;
    tally->traps_running += more->traps_running;
    tally->uneven |= more->uneven;
    tally->traits |= more->traits;
    tally->progressed |= more->progressed;
}

int tally_warned(const struct tally *tally)
{
    int count = 0;
    for (int state = 0; state < PART_STATES; state++)
        if (state != PART_NONE)
            count += tally->parts[state];
    return count;
}

enum part tally_summary(const struct tally *tally)
{
    const int *parts = tally->parts;
    if (parts[PART_SAVING] > 0)
        return PART_SAVING;
    if (parts[PART_FAILED] > 0 || tally->uneven)
        return PART_FAILED;
    if (parts[PART_UNKNOWN] > 0)
        return PART_UNKNOWN;
    if (tally_warned(tally) == 0)
        return PART_NONE;
    if (parts[PART_STOPPED] == tally_warned(tally))
        return PART_STOPPED;
    /* One report cannot say that each of several programs has finished. */
    bool exited = parts[PART_EXITED] == tally_warned(tally) && tally->programs <= 1;
    return exited ? PART_EXITED : PART_SAVED;
}

bool tally_is_final(const struct tally *tally)
{
    for (enum rest state = 0; !rest_is_final(state); state++)
        if (tally->rests[state] > 0)
            return false;
    return true;
}
