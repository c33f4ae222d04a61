/* Which of the script's lines are running, and when the job first ran them. */
#include "resume/answers.h"

#include "core/shell/locate.h"
#include "format/lent.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/made.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void find_top(const struct rerun *rerun, struct lines *lines)
{
    struct cx_list stages = {0};
    int64_t start = rerun_last_start(rerun);
    int64_t first = INT64_MAX;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        cx_stage_note_free(&note);
        lines->are_known &= !cx_stage_is_claimed(rerun->attempt_dir, stages.items[i]);
        first = note.first_began > 0 && note.first_began < first ? note.first_began : first;
    }
    cx_list_free(&stages);
    lines->to = start < 0 ? -1 : start + CX_TICK_NS;
    if (lines->are_known && first < lines->to)
        lines->to = first;
}

void lines_find(const struct rerun *rerun, struct lines *lines)
{
    char claim[PATH_MAX];
    struct cx_stretch stretch;
    *lines = (struct lines){.are_known = true};
    if (!used_read_stretch(rerun, &stretch)) {
        find_top(rerun, lines);
        return;
    }
    cx_path(claim, "%s/" CX_STAGES "/%s", rerun->attempt_dir, stretch.stage);
    lines->reached = rerun_written_at(claim);
    lines->from = stretch.finished;
    lines->were_cut = stretch.end <= 0;
    lines->to = lines->were_cut ? rerun->journal.until : stretch.end;
    snprintf(lines->stage, sizeof lines->stage, "%s", stretch.stage);
}

bool lines_lead_to_work(const struct rerun *rerun)
{
    struct lines lines;
    lines_find(rerun, &lines);
    return rerun_is_repeating(rerun) && !lines.stage[0] && lines.are_known && lines.to >= 0 &&
           !rerun_is_blind(rerun);
}

bool lines_leave_behind(const struct rerun *rerun, const struct cx_list *words)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    while (at >= 0 && script->nodes[at].role != ROLE_BACKGROUND)
        at = script->nodes[at].parent;
    return at >= 0 && !syntax_runs(script, at, (const char *[]){"clustrix", NULL});
}

bool lines_say(struct cx_view text, const char *sign)
{
    return memmem(text.data, text.size, sign, strlen(sign));
}

bool lines_set_variable(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_view line = rerun_line_of(rerun, words);
    return fcntl(STDOUT_FILENO, F_GETPIPE_SZ) > 0 &&
           (lines_say(line, "=$(") || lines_say(line, "=\"$(") || lines_say(line, "=`"));
}

/* Whether it is a pipeline with || before it, or further on in its chain. */
static bool has_alternative(const struct syntax *script, int at)
{
    for (; at >= 0 && script->nodes[at].kind == NODE_PIPELINE; at = syntax_next(script, at))
        if (script->nodes[at].role == ROLE_AFTER_OR)
            return true;
    return false;
}

bool lines_test(const struct rerun *rerun, const struct cx_list *words)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    for (; at >= 0; at = script->nodes[at].parent)
        if (script->nodes[at].role == ROLE_CONDITION || has_alternative(script, at))
            return true;
    return false;
}

bool lines_wrote(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    struct cx_list stages = {0};
    cx_kept_name(&kept, rerun->dir, file);
    int64_t written = earlier_first_written(&kept, rerun_written_at(file));
    bool did = written >= rerun->journal.since && written <= rerun_last_start(rerun) + CX_TICK_NS &&
               !input_is_bookkeeping(rerun, file) && !cx_is_named_as_state(cx_path_name(file)) &&
               !rerun_is_save(rerun, file);
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && did; i++) {
        struct cx_stage_note note;
        cx_stage_note_read(rerun->dir, stages.items[i], &note);
        cx_stage_note_free(&note);
        int64_t finished = cx_stage_finished_at(rerun->dir, stages.items[i]);
        did = note.first_began <= 0 || written < note.first_began ||
              (finished >= 0 && written > finished);
    }
    cx_list_free(&stages);
    return did;
}

bool lines_carry_work(const struct rerun *rerun)
{
    struct cx_list stages = {0};
    bool do_carry = rerun->resume_path;
    cx_carried_list(rerun->dir, CX_CARRIED_STAGE, &stages);
    for (size_t i = 0; i < stages.count && !do_carry; i++)
        do_carry = !cx_stage_is_claimed(rerun->attempt_dir, stages.items[i]) &&
                   (cx_stage_state(rerun->dir, stages.items[i]) == CX_STAGE_FINISHED ||
                    rerun_stages_save(rerun, stages.items[i], NULL) >= 0);
    cx_list_free(&stages);
    for (size_t i = 0; i < rerun->programs.count && !do_carry; i++)
        do_carry = !note_has(&rerun->programs.items[i], "ran") &&
                   rerun_resumes(rerun, &rerun->programs.items[i]);
    return do_carry;
}

bool lines_may_name(const char *word, const char *file)
{
    char form[PATH_MAX];
    const char *name = cx_path_name(word);
    cx_path(form, "%.*s%s", (int)strcspn(name, (char[]){EXPANSION, '\0'}), name,
            strchr(name, EXPANSION) ? "*" : "");
    return fnmatch(form, cx_path_name(file), 0) == 0;
}
