/* The jobs of a sweep reach their limit together, and append their rows to one table again all at
 * once. Nothing can be taken out of such a file safely, and any file may be one. So while the
 * script repeats itself, the watch gives it a spool in place of the table, and only new rows are
 * passed on.
 *
 * The note of appends.c then has spool (its path) and at (how much of that has been looked at). It
 * becomes appends.KEY.spool once direct.c needs a note too. */
#include "resume/answers.h"

#include "core/shell/locate.h"
#include "format/lent.h"
#include "format/marks.h"
#include "node/watch.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_note(const struct cx_kept *kept, const char *name, const char *spool, size_t at,
                       size_t from, size_t end)
{
    struct cx_buffer note = {0};
    cx_fields_put(&note, "file", kept->file);
    cx_fields_put(&note, "spool", spool);
    cx_fields_put_number(&note, "at", (int64_t)at);
    cx_fields_put_number(&note, "from", (int64_t)from);
    cx_fields_put_number(&note, "end", (int64_t)end);
    cx_carried_write(kept->dir, CX_CARRIED_APPENDS, name, &note, 0);
    cx_buffer_free(&note);
}

bool diverted_begin(const struct rerun *rerun, const struct cx_kept *kept, size_t end)
{
    char spool[PATH_MAX];
    char link[PATH_MAX];
    char real[PATH_MAX];
    /* With no known end to the repetition, new rows might be held back for good. */
    if (rerun_last_start(rerun) < 0 || rerun_is_blind(rerun) || getenv(CX_TASK_VARIABLE) ||
        cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_SIDE_BY_SIDE))
        return false;
    await_path(rerun, CX_WATCH_SPOOL, kept->file, spool);
    cx_path(link, "%s" CX_WATCH_SPOOL_LINK, spool);
    await_note(rerun, CX_WATCH_SPOOL, kept->file);
    if (!realpath(spool, real) || symlink(kept->file, link) < 0)
        return await_has(rerun, CX_WATCH_DIVERTED, kept->file);
    await_note(rerun, CX_WATCH_LOG, real);
    write_note(kept, kept->key, spool, 0, 0, end);
    await_note(rerun, CX_WATCH_DIVERTED, kept->file);
    return true;
}

static void pass_on(const struct rerun *rerun, const struct note *note, const struct cx_buffer *new)
{
    const char *file = note_text(note, "file");
    int fd = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || new->failed || cx_fd_write(fd, new->data, new->size) < 0)
        cx_object(rerun->attempt_dir, "The new rows in %s cannot be appended to %.500s: %m.",
                  note_text(note, "spool"), file);
    cx_fd_close(fd);
}

void diverted_note_program(const struct rerun *rerun, const struct reader *command,
                           const char *file)
{
    struct cx_buffer words = {0};
    struct cx_buffer lines = {0};
    run_put(&words, &command->words);
    cx_fields_put_number(&lines, "pid", command->pid);
    cx_fields_put(&lines, "command", cx_buffer_text(&words));
    await_append(rerun, CX_WATCH_GROWN, file, &lines);
    cx_buffer_free(&lines);
    cx_buffer_free(&words);
}

/* What the system's tools append about each attempt stays, but not a second set of results. */
static void check_program(const struct rerun *rerun, const char *file, bool has_other_rows)
{
    struct cx_list program = {0};
    await_read(rerun, CX_WATCH_GROWN, file, &program);
    if (program.count > 0 && has_other_rows)
        input_object_to_appending(rerun, cx_fields_get(&program, "command"), file);
    if (program.count > 0 && kill((pid_t)cx_fields_number(&program, "pid"), 0) < 0)
        await_forget(rerun, CX_WATCH_GROWN, file);
    cx_list_free(&program);
}

void diverted_settle(const struct rerun *rerun, const struct note *note, bool is_last,
                     struct sifting *sifting, struct cx_buffer *new)
{
    struct cx_kept kept;
    struct cx_view table;
    struct cx_view spool;
    size_t at = (size_t)note_number(note, "at");
    cx_kept_name(&kept, rerun->dir, note_text(note, "file"));
    if (cx_is_lent(&kept))
        return;
    cx_view_open(&table, kept.file);
    cx_view_open(&spool, note_text(note, "spool"));
    struct cx_view later = cx_view_from(spool, at);
    sifting->earlier = cx_view_part(table, 0, (size_t)note_number(note, "end"));
    sifting->is_own = sifting->is_shared = true;
    size_t whole = appends_find_whole(rerun, kept.file, sifting->earlier, sifting->from, later);
    struct cx_view last = cx_view_last_line(later);
    /* Its writer may be in the middle of it. */
    if (!is_last && whole == 0 && last.size > 0 && last.data[last.size - 1] != '\n')
        later.size -= last.size;
    if (whole > 0)
        sifting->from = whole;
    else if (!appends_check_amended(rerun, &kept, sifting->earlier, sifting->from, later))
        sift(sifting, later, new);
    if (new->size > 0)
        pass_on(rerun, note, new);
    check_program(rerun, kept.file, new->size > 0 && sifting->is_certain && !sifting->may_differ);
    repeats_pass(rerun, &kept, sifting->from);
    write_note(&kept, note->name, note_text(note, "spool"), at + later.size, sifting->from,
               sifting->earlier.size);
    cx_view_close(&spool);
    cx_view_close(&table);
}

/* Whether it may be reading what interrupted work prints. */
static bool may_be_fed(const struct rerun *rerun, const struct cx_list *words,
                       const struct notes *tables)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    bool may =
        at < 0 || syntax_runs(script, script->nodes[at].parent, (const char *[]){"clustrix", NULL});
    for (size_t i = 0; i < tables->count && !may; i++)
        may = rerun_stream(rerun, tables->items[i].name) ||
              put_back_is_downstream(rerun, note_text(&tables->items[i], "file"));
    return may && fcntl(STDIN_FILENO, F_GETPIPE_SZ) > 0;
}

/* How often this attempt has run these words, with this run. */
static int count_turn(const struct rerun *rerun, int64_t hash)
{
    char name[PATH_MAX];
    struct cx_buffer turn = {0};
    struct cx_list turns = {0};
    cx_path(name, "%lld", (long long)hash);
    cx_fields_put(&turn, "turn", "");
    await_append(rerun, CX_WATCH_REACHED, name, &turn);
    await_read(rerun, CX_WATCH_REACHED, name, &turns);
    int count = (int)turns.count;
    cx_list_free(&turns);
    cx_buffer_free(&turn);
    return count;
}

static bool had_finished(const struct rerun *rerun, const struct cx_list *words,
                         const struct notes *tables)
{
    struct lines lines;
    struct cx_list fields = {0};
    int64_t hash = text_hash_command(words->items);
    first_pass_read(rerun, &fields);
    int runs = first_pass_count(&fields, hash, 0, rerun->journal.until);
    cx_list_free(&fields);
    lines_find(rerun, &lines);
    if (count_turn(rerun, hash) < runs)
        return true;
    if (may_be_fed(rerun, words, tables))
        return false;
    return unended_has_finished(rerun, words, 0) ||
           (runs == 0 && used_is_repeating(rerun) && !lines.were_cut);
}

bool diverted_takes(const struct rerun *rerun, const struct cx_list *words)
{
    struct notes tables;
    bool has_any = false;
    if (!rerun_is_repeating(rerun) || run_stage(words))
        return false;
    notes_read(&tables, rerun->dir, CX_CARRIED_APPENDS);
    for (size_t i = 0; i < tables.count; i++)
        has_any |= note_text(&tables.items[i], "spool")[0] != '\0';
    bool does = has_any && had_finished(rerun, words, &tables);
    notes_free(&tables);
    return does;
}
