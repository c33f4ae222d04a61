#include "shepherd/board.h"

#include "base/duration.h"
#include "format/workdir.h"

void board_refresh(struct board *board, const char *dir, int attempt, int64_t since_ms)
{
    int64_t claimed = board->claimed_ms;
    int64_t now = cx_monotonic_ms();
    if (claimed > since_ms || !atomic_compare_exchange_strong(&board->claimed_ms, &claimed, now))
        return;
    char own[PATH_MAX];
    cx_attempt_path(own, dir, attempt);
    if (cx_attempt_latest(dir) > attempt)
        board->fenced = true;
    int marks = cx_marks_read(own);
    if (marks >= 0 && now >= board->read_ms) {
        board->marks = marks;
        board->read_ms = now;
    }
}
