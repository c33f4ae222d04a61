/* A program that had finished may find nothing left to do on a rerun, and print less. */
#include "resume/restore.h"

#include "base/text.h"
#include "core/filters.h"
#include "core/programs.h"
#include "format/marks.h"
#include "format/workdir.h"

void printers_note(const struct cx_kept *kept, const struct cx_list *words)
{
    struct cx_buffer command = {0};
    struct cx_buffer note = {0};
    const struct program *program = program_named(cx_path_name(words->items[0]));
    if (program->kind == KIND_CHORE || program->filters || filter_of_command(words) != FILTER_NONE)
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
