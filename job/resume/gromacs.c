/* mdrun counts -nsteps from its checkpoint, so a run that resumes would be too long. */
#include "resume/restore.h"

#include "core/programs.h"
#include "format/marks.h"
#include "format/stage.h"

#include <string.h>

/* A script that works out the steps that remain knows this. */
static bool had_other_steps(const struct note *program, const char *steps)
{
    struct cx_list saved = {0};
    const char *before =
        program && note_command(program, 0, &saved) ? program_option(&saved, "-nsteps") : steps;
    bool had_other = !before || strcmp(before, steps) != 0;
    cx_list_free(&saved);
    return had_other;
}

void gromacs_check(const struct rerun *rerun, const struct cx_list *words,
                   const struct note *program)
{
    char owner[CX_OWNER_LIMIT + 1];
    struct stat status;
    struct cx_buffer state = {0};
    const char *steps = cx_list_has(words, "mdrun") ? program_option(words, "-nsteps") : NULL;
    rerun_owner_of(words, owner);
    bool is_skipped = run_stage(words) && cx_stage_state(rerun->dir, owner) != CX_STAGE_UNFINISHED;
    if (!steps || !steps[0] || is_skipped || had_other_steps(program, steps))
        return;
    program_named("gmx")->find_state(words, &state);
    if (stat(cx_buffer_text(&state), &status) == 0 &&
        (program || cx_journal_is_earlier(&rerun->journal, &status)))
        cx_object(rerun->attempt_dir,
                  "mdrun would add its -nsteps %.20s to the steps that %.500s has already. Take "
                  "that option out, put the total into the run's .tpr file, as with `gmx "
                  "convert-tpr -nsteps %.20s`, and retry with --script.",
                  steps, state.data, steps);
    cx_buffer_free(&state);
}
