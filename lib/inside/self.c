/* What a program can do for the job that it is part of. None of it talks to Slurm. */
#include "inside/self.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"
#include "format/marks.h"
#include "format/record.h"
#include "format/spec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SYSTEM(self, ...) cx_report((self)->context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, __VA_ARGS__)

enum {
    LOOK_MS = 100,
    REFRESH_MS = 1000,
    ERROR_FIELD_LIMIT = 48 << 10 /* three of them fit CX_ERROR_LIMIT, however they are escaped */
};

static void take_variable(char path[PATH_MAX], const char *name)
{
    const char *value = getenv(name);
    cx_path(path, "%s", value ? value : "");
}

int clustrix_self_open(struct clustrix *context, struct clustrix_self **self)
{
    struct cx_checkpoint own;
    const char *dir = getenv("CLUSTRIX_DIR");
    const char *checkpoint = getenv("CLUSTRIX_CHECKPOINT");
    const char *keep = getenv("CLUSTRIX_KEEP");
    *self = NULL;
    if (!dir || !dir[0] || !checkpoint || !cx_checkpoint_parse(cx_path_name(checkpoint), &own))
        return cx_report(context, CLUSTRIX_MISSING, CX_REASON_NOT_IN_JOB,
                         "this is not inside a job of sbatch --clustrix: $CLUSTRIX_DIR and "
                         "$CLUSTRIX_CHECKPOINT are not as that sets them");
    struct clustrix_self *new = calloc(1, sizeof *new);
    if (!new)
        return cx_out_of_memory(context);
    new->context = context;
    new->own = own;
    new->keep = cx_number(keep, CX_KEEP_ALL) > 0 ? cx_number(keep, CX_KEEP_ALL) : CX_KEEP_ALL;
    take_variable(new->dir, "CLUSTRIX_DIR");
    take_variable(new->stop, "CLUSTRIX_STOP");
    take_variable(new->done, "CLUSTRIX_DONE");
    take_variable(new->resume, "CLUSTRIX_RESUME");
    cx_attempt_path(new->attempt_dir, dir, own.attempt);
    if (!new->stop[0])
        cx_mark_path(new->stop, new->attempt_dir, CX_MARK_STOP);
    if (!new->done[0])
        cx_mark_path(new->done, new->attempt_dir, CX_MARK_DONE);
    *self = new;
    return CLUSTRIX_OK;
}

void clustrix_self_free(struct clustrix_self *self)
{
    if (self && self->has_asked) {
        cx_fd_close(self->listener);
        cx_mark_cache_close(&self->cache);
    }
    free(self);
}

static void begin_listening(struct clustrix_self *self)
{
    self->has_asked = true;
    self->listener = memfd_create(CX_LISTENER, MFD_CLOEXEC);
    cx_mark_cache_open(&self->cache, -1, self->dir, self->own.job, self->own.attempt);
}

/* While a shepherd on this node sees no warning, a thousand ranks need not ask the file server. */
static bool is_quiet(struct clustrix_self *self, int64_t now)
{
    const int warnings = 1 << CX_MARK_WARN | 1 << CX_MARK_WARNED | 1 << CX_MARK_STOP;
    bool is_stale = now > self->cache.page->read_ms + CX_MARKS_IDLE_MS + REFRESH_MS;
    if (is_stale && now >= self->next_refresh)
        cx_mark_cache_follow(&self->cache);
    const struct cx_mark_page *page = self->cache.page;
    return page->read_ms > 0 && now <= page->read_ms + CX_MARKS_IDLE_MS + REFRESH_MS &&
           !(page->marks & warnings);
}

static bool sees_stop_file(struct clustrix_self *self, int64_t now)
{
    if (now >= self->next_refresh) {
        cx_directory_refresh(self->attempt_dir);
        self->next_refresh = now + REFRESH_MS;
    }
    return cx_file_exists(self->stop);
}

int clustrix_self_stop_requested(struct clustrix_self *self)
{
    if (!self || self->stopping)
        return self != NULL;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    int64_t now = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (now < self->next_look)
        return 0;
    int saved = errno;
    self->next_look = now + LOOK_MS;
    if (!self->has_asked)
        begin_listening(self);
    self->stopping = !is_quiet(self, now) && sees_stop_file(self, now);
    errno = saved;
    return self->stopping;
}

int clustrix_self_done(struct clustrix_self *self)
{
    /* It may be a file of the user's, which must keep its contents. */
    int fd = open(self->done, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0 ? errno != EISDIR : close(fd) < 0)
        return SYSTEM(self, "cannot create %s: %m", self->done);
    return CLUSTRIX_OK;
}

const char *clustrix_self_resume_path(const struct clustrix_self *self)
{
    if (!self)
        return NULL;
    const char *path = self->stage.own.owner[0] ? self->stage.resume : self->resume;
    return path[0] ? path : NULL;
}

int clustrix_self_latest_checkpoint(struct clustrix_self *self, char **path)
{
    char newest[PATH_MAX];
    struct cx_checkpoints list;
    *path = NULL;
    if (cx_checkpoints_list(self->dir, self->own.job, &list) < 0)
        return SYSTEM(self, "cannot list the checkpoints in %s: %m", self->dir);
    const struct cx_checkpoint *found = cx_checkpoints_newest(&list, cx_self_owner(self)->owner);
    if (found)
        cx_path(newest, "%s/" CX_CHECKPOINTS "/%s", self->dir, found->name);
    cx_checkpoints_free(&list);
    return found ? cx_hand_over_copy(self->context, newest, path)
                 : cx_report(self->context, CLUSTRIX_MISSING, CX_REASON_NO_CHECKPOINT,
                             "there is no whole checkpoint in %s", self->dir);
}

int clustrix_self_draft_checkpoint(struct clustrix_self *self, char **path)
{
    char own[PATH_MAX];
    char draft[PATH_MAX];
    *path = NULL;
    cx_checkpoint_path(own, self->dir, cx_self_owner(self)->owner, self->own.job,
                       self->own.attempt);
    if (cx_path_temporary(draft, own) < 0)
        return SYSTEM(self, "cannot make up a name beside %s: %m", own);
    return cx_hand_over_copy(self->context, draft, path);
}

int clustrix_self_commit_checkpoint(struct clustrix_self *self, const char *draft, char **path)
{
    char committed[PATH_MAX];
    struct cx_error error;
    if (path)
        *path = NULL;
    if (cx_checkpoint_commit(self->dir, cx_self_owner(self), self->keep, draft, committed, &error) <
        0)
        return cx_report(self->context, CLUSTRIX_SYSTEM,
                         errno == ESTALE ? CX_REASON_SUPERSEDED : CX_REASON_SYSTEM, "%s",
                         error.message);
    return path ? cx_hand_over_copy(self->context, committed, path) : CLUSTRIX_OK;
}

int clustrix_self_set_value(struct clustrix_self *self, const void *bytes, size_t size)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_VALUE, self->attempt_dir);
    if (cx_file_publish(path, bytes, size, 0600, CX_FILE_DURABLE) < 0)
        return SYSTEM(self, "cannot write the value to %s: %m", path);
    return CLUSTRIX_OK;
}

int clustrix_self_report_error(struct clustrix_self *self, const char *type, const char *message,
                               const char *traceback)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cJSON *json = cJSON_CreateObject();
    cx_json_put_abridged(json, "type", type, ERROR_FIELD_LIMIT);
    cx_json_put_abridged(json, "message", message, ERROR_FIELD_LIMIT);
    cx_json_put_abridged(json, "traceback", traceback, ERROR_FIELD_LIMIT);
    cx_json_print(json, false, &text);
    cJSON_Delete(json);
    cx_path(path, "%s/" CX_REPORTED_ERROR, self->attempt_dir);
    int code = text.failed ? cx_out_of_memory(self->context) : CLUSTRIX_OK;
    if (code == CLUSTRIX_OK &&
        cx_file_publish(path, text.data, text.size, 0600, CX_FILE_ONCE | CX_FILE_DURABLE) < 0 &&
        errno != EEXIST)
        code = SYSTEM(self, "cannot write the error to %s: %m", path);
    cx_buffer_free(&text);
    return code;
}
