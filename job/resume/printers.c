/* A program that had finished may find nothing left to do on a rerun, and print less. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/filters.h"
#include "core/programs.h"
#include "format/marks.h"
#include "format/workdir.h"
#include "watch/watch.h"

#include <string.h>

static bool is_tool(const struct cx_list *words)
{
    const struct program *program = program_named(cx_path_name(words->items[0]));
    return program->kind == KIND_CHORE || program->filters ||
           filter_of_command(words) != FILTER_NONE;
}

void printers_begin(const struct rerun *rerun, pid_t pid, const struct cx_kept *kept,
                    const struct cx_list *words)
{
    char name[PATH_MAX];
    struct cx_list fields = {0};
    struct cx_buffer note = {0};
    first_pass_read(rerun, &fields);
    bool had_finished =
        first_pass_count(&fields, text_hash_command(words->items), 0, rerun->journal.until) == 1;
    cx_list_free(&fields);
    if (is_tool(words) || !had_finished || rerun_size_of(kept->file) > 0 ||
        cx_is_named_as_log(kept->file) || amended_has_any(rerun))
        return;
    cx_path(name, "%d", (int)pid);
    cx_fields_put(&note, "file", kept->file);
    await_append(rerun, CX_WATCH_ENDING, name, &note);
    await_end(rerun, pid);
    cx_buffer_free(&note);
}

/* Such a file may be a list of what is left to do. */
static bool is_read_above_work(const struct rerun *rerun, const char *file)
{
    struct cx_list fields = {0};
    const struct syntax *script = &rerun->script;
    bool is = false;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; !is && first_pass_next(&fields, &naming);)
        is = !naming.appends && strcmp(naming.file, file) == 0;
    cx_list_free(&fields);
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        for (size_t i = 0; i < node->read.count; i++)
            is |= strchr(node->read.items[i], EXPANSION) ||
                  strcmp(cx_path_name(node->read.items[i]), cx_path_name(file)) == 0;
    return is;
}

static bool has_counted_rows(const struct cx_kept *kept)
{
    struct cx_view earlier;
    cx_view_open(&earlier, kept->path);
    struct cx_view row =
        cx_view_first_line(cx_view_from(earlier, cx_view_first_line(earlier).size));
    bool has_columns = memchr(row.data, ' ', row.size) || memchr(row.data, ',', row.size) ||
                       memchr(row.data, '\t', row.size);
    bool has = has_columns &&
               cx_seam_starts_later(
                   earlier, cx_view_from(earlier, (size_t)(row.data - earlier.data) + row.size));
    cx_view_close(&earlier);
    return has;
}

bool printers_has_only_ending(const struct cx_kept *kept)
{
    struct cx_view earlier;
    struct cx_view now;
    cx_view_open(&earlier, kept->path);
    cx_view_open(&now, kept->file);
    size_t header = cx_view_common(earlier, now);
    while (header > 0 && now.data[header - 1] != '\n')
        header--;
    struct cx_view end = cx_view_from(now, header);
    bool has = now.size > 0 && now.size < earlier.size &&
               earlier.data[earlier.size - end.size - 1] == '\n' &&
               cx_view_starts_with(cx_view_from(earlier, earlier.size - end.size), end) &&
               end.size > 0;
    cx_view_close(&earlier);
    cx_view_close(&now);
    return has;
}

static void put_rest_back(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    struct cx_kept noted;
    int64_t written = 0;
    rerun_name_kept(rerun, file, &kept);
    if (cx_kept_read(&noted, rerun->dir, kept.key, &written) < 0 ||
        !printers_has_only_ending(&kept) ||
        (!has_counted_rows(&kept) && is_read_above_work(rerun, file)))
        return;
    put_back_file(rerun, &kept, false);
    cx_file_date(kept.file, written); /* for the next attempt to know whose it is */
}

void printers_end(const struct rerun *rerun, pid_t pid)
{
    char name[PATH_MAX];
    struct cx_list fields = {0};
    cx_path(name, "%d", (int)pid);
    await_read(rerun, CX_WATCH_ENDING, name, &fields);
    await_forget(rerun, CX_WATCH_ENDING, name);
    const char *file = cx_fields_get(&fields, "file");
    if (file)
        put_rest_back(rerun, file);
    cx_list_free(&fields);
}

void printers_note(const struct cx_kept *kept, const struct cx_list *words)
{
    struct cx_buffer command = {0};
    struct cx_buffer note = {0};
    if (is_tool(words))
        return;
    run_put(&command, words);
    cx_fields_put(&note, "program", cx_buffer_text(&command));
    cx_carried_write(kept->dir, CX_CARRIED_PRINTER, kept->key, &note, 0);
    cx_buffer_free(&command);
    cx_buffer_free(&note);
}

/* Whether it has only some of the earlier lines, in their order, and no others. */
static bool is_part_of(struct cx_view now, struct cx_view earlier)
{
    size_t from = 0;
    for (struct cx_view rest = now; rest.size > 0;) {
        struct cx_view line = cx_view_first_line(rest);
        from = cx_view_find_line(earlier, line, from) + line.size;
        if (from > earlier.size)
            return false;
        rest = cx_view_from(rest, line.size);
    }
    return now.size < earlier.size;
}

bool printers_have_lost_rows(const struct rerun *rerun, const struct cx_kept *kept)
{
    char outputs[PATH_MAX];
    struct cx_list fields = {0};
    struct cx_view earlier;
    struct cx_view now;
    cx_path(outputs, "/%s/" CX_OUT "/", cx_path_name(rerun->dir));
    cx_carried_read(rerun->dir, CX_CARRIED_PRINTER, kept->key, &fields);
    const char *program = cx_fields_get(&fields, "program");
    cx_view_open(&earlier, kept->path);
    bool exists = cx_view_open(&now, kept->file) == 0;
    /* Another file may be a list of what is left to do. */
    bool is_output = cx_is_value_path(kept->file) || strstr(kept->file, outputs);
    bool has_lost = program && exists && !cx_is_named_as_log(kept->file) &&
                    (is_output || now.size == 0) && is_part_of(now, earlier);
    if (has_lost)
        cx_object(rerun->attempt_dir,
                  "`%.300s` has not printed again what it had printed to %.500s, which is kept as "
                  "%.500s. It may have found its work done. Make it a stage, whose output is kept: "
                  "clustrix stage NAME -- COMMAND >FILE. Then retry with --fresh.",
                  program, kept->file, kept->path);
    cx_view_close(&earlier);
    cx_view_close(&now);
    cx_list_free(&fields);
    return has_lost;
}
