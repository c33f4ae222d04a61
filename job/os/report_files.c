#include "os/report_files.h"

#include "base/directory.h"
#include "format/workdir.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    TEXT_LIMIT = 4096
};

int report_file_update(struct report_file *file, const char *attempt, const char *text)
{
    char path[PATH_MAX];
    struct cx_buffer name = {0};
    bool is_new = !file->path[0];
    cx_path(path, "%s/" CX_TASKS, attempt);
    if (is_new && mkdir(path, 0700) < 0 && errno != EEXIST)
        return -1;
    report_format(&file->report, &name);
    cx_path(path, "%s/" CX_TASKS "/%s", attempt, cx_buffer_text(&name));
    cx_buffer_free(&name);
    if (is_new && !text)
        text = "";
    if (text && cx_file_publish(is_new ? path : file->path, text, strlen(text), 0600, 0) < 0)
        return -1;
    bool is_renamed = !is_new && strcmp(file->path, path) != 0;
    if (is_renamed && rename(file->path, path) < 0 && !cx_file_exists(path))
        return -1;
    return cx_path(file->path, "%s", path);
}

bool report_file_is_gone(const struct report_file *file)
{
    char parent[PATH_MAX];
    cx_path_parent(parent, file->path);
    cx_directory_refresh(parent);
    return !cx_file_exists(file->path) && errno == ENOENT;
}

int failed_rank_path(char path[PATH_MAX], const char *attempt, const char *srun)
{
    return cx_path(path, "%s/" CX_TASKS "/%s" CX_FAILED_RANK_SUFFIX, attempt, srun);
}

static int list(const char *attempt, struct cx_list *names)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_TASKS, attempt);
    return cx_directory_list(path, names) < 0 && errno != ENOENT ? -1 : 0;
}

int report_files_count(const char *attempt, const struct cx_list *sruns, struct reports *reports)
{
    struct cx_list names = {0};
    int result = list(attempt, &names);
    *reports = reports_count(&names, sruns);
    cx_list_free(&names);
    return result;
}

void report_files_read(const char *attempt, const struct cx_list *writers_of, struct cx_list *texts,
                       size_t most)
{
    struct cx_list names = {0};
    list(attempt, &names);
    cx_list_sort(&names);
    for (size_t i = 0; i < names.count && texts->count < most; i++) {
        char path[PATH_MAX];
        struct report report;
        struct cx_buffer text = {0};
        if (!report_parse(names.items[i], &report))
            continue;
        bool is_wanted = writers_of
                             ? report.rest == REST_WRITING && cx_list_has(writers_of, report.srun)
                             : report.part != PART_NONE;
        cx_path(path, "%s/" CX_TASKS "/%s", attempt, names.items[i]);
        if (is_wanted && cx_file_read(path, 0, TEXT_LIMIT, &text) == 0 && text.size > 0)
            cx_list_add(texts, text.data);
        cx_buffer_free(&text);
    }
    cx_list_free(&names);
}

void report_files_dismiss(const char *attempt)
{
    struct cx_list names = {0};
    list(attempt, &names);
    for (size_t i = 0; i < names.count; i++) {
        char path[PATH_MAX];
        struct report report;
        cx_path(path, "%s/" CX_TASKS "/%s", attempt, names.items[i]);
        if (report_parse(names.items[i], &report) && report.part == PART_EXITED)
            unlink(path);
    }
    cx_list_free(&names);
}
