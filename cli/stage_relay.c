/* The process that passes a stage's output on. It is not the stage's own, since that one is stopped
 * during a warning and may be ended before its command. */
#include "stage.h"

#include "format/marks.h"
#include "node/sieve.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TELLING_LINES = 256 /* of the new output show whether it fits the earlier */
};

struct flow {
    const struct stage *stage;
    struct relay relay;
    struct cx_buffer held; /* until it is clear how much of it is a repetition */
    int64_t to_drop;       /* CX_SEAM_UNDECIDED until then */
    bool is_sieved;        /* then `held` is the start of a line */
    struct cx_sieve sieve;
    struct cx_seam seam;
    struct cx_buffer head; /* the start of the output, for the seam */
    size_t head_lines;
    bool is_checked;
};

static void give_up_copy(struct flow *flow)
{
    cx_carried_remove(flow->stage->dir, CX_CARRIED_OUTPUT, flow->stage->own.owner);
    close(flow->relay.copy);
    flow->relay.copy = -1;
}

static void print(const struct flow *flow, struct cx_view bytes)
{
    if (cx_fd_write(STDOUT_FILENO, bytes.data, bytes.size) == 0)
        return;
    /* The command learns of it when it next writes, but may have written its last. */
    if (errno != EPIPE)
        cx_object(flow->stage->attempt_dir, "The output of stage %s cannot be written: %s.",
                  flow->stage->name, strerror(errno));
    _exit(EXIT_FAILURE);
}

static void pass_on(struct flow *flow, struct cx_view bytes)
{
    struct relay *relay = &flow->relay;
    struct cx_view rest = cx_view_from(bytes, (size_t)flow->to_drop);
    flow->to_drop -= (int64_t)(bytes.size - rest.size);
    relay->copied += rest.size;
    if (relay->copy >= 0 &&
        (relay->copied > STAGE_OUTPUT_LIMIT || cx_fd_write(relay->copy, rest.data, rest.size) < 0))
        give_up_copy(flow);
    print(flow, rest);
}

/* Another job may have appended to it since, or do so now. */
static bool cut_file(const struct stage *stage, struct cx_view end)
{
    struct cx_view file;
    cx_view_open(&file, stage->file);
    off_t at = (off_t)file.size - (off_t)end.size;
    bool is_there = at >= 0 && cx_view_starts_with(cx_view_from(file, (size_t)at), end);
    cx_view_close(&file);
    return is_there && !output_is_common(stage) && ftruncate(STDOUT_FILENO, at) == 0 &&
           lseek(STDOUT_FILENO, at, SEEK_SET) >= 0;
}

/* Leaves the earlier part in the outlet, without its last `replaced` bytes. False if a log keeps
 * them, since others have appended to it. */
static bool end_earlier(struct flow *flow, size_t replaced)
{
    struct relay *relay = &flow->relay;
    size_t size = relay->earlier.size - replaced;
    bool is_cut = replaced == 0 || relay->owes_earlier ||
                  cut_file(flow->stage, cx_view_from(relay->earlier, size));
    if (!is_cut && flow->stage->is_log)
        return false;
    if (!is_cut)
        cx_object(flow->stage->attempt_dir,
                  "Stage %s has gone back to an older save, but its rows since then are still in "
                  "%s, to which others append too. Give the stage a file of its own.",
                  flow->stage->name, flow->stage->file);
    if (replaced > 0 && relay->copy >= 0 && ftruncate(relay->copy, (off_t)size) < 0)
        give_up_copy(flow);
    relay->earlier.size = size;
    if (relay->owes_earlier)
        print(flow, relay->earlier);
    return true;
}

static void sieve_held(struct flow *flow, bool is_all)
{
    struct cx_buffer new = {0};
    struct cx_buffer rest = {0};
    struct cx_view held = {cx_buffer_text(&flow->held), flow->held.size};
    const char *end = memrchr(held.data, '\n', held.size);
    size_t size = end ? (size_t)(end + 1 - held.data) : 0;
    if (is_all || held.size - size > CX_SEAM_WINDOW)
        size = held.size;
    cx_sieve_pass(&flow->sieve, cx_view_part(held, 0, size), &new);
    pass_on(flow, (struct cx_view){cx_buffer_text(&new), new.size});
    cx_buffer_add(&rest, held.data + size, held.size - size);
    cx_buffer_free(&new);
    cx_buffer_free(&flow->held);
    flow->held = rest;
}

static void judge_held(struct flow *flow, bool is_all)
{
    struct cx_view held = {cx_buffer_text(&flow->held), flow->held.size};
    const struct relay *relay = &flow->relay;
    const struct stage *stage = flow->stage;
    struct cx_buffer messages = {0};
    int64_t repeated =
        stage->shares_errors ? 0 : cx_seam_repeated(relay->earlier, held, is_all, relay->restart);
    int64_t replaced =
        cx_seam_replaced(relay->earlier, held, repeated, is_all ? CX_LATER_ALL : CX_LATER_START,
                         relay->restart, stage->is_log ? &messages : NULL);
    if (repeated == CX_SEAM_UNDECIDED || replaced == CX_SEAM_UNDECIDED)
        return;
    flow->seam.repeated = (size_t)repeated;
    flow->seam.replaced = (size_t)replaced;
    flow->to_drop = 0;
    if (end_earlier(flow, (size_t)replaced))
        pass_on(flow, (struct cx_view){cx_buffer_text(&messages), messages.size});
    cx_buffer_free(&messages);
    flow->to_drop = repeated;
    if (flow->to_drop == CX_SEAM_SHUFFLED) {
        flow->to_drop = 0;
        flow->is_sieved = true;
        flow->is_checked = true;
        cx_sieve_open(&flow->sieve, relay->earlier, relay->restart == CX_RESTART_UNEVEN);
        sieve_held(flow, is_all);
        return;
    }
    if (relay->must_repeat && flow->to_drop == 0 && held.size > 0)
        cx_object(flow->stage->attempt_dir,
                  "Stage %s has started over, but the rows of its interrupted run are still in %s, "
                  "to which others append too. Give the stage a file of its own.",
                  flow->stage->name, flow->stage->file);
    pass_on(flow, held);
    cx_buffer_free(&flow->held);
}

static void check_seam(struct flow *flow)
{
    flow->seam.later = (struct cx_view){cx_buffer_text(&flow->head), flow->head.size};
    const char *fault = flow->is_checked ? NULL : cx_seam_fault(&flow->seam);
    if (fault)
        cx_carried_object(flow->stage->dir, flow->stage->attempt_dir, "Stage %s %s",
                          flow->stage->name, fault);
    flow->is_checked = true;
    cx_buffer_free(&flow->head);
}

static void add_to_head(struct flow *flow, struct cx_view bytes)
{
    cx_buffer_add(&flow->head, bytes.data, bytes.size);
    flow->head_lines += cx_view_count_lines(bytes);
    if (flow->to_drop >= 0 &&
        (flow->head_lines > TELLING_LINES || flow->head.size > CX_SEAM_WINDOW))
        check_seam(flow);
}

/* Returns how many bytes there were. */
static ssize_t take_input(struct flow *flow)
{
    static char chunk[1 << 16];
    ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof chunk));
    if (size > 0 && flow->is_sieved) {
        cx_buffer_add(&flow->held, chunk, (size_t)size);
        sieve_held(flow, false);
    } else if (size > 0 && flow->to_drop >= 0) {
        pass_on(flow, (struct cx_view){chunk, (size_t)size});
    } else if (size > 0) {
        cx_buffer_add(&flow->held, chunk, (size_t)size);
        judge_held(flow, false);
    }
    if (size > 0 && !flow->is_checked)
        add_to_head(flow, (struct cx_view){chunk, (size_t)size});
    return size;
}

static void settle(struct flow *flow)
{
    if (flow->to_drop < 0)
        judge_held(flow, true);
    if (flow->is_sieved)
        sieve_held(flow, true);
    check_seam(flow);
    if (!cx_sieve_is_sure(&flow->sieve) && !flow->stage->is_log)
        cx_object(flow->stage->attempt_dir, "Stage %s " CX_SIEVE_DOUBT, flow->stage->name);
    if (flow->relay.copy >= 0 && fsync(flow->relay.copy) < 0)
        give_up_copy(flow);
}

/* The command has ended, but a process that it has left behind may keep the pipe open. */
static void flush(struct flow *flow, int line)
{
    int waiting = 0;
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    for (ssize_t size = 1; waiting > 0 && size > 0; waiting -= (int)size)
        size = take_input(flow);
    settle(flow);
    close(line);
}

static _Noreturn void run_relay(const struct stage *stage, const struct relay *relay, int line)
{
    static const int outlived[] = {SIGTERM, SIGUSR1, SIGUSR2, SIGINT, SIGHUP, SIGPIPE};
    struct flow flow = {
        stage,
        *relay,
        .to_drop = relay->earlier.size > 0 ? CX_SEAM_UNDECIDED : 0,
        .seam = {.earlier = relay->earlier,
                 .restart = relay->restart,
                 .is_in_doubt = relay->is_in_doubt,
                 .was_unwarned = relay->was_unwarned},
        .is_checked =
            stage->is_log || (relay->earlier.size == 0 && relay->restart != CX_RESTART_OLDER),
    };
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {line, POLLIN, 0}};
    for (size_t i = 0; i < CX_COUNT(outlived); i++)
        signal(outlived[i], SIG_IGN);
    while (TEMP_FAILURE_RETRY(poll(sources, CX_COUNT(sources), -1)) > 0) {
        char byte = 0;
        if (sources[0].revents && take_input(&flow) <= 0)
            break;
        if (!sources[1].revents)
            continue;
        if (read(line, &byte, 1) == 1)
            flush(&flow, line);
        sources[1].fd = -1;
    }
    settle(&flow);
    _exit(EXIT_SUCCESS);
}

int relay_start(struct stage *stage, const struct relay *relay)
{
    int ends[2];
    int line[2];
    char name[16] = "";
    pid_t pid = -1;
    /* The relay is born with its name, since a warning may come before it has first run. */
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, CX_STAGE_RELAY);
    if (pipe2(ends, O_CLOEXEC) == 0 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) == 0)
        pid = fork();
    if (pid != 0)
        prctl(PR_SET_NAME, name);
    if (pid < 0) {
        cli_complain("cannot start stage %s: %m", stage->name);
        return -1;
    }
    if (pid == 0) {
        dup2(ends[0], STDIN_FILENO);
        close(ends[0]);
        close(ends[1]);
        close(line[0]);
        run_relay(stage, relay, line[1]);
    }
    close(ends[0]);
    close(line[1]);
    stage->output = ends[1];
    stage->relay = line[0];
    return 0;
}

void relay_flush(struct stage *stage)
{
    char byte = 0;
    /* The answer is that the relay closes the line. */
    if (stage->relay >= 0 && send(stage->relay, &byte, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(stage->relay, &byte, 1, 0));
    cx_fd_close(stage->relay);
    stage->relay = -1;
}
