/* Whether the notes of earlier attempts are about a command that is starting. */
#include "resume/begin.h"

#include "core/filters.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/watch.h"

#include <stdlib.h>
#include <string.h>

bool start_is_of_other_stage(const struct start *start, const struct note *note)
{
    char owner[CX_OWNER_LIMIT + 1];
    const char *stage = note_text(note, "stage");
    rerun_owner_of(start->words, owner);
    return stage[0] && owner[0] && !note_has(note, "old") && !cx_stage_is_within(stage, owner);
}

/* The words of an srun have those of its task in them too. */
bool start_is_run_of(const struct start *start, const struct note *program)
{
    bool is_in_task = getenv(CX_TASK_VARIABLE) != NULL;
    return note_is(program, "task", "0") == is_in_task &&
           !start_is_of_other_stage(start, program) &&
           note_likeness(program, start->words, start->source, start->rerun) == LIKE_RUN;
}

/* Each attempt has had an srun of its own. */
bool start_is_step_of(const struct start *start, const struct note *of_task)
{
    const struct notes *programs = &start->rerun->programs;
    for (const struct note *at = programs->items; at < programs->items + programs->count; at++)
        if (note_is(of_task, "srun", note_text(at, "srun")) && start_is_run_of(start, at))
            return true;
    return false;
}

bool start_is_writer(const struct start *start, const struct note *stream)
{
    struct cx_list saved = {0};
    /* A filter is known by all its words, since `cat` is not `cat header`. */
    bool is_filter = note_command(stream, 0, &saved) && filter_of_command(&saved) != FILTER_NONE &&
                     run_likeness(&saved, start->words, NULL) != LIKE_NOTHING;
    bool has_as_many = saved.count == start->words->count;
    cx_list_free(&saved);
    return note_likeness(stream, start->words, start->source, start->rerun) == LIKE_RUN &&
           (!is_filter || has_as_many) && !start_is_of_other_stage(start, stream);
}

bool start_appends_somewhere(const struct start *start)
{
    struct cx_buffer text = {0};
    cx_file_read(start->source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    bool appends =
        strstr(cx_buffer_text(&start->rerun->text), ">>") || strstr(cx_buffer_text(&text), ">>");
    cx_buffer_free(&text);
    return appends;
}

bool start_has_watched_shells(const struct start *start)
{
    bool is_in_step = false;
    for (size_t i = 0; i < start->words->count; i++) {
        const char *word = start->words->items[i];
        if (is_in_step && cx_starts_shell(word))
            return true;
        is_in_step |= strcmp(cx_path_name(word), "srun") == 0;
    }
    return false;
}
