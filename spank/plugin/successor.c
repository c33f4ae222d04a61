/* Notices a script that submits itself, so that its job is not requeued as well. Runs as the user.
 */
#include "plugin/plugin.h"

#include "format/marks.h"
#include "format/workdir.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SCRIPT_LIMIT = 4 << 20
};

static struct {
    char own_name[NAME_MAX + 1]; /* of the job in which sbatch runs */
    char attempt[PATH_MAX];
    enum cx_mark mark;
} successor;

void successor_begin(void)
{
    const char *name = getenv("SLURM_JOB_NAME");
    snprintf(successor.own_name, sizeof successor.own_name, "%s", name ? name : "");
}

/* sbatch has just parsed its command line, so getopt's index still points at the script. */
static void find_script(char path[PATH_MAX])
{
    struct cx_buffer line = {0};
    size_t at = 0;
    cx_file_read("/proc/self/cmdline", 0, 8 << 20, &line);
    for (int i = 0; i < optind && at < line.size; i++)
        at += strlen(line.data + at) + 1;
    cx_path(path, "%s", at < line.size ? line.data + at : "/proc/self/fd/0");
    cx_buffer_free(&line);
}

static bool is_same_script(const char *dir)
{
    char path[PATH_MAX];
    struct cx_buffer ours = {0};
    struct cx_buffer theirs = {0};
    find_script(path);
    int result = cx_file_read(path, CX_FILE_FOLLOW, SCRIPT_LIMIT, &theirs);
    cx_path(path, "%s/" CX_SCRIPT, dir);
    bool same = result == 0 && cx_file_read(path, CX_FILE_FOLLOW, SCRIPT_LIMIT, &ours) == 0 &&
                strcmp(cx_buffer_text(&ours), cx_buffer_text(&theirs)) == 0;
    cx_buffer_free(&ours);
    cx_buffer_free(&theirs);
    return same;
}

/* A trap may also submit a copy that has been edited since, or has its settings filled in. */
static bool is_namesake_after_warning(void)
{
    char path[PATH_MAX];
    const char *ours = successor.own_name;
    char *theirs = host_option_if_set("job-name");
    find_script(path);
    bool same =
        strcmp(ours, "wrap") != 0 && strcmp(ours, theirs ? theirs : cx_path_name(path)) == 0;
    free(theirs);
    return same && cx_marks_interrupted(cx_marks_read(successor.attempt));
}

static enum cx_mark mark_for_dependency(void)
{
    char *dependency = host_option_if_set("dependency");
    enum cx_mark mark = CX_MARK_SUCCESSOR;
    if (dependency && strstr(dependency, "afternotok"))
        mark = CX_MARK_SUCCESSOR_AFTER_FAILURE;
    else if (dependency && strstr(dependency, "afterok"))
        mark = CX_MARK_SUCCESSOR_AFTER_SUCCESS;
    free(dependency);
    return mark;
}

static void note_if_submitted(int status, void *data)
{
    (void)data;
    if (status == 0)
        cx_mark_set(successor.attempt, successor.mark);
}

void successor_watch(void)
{
    char dir[PATH_MAX];
    char *test_only = host_option_if_set("test-only");
    bool submits = host_is_sbatch() && !test_only && !options_request()->show;
    free(test_only);
    if (!submits || !inside_attempt(successor.attempt, dir))
        return;
    if (!is_same_script(dir) && !is_namesake_after_warning())
        return;
    successor.mark = mark_for_dependency();
    on_exit(note_if_submitted, NULL);
}
