/* Follows a warned program's output through pipes to the files that hold it, or to the program that
 * has used it up. */
#include "os/savers.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "base/text.h"
#include "core/filters.h"
#include "core/programs.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/notes.h"
#include "format/stage.h"
#include "node/seam.h"
#include "node/watch.h"
#include "os/hold.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    MAX_STREAMS = 256,
    MAX_PIPES = 16, /* in a row */
    LOG_LIMIT = 1 << 20,
};

struct trail {
    struct savers *savers;
    int saver;
    const struct tree *tree;
    int origin;
    const char *checkpoints; /* part of their path */
    bool is_log;             /* the program's standard error takes the same way */
    bool is_fed;             /* it has passed through a stage, which will print it all again */
    bool needs_append;
    int summarizer; /* the first process that needs all of its input; or -1 */
};

struct descriptor {
    char link[PATH_MAX];
    char target[PATH_MAX];
    struct stat status;
};

static bool examine(const struct process *process, int fd, struct descriptor *out)
{
    char name[16];
    snprintf(name, sizeof name, "%d", fd);
    cx_path(out->link, CX_HOST_ROOT "/proc/%d/fd/%d", (int)process->pid, fd);
    return process_read_link(process->pid, "fd/", name, out->target) &&
           stat(out->link, &out->status) == 0;
}

static bool is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool is_ours(const struct stat *status)
{
    struct stat own;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &own) == 0 && is_same(&own, status))
            return true;
    return false;
}

static uint64_t read_info(const struct process *process, int fd, const char *key, int base)
{
    char name[32];
    char text[256];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    cx_proc_read(process->pid, name, text, sizeof text);
    return cx_proc_field(text, key, base);
}

static uint64_t read_flags(const struct process *process, int fd)
{
    return read_info(process, fd, "flags:", 8);
}

/* A stage keeps its own output. */
static bool is_output_of_stage(const struct tree *tree, int index, const struct stat *status)
{
    struct descriptor output;
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent)
        if (process_goes_by(&tree->items[i], "clustrix") &&
            examine(&tree->items[i], STDOUT_FILENO, &output) && is_same(&output.status, status))
            return true;
    return false;
}

static int watch_once(struct savers *savers, const char *path, uint32_t events)
{
    if (savers->events <= 0)
        savers->events = inotify_init1(IN_CLOEXEC);
    return inotify_add_watch(savers->events, path, events | IN_ONESHOT);
}

static struct stream *add_stream(const struct trail *trail, const char *kind, const char *file)
{
    struct savers *savers = trail->savers;
    for (int i = 0; file && i < savers->stream_count; i++)
        if (savers->streams[i].file && strcmp(savers->streams[i].file, file) == 0) {
            savers->streams[i].is_shared |=
                savers->streams[i].saver != trail->saver && !trail->is_fed;
            return NULL;
        }
    struct stream *streams =
        savers->stream_count < MAX_STREAMS
            ? cx_array_grow(savers->streams, (size_t)savers->stream_count, sizeof *streams)
            : NULL;
    if (!streams)
        return NULL;
    savers->streams = streams;
    streams[savers->stream_count] = (struct stream){.saver = trail->saver,
                                                    .kind = kind,
                                                    .file = file ? strdup(file) : NULL,
                                                    .fd = -1,
                                                    .watch = -1};
    return &streams[savers->stream_count++];
}

static bool is_whole(const struct trail *trail, bool appends)
{
    return trail->summarizer < 0 && (appends || !trail->needs_append);
}

/* Whether each driver and wrapper above a process prints to the same file. */
static bool is_inherited(const struct tree *tree, int index, const struct stat *status)
{
    struct descriptor output;
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent)
        if (kind_of(&tree->items[i]) != KIND_SHELL &&
            !(examine(&tree->items[i], STDOUT_FILENO, &output) && is_same(&output.status, status)))
            return false;
    return true;
}

static void describe_file(const struct trail *trail, struct stream *stream, int index, int fd,
                          const struct descriptor *file)
{
    const struct process *process = &trail->tree->items[index];
    struct cx_buffer *fields = &stream->fields;
    stream->fd = open(file->link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    stream->size = read_info(process, fd, "pos:", 10) > 0 ? -1 : file->status.st_size;
    if (fd == STDOUT_FILENO && is_output_of_stage(trail->tree, index, &file->status))
        return;
    if (!trail->savers->are_guessed)
        stream->watch = watch_once(trail->savers, file->link, IN_OPEN | IN_MOVE_SELF);
    bool is_driven = savers_put_commands(fields, trail->tree, index);
    cx_fields_put_number(fields, "driven", is_driven);
    cx_fields_put_number(fields, "fd", fd);
    cx_fields_put_number(fields, "inherited", is_inherited(trail->tree, index, &file->status));
    cx_fields_put_number(fields, "whole", is_whole(trail, false));
    cx_fields_put_number(fields, "append", (read_flags(process, fd) & O_APPEND) != 0);
    cx_fields_put_number(fields, "log", trail->is_log || fd == STDERR_FILENO);
}

static void add_file(const struct trail *trail, int index, int fd, const struct descriptor *file,
                     const char *kind)
{
    bool is_listed = S_ISREG(file->status.st_mode) && file->status.st_nlink > 0 &&
                     !strstr(file->target, trail->checkpoints) && !is_ours(&file->status);
    struct stream *stream =
        is_listed ? add_stream(trail, trail->is_fed ? CX_STREAM_FED : kind, file->target) : NULL;
    if (stream)
        describe_file(trail, stream, index, fd, file);
}

static void add_open_files(const struct trail *trail, int index, const char *kind)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    const struct process *process = &trail->tree->items[index];
    cx_path(path, CX_HOST_ROOT "/proc/%d/fd", (int)process->pid);
    cx_directory_list(path, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct descriptor file;
        int fd = (int)cx_number(names.items[i], INT32_MAX);
        bool is_wanted = fd > STDERR_FILENO && examine(process, fd, &file) &&
                         S_ISREG(file.status.st_mode) && !cx_starts_with(file.target, "/dev/");
        uint64_t flags = is_wanted ? read_flags(process, fd) : O_RDONLY;
        if ((flags & O_ACCMODE) == O_WRONLY || flags & O_APPEND)
            add_file(trail, index, fd, &file, kind);
    }
    cx_list_free(&names);
}

/* A shell's watch sets a watch on each command's pipe that goes away with the first write. */
static bool is_watched_as_unwritten(const struct tree *tree, int index, ino_t pipe)
{
    char path[PATH_MAX];
    char wanted[32];
    bool is_unwritten = false;
    snprintf(wanted, sizeof wanted, " ino:%lx ", (unsigned long)pipe);
    for (int i = tree->items[index].parent; i >= 0 && !is_unwritten; i = tree->items[i].parent) {
        struct cx_buffer text = {0};
        cx_path(path, CX_HOST_ROOT "/proc/%d/fdinfo/%d", (int)tree->items[i].pid,
                CX_WATCH_PIPES_FD);
        cx_file_read(path, 0, LOG_LIMIT, &text);
        is_unwritten = strstr(cx_buffer_text(&text), wanted) != NULL;
        cx_buffer_free(&text);
    }
    return is_unwritten;
}

/* Of a driver's pipe we know only this: the program has written just the log's last lines. */
static bool has_only_logged(const struct process *process)
{
    char text[512];
    struct descriptor errors;
    struct cx_buffer log = {0};
    cx_proc_read(process->pid, "io", text, sizeof text);
    int64_t unexplained = (int64_t)cx_proc_field(text, "wchar:", 10);
    if (examine(process, STDERR_FILENO, &errors) && is_ours(&errors.status))
        cx_file_read_tail(errors.target, 0, LOG_LIMIT, &log);
    for (struct cx_view rest = {cx_buffer_text(&log), log.size};
         rest.size > 0 && unexplained > 0;) {
        struct cx_view line = cx_view_last_line(rest);
        rest.size -= line.size;
        if (cx_starts_with(line.data, "clustrix: attempt "))
            break;
        if (!cx_starts_with(line.data, "clustrix: "))
            unexplained -= (int64_t)line.size;
    }
    cx_buffer_free(&log);
    return text[0] && unexplained == 0;
}

/* Returns NULL if there is nothing to note. */
static struct stream *add_spent(const struct trail *trail, int reader)
{
    struct savers *savers = trail->savers;
    const struct process *origin = &trail->tree->items[trail->origin];
    struct descriptor pipe;
    /* A program that adds up or sorts its input is given no mere log. */
    bool is_log = trail->is_log && reader != trail->summarizer &&
                  kind_of(&trail->tree->items[reader]) != KIND_SHELL;
    struct stream *stream = is_log || !examine(origin, STDOUT_FILENO, &pipe)
                                ? NULL
                                : add_stream(trail, CX_STREAM_SPENT, NULL);
    if (!stream)
        return NULL;
    savers_put_commands(&stream->fields, trail->tree, trail->origin);
    cx_fields_put(&stream->fields, "reader", process_name(&trail->tree->items[reader]));
    int watch = watch_once(savers, pipe.link, IN_MODIFY);
    bool is_unwritten = (savers->items[trail->saver].is_driven && has_only_logged(origin)) ||
                        (S_ISREG(pipe.status.st_mode) && pipe.status.st_size == 0);
    if (is_unwritten || is_watched_as_unwritten(trail->tree, trail->origin, pipe.status.st_ino))
        stream->watch = watch;
    return stream;
}

bool stream_was_touched(const struct savers *savers, const struct stream *stream)
{
    char path[PATH_MAX];
    char wanted[32];
    struct cx_buffer text = {0};
    snprintf(wanted, sizeof wanted, "wd:%x ", (unsigned)stream->watch);
    cx_path(path, CX_HOST_ROOT "/proc/%d/fdinfo/%d", (int)getpid(), savers->events);
    if (stream->watch >= 0)
        cx_file_read(path, 0, LOG_LIMIT, &text);
    struct stat status;
    bool was_touched =
        !strstr(cx_buffer_text(&text), wanted) ||
        (stream->summary && stat(stream->summary, &status) == 0 && status.st_size > stream->size);
    cx_buffer_free(&text);
    return was_touched;
}

/* The innermost that reads it, since a shell has it open for its command; or -1. */
static int find_reader(const struct tree *tree, int writer, ino_t pipe, int *fd)
{
    int reader = -1;
    for (int i = 0; i < tree->end_count; i++) {
        const struct pipe_end *end = &tree->ends[i];
        if (end->pipe != pipe || end->writes || end->process == writer || end->process < reader)
            continue;
        reader = end->process;
        *fd = end->fd;
    }
    return reader;
}

static enum filter filter_of(const struct process *process, int fd)
{
    struct cx_list words = {0};
    enum kind kind = kind_of(process);
    if (kind == KIND_SHELL)
        return fd == STDIN_FILENO ? FILTER_SUMMARY : FILTER_NONE;
    if (kind == KIND_SRUN || kind_passes_status_on(kind))
        return FILTER_LINES;
    cx_proc_arguments(process->pid, &words);
    bool is_script = process->names[NAME_SCRIPT][0] && words.count > 1;
    enum filter filter = filter_of_command(
        &(struct cx_list){.items = words.items + is_script, .count = words.count - is_script});
    cx_list_free(&words);
    return filter;
}

static bool only_echoes(const struct process *shell)
{
    struct cx_list words = {0};
    struct cx_buffer text = {0};
    struct syntax script;
    cx_proc_arguments(shell->pid, &words);
    process_read_script(shell->pid, &words, &text);
    syntax_parse(&script, cx_buffer_text(&text));
    bool does = filter_all_loops_echo(&script);
    syntax_free(&script);
    cx_buffer_free(&text);
    cx_list_free(&words);
    return does;
}

/* What it prints is of no account, but a shell may keep variables and write files as it reads. */
static void follow_to_log(const struct trail *trail)
{
    const struct process *reader =
        trail->summarizer < 0 ? NULL : &trail->tree->items[trail->summarizer];
    if (trail->is_fed || !reader || kind_of(reader) != KIND_SHELL || only_echoes(reader))
        return;
    struct stream *stream = add_spent(trail, trail->summarizer);
    if (stream)
        cx_fields_put_number(&stream->fields, "loop", 1);
}

static void follow_to_file(const struct trail *trail, int index, const struct descriptor *output)
{
    bool appends = read_flags(&trail->tree->items[index], STDOUT_FILENO) & O_APPEND;
    if (!trail->is_fed && !is_whole(trail, appends))
        cx_list_add(&trail->savers->downstream, cx_path_name(output->target));
    struct stream *spent = NULL;
    int parent = trail->tree->items[index].parent;
    /* A file with no name is read by whoever made it, as for bash's ${ command; }. */
    if (output->status.st_nlink == 0 && !trail->is_fed)
        add_spent(trail, parent < 0 ? index : parent);
    else if (trail->is_fed || is_whole(trail, appends))
        add_file(trail, index, STDOUT_FILENO, output, CX_STREAM_PRINTED);
    else if (!cx_is_named_as_log(output->target))
        spent = add_spent(trail, trail->summarizer < 0 ? index : trail->summarizer);
    else
        follow_to_log(trail);
    /* awk and wc print a sum even of nothing. */
    if (spent && appends && !cx_is_value_path(output->target)) {
        spent->summary = strdup(output->target);
        spent->size = output->status.st_size;
    }
}

static bool names_only_logs(const struct process *tee)
{
    struct cx_list words = {0};
    cx_proc_arguments(tee->pid, &words);
    bool does = words.count > 0;
    for (size_t i = 1; i < words.count; i++)
        does &= words.items[i][0] == '-' || cx_is_named_as_log(words.items[i]);
    cx_list_free(&words);
    return does;
}

/* Returns whether the output goes on from that process. */
static bool pass_through(struct trail *trail, int writer, int reader, int fd)
{
    const struct process *process = &trail->tree->items[reader];
    if (process_goes_by(process, CX_STAGE_RELAY)) {
        if (!trail->is_fed && !is_whole(trail, false))
            add_spent(trail, trail->summarizer < 0 ? writer : trail->summarizer);
        trail->is_fed = true;
        trail->needs_append = false;
        trail->summarizer = -1;
        return true;
    }
    enum filter filter = filter_of(process, fd);
    bool is_tee = process_goes_by(process, "tee");
    trail->savers->feeds_unknown |=
        trail->is_fed && (filter == FILTER_NONE || kind_of(process) == KIND_SHELL);
    if (filter == FILTER_NONE && !trail->is_fed)
        add_spent(trail, reader);
    if (filter <= FILTER_SUMMARY && trail->summarizer < 0)
        trail->summarizer = reader;
    trail->needs_append |= filter == FILTER_COMPRESSOR;
    if (is_tee && (trail->summarizer < 0 || trail->is_fed))
        add_open_files(trail, reader, CX_STREAM_PRINTED);
    else if (is_tee && !names_only_logs(process))
        add_spent(trail, trail->summarizer);
    return filter != FILTER_NONE;
}

/* Whether what it prints is its save. */
static bool leads_to_save(const struct tree *tree, int index)
{
    struct descriptor output;
    for (int pipes = 0, fd = 0; pipes < MAX_PIPES && index >= 0; pipes++) {
        const struct process *process = &tree->items[index];
        if (pipes > 0 && process->writes_save)
            return true;
        if (process_goes_by(process, CX_STAGE_RELAY) || !examine(process, STDOUT_FILENO, &output))
            return false;
        index = find_reader(tree, index, output.status.st_ino, &fd);
    }
    return false;
}

/* A launcher takes its ranks' output through pipes or terminals, and prints it. */
static int find_printer(const struct tree *tree, int index)
{
    struct descriptor output;
    struct descriptor above;
    if (!examine(&tree->items[index], STDOUT_FILENO, &output))
        return index;
    int fd = 0;
    bool is_terminal = cx_starts_with(output.target, "/dev/pts/");
    int reader = find_reader(tree, index, output.status.st_ino, &fd);
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent)
        if (kind_of(&tree->items[i]) == KIND_LAUNCHER && (is_terminal || reader == i) &&
            examine(&tree->items[i], STDOUT_FILENO, &above))
            return find_printer(tree, i);
    return index;
}

/* From one descriptor of a process on. `pipes` is how many the output has passed. */
static void follow(struct trail trail, int index, int from, int pipes)
{
    struct descriptor output;
    const struct tree *tree = trail.tree;
    int fd = STDIN_FILENO;
    if (pipes == MAX_PIPES || !examine(&tree->items[index], from, &output))
        return;
    if (is_ours(&output.status) || S_ISCHR(output.status.st_mode)) {
        follow_to_log(&trail);
        return;
    }
    if (S_ISREG(output.status.st_mode)) {
        follow_to_file(&trail, index, &output);
        return;
    }
    int reader = find_reader(tree, index, output.status.st_ino, &fd);
    if (reader < 0 || !pass_through(&trail, index, reader, fd))
        return;
    follow(trail, reader, STDOUT_FILENO, pipes + 1);
    /* tee >(command) */
    for (int i = 0; i < tree->end_count && process_goes_by(&tree->items[reader], "tee"); i++) {
        const struct pipe_end *end = &tree->ends[i];
        if (end->process == reader && end->writes && end->fd > STDERR_FILENO)
            follow(trail, reader, end->fd, pipes + 1);
    }
}

/* With --output=FILE.%t, Slurm opens a file for each task, which its shepherd has too. */
static void add_file_of_task(const struct trail *trail)
{
    struct descriptor file;
    const struct process *process = &trail->tree->items[trail->origin];
    struct stream *stream = NULL;
    if (examine(process, STDOUT_FILENO, &file) && S_ISREG(file.status.st_mode) &&
        is_ours(&file.status))
        stream = add_stream(trail, CX_STREAM_OF_SLURM, file.target);
    if (stream)
        describe_file(trail, stream, trail->origin, STDOUT_FILENO, &file);
}

void streams_note(struct hold *hold, int saver, const struct tree *tree, int index)
{
    struct savers *savers = &hold->savers;
    int printer = find_printer(tree, index);
    struct trail trail = {savers, saver, tree, printer, hold->files.save, .summarizer = -1};
    struct descriptor output;
    struct descriptor errors;
    bool has_errors = examine(&tree->items[printer], STDERR_FILENO, &errors);
    trail.is_log = has_errors && examine(&tree->items[printer], STDOUT_FILENO, &output) &&
                   is_same(&output.status, &errors.status);
    if (!leads_to_save(tree, printer))
        follow(trail, printer, STDOUT_FILENO, 0);
    trail.is_log = false;
    if (!hold->children->is_batch)
        add_file_of_task(&trail);
    if (has_errors)
        add_file(&trail, printer, STDERR_FILENO, &errors, CX_STREAM_PRINTED);
    add_open_files(&trail, index,
                   savers->items[saver].is_srun ? CX_STREAM_OF_SLURM : CX_STREAM_OWN);
}
