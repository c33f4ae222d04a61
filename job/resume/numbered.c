/* A script that takes the first free one of run-1, run-2, ... finds its own half-done work on a
 * rerun, and would go on under the next number. */
#include "resume/answers.h"

#include "base/number.h"
#include "base/text.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "format/stage.h"
#include "format/workdir.h"
#include "node/made.h"
#include "watch/watch.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum {
    MAX_DIGITS = 6
};

/* The start of a path, up to a name with a number in it. */
struct numbered {
    char now[PATH_MAX];    /* is new */
    char before[PATH_MAX]; /* is of an earlier attempt, and has the number before, or none */
};

/* A program may be given only the start of its files' names. */
static void find_file(const char *start, char path[PATH_MAX])
{
    glob_t found = {0};
    cx_path(path, "%s.*", start);
    bool is_start = !cx_file_exists(start) && glob(path, 0, NULL, &found) == 0;
    cx_path(path, "%s", is_start ? found.gl_pathv[0] : start);
    globfree(&found);
}

static bool is_of_job(const struct rerun *rerun, const char *start)
{
    char path[PATH_MAX];
    find_file(start, path);
    return rerun_has_made(rerun, path);
}

static bool is_new(const struct rerun *rerun, const char *start)
{
    char path[PATH_MAX];
    find_file(start, path);
    return !cx_file_exists(path) || rerun_made_at(path) >= rerun->journal.until;
}

static bool find_before(const struct rerun *rerun, struct numbered *name, int at, int size)
{
    const char *rest = name->now + at + size;
    long number = strtol(name->now + at, NULL, 10);
    const int widths[] = {size, 0};
    /* A retry may well be the next job. */
    bool is_job = number == cx_number(getenv("SLURM_JOB_ID"), UINT32_MAX) &&
                  strstr(cx_buffer_text(&rerun->text), "SLURM_JOB");
    if (size > MAX_DIGITS || number == 0 || is_job)
        return false;
    for (size_t i = 0; i < CX_COUNT(widths); i++) {
        cx_path(name->before, "%.*s%0*ld%s", at, name->now, widths[i], number - 1, rest);
        if (is_of_job(rerun, name->before))
            return true;
    }
    int stem = at - (at > 0 && strchr("._-", name->now[at - 1]));
    cx_path(name->before, "%.*s%s", stem, name->now, rest);
    return number <= 2 && stem > 0 && name->now[stem - 1] != '/' &&
           rerun_has_made(rerun, name->before);
}

static bool find_numbered(const struct rerun *rerun, const char *path, struct numbered *name)
{
    if (rerun_is_checkpoint(rerun, path) || strstr(path, "/" CX_ATTEMPTS "/"))
        return false;
    for (const char *at = path; (at = strpbrk(at, DIGITS)); at += strspn(at, DIGITS)) {
        cx_path(name->now, "%.*s", (int)(strchrnul(at, '/') - path), path);
        if (is_new(rerun, name->now) && !cx_is_named_as_log(name->now) &&
            !cx_is_named_as_state(cx_path_name(name->now)) &&
            find_before(rerun, name, (int)(at - path), (int)strspn(at, DIGITS)))
            return true;
    }
    return false;
}

/* `signs` are those that may follow the start. */
static bool has_path(const struct cx_list *paths, const char *start, const char *signs)
{
    for (size_t i = 0; i < paths->count; i++)
        if (cx_starts_with(paths->items[i], start) && strchr(signs, paths->items[i][strlen(start)]))
            return true;
    return false;
}

static void object(const struct rerun *rerun, const struct numbered *name)
{
    cx_object(rerun->attempt_dir,
              "The script would go on in %.400s, since it has found %.400s taken, where this job's "
              "earlier work is. Have it use that name and not skip it, and retry with --script. In "
              "a new job, "
              "take the number from $SLURM_JOB_ID, or from a stage: n=$(clustrix stage NAME -- "
              "COMMAND). If each attempt is to have its own, name $CLUSTRIX_ATTEMPT in the script.",
              name->now, name->before);
}

/* The script may then copy that save to the new directory. */
static bool may_hold_own_save(const struct rerun *rerun, const char *dir)
{
    struct cx_list names = {0};
    bool may = cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP);
    for (size_t i = 0; i < rerun->programs.count; i++)
        may |= note_is(&rerun->programs.items[i], "save", CX_SAVE_OWN);
    cx_made_list(dir, rerun->journal.since, true, &names);
    for (size_t i = 0; i < names.count; i++)
        may |= cx_is_named_as_state(cx_path_name(names.items[i]));
    cx_list_free(&names);
    return may;
}

/* Whether it runs once in an attempt, on a name that is not spelt out. */
static bool picks_once(const struct rerun *rerun, const struct cx_list *words, const char *name)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    return at >= 0 && syntax_around(script, at, NODE_LOOP) < 0 &&
           syntax_around(script, at, NODE_FUNCTION) < 0 &&
           !strstr(cx_buffer_text(&rerun->text), cx_path_name(name));
}

/* Whether the job had run the command on the name before, and has not done so again. */
static bool has_moved_on(const struct rerun *rerun, const struct cx_list *words,
                         const struct numbered *name)
{
    struct cx_list first = {0};
    struct cx_list fields = {0};
    for (size_t i = 0; i < words->count; i++) {
        bool has = cx_starts_with(words->items[i], name->now);
        cx_list_printf(&first, "%s%s", has ? name->before : "",
                       words->items[i] + (has ? strlen(name->now) : 0));
    }
    first_pass_read(rerun, &fields);
    bool has = !first.failed && first_pass_has(&fields, text_hash_command(first.items)) &&
               !await_has(rerun, CX_WATCH_MADE, name->before);
    cx_list_free(&fields);
    cx_list_free(&first);
    return has;
}

void numbered_check_mkdir(const struct rerun *rerun, const struct cx_list *words)
{
    struct numbered name;
    if (!is_named(words->items[0], "mkdir") || !rerun_is_repeating(rerun) ||
        rerun_names_attempts(rerun))
        return;
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        if (find_numbered(rerun, word, &name) && has_moved_on(rerun, words, &name) &&
            picks_once(rerun, words, name.now) && !may_hold_own_save(rerun, name.before) &&
            !amended_has_any(rerun))
            object(rerun, &name);
        for (size_t size = 1; size <= strlen(word); size++)
            if (strchr("/", word[size]) && cx_path(name.now, "%.*s", (int)size, word) >= 0)
                await_note(rerun, CX_WATCH_MADE, name.now);
    }
}

static void add_words(struct cx_list *paths, const struct cx_list *words)
{
    for (size_t i = 1; i < words->count; i++)
        cx_list_add(paths, cx_word_path(words->items[i]));
}

static void add_noted(struct cx_list *paths, const struct note *note)
{
    struct cx_list words = {0};
    for (size_t i = 0; note_command(note, i, &words); i++) {
        add_words(paths, &words);
        cx_list_free(&words);
    }
    cx_fields_get_all(&note->fields, "place", paths);
    cx_fields_get_all(&note->fields, "file", paths);
}

static void list_earlier(const struct rerun *rerun, const struct note *program,
                         const struct cx_list *words, struct cx_list *paths)
{
    char stage[CX_OWNER_LIMIT + 1];
    struct cx_stage_note note;
    rerun_owner_of(words, stage);
    const struct notes *kinds[] = {&rerun->programs, &rerun->streams};
    for (size_t k = 0; k < CX_COUNT(kinds); k++)
        for (const struct note *at = kinds[k]->items; at < kinds[k]->items + kinds[k]->count; at++)
            if (note_is(at, "stage", stage) && !note_has(at, "old") &&
                (run_stage(words) || k > 0 || at == program))
                add_noted(paths, at);
    if (!run_stage(words))
        return;
    cx_stage_note_read(rerun->dir, stage, &note);
    cx_list_add(paths, note.file);
    cx_stage_note_free(&note);
}

void numbered_check_work(const struct rerun *rerun, const struct note *program,
                         const struct cx_list *words)
{
    char path[PATH_MAX];
    struct numbered name;
    struct cx_list earlier = {0};
    struct cx_list present = {0};
    if (rerun_names_attempts(rerun))
        return;
    list_earlier(rerun, program, words, &earlier);
    add_words(&present, words);
    if (getcwd(path, sizeof path))
        cx_list_add(&present, path);
    if (cx_fd_file(STDOUT_FILENO, path))
        cx_list_add(&present, path);
    for (size_t i = 0; i < present.count && earlier.count > 0; i++)
        if (find_numbered(rerun, present.items[i], &name) && has_path(&earlier, name.before, "/") &&
            !has_path(&earlier, name.now, "/") &&
            !has_path(&present, name.before, cx_starts_with(name.now, name.before) ? "/" : "/.") &&
            !input_has_looked_at_save(rerun) && !amended_has_any(rerun))
            object(rerun, &name);
    cx_list_free(&earlier);
    cx_list_free(&present);
}
