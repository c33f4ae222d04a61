#include "progress.h"

#include "base/duration.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR = 24,
    LINE_PAUSE_MS = 2000 /* at first; it grows, so that a week of waiting fills no disk */
};

static bool can_draw(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void draw(const char *words, size_t ended, size_t total, int64_t seconds)
{
    struct winsize window = {0};
    struct cx_buffer line = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    cx_buffer_puts(&line, "[");
    for (size_t i = 0; i < BAR; i++)
        cx_buffer_puts(&line, i < ended * BAR / total ? "#" : "-");
    cx_buffer_printf(&line, "] %s  %s", words, cx_duration(seconds).text);
    /* A line that wraps could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, cx_buffer_text(&line));
    cx_buffer_free(&line);
}

void progress_show(struct progress *progress, const struct selection *selection)
{
    size_t counts[CX_COUNT(progress->counts)] = {0};
    size_t total = 0;
    for (int state = 0; state < (int)CX_COUNT(counts); state++) {
        for (size_t i = 0; i < selection->count; i++)
            counts[state] += clustrix_job_count(selection->jobs[i], state);
        total += counts[state];
    }
    int64_t now = cx_monotonic_ms();
    progress->began = progress->began ? progress->began : now;
    bool due = now - progress->printed >= LINE_PAUSE_MS + (now - progress->began) / 20 &&
               memcmp(counts, progress->counts, sizeof counts) != 0;
    if (total < 2 || (!due && !can_draw()))
        return;
    struct cx_buffer words = {0};
    size_t ended = total - counts[CLUSTRIX_STATE_PENDING] - counts[CLUSTRIX_STATE_RUNNING];
    cx_buffer_printf(&words, "%zu of %zu ended", ended, total);
    for (int state = CLUSTRIX_STATE_RUNNING; state <= CLUSTRIX_STATE_LOST; state++)
        if (counts[state] && state != CLUSTRIX_STATE_SUCCEEDED)
            cx_buffer_printf(&words, ", %zu %s", counts[state], clustrix_state_name(state));
    progress->drawn = can_draw();
    if (progress->drawn)
        draw(cx_buffer_text(&words), ended, total, (now - progress->began) / 1000);
    else
        cli_complain("%s", cx_buffer_text(&words));
    memcpy(progress->counts, counts, sizeof counts);
    progress->printed = now;
    cx_buffer_free(&words);
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
