/* Who has written $CLUSTRIX_RESULT while a stage ran? What the script has written there, as through
 * the stage's pipe or from the background, it will write again. */
#include "stage.h"

#include "base/directory.h"
#include "base/number.h"
#include "base/proc.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_of_script(const struct stage *stage, pid_t pid)
{
    struct cx_list variables = {0};
    cx_proc_variables(pid, &variables);
    const char *checkpoint = cx_fields_get(&variables, "CLUSTRIX_CHECKPOINT");
    bool is_its = checkpoint && strcmp(checkpoint, stage->scripts_checkpoint) == 0;
    cx_list_free(&variables);
    return is_its;
}

static bool script_has_it_open(const struct stage *stage)
{
    char path[PATH_MAX];
    struct cx_list pids = {0};
    bool has = false;
    cx_path(path, "%s/" CX_VALUE, stage->attempt_dir);
    /* A descriptor of ours is one of the command's too. */
    if (cx_file_exists(path) && !cx_proc_writes_to(getpid(), path))
        cx_directory_list("/proc", &pids);
    for (size_t i = 0; i < pids.count && !has; i++) {
        pid_t pid = (pid_t)cx_number(pids.items[i], INT32_MAX);
        has = pid > 0 && is_of_script(stage, pid) && cx_proc_writes_to(pid, path);
    }
    cx_list_free(&pids);
    return has;
}

static bool command_names_it(const struct stage *stage)
{
    struct cx_buffer text = {0};
    const char *path = getenv("CLUSTRIX_RESULT");
    for (char *const *word = stage->words; *word; word++) {
        cx_buffer_puts(&text, *word);
        /* To open a checkpoint is to claim it. */
        if (!strstr(*word, "/" CX_CHECKPOINTS "/"))
            cx_file_read(*word, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    }
    const char *names[] = {"CLUSTRIX_RESULT", path ? path : "CLUSTRIX_RESULT"};
    bool does = false;
    for (size_t i = 0; i < CX_COUNT(names); i++)
        does |= memmem(cx_buffer_text(&text), text.size, names[i], strlen(names[i])) != NULL;
    cx_buffer_free(&text);
    return does;
}

static int64_t count_appends(const struct stage *stage)
{
    return cx_stage_value_appends(stage->attempt_dir, cx_path_name(stage->scripts_checkpoint));
}

/* Changes with the value. */
static uint64_t find_version(const struct stage *stage)
{
    char path[PATH_MAX];
    struct stat status = {0};
    cx_path(path, "%s/" CX_VALUE, stage->attempt_dir);
    stat(path, &status);
    return (uint64_t)cx_nanoseconds(status.st_mtim) + (uint64_t)status.st_size + status.st_ino;
}

/* In this order here and in the reverse at the end, so that no writer slips through. */
void value_begin(struct stage *stage)
{
    stage->value_appends = count_appends(stage);
    if (script_has_it_open(stage))
        stage->value_appends = -1;
    stage->value_version = find_version(stage);
}

void value_end(struct stage *stage)
{
    stage->note.value_by = CX_VALUE_BY_STAGE;
    if (find_version(stage) == stage->value_version)
        stage->note.value_by = CX_VALUE_BY_SCRIPT;
    else if (script_has_it_open(stage) || count_appends(stage) != stage->value_appends)
        stage->note.value_by = command_names_it(stage) ? CX_VALUE_BY_BOTH : CX_VALUE_BY_SCRIPT;
}
