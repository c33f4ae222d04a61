/* Programs that a driver starts are in no journal. What shows of them is that their code is opened,
 * and, if they run for long enough, their processes. */
#include "resume/owner.h"

#include "base/number.h"
#include "base/proc.h"
#include "core/programs.h"
#include "format/workdir.h"
#include "os/tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_to_resume(const struct rerun *rerun, const struct note *note)
{
    return note_has(note, "driven") && note_is_of(note, rerun_resume(rerun));
}

void driven_take_command(struct ownership *ownership, const struct reader *command)
{
    /* A tool such as cksum opens a program's file too, and may stand in the other branch. */
    const char *name = command->words.items[0];
    bool may_drive = run_is_runner(name) || strchr(name, '/');
    for (size_t i = 0; i < ownership->driven_count; i++) {
        enum likeness likeness = note_likeness(ownership->driven[i].note, &command->words,
                                               command->source, ownership->rerun);
        ownership->driven[i].has_driver |=
            likeness == LIKE_ALTERNATIVE ? may_drive : likeness != LIKE_NOTHING;
    }
}

/* A script that is no shell's is itself the driver. */
static bool may_have_driver(const struct rerun *rerun, const struct driven *driven)
{
    char script[PATH_MAX];
    cx_path(script, "%s/" CX_SCRIPT, rerun->dir);
    return driven->has_driver || driven->watch < 0 || !note_has(driven->note, "driven") ||
           !cx_starts_shell(script);
}

void driven_take_start(struct ownership *ownership, struct driven *driven)
{
    driven->starts++;
    /* Another job on this node may have started it, so the checkpoint is the better sign. */
    bool is_to_open = is_to_resume(ownership->rerun, driven->note) &&
                      note_is(driven->note, "save", CX_SAVE_CHECKPOINT);
    if (!is_to_open && may_have_driver(ownership->rerun, driven))
        rerun_note_ran(ownership->rerun, driven->note);
}

static bool is_saved_below_driver(const struct rerun *rerun, const struct cx_list *words,
                                  size_t number)
{
    bool is_saved = false;
    for (size_t i = 0; i < rerun->programs.count && !is_saved; i++) {
        struct cx_list saved = {0};
        const struct note *note = &rerun->programs.items[i];
        for (size_t k = number; !is_saved && note_command(note, k, &saved); k++) {
            is_saved =
                note_is_of(note, &rerun->resume) && run_likeness(&saved, words, NULL) == LIKE_RUN;
            cx_list_free(&saved);
            if (number == 0)
                break;
        }
    }
    return is_saved;
}

static bool can_resume(const struct rerun *rerun, pid_t pid, const struct cx_list *words)
{
    char cwd[PATH_MAX];
    char path[PATH_MAX];
    cx_path(cwd, "/proc/%d/cwd", (int)pid);
    cx_path(path, "/proc/%d/exe", (int)pid);
    struct reader reader = {.words = *words, .cwd = cwd, .path = path, .source = (char *)"?"};
    enum kind kind = program_named(cx_path_name(words->items[0]))->kind;
    if (kind == KIND_PROGRAM || kind == KIND_SRUN)
        interest_judge(rerun, &reader);
    return reader.interest == INTEREST_RESUMES;
}

/* Appends the words of a program below `root` that can resume, unless the saved one runs too.
 * Returns whether that one does. */
static bool find_other(const struct rerun *rerun, pid_t root, struct cx_list *other)
{
    struct tree tree;
    bool has_saved = false;
    tree_list_below(&tree, root);
    for (int i = 0; i < tree.count && !has_saved; i++) {
        struct cx_list words = {0};
        if (tree.items[i].pid != getpid())
            cx_proc_arguments(tree.items[i].pid, &words);
        has_saved = words.count > 0 && is_saved_below_driver(rerun, &words, 0);
        if (!has_saved && words.count > 0 && other->count == 0 &&
            !is_saved_below_driver(rerun, &words, 1) &&
            can_resume(rerun, tree.items[i].pid, &words))
            *other = words;
        else
            cx_list_free(&words);
    }
    if (has_saved)
        cx_list_free(other);
    tree_free(&tree);
    return has_saved;
}

/* A driver that knows of the checkpoint may well look at it before it starts the program. */
static bool was_read_before_start(const struct ownership *ownership, const struct driven *driven,
                                  const struct reader *driver)
{
    return driven->reads == 1 && driven->has_been_preceded && ownership->opens > 1 && driver &&
           !driver->knows_resume;
}

/* A launcher's step is part of one program, and a wrapper starts only one. */
static bool has_driver_above(const struct note *step)
{
    bool has_driver = false;
    bool has_launcher = false;
    struct cx_list words = {0};
    for (size_t i = 1; note_command(step, i, &words); i++) {
        const struct program *above = program_named(cx_path_name(words.items[0]));
        has_launcher |= above->kind == KIND_LAUNCHER;
        has_driver |=
            above->script || (!kind_passes_status_on(above->kind) && above->kind != KIND_SHELL);
        cx_list_free(&words);
    }
    return has_driver && !has_launcher;
}

/* Every job starts srun, so the openings of its code tell nothing. Its ranks' own are counted. */
static void check_step(const struct ownership *ownership, const struct note *step,
                       const struct reader *driver)
{
    struct cx_list saved = {0};
    struct cx_list other = {0};
    int64_t nodes = cx_number(getenv("SLURM_JOB_NUM_NODES"), INT32_MAX);
    int64_t ranks = note_number(step, "ranks");
    int64_t ranks_here = nodes > 1 ? (ranks + nodes - 1) / nodes : ranks;
    bool is_running = find_other(ownership->rerun, (pid_t)driver->pid, &other);
    if (!is_running && other.count == 0 && ownership->opens > ranks_here)
        cx_list_add(&other, "OTHER-COMMAND");
    if (other.count > 0 && note_command(step, 0, &saved))
        owner_object(ownership->rerun, &saved, &other);
    cx_list_free(&saved);
    cx_list_free(&other);
}

/* With no note on the program that has saved, only the count of openings is left. */
static void check_unknown(const struct ownership *ownership, const struct reader *driver)
{
    static const char *const repeaters[] = {"xargs", "parallel", "make", NULL};
    int64_t ranks = cx_number(getenv("SLURM_NTASKS"), INT32_MAX);
    if (word_is_one_of(cx_path_name(driver->words.items[0]), repeaters) &&
        ownership->opens > (ranks > 1 ? ranks : 1) && rerun_is_blind(ownership->rerun))
        owner_object(ownership->rerun,
                     &(struct cx_list){.items = (char *[]){"COMMAND", NULL}, .count = 1},
                     &(struct cx_list){.items = (char *[]){"OTHER-COMMAND", NULL}, .count = 1});
}

void driven_take_open(struct ownership *ownership, const struct reader *driver)
{
    struct rerun *rerun = ownership->rerun;
    struct cx_list saved = {0};
    struct cx_list other = {0};
    if (driver)
        check_unknown(ownership, driver);
    for (size_t i = 0; i < rerun->programs.count && driver; i++) {
        const struct note *note = &rerun->programs.items[i];
        if (is_to_resume(rerun, note) && note_text(note, "srun")[0] &&
            note_number(note, "ranks") > 0 && !note_has(note, "maybe") && has_driver_above(note))
            check_step(ownership, note, driver);
    }
    for (size_t i = 0; i < ownership->driven_count && other.count == 0; i++) {
        struct driven *driven = &ownership->driven[i];
        if (!is_to_resume(rerun, driven->note))
            continue;
        driven->reads += driven->starts > 0;
        driven->starts = 0;
        driven->has_been_preceded |= driven->reads == 0;
        /* Several that were warned have each started, and the file is read for a second time. */
        bool is_second = saved.count > 0 && driven->reads > 0 && ownership->opens > 1;
        if (is_second)
            note_command(driven->note, 0, &other);
        if (is_second || saved.count > 0)
            continue;
        note_command(driven->note, 0, &saved);
        find_other(rerun, driver ? (pid_t)driver->pid : getppid(), &other);
        if (other.count == 0 &&
            (driven->reads > 1 || was_read_before_start(ownership, driven, driver)))
            cx_list_add(&other, "OTHER-COMMAND");
    }
    if (other.count > 0)
        owner_object(rerun, &saved, &other);
    cx_list_free(&saved);
    cx_list_free(&other);
}
