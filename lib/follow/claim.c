#include "follow/claim.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/number.h"
#include "base/proc.h"
#include "format/fields.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define CLAIM "%s/" CX_CLAIM

enum {
    LAPSE_SECONDS = 180, /* longer than one sbatch may take */
    PATIENCE_MS = 200000
};

static bool holder_has_died(const char *path)
{
    struct cx_list fields = {0};
    struct utsname host;
    struct cx_proc_stat process;
    cx_fields_read(path, 4096, &fields);
    const char *name = cx_fields_get(&fields, "host");
    int64_t pid = cx_number(cx_fields_get(&fields, "pid"), INT32_MAX);
    bool here = name && pid > 0 && uname(&host) == 0 && strcmp(name, host.nodename) == 0;
    cx_list_free(&fields);
    return here && ((kill((pid_t)pid, 0) < 0 && errno == ESRCH) ||
                    (cx_proc_stat((pid_t)pid, &process) == 0 && process.state == 'Z'));
}

bool cx_claim_is_held(const char *submission)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, CLAIM, submission);
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime < LAPSE_SECONDS &&
           !holder_has_died(path);
}

int cx_claim_take(const char *submission)
{
    char path[PATH_MAX];
    struct utsname host = {0};
    struct cx_buffer text = {0};
    uname(&host);
    cx_fields_put(&text, "host", host.nodename);
    cx_fields_put_number(&text, "pid", getpid());
    cx_path(path, CLAIM, submission);
    int64_t deadline = cx_monotonic_ms() + PATIENCE_MS;
    int result = 0;
    while ((result = cx_file_publish(path, text.data, text.size, 0600, CX_FILE_ONCE)) < 0 &&
           errno == EEXIST) {
        errno = EBUSY;
        if (cx_monotonic_ms() > deadline)
            break;
        cx_directory_refresh(submission);
        if (cx_claim_is_held(submission))
            cx_sleep_ms(cx_jitter(200));
        else if (cx_file_exists(path) && !cx_claim_is_held(submission) && unlink(path) < 0 &&
                 errno != ENOENT)
            break;
    }
    cx_buffer_free(&text);
    return result;
}

void cx_claim_renew(const char *submission)
{
    char path[PATH_MAX];
    cx_path(path, CLAIM, submission);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

void cx_claim_release(const char *submission)
{
    char path[PATH_MAX];
    cx_path(path, CLAIM, submission);
    unlink(path);
}
