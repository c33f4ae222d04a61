#include "format/kept.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

uint64_t cx_fingerprint(struct cx_view bytes)
{
    uint64_t sum = bytes.size;
    for (size_t i = 0; i < bytes.size; i++)
        sum = (sum ^ (unsigned char)bytes.data[i]) * UINT64_C(1099511628211);
    return sum >> 2; /* so that a note can hold it as a number */
}

bool cx_is_value_path(const char *file)
{
    return fnmatch("*/" CX_ATTEMPTS "/[0-9]*/" CX_VALUE, file, 0) == 0;
}

bool cx_fd_file(int fd, char file[PATH_MAX])
{
    char link[PATH_MAX];
    struct stat status;
    cx_path(link, "/proc/self/fd/%d", fd);
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0;
    ssize_t size = is_file ? readlink(link, file, PATH_MAX - 1) : 0;
    file[size < 0 ? 0 : size] = '\0';
    return size > 0;
}

void cx_kept_name(struct cx_kept *kept, const char *dir, const char *file)
{
    const char *name = cx_is_value_path(file) ? CX_VALUE : file;
    kept->dir = dir;
    cx_path(kept->file, "%s", file);
    snprintf(kept->key, sizeof kept->key, "%016" PRIx64,
             cx_fingerprint((struct cx_view){name, strlen(name)}));
    cx_carried_path(kept->path, dir, CX_CARRIED_KEPT, kept->key);
}

int cx_kept_read(struct cx_kept *kept, const char *dir, const char *key, int64_t *written)
{
    struct cx_list fields = {0};
    cx_carried_read(dir, CX_CARRIED_KEPT_NOTE, key, &fields);
    const char *file = cx_fields_get(&fields, "file");
    if (file)
        cx_kept_name(kept, dir, file);
    *written = cx_fields_number(&fields, "written");
    cx_list_free(&fields);
    return file && cx_file_exists(kept->path) ? 0 : -1;
}

static int write_note(const struct cx_kept *kept, const struct stat *status)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put_number(&note, "written", cx_nanoseconds(status->st_mtim));
    cx_fields_put_number(&note, "mode", status->st_mode);
    int result =
        cx_carried_write(kept->dir, CX_CARRIED_KEPT_NOTE, kept->key, &note, CX_FILE_DURABLE);
    cx_buffer_free(&note);
    return result;
}

static bool is_to_be_kept(const struct cx_kept *kept, const char *source, struct stat *status)
{
    bool has_bytes = stat(kept->path, status) == 0 && status->st_size > 0;
    return !has_bytes && stat(source, status) == 0 && S_ISREG(status->st_mode);
}

int cx_kept_copy(const struct cx_kept *kept, const char *source)
{
    struct stat status;
    struct cx_draft draft;
    if (!is_to_be_kept(kept, source, &status) || status.st_size > CX_COPY_LIMIT)
        return 0;
    int fd = cx_file_open(source, CX_FILE_FOLLOW, NULL);
    if (fd < 0 || write_note(kept, &status) < 0 || cx_draft_begin(&draft, kept->path, 0600) < 0) {
        cx_fd_close(fd);
        return -1;
    }
    ssize_t size = 1;
    while (size > 0)
        size = sendfile(draft.fd, fd, NULL, CX_COPY_LIMIT);
    cx_fd_close(fd);
    if (size == 0)
        return cx_draft_publish(&draft, CX_FILE_DURABLE);
    cx_draft_discard(&draft);
    return -1;
}

/* The work directory may be on another file system, so the file stays in its own directory. */
static int move_aside(const struct cx_kept *kept, mode_t mode)
{
    char parent[PATH_MAX];
    char aside[PATH_MAX];
    if (rename(kept->file, kept->path) < 0) {
        cx_path_parent(parent, kept->file);
        cx_path(aside, "%s/.%.100s.clustrix-%s", parent, cx_path_name(kept->file), kept->key);
        if (errno != EXDEV || symlink(aside, kept->path) < 0)
            return -1;
        if (rename(kept->file, aside) < 0) {
            unlink(kept->path);
            return -1;
        }
    }
    int fd = open(kept->file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        fchmod(fd, mode);
    cx_fd_close(fd);
    return 0;
}

int cx_kept_make(const struct cx_kept *kept, enum cx_keeping keeping)
{
    struct stat status;
    if (!is_to_be_kept(kept, kept->file, &status) || status.st_size == 0)
        return 0;
    if (status.st_size <= CX_COPY_LIMIT)
        return cx_kept_copy(kept, kept->file);
    if (keeping == CX_KEEP_IF_SMALL && !cx_is_value_path(kept->file))
        return 0; /* but no later attempt writes to an earlier one's value */
    return write_note(kept, &status) < 0 ? -1 : move_aside(kept, status.st_mode & ACCESSPERMS);
}

int cx_kept_make_entry(const struct cx_kept *kept, int64_t written)
{
    char target[PATH_MAX];
    struct stat status;
    if (cx_file_exists(kept->path) || lstat(kept->file, &status) < 0)
        return 0;
    ssize_t size = S_ISLNK(status.st_mode) ? readlink(kept->file, target, sizeof target) : 0;
    bool has_bytes = S_ISREG(status.st_mode) && status.st_size > 0;
    if (size < 0 || (has_bytes ? cx_kept_make(kept, CX_KEEP_NOW)
                               : cx_carried_store(kept->dir, CX_CARRIED_KEPT, kept->key, target,
                                                  (size_t)size)) < 0)
        return -1;
    status.st_mtim = (struct timespec){written / 1000000000, written % 1000000000};
    return write_note(kept, &status);
}

/* Where the bytes really are. */
static void find_holder(const struct cx_kept *kept, char holder[PATH_MAX])
{
    ssize_t size = readlink(kept->path, holder, PATH_MAX - 1);
    if (size > 0)
        holder[size] = '\0';
    else
        cx_path(holder, "%s", kept->path);
}

int cx_kept_move_back(const struct cx_kept *kept)
{
    char holder[PATH_MAX];
    find_holder(kept, holder);
    if (rename(holder, kept->file) < 0)
        return -1;
    cx_kept_drop(kept);
    return 0;
}

static int put_bytes_back(const struct cx_kept *kept, mode_t mode, struct cx_view bytes)
{
    char target[PATH_MAX];
    if (S_ISDIR(mode))
        return cx_directory_make(kept->file, mode & ACCESSPERMS);
    if (S_ISLNK(mode)) {
        cx_path(target, "%.*s", (int)bytes.size, bytes.data);
        return symlink(target, kept->file) < 0 && errno != EEXIST ? -1 : 0;
    }
    if (bytes.size > CX_COPY_LIMIT)
        return cx_kept_move_back(kept);
    /* The mode comes first, since the bytes may be private. */
    int fd = open(kept->file, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd >= 0)
        fchmod(fd, (mode & ACCESSPERMS) | S_IWUSR);
    cx_fd_close(fd);
    int result = cx_file_overwrite(kept->file, 0, bytes.data, bytes.size);
    chmod(kept->file, mode & ACCESSPERMS);
    return result;
}

int cx_kept_put_back(const struct cx_kept *kept)
{
    char parent[PATH_MAX];
    struct cx_view bytes;
    struct cx_list fields = {0};
    cx_carried_read(kept->dir, CX_CARRIED_KEPT_NOTE, kept->key, &fields);
    int64_t mode = cx_fields_number(&fields, "mode");
    cx_list_free(&fields);
    cx_path_parent(parent, kept->file);
    if (mode < 0 || cx_directory_make(parent, ACCESSPERMS) < 0 ||
        cx_view_open(&bytes, kept->path) < 0)
        return -1;
    int result = put_bytes_back(kept, (mode_t)mode, bytes);
    cx_view_close(&bytes);
    if (result == 0 && S_ISDIR(mode))
        chmod(kept->file, (mode_t)mode & ACCESSPERMS);
    if (result == 0)
        cx_kept_drop(kept);
    return result;
}

void cx_kept_note_writer(const struct cx_kept *kept, pid_t pid)
{
    struct cx_buffer note = {0};
    cx_fields_put_number(&note, "pid", pid);
    cx_carried_write(kept->dir, CX_CARRIED_WRITER, kept->key, &note, 0);
    cx_buffer_free(&note);
}

int64_t cx_kept_writer(const struct cx_kept *kept)
{
    struct cx_list fields = {0};
    cx_carried_read(kept->dir, CX_CARRIED_WRITER, kept->key, &fields);
    int64_t pid = cx_fields_number(&fields, "pid");
    cx_list_free(&fields);
    return pid;
}

bool cx_kept_is_in_use(const struct cx_kept *kept)
{
    int64_t pid = cx_kept_writer(kept);
    return pid > 0 && pid != getpid() && kill((pid_t)pid, 0) == 0;
}

void cx_kept_drop(const struct cx_kept *kept)
{
    char holder[PATH_MAX];
    find_holder(kept, holder);
    unlink(holder);
    unlink(kept->path);
    cx_carried_remove(kept->dir, CX_CARRIED_KEPT_NOTE, kept->key);
    cx_carried_remove(kept->dir, CX_CARRIED_WRITER, kept->key);
    cx_carried_remove(kept->dir, CX_CARRIED_PRINTER, kept->key);
}

int64_t cx_fingerprint_tail(struct cx_view bytes)
{
    const size_t most = 4096;
    return (int64_t)cx_fingerprint(cx_view_from(bytes, bytes.size > most ? bytes.size - most : 0));
}

bool cx_script_names_attempts(const char *text)
{
    return strstr(text, "CLUSTRIX_ATTEMPT") || strstr(text, "SLURM_RESTART_COUNT");
}

bool cx_is_scratch(const char *path)
{
    const char *own = getenv("TMPDIR");
    const char *job = getenv("SLURM_JOB_ID");
    return cx_starts_with(path, "/tmp/") || cx_starts_with(path, "/dev/shm/") ||
           (own && own[0] && cx_starts_with(path, own)) || cx_starts_with(path, "tmp.") ||
           strstr(path, "/tmp.") || (job && strlen(job) > 3 && strstr(path, job));
}
