/* A stage's own $CLUSTRIX_CHECKPOINT and $CLUSTRIX_RESUME. */
#include "stage.h"

#include "base/proc.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "node/handing.h"
#include "node/launch.h"
#include "node/watch.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_SHELLS = 16
};

/* The job's script, and those that have run us. Bash and dash keep theirs open, but a subshell does
 * not. */
static void read_scripts(const struct stage *stage, struct cx_buffer *text)
{
    static const int descriptors[] = {255, 10};
    char path[PATH_MAX];
    struct cx_proc_stat above = {.parent = getppid()};
    cx_path(path, "%s/" CX_SCRIPT, stage->dir);
    cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
    for (int shells = 0; shells < MAX_SHELLS && cx_proc_stat(above.parent, &above) == 0; shells++) {
        struct cx_list words = {0};
        cx_proc_arguments(above.pid, &words);
        if (words.count > 2 && cx_is_shell(words.items[0]) && strcmp(words.items[1], "-c") == 0)
            cx_buffer_printf(text, "\n%s", words.items[2]);
        cx_list_free(&words);
        for (size_t i = 0; i < CX_COUNT(descriptors); i++) {
            struct stat link;
            cx_path(path, "/proc/%d/fd/%d", (int)above.pid, descriptors[i]);
            cx_buffer_puts(text, "\n");
            if (lstat(path, &link) == 0 && !(link.st_mode & S_IWUSR))
                cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
        }
    }
}

/* Whether the script's checkpoint is really this stage's: it is of format 1, or the script wrote it
 * for the stage's program when that was warned. */
static bool is_adoptable(const struct stage *stage, const struct cx_checkpoint *checkpoint)
{
    struct cx_list stop = {0};
    int marks = cx_marks_read(stage->attempt_dir);
    if (checkpoint->owner[0] || marks < 0 || cx_marked(marks, CX_MARK_RESUMED))
        return false;
    if (cx_resume_is_unowned(stage->dir, stage->own.job, checkpoint))
        return stage->note.bare_finished <= 0 && !cx_resume_predates_stage(stage->dir, checkpoint);
    cx_carried_read(stage->dir, CX_CARRIED_WARNED, stage->own.owner, &stop);
    bool is_of_stop = checkpoint->number < 0 && cx_fields_number(&stop, "alone") == 1 &&
                      checkpoint->job == cx_fields_number(&stop, "job") &&
                      checkpoint->attempt == cx_fields_number(&stop, "attempt");
    cx_list_free(&stop);
    return is_of_stop;
}

static bool adopts(const struct stage *stage, const struct cx_checkpoints *list)
{
    const struct cx_checkpoint *scripts = cx_checkpoints_newest(list, "");
    const struct cx_checkpoint *own = cx_checkpoints_newest(list, stage->own.owner);
    bool is_newer = scripts &&
                    (!own || own->job != scripts->job || own->attempt != scripts->attempt) &&
                    (!own || own < scripts);
    return is_newer && is_adoptable(stage, scripts) &&
           cx_resume_adopt(stage->dir, scripts, stage->own.owner) == 0;
}

static int choose_resume(struct stage *stage, char path[PATH_MAX])
{
    struct cx_checkpoints list;
    int result = cx_checkpoints_list(stage->dir, stage->own.job, &list);
    if (result == 0 && adopts(stage, &list)) {
        cx_checkpoints_free(&list);
        result = cx_checkpoints_list(stage->dir, stage->own.job, &list);
    }
    if (result < 0) {
        cli_complain("cannot list the checkpoints in %s: %m", stage->dir);
        return -1;
    }
    const struct cx_checkpoint *resume = cx_resume_choose(stage->dir, &list, &stage->own);
    path[0] = '\0';
    if (resume) {
        stage->resume = *resume;
        cx_path(path, "%s/" CX_CHECKPOINTS "/%s", stage->dir, resume->name);
        output_say(stage, "resuming from %s, in stage %s", path, stage->name);
    }
    cx_checkpoints_free(&list);
    return 0;
}

/* From these, the tasks of an srun get the job's variables where --export has left them out. */
static void renew_step_variable(const struct cx_handing *handing)
{
    struct cx_list fields = {0};
    struct cx_buffer text = {0};
    const char *value = getenv(CX_STEP_VARIABLE);
    if (value && cx_fields_parse_packed(value, &fields) == 0) {
        for (size_t i = 0; i < fields.count; i++)
            if (!cx_starts_with(fields.items[i], "variable=CLUSTRIX_CHECKPOINT=") &&
                !cx_starts_with(fields.items[i], "variable=CLUSTRIX_RESUME="))
                cx_fields_put_all(&text, &(struct cx_list){.items = fields.items + i, .count = 1});
        cx_list_free(&fields);
        cx_list_printf(&fields, "CLUSTRIX_CHECKPOINT=%s", handing->own_checkpoint);
        if (handing->own_resume[0])
            cx_list_printf(&fields, "CLUSTRIX_RESUME=%s", handing->own_resume);
        cx_fields_put_list(&text, "variable", &fields);
        cx_fields_pack(&text);
        if (text.failed || setenv(CX_STEP_VARIABLE, text.data, 1) < 0)
            cli_out_of_memory();
    }
    cx_list_free(&fields);
    cx_buffer_free(&text);
}

/* The script may have copied the paths into variables of its own. */
static void set_variables(const struct cx_handing *handing)
{
    struct cx_list changed = {0};
    for (char **entry = environ; *entry; entry++) {
        struct cx_buffer exchanged = {0};
        cx_handing_exchange(handing, *entry, &exchanged);
        if (!cx_starts_with(*entry, "SLURM_CLUSTRIX_") &&
            strcmp(cx_buffer_text(&exchanged), *entry) != 0)
            cx_list_adopt(&changed, cx_buffer_take(&exchanged));
        cx_buffer_free(&exchanged);
    }
    renew_step_variable(handing);
    if (handing->own_resume[0])
        cx_list_printf(&changed, "CLUSTRIX_RESUME=%s", handing->own_resume);
    for (size_t i = 0; i < changed.count; i++) {
        char *equals = strchr(changed.items[i], '=');
        if (equals) {
            *equals = '\0';
            changed.failed |= setenv(changed.items[i], equals + 1, 1) < 0;
        }
    }
    if (!handing->own_resume[0])
        unsetenv("CLUSTRIX_RESUME");
    if (changed.failed)
        cli_out_of_memory();
    cx_list_free(&changed);
}

int resume_prepare(struct stage *stage, struct cx_list *words)
{
    char *const *given = stage->words;
    char paths[4][PATH_MAX];
    struct cx_buffer scripts = {0};
    const char *resume = getenv("CLUSTRIX_RESUME");
    cx_path(paths[0], "%s", getenv("CLUSTRIX_CHECKPOINT"));
    cx_path(paths[1], "%s", resume ? resume : "");
    cx_checkpoint_path(paths[2], stage->dir, stage->own.owner, stage->own.job, stage->own.attempt);
    if (choose_resume(stage, paths[3]) < 0)
        return -1;
    read_scripts(stage, &scripts);
    struct cx_handing handing = {cx_buffer_text(&scripts), paths[0], paths[1], paths[2], paths[3]};
    stage->note.is_handed = cx_handing_is_needed(&handing, given);
    int result = cx_handing_command(&handing, given, words);
    if (result < 0)
        cx_object(
            stage->attempt_dir,
            "The command line of stage %s is made for %s, which is not its own checkpoint. Let "
            "the stage expand the variable: clustrix stage %s -- sh -c 'COMMAND "
            "${CLUSTRIX_RESUME:+--resume \"$CLUSTRIX_RESUME\"}'.",
            stage->name, cx_path_name(paths[1]), stage->name);
    if (words->failed)
        cli_out_of_memory();
    set_variables(&handing);
    cx_buffer_free(&scripts);
    return result;
}
