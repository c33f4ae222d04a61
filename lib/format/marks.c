#include "format/marks.h"

#include "base/directory.h"
#include "format/workdir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const names[] = {
    [CX_MARK_WARN] = "warn",
    [CX_MARK_WARNED] = "warned",
    [CX_MARK_HELD] = "held",
    [CX_MARK_STOP] = "stop",
    [CX_MARK_DONE] = "done",
    [CX_MARK_RELEASED] = "released",
    [CX_MARK_CLOSED] = CX_CLOSED,
    [CX_MARK_ENDED] = "ended",
    [CX_MARK_ORDERLY] = "orderly",
    [CX_MARK_WAKE] = "ring",
    [CX_MARK_TERMINATED] = "terminated",
    [CX_MARK_STEPS] = "steps",
    [CX_MARK_LOST_HOST] = "lost-host",
    [CX_MARK_LOST_CONTROLLER] = "lost-controller",
    [CX_MARK_STEP_REFUSED] = "step-refused",
    [CX_MARK_STEP_OOM] = "step-oom",
    [CX_MARK_SUCCESSOR] = "successor",
    [CX_MARK_SUCCESSOR_AFTER_SUCCESS] = "successor-after-success",
    [CX_MARK_SUCCESSOR_AFTER_FAILURE] = "successor-after-failure",
    [CX_MARK_OWN_STOP] = "own-stop",
    [CX_MARK_WROTE] = "wrote",
    [CX_MARK_SEARCHED] = "searched",
    [CX_MARK_LOCAL] = "local",
    [CX_MARK_PERIODIC] = "periodic",
    [CX_MARK_OPENED] = "opened",
    [CX_MARK_RESUMED] = "resumed",
    [CX_MARK_OBJECTION] = CX_OBJECTION,
    [CX_MARK_EXITS] = CX_EXITS,
    [CX_MARK_FAILURES] = CX_FAILURES,
    [CX_MARK_TASKS] = CX_TASKS,
};

int cx_mark_path(char path[PATH_MAX], const char *attempt, enum cx_mark mark)
{
    return cx_path(path, "%s/%s", attempt, names[mark]);
}

int cx_mark_set(const char *attempt, enum cx_mark mark)
{
    char path[PATH_MAX];
    cx_mark_path(path, attempt, mark);
    if (cx_file_exists(path)) /* spares the file server when a thousand tasks set one mark */
        return 0;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? 0 : -1;
    return close(fd);
}

void cx_mark_clear(const char *attempt, enum cx_mark mark)
{
    char path[PATH_MAX];
    cx_mark_path(path, attempt, mark);
    unlink(path);
}

int cx_marks_set(const char *attempt, int marks)
{
    int result = 0;
    for (enum cx_mark mark = 0; mark < CX_COUNT(names); mark++)
        if (cx_marked(marks, mark) && cx_mark_set(attempt, mark) < 0)
            result = -1;
    return result;
}

void cx_marks_clear(const char *attempt, int marks)
{
    for (enum cx_mark mark = 0; mark < CX_COUNT(names); mark++)
        if (cx_marked(marks, mark))
            cx_mark_clear(attempt, mark);
}

int cx_marks_read(const char *attempt)
{
    struct cx_list found = {0};
    int marks = cx_directory_list(attempt, &found);
    for (size_t i = 0; marks >= 0 && i < CX_COUNT(names); i++)
        if (cx_list_has(&found, names[i]))
            marks |= 1 << i;
    cx_list_free(&found);
    return marks;
}

enum cx_successor cx_marks_successor(int marks)
{
    if (cx_marked(marks, CX_MARK_SUCCESSOR))
        return CX_SUCCESSOR_ALWAYS;
    if (cx_marked(marks, CX_MARK_SUCCESSOR_AFTER_SUCCESS))
        return CX_SUCCESSOR_AFTER_SUCCESS;
    return cx_marked(marks, CX_MARK_SUCCESSOR_AFTER_FAILURE) ? CX_SUCCESSOR_AFTER_FAILURE
                                                             : CX_SUCCESSOR_NONE;
}

bool cx_marks_interrupted(int marks)
{
    return marks < 0 || cx_marked(marks, CX_MARK_TERMINATED) ||
           cx_marked(marks, CX_MARK_OBJECTION) ||
           (cx_marked(marks, CX_MARK_WARNED) && !cx_marked(marks, CX_MARK_RELEASED));
}

int cx_object(const char *attempt, const char *format, ...)
{
    char path[PATH_MAX];
    char sentence[CX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    cx_mark_path(path, attempt, CX_MARK_OBJECTION);
    if (cx_file_publish(path, sentence, strlen(sentence), 0600, CX_FILE_ONCE) == 0)
        return 0;
    return cx_mark_set(attempt, CX_MARK_OBJECTION); /* a full disk may still take an empty file */
}

int cx_failure_path(char path[PATH_MAX], const char *attempt, int number)
{
    return cx_path(path, "%s/" CX_FAILURES "/%d", attempt, number);
}

int cx_failure_add(const char *attempt, const struct cx_buffer *fields)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_FAILURES, attempt);
    if (fields->failed || (mkdir(path, 0700) < 0 && errno != EEXIST))
        return -1;
    for (int number = 0; number < CX_FAILURES_KEPT; number++) {
        cx_failure_path(path, attempt, number);
        if (cx_file_exists(path))
            continue;
        if (cx_file_publish(path, fields->data, fields->size, 0600, CX_FILE_ONCE) == 0)
            return 0;
        if (errno != EEXIST)
            return -1;
    }
    return 0;
}
