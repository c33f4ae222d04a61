#include "format/lent.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/proc.h"
#include "format/fields.h"
#include "format/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

int cx_stretch_path(char path[PATH_MAX], const char *attempt_dir, const char *checkpoint)
{
    return cx_path(path, "%s/" CX_WATCH_STRETCH "%s", attempt_dir,
                   checkpoint ? cx_path_name(checkpoint) : "");
}

bool cx_stretch_read(const char *path, struct cx_stretch *stretch)
{
    int fd = cx_file_open(path, 0, NULL);
    bool is_read = fd >= 0 && read(fd, stretch, sizeof *stretch) == sizeof *stretch;
    cx_fd_close(fd);
    stretch->stage[sizeof stretch->stage - 1] = '\0';
    return is_read;
}

static void name_note(char name[PATH_MAX], const struct cx_used *used, const char *stage,
                      const char *program)
{
    const char *own = cx_path_name(program);
    cx_path(name, "%s-%" PRIx32 ".%s", used->kept.key,
            (uint32_t)cx_fingerprint((struct cx_view){own, strlen(own)}), stage);
}

static void name_version(char name[PATH_MAX], const struct cx_used *used)
{
    cx_path(name, "%s.%" PRId64 ".%" PRId64, used->kept.key, used->written, used->size);
}

void cx_used_note(const struct cx_used *used, const char *stage, const char *program, bool copies)
{
    char name[PATH_MAX];
    char version[PATH_MAX];
    struct cx_buffer text = {0};
    const char *dir = used->kept.dir;
    name_note(name, used, stage, program);
    if (cx_carried_exists(dir, CX_CARRIED_USED, name))
        return;
    name_version(version, used);
    if (copies && used->size <= CX_VERSION_LIMIT &&
        !cx_carried_exists(dir, CX_CARRIED_VERSION, version) &&
        cx_file_read(used->kept.file, 0, CX_VERSION_LIMIT, &text) == 0)
        cx_carried_write(dir, CX_CARRIED_VERSION, version, &text, CX_FILE_SYNCED);
    cx_buffer_free(&text);
    cx_fields_put(&text, "file", used->kept.file);
    cx_fields_put(&text, "target", used->target);
    cx_fields_put_number(&text, "noted", cx_wall_ms() * 1000000);
    cx_fields_put_number(&text, "written", used->written);
    cx_fields_put_number(&text, "size", used->size);
    cx_fields_put_number(&text, "mode", used->mode);
    cx_fields_put_number(&text, "appended", used->is_appended);
    cx_carried_write(dir, CX_CARRIED_USED, name, &text, copies ? CX_FILE_DURABLE : 0);
    cx_buffer_free(&text);
}

int cx_used_read(struct cx_used *used, const char *dir, const char *name)
{
    struct cx_list fields = {0};
    cx_carried_read(dir, CX_CARRIED_USED, name, &fields);
    const char *file = cx_fields_get(&fields, "file");
    const char *target = cx_fields_get(&fields, "target");
    cx_kept_name(&used->kept, dir, file ? file : "");
    cx_path(used->target, "%s", target ? target : "");
    used->noted = cx_fields_number(&fields, "noted");
    used->written = cx_fields_number(&fields, "written");
    used->size = cx_fields_number(&fields, "size");
    used->mode = cx_fields_number(&fields, "mode");
    used->is_appended = cx_fields_number(&fields, "appended") == 1;
    cx_list_free(&fields);
    return used->kept.file[0] ? 0 : -1;
}

int cx_used_find(struct cx_used *used, const char *dir, const char *stage, const char *program,
                 const char *file)
{
    char name[PATH_MAX];
    cx_kept_name(&used->kept, dir, file);
    name_note(name, used, stage, program);
    return cx_used_read(used, dir, name);
}

void cx_used_list(const char *dir, const char *stage, struct cx_list *names)
{
    struct cx_list all = {0};
    cx_carried_list(dir, CX_CARRIED_USED, &all);
    for (size_t i = 0; i < all.count; i++) {
        const char *dot = strchr(all.items[i], '.');
        if (dot && strcmp(dot + 1, stage) == 0)
            cx_list_add(names, all.items[i]);
    }
    cx_list_free(&all);
}

bool cx_is_lent(const struct cx_kept *kept)
{
    return cx_carried_exists(kept->dir, CX_CARRIED_LENT, kept->key);
}

void cx_lent_note_writer(const struct cx_kept *kept, pid_t pid)
{
    char path[PATH_MAX];
    cx_carried_path(path, kept->dir, CX_CARRIED_LENT, kept->key);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "writer=%d\n", (int)pid);
    cx_fd_close(fd);
}

static bool is_same(struct cx_view one, struct cx_view other)
{
    return one.size == other.size && cx_view_starts_with(one, other);
}

static int open_carried(struct cx_view *view, const char *dir, const char *kind, const char *name)
{
    char path[PATH_MAX];
    cx_carried_path(path, dir, kind, name);
    return cx_view_open(view, path);
}

bool cx_used_is_unchanged(const struct cx_used *used)
{
    char name[PATH_MAX];
    struct cx_view version;
    struct cx_view now;
    name_version(name, used);
    bool has_copy = open_carried(&version, used->kept.dir, CX_CARRIED_VERSION, name) == 0;
    bool is_unchanged =
        cx_view_open(&now, used->kept.file) == 0 && has_copy && is_same(now, version);
    cx_view_close(&version);
    cx_view_close(&now);
    return is_unchanged;
}

/* It stays the file that others have open. */
static int fill(const char *file, struct cx_view bytes, int64_t mode)
{
    cx_fd_close(open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (chmod(file, ((mode_t)mode & ACCESSPERMS) | S_IWUSR) < 0)
        return -1;
    int result = cx_file_overwrite(file, 0, bytes.data, bytes.size);
    chmod(file, (mode_t)mode & ACCESSPERMS);
    return result;
}

/* Other jobs may be appending to one that only grows. */
static bool may_replace(const struct stat *status, struct cx_view now, struct cx_view version,
                        int64_t quiet_since)
{
    bool only_grows =
        cx_view_starts_with(now, version) || (now.size > 0 && cx_view_starts_with(version, now));
    return S_ISREG(status->st_mode) && status->st_nlink == 1 && status->st_uid == getuid() &&
           now.size == (size_t)status->st_size && now.size <= CX_COPY_LIMIT &&
           !is_same(now, version) &&
           !(only_grows && cx_nanoseconds(status->st_mtim) >= quiet_since);
}

/* Keeps what the file holds, and adds that to the note. */
static bool set_aside(const struct cx_kept *kept, struct cx_view version, int64_t quiet_since,
                      struct cx_buffer *note)
{
    struct stat status;
    struct stat after;
    struct cx_view now;
    if (lstat(kept->file, &status) < 0)
        return errno == ENOENT;
    bool is_aside =
        cx_view_open(&now, kept->file) == 0 && may_replace(&status, now, version, quiet_since) &&
        cx_carried_store(kept->dir, CX_CARRIED_LATER, kept->key, now.data, now.size) == 0;
    cx_view_close(&now);
    cx_fields_put_number(note, "written", cx_nanoseconds(status.st_mtim));
    cx_fields_put_number(note, "mode", status.st_mode);
    return is_aside && lstat(kept->file, &after) == 0 && after.st_size == status.st_size;
}

/* Notes each that it makes, from the top down. */
static void make_parents(const char *file, struct cx_buffer *note)
{
    char parent[PATH_MAX];
    for (const char *at = file; (at = strchr(at + 1, '/'));)
        if (cx_path(parent, "%.*s", (int)(at - file), file) >= 0 && !cx_file_exists(parent) &&
            mkdir(parent, ACCESSPERMS) == 0)
            cx_fields_put(note, "made", parent);
}

void cx_lend(const struct cx_used *used, int64_t end, int64_t attempt_began)
{
    char name[PATH_MAX];
    struct cx_view version;
    struct cx_buffer note = {0};
    const struct cx_kept *kept = &used->kept;
    name_version(name, used);
    if (cx_is_lent(kept) || cx_carried_exists(kept->dir, CX_CARRIED_COMMON, kept->key) ||
        open_carried(&version, kept->dir, CX_CARRIED_VERSION, name) < 0)
        return;
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put(&note, "version", name);
    cx_fields_put_number(&note, "end", end);
    cx_fields_put_number(&note, "attempt_began", attempt_began);
    make_parents(kept->file, &note);
    if (set_aside(kept, version, used->is_appended ? 0 : attempt_began, &note) &&
        cx_carried_write(kept->dir, CX_CARRIED_LENT, kept->key, &note, CX_FILE_DURABLE) == 0 &&
        fill(kept->file, version, used->mode) < 0)
        cx_lent_return(kept, NULL, CX_RETURN_LATER);
    cx_buffer_free(&note);
    cx_view_close(&version);
}

void cx_lend_start(const struct cx_used *used, int64_t end)
{
    char name[PATH_MAX];
    struct cx_view bytes;
    struct cx_used start = *used;
    start.is_appended = false;
    name_version(name, used);
    bool is_copied = cx_view_open(&bytes, used->kept.file) == 0 && bytes.size <= CX_COPY_LIMIT &&
                     bytes.size >= (size_t)used->size &&
                     cx_carried_store(used->kept.dir, CX_CARRIED_VERSION, name, bytes.data,
                                      (size_t)used->size) == 0;
    cx_view_close(&bytes);
    if (is_copied)
        cx_lend(&start, end, INT64_MAX);
}

void cx_lend_absence(const struct cx_kept *kept, int64_t end, int64_t attempt_began)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put(&note, "version", "");
    cx_fields_put_number(&note, "end", end);
    cx_fields_put_number(&note, "attempt_began", attempt_began);
    if (!cx_is_lent(kept) && set_aside(kept, (struct cx_view){"", 0}, attempt_began, &note) &&
        cx_carried_write(kept->dir, CX_CARRIED_LENT, kept->key, &note, CX_FILE_DURABLE) == 0)
        unlink(kept->file);
    cx_buffer_free(&note);
}

/* What has been appended to the lent file, and is not in the later one: that of another job. */
static void find_foreign(struct cx_view version, struct cx_view now, struct cx_view later,
                         struct cx_buffer *foreign)
{
    struct cx_view rest = cx_view_from(now, version.size);
    if (!cx_view_starts_with(now, version) || !cx_view_starts_with(later, version))
        return;
    while (rest.size > 0) {
        struct cx_view line = cx_view_first_line(rest);
        if (cx_view_find_line(later, line, version.size) == later.size)
            cx_buffer_add(foreign, line.data, line.size);
        rest = cx_view_from(rest, line.size);
    }
}

static int put_later_back(const struct cx_kept *kept, const struct cx_list *note,
                          struct cx_view later, const struct cx_buffer *foreign)
{
    char parent[PATH_MAX];
    cx_path_parent(parent, kept->file);
    if (foreign->failed || cx_directory_make(parent, ACCESSPERMS) < 0 ||
        fill(kept->file, later, cx_fields_number(note, "mode")) < 0)
        return -1;
    if (foreign->size > 0)
        return cx_file_overwrite(kept->file, (off_t)later.size, foreign->data, foreign->size);
    cx_file_date(kept->file, cx_fields_number(note, "written"));
    return cx_file_sync(kept->file);
}

static int take_back(const struct cx_kept *kept, const struct cx_list *note, enum cx_return how)
{
    struct cx_view version;
    struct cx_view now;
    struct cx_view later;
    struct cx_buffer foreign = {0};
    int64_t written = cx_fields_number(note, "written"); /* -1 if there was no such file */
    open_carried(&version, kept->dir, CX_CARRIED_VERSION, cx_fields_get(note, "version"));
    int result = open_carried(&later, kept->dir, CX_CARRIED_LATER, kept->key);
    bool is_changed = cx_view_open(&now, kept->file) == 0 && !is_same(now, version);
    /* What this attempt has written before these lines is no later version either. */
    bool is_of_same_lines = written >= 0 && (written < cx_fields_number(note, "end") ||
                                             written >= cx_fields_number(note, "attempt_began"));
    if (cx_fields_get(note, "version")[0])
        find_foreign(version, now, later, &foreign);
    cx_view_close(&now);
    cx_view_close(&version);
    bool is_taken = cx_proc_writes_to((pid_t)cx_fields_number(note, "writer"), kept->file);
    if (is_taken || (is_changed && (how == CX_RETURN_IF_UNCHANGED || is_of_same_lines)))
        result = 0;
    else if (written < 0)
        result = unlink(kept->file) < 0 && errno != ENOENT ? -1 : 0;
    else if (result == 0)
        result = put_later_back(kept, note, later, &foreign);
    cx_view_close(&later);
    cx_buffer_free(&foreign);
    return result;
}

static void give_back(const struct cx_kept *kept, const char *attempt_dir, enum cx_return how,
                      struct cx_list *made)
{
    char path[PATH_MAX];
    struct cx_list note = {0};
    cx_carried_path(path, kept->dir, CX_CARRIED_LENT, kept->key);
    /* The commands of a pipeline come here at once. */
    int lock = open(path, O_RDWR | O_CLOEXEC);
    if (lock < 0)
        return;
    flock(lock, LOCK_EX);
    cx_carried_read(kept->dir, CX_CARRIED_LENT, kept->key, &note);
    cx_carried_path(path, kept->dir, CX_CARRIED_LATER, kept->key);
    if (cx_fields_get(&note, "version") && take_back(kept, &note, how) == 0) {
        if (made)
            cx_fields_get_all(&note, "made", made);
        cx_carried_remove(kept->dir, CX_CARRIED_LENT, kept->key);
        unlink(path);
    } else if (note.count > 0 && attempt_dir) {
        cx_object(attempt_dir, "What %s held, which is kept as %s, cannot be put back: %m.",
                  kept->file, path);
    }
    cx_list_free(&note);
    close(lock);
}

void cx_lent_return(const struct cx_kept *kept, const char *attempt_dir, enum cx_return how)
{
    give_back(kept, attempt_dir, how, NULL);
}

void cx_lent_return_all(const char *dir, const char *attempt_dir, enum cx_return how)
{
    struct cx_list made = {0};
    struct cx_list keys = {0};
    cx_carried_list(dir, CX_CARRIED_LENT, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        struct cx_kept kept;
        struct cx_list note = {0};
        cx_carried_read(dir, CX_CARRIED_LENT, keys.items[i], &note);
        if (cx_fields_get(&note, "file")) {
            cx_kept_name(&kept, dir, cx_fields_get(&note, "file"));
            give_back(&kept, attempt_dir, how, &made);
        }
        cx_list_free(&note);
    }
    /* The deepest first. Those that have other files by now stay. */
    cx_list_sort(&made);
    for (size_t i = made.count; i > 0; i--)
        rmdir(made.items[i - 1]);
    cx_list_free(&made);
    cx_list_free(&keys);
}
