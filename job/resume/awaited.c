#include "resume/awaited.h"

#include "format/kept.h"
#include "format/workdir.h"
#include "node/watch.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static void name_entry(char path[PATH_MAX], const struct rerun *rerun, const char *prefix,
                       int64_t number)
{
    cx_path(path, "%s/" CX_WATCH_AWAITED "/%s%lld", rerun->attempt_dir, prefix, (long long)number);
}

static void create(const struct rerun *rerun, const char *prefix, int64_t number)
{
    char path[PATH_MAX];
    name_entry(path, rerun, prefix, number);
    cx_fd_close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

void await_name(const struct rerun *rerun, const char *name)
{
    create(rerun, "", text_hash(name));
}

void await_program(const struct rerun *rerun, const struct note *note)
{
    struct cx_list words = {0};
    for (size_t i = 0; note_command(note, i, &words); i++) {
        await_name(rerun, cx_path_name(run_program(&words)));
        if (words.count > 2 && strchr(words.items[2], '/')) /* it may have a #! line */
            await_name(rerun, cx_path_name(words.items[2]));
        cx_list_free(&words);
    }
}

void await_end(const struct rerun *rerun, pid_t pid)
{
    create(rerun, CX_WATCH_PID, pid);
}

void await_note(const struct rerun *rerun, const char *kind, const char *file)
{
    create(rerun, kind, text_hash(file));
}

bool await_has(const struct rerun *rerun, const char *kind, const char *file)
{
    char path[PATH_MAX];
    name_entry(path, rerun, kind, text_hash(file));
    return cx_file_exists(path);
}

void await_path(const struct rerun *rerun, const char *kind, const char *file, char path[PATH_MAX])
{
    name_entry(path, rerun, kind, text_hash(file));
}

void await_note_command(const struct rerun *rerun, const struct cx_list *words)
{
    create(rerun, CX_WATCH_RAN, text_hash_command(words->items));
}

bool await_has_command(const struct rerun *rerun, int64_t hash)
{
    char path[PATH_MAX];
    name_entry(path, rerun, CX_WATCH_RAN, hash);
    return cx_file_exists(path);
}

void await_forget(const struct rerun *rerun, const char *kind, const char *file)
{
    char path[PATH_MAX];
    name_entry(path, rerun, kind, text_hash(file));
    unlink(path);
}

void await_append(const struct rerun *rerun, const char *kind, const char *name,
                  const struct cx_buffer *lines)
{
    char path[PATH_MAX];
    name_entry(path, rerun, kind, text_hash(name));
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    cx_fd_write(fd, cx_buffer_text(lines), lines->size);
    cx_fd_close(fd);
}

void await_read(const struct rerun *rerun, const char *kind, const char *name,
                struct cx_list *fields)
{
    char path[PATH_MAX];
    name_entry(path, rerun, kind, text_hash(name));
    cx_fields_read(path, CX_WATCH_NOTES_LIMIT, fields);
}

void await_note_editor(const struct rerun *rerun, const char *file, const char *command)
{
    char path[PATH_MAX];
    name_entry(path, rerun, CX_WATCH_EDITOR, text_hash(file));
    cx_file_publish(path, command, strlen(command), 0600, CX_FILE_ONCE);
}

bool await_find_editor(const struct rerun *rerun, const char *file, struct cx_buffer *command)
{
    char path[PATH_MAX];
    name_entry(path, rerun, CX_WATCH_EDITOR, text_hash(file));
    return cx_file_read(path, 0, CX_PARSED_SCRIPT_LIMIT, command) == 0;
}

int await_lock(const struct rerun *rerun)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_WATCH_AWAITED "/" CX_WATCH_SINCE, rerun->attempt_dir);
    int lock = open(path, O_RDWR | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    return lock;
}

void await_prepare(const struct rerun *rerun)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_WATCH_AWAITED, rerun->attempt_dir);
    mkdir(path, 0700);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (cx_fd_file(fd, path))
            create(rerun, CX_WATCH_LOG, text_hash(path));
}

int await_begin(const struct rerun *rerun, int64_t since, int journal, const char *journal_name)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_buffer_printf(&text, "%lld", (long long)since);
    if (journal >= 0)
        cx_buffer_printf(&text, " /proc/%d/fd/%d %s", (int)getpid(), journal, journal_name);
    cx_path(path, "%s/" CX_WATCH_AWAITED "/" CX_WATCH_SINCE, rerun->attempt_dir);
    int result = cx_file_publish(path, cx_buffer_text(&text), text.size, 0600, 0);
    cx_buffer_free(&text);
    return result;
}
