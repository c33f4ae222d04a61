#include "format/contents.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/workdir.h"

#include <errno.h>
#include <unistd.h>

enum {
    FIELDS_LIMIT = 64 << 20,
    NS = 1000000000,
    /* The script may have been stored this long before `submission`. */
    SETTING_LEAD_NS = NS
};

/* NFS gives its own name to a file that was removed while it was open. */
static bool is_passing(const char *name)
{
    static const char *const prefixes[] = {".tmp.", ".nfs"};
    for (size_t i = 0; i < CX_COUNT(prefixes); i++) {
        if (!cx_starts_with(name, prefixes[i]))
            continue;
        const char *digits = name + strlen(prefixes[i]);
        return strlen(digits) >= 16 && strspn(digits, "0123456789abcdef") == strlen(digits);
    }
    return false;
}

static bool has_submission(const char *submission)
{
    static const char start[] = "format=";
    char path[PATH_MAX];
    char found[sizeof start] = "";
    cx_path(path, "%s/" CX_SUBMISSION, submission);
    int fd = cx_file_open(path, CX_FILE_FOLLOW, NULL);
    if (fd < 0)
        return false;
    ssize_t got = read(fd, found, sizeof found - 1);
    cx_fd_close(fd);
    return got > 0 && strcmp(found, start) == 0;
}

static bool has_started(const char *dir)
{
    char attempts[PATH_MAX];
    char retried[PATH_MAX];
    cx_path(attempts, "%s/" CX_ATTEMPTS, dir);
    cx_path(retried, "%s/" CX_RETRIED, dir);
    return cx_file_exists(attempts) || cx_file_exists(retried);
}

/* A job makes its sign before all else. So whoever lists while a job moves in, and looks for the
 * sign afterwards, finds either the sign or nothing. `allowed` may be there before the sign. */
static int check(const char *path, bool (*has_sign)(const char *), unsigned allowed,
                 struct cx_error *error)
{
    if (has_sign(path))
        return 0;
    struct cx_list names = {0};
    const char *other = NULL;
    cx_directory_list(path, &names); /* what cannot be listed fails when it is written to */
    cx_list_sort(&names);
    for (size_t i = 0; i < names.count && !other; i++)
        if (!is_passing(names.items[i]) && !cx_workdir_entry(names.items[i], allowed))
            other = names.items[i];
    int result = 0;
    if (other && !has_sign(path)) {
        errno = ENOTEMPTY;
        result = cx_fail(error,
                         "%s is not a job's work directory, and already holds %s. Choose another "
                         "--clustrix-token or --clustrix-dir.",
                         path, other);
    }
    cx_list_free(&names);
    return result;
}

int cx_contents_check_submission(const char *submission, struct cx_error *error)
{
    return check(submission, has_submission, 0, error);
}

int cx_contents_check_task(const char *dir, struct cx_error *error)
{
    return check(dir, has_started, CX_IN_WAITING_TASK, error);
}

/* Earlier releases moved into directories of the user's, which may have an out/ or a job.sh of
 * their own. Only age and mode tell those from ours. */
struct scan {
    const char *submission;
    struct cx_contents *contents;
    struct cx_list request;
    bool is_array;
    bool is_map;
    bool from_sbatch; /* the library has never submitted here */
    bool modes_tell;  /* nobody has changed the modes of the whole tree */
    bool is_open;     /* as clustrix never makes it */
    int64_t moved_in; /* in nanoseconds; 0 if nothing can be older than the job */
};

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * NS + time.tv_nsec;
}

static bool is_open_to_others(const struct stat *status)
{
    return status->st_mode & (S_IRWXG | S_IRWXO);
}

static int64_t time_of_first_call(const struct cx_list *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const char *call = cx_field_value(fields->items[i], "sbatch");
        const char *time = call ? strchr(call, ' ') : NULL;
        if (time) {
            time++;
            return cx_number_scan(&time, INT64_MAX / NS) * NS;
        }
    }
    return 0;
}

static int begin(struct scan *scan)
{
    char path[PATH_MAX];
    struct stat directory;
    struct stat ledger;
    struct cx_list fields = {0};
    cx_path(path, "%s/" CX_SUBMISSION, scan->submission);
    if (stat(scan->submission, &directory) < 0 || stat(path, &ledger) < 0 ||
        cx_fields_read(path, FIELDS_LIMIT, &fields) < 0) {
        cx_list_free(&fields);
        return -1;
    }
    scan->is_map = cx_fields_get(&fields, "map");
    scan->is_array = scan->is_map || cx_fields_get(&fields, "array");
    scan->from_sbatch = !cx_fields_get(&fields, "sbatch") && !cx_fields_get(&fields, "name");
    scan->modes_tell = !is_open_to_others(&ledger);
    scan->is_open = is_open_to_others(&directory);
    if (scan->from_sbatch)
        scan->moved_in = nanoseconds(ledger.st_mtim);
    else if (scan->is_open && scan->modes_tell)
        scan->moved_in = time_of_first_call(&fields);
    cx_list_free(&fields);
    cx_path(path, "%s/" CX_REQUEST, scan->submission);
    int result = cx_fields_read(path, FIELDS_LIMIT, &scan->request);
    return result < 0 && errno != ENOENT ? -1 : 0;
}

/* By the time of the last change, which no copy keeps and which a rename renews. */
static bool holds_older(const struct scan *scan, const char *directory)
{
    struct cx_list names = {0};
    bool older = false;
    if (scan->moved_in > 0)
        cx_directory_list(directory, &names);
    for (size_t i = 0; i < names.count && !older; i++) {
        char path[PATH_MAX];
        struct stat status;
        cx_path(path, "%s/%s", directory, names.items[i]);
        older = lstat(path, &status) == 0 && nanoseconds(status.st_ctim) < scan->moved_in;
    }
    cx_list_free(&names);
    return older;
}

static bool is_our_directory(const struct scan *scan, const struct stat *status)
{
    bool made_by_hand = scan->modes_tell && scan->is_open && is_open_to_others(status);
    return S_ISDIR(status->st_mode) && !made_by_hand;
}

static bool is_our_setting(const struct scan *scan, const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return scan->is_array; /* a task's, where hard links ran out */
    bool made_by_hand = scan->modes_tell && is_open_to_others(status);
    bool older =
        scan->from_sbatch && nanoseconds(status->st_mtim) < scan->moved_in - SETTING_LEAD_NS;
    return S_ISREG(status->st_mode) && !made_by_hand && !older;
}

static bool is_ours(const struct scan *scan, enum cx_entry_kind kind, const char *path,
                    const struct stat *status)
{
    switch (kind) {
    case CX_ENTRY_FILE:
        return !S_ISDIR(status->st_mode);
    case CX_ENTRY_SETTING:
        return is_our_setting(scan, status);
    case CX_ENTRY_TREE:
        return is_our_directory(scan, status) && !holds_older(scan, path);
    case CX_ENTRY_FILES:
        return is_our_directory(scan, status) && !scan->from_sbatch;
    case CX_ENTRY_RETRIED:
        return is_our_directory(scan, status);
    }
    return false;
}

static int list_names(const struct scan *scan, const char *relative, struct cx_list *names)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", scan->submission, relative);
    int result = cx_directory_list(path, names);
    cx_list_sort(names);
    return result;
}

/* A job can write beside the files that it was given. With no list of those, all count as given. */
static int sort_files(const struct scan *scan)
{
    struct cx_contents *contents = scan->contents;
    struct cx_list names = {0};
    int result = list_names(scan, CX_FILES, &names);
    for (size_t i = 0; i < names.count; i++) {
        char field[PATH_MAX];
        cx_path(field, CX_REQUEST_FILE "=%s", names.items[i]);
        bool given = scan->request.count == 0 || cx_list_has(&scan->request, field);
        cx_list_printf(given ? &contents->ours : &contents->theirs, CX_FILES "/%s", names.items[i]);
    }
    cx_list_add(&contents->holders, CX_FILES);
    cx_list_free(&names);
    return result;
}

static int sort_directory(const struct scan *scan, const char *relative, unsigned places);

static int sort_retried(const struct scan *scan, const char *relative)
{
    struct cx_list names = {0};
    int result = list_names(scan, relative, &names);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        char inner[PATH_MAX];
        char path[PATH_MAX];
        struct stat status;
        cx_path(inner, "%s/%s", relative, names.items[i]);
        cx_path(path, "%s/%s", scan->submission, inner);
        bool is_numbered = strspn(names.items[i], "0123456789.") == strlen(names.items[i]);
        if (is_numbered && lstat(path, &status) == 0 && is_our_directory(scan, &status))
            result = sort_directory(scan, inner, CX_IN_RETRIED);
        else
            cx_list_add(&scan->contents->theirs, inner);
    }
    cx_list_add(&scan->contents->holders, relative);
    cx_list_free(&names);
    return result;
}

static int sort_entry(const struct scan *scan, const char *relative, unsigned places)
{
    struct cx_contents *contents = scan->contents;
    const char *name = cx_path_name(relative);
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/%s", scan->submission, relative);
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? 0 : -1;

    bool is_task = places & CX_IN_SUBMISSION && scan->is_array && cx_number(name, INT64_MAX) >= 0;
    if (is_task && S_ISDIR(status.st_mode))
        return sort_directory(scan, relative, has_started(path) ? CX_IN_DIR : CX_IN_WAITING_TASK);
    const struct cx_entry *entry = cx_workdir_entry(name, places);
    bool ours = entry && is_ours(scan, entry->kind, path, &status);
    if (ours && entry->kind == CX_ENTRY_FILES)
        return sort_files(scan);
    if (ours && entry->kind == CX_ENTRY_RETRIED)
        return sort_retried(scan, relative);
    cx_list_add(ours || is_passing(name) ? &contents->ours : &contents->theirs, relative);
    return 0;
}

/* `relative` is "" for the submission's directory. */
static int sort_directory(const struct scan *scan, const char *relative, unsigned places)
{
    struct cx_list names = {0};
    int result = list_names(scan, relative, &names);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        char inner[PATH_MAX];
        cx_path(inner, "%s%s%s", relative, relative[0] ? "/" : "", names.items[i]);
        result = sort_entry(scan, inner, places);
    }
    if (relative[0])
        cx_list_add(&scan->contents->holders, relative);
    cx_list_free(&names);
    return result;
}

int cx_contents_list(const char *submission, struct cx_contents *contents)
{
    struct scan scan = {.submission = submission, .contents = contents};
    int result = begin(&scan);
    unsigned places = CX_IN_SUBMISSION;
    if (scan.is_map)
        places |= CX_IN_MAP;
    if (!scan.is_array)
        places |= CX_IN_DIR;
    if (result == 0)
        result = sort_directory(&scan, "", places);
    cx_list_free(&scan.request);
    if (contents->ours.failed || contents->holders.failed || contents->theirs.failed) {
        errno = ENOMEM;
        return -1;
    }
    return result;
}

void cx_contents_free(struct cx_contents *contents)
{
    cx_list_free(&contents->ours);
    cx_list_free(&contents->holders);
    cx_list_free(&contents->theirs);
}
