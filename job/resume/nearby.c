/* The files in the job's directories, as far as they can be looked through in each attempt. */
#include "resume/inputs.h"

#include "base/directory.h"
#include "format/workdir.h"
#include "node/made.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOOKED_AT = 2000,
    MAX_DEPTH = 3,
    MAX_ROOTS = 8,
};

static void add_root(const struct rerun *rerun, const char *path, struct cx_list *roots)
{
    char real[PATH_MAX];
    if (roots->count < MAX_ROOTS && realpath(path, real) && !cx_list_has(roots, real) &&
        cx_made_identify(real) != cx_made_identify(rerun->dir))
        cx_list_add(roots, real);
}

/* The job's directory, those for its files in the work directory, and those of its last stages. */
static void list_roots(const struct rerun *rerun, const struct cx_list *first_pass,
                       struct cx_list *roots)
{
    char path[PATH_MAX];
    add_root(rerun, ".", roots);
    cx_path(path, "%s/" CX_OUT, rerun->dir);
    add_root(rerun, path, roots);
    cx_path(path, "%s/run", rerun->dir);
    add_root(rerun, path, roots);
    for (size_t i = first_pass->count; i > 0; i--)
        if (cx_field_value(first_pass->items[i - 1], "cwd"))
            add_root(rerun, cx_field_value(first_pass->items[i - 1], "cwd"), roots);
}

/* The nearest first, and nothing hidden: that is where tools keep their caches. */
void nearby_list(const struct rerun *rerun, const struct cx_list *first_pass, struct cx_list *files)
{
    char path[PATH_MAX];
    char jobs[PATH_MAX];
    struct cx_list directories = {0};
    int looked_at = 0;
    cx_path_parent(jobs, rerun->dir);
    list_roots(rerun, first_pass, &directories);
    for (size_t at = 0, depth = 1, end = directories.count;
         at < directories.count && looked_at < MAX_LOOKED_AT; at++) {
        struct cx_list names = {0};
        if (at == end) {
            end = directories.count;
            depth++;
        }
        cx_directory_list(directories.items[at], &names);
        for (size_t i = 0; i < names.count && looked_at++ < MAX_LOOKED_AT; i++) {
            struct stat status;
            cx_path(path, "%s/%s", directories.items[at], names.items[i]);
            if (names.items[i][0] == '.' || lstat(path, &status) < 0)
                continue;
            if (S_ISREG(status.st_mode))
                cx_list_add(files, path);
            else if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH && strcmp(path, jobs) != 0 &&
                     strcmp(path, rerun->dir) != 0 && !cx_list_has(&directories, path))
                cx_list_add(&directories, path);
        }
        cx_list_free(&names);
    }
    cx_list_free(&directories);
}
