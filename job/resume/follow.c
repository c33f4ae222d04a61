/* While the script runs again: hears, in their order, of its commands and of each opening of the
 * checkpoint. The journal is a file in memory, to which the watch appends a line at a time. */
#include "resume/owner.h"

#include "base/directory.h"
#include "format/marks.h"
#include "node/launch.h"
#include "node/watch.h"
#include "resume/inputs.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    MAX_DIRECTORIES = 64, /* of a checkpoint */
    DEAF_MS = 1000,       /* between looks at the journal, where nothing tells of a new line */
    LINE_LIMIT = 1 << 16,
    /* With the closes between them, the kernel does not merge two opens into one event. */
    OPENINGS = IN_OPEN | IN_CLOSE_NOWRITE | IN_CLOSE_WRITE,
};

struct follower {
    struct ownership ownership;
    int events;
    int journal;
    int journal_watch;
    int parent_watch; /* its events keep two openings at once from being merged into one */
    struct cx_journal_head *head;
    off_t offset;
    int directories;
    struct accesses accesses;
};

static int watch_directory(const char *path, const struct stat *status, void *data)
{
    struct follower *follower = data;
    if (!status || !S_ISDIR(status->st_mode))
        return 0;
    inotify_add_watch(follower->events, path, OPENINGS);
    return ++follower->directories == MAX_DIRECTORIES;
}

static int watch_checkpoint(struct follower *follower)
{
    char real[PATH_MAX];
    char parent[PATH_MAX];
    struct stat status;
    const char *path = follower->ownership.rerun->resume_path;
    if (!path || !realpath(path, real) || stat(real, &status) < 0)
        return 0;
    follower->ownership.is_one_file = !S_ISDIR(status.st_mode);
    if (S_ISDIR(status.st_mode))
        cx_tree_walk(real, watch_directory, follower);
    cx_path_parent(parent, real);
    follower->parent_watch = inotify_add_watch(follower->events, parent, IN_OPEN);
    return inotify_add_watch(follower->events, real, OPENINGS);
}

static int watch_programs(struct follower *follower)
{
    struct ownership *ownership = &follower->ownership;
    struct notes *programs = &ownership->rerun->programs;
    ownership->driven = calloc(programs->count + 1, sizeof *ownership->driven);
    for (size_t i = 0; ownership->driven && i < programs->count; i++) {
        struct note *note = &programs->items[i];
        const char *code = note_text(note, "code");
        if (!code[0] || note_text(note, "stage")[0] || note_is(note, "task", "0"))
            continue;
        int watch = inotify_add_watch(follower->events, code, OPENINGS);
        ownership->driven[ownership->driven_count++] =
            (struct driven){.note = note, .watch = watch};
        if (watch < 0 && !note_has(note, "driven"))
            rerun_note_ran(ownership->rerun, note); /* nothing could show that it has not */
        else if (watch < 0)
            driven_take_start(ownership, &ownership->driven[ownership->driven_count - 1]);
    }
    return ownership->driven ? 0 : -1;
}

/* Returns whether there was one. */
static bool take_line(struct follower *follower)
{
    static char line[LINE_LIMIT];
    struct cx_list fields = {0};
    ssize_t size = pread(follower->journal, line, sizeof line - 1, follower->offset);
    char *end = size > 0 ? memchr(line, '\n', (size_t)size) : NULL;
    if (!end)
        return false;
    *end = '\0';
    follower->offset += end - line + 1;
    struct readers *readers = &follower->ownership.readers;
    int64_t serial = readers->serial;
    bool is_read = cx_fields_parse_packed(line, &fields) == 0;
    struct reader *ended = readers_find(readers, cx_fields_number(&fields, "end"));
    if (ended)
        launched_take_end(&follower->accesses, readers, ended);
    if (is_read)
        owner_take_line(&follower->ownership, &fields);
    if (readers->serial != serial && readers->running_count > 0)
        accesses_take_start(&follower->accesses, &readers->running[readers->running_count - 1]);
    cx_list_free(&fields);
    if (!follower->ownership.is_deaf)
        follower->head->heard = follower->offset;
    return true;
}

static void take_event(struct follower *follower, const struct inotify_event *event)
{
    struct ownership *ownership = &follower->ownership;
    bool is_program = false;
    if (event->wd == follower->journal_watch && event->mask & IN_MODIFY)
        take_line(follower);
    if (event->wd != follower->journal_watch && !(event->mask & OPENINGS))
        accesses_take(&follower->accesses, event->wd, event->mask, &ownership->readers);
    if (event->mask & IN_Q_OVERFLOW)
        while (take_line(follower))
            continue;
    if (event->wd == follower->journal_watch || event->wd == follower->parent_watch ||
        !(event->mask & IN_OPEN) || event->mask & IN_ISDIR)
        return;
    for (size_t i = 0; i < ownership->driven_count; i++) {
        is_program |= ownership->driven[i].watch == event->wd;
        if (ownership->driven[i].watch == event->wd)
            driven_take_start(ownership, &ownership->driven[i]);
    }
    struct cx_view name = {event->name, event->len > 0 ? strlen(event->name) : 0};
    if (!is_program)
        owner_take_open(ownership, name.size > 0 ? cx_fingerprint(name) + (uint64_t)event->wd : 0);
}

static void take_events(struct follower *follower)
{
    static _Alignas(struct inotify_event) char buffer[1 << 16];
    ssize_t size = 0;
    while (follower->ownership.is_deaf && take_line(follower))
        continue;
    while ((size = read(follower->events, buffer, sizeof buffer)) > 0) {
        for (char *at = buffer; at < buffer + size;) {
            const struct inotify_event *event = (const void *)at;
            take_event(follower, event);
            at += sizeof *event + event->len;
        }
    }
}

static int begin(struct follower *follower, const char *name)
{
    char path[PATH_MAX];
    follower->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    follower->journal = memfd_create(name, MFD_CLOEXEC);
    follower->offset = sizeof *follower->head;
    if (ftruncate(follower->journal, follower->offset) < 0)
        return -1;
    /* What is written through a mapping makes no event. */
    follower->head = mmap(NULL, sizeof *follower->head, PROT_READ | PROT_WRITE, MAP_SHARED,
                          follower->journal, 0);
    if (follower->head == MAP_FAILED)
        return -1;
    cx_path(path, "/proc/self/fd/%d", follower->journal);
    follower->journal_watch = inotify_add_watch(follower->events, path, IN_MODIFY | IN_CLOSE_WRITE);
    /* Before the other watches, which take the place of one on the same file. */
    accesses_begin(&follower->accesses, follower->events);
    if (watch_checkpoint(follower) < 0 || follower->journal_watch < 0) {
        cx_fd_close(follower->events);
        follower->events = -1;
        follower->ownership.is_deaf = true;
        follower->head->heard = -1;
        await_note(follower->ownership.rerun, CX_WATCH_CHANGED, "");
        cx_mark_set(follower->ownership.rerun->attempt_dir, CX_MARK_OPENED);
    }
    return watch_programs(follower);
}

static bool is_needed(const struct rerun *rerun)
{
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (!note_has(note, "ran") && !note_text(note, "stage")[0])
            return true;
    }
    return rerun->resume_path;
}

/* The signal counts only from the shepherd: a user may send one to every process of the job. */
static bool is_told_to_end(int signals)
{
    struct signalfd_siginfo info;
    return read(signals, &info, sizeof info) > 0 && (pid_t)info.ssi_pid == getppid();
}

int follow(struct rerun *rerun, int64_t since)
{
    static struct follower follower = {.events = -1, .journal = -1};
    char name[64];
    sigset_t end;
    follower.ownership.rerun = rerun;
    rerun->journal.since = since;
    sigemptyset(&end);
    sigaddset(&end, CX_RESTORE_END_SIGNAL); /* like all others, it is blocked already */
    snprintf(name, sizeof name, "clustrix-journal-%llx",
             (unsigned long long)cx_fingerprint(
                 (struct cx_view){rerun->attempt_dir, strlen(rerun->attempt_dir)}));
    follower.accesses.rerun = rerun;
    neighbours_list_known(rerun, &follower.accesses.neighbours);
    notes_read(&follower.accesses.inputs, rerun->dir, CX_CARRIED_INPUT);
    bool follows =
        is_needed(rerun) || follower.accesses.inputs.count > 0 || accesses_have_products(rerun);
    if ((follows && begin(&follower, name) < 0) ||
        await_begin(rerun, since, follower.journal, name) < 0) {
        cx_object(rerun->attempt_dir,
                  "The script was not run again, since nothing could have checked what it resumes: "
                  "%m.");
        return -1;
    }
    cx_journal_find(&rerun->journal, rerun->attempt_dir);
    amended_note_any(rerun);
    close(STDIN_FILENO);
    struct pollfd sources[] = {{follower.events, POLLIN, 0},
                               {signalfd(-1, &end, SFD_NONBLOCK | SFD_CLOEXEC), POLLIN, 0}};
    int wait_ms = follower.ownership.is_deaf ? DEAF_MS : -1;
    for (bool is_over = !follows; !is_over;) {
        if (poll(sources, CX_COUNT(sources), wait_ms) < 0 || sources[1].fd < 0)
            return -1;
        is_over = is_told_to_end(sources[1].fd);
        take_events(&follower);
    }
    return 0;
}
