#include "resume/notes.h"

#include "core/shell/locate.h"
#include "format/workdir.h"
#include "node/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int oldest_first(const void *one, const void *other)
{
    return strverscmp(((const struct note *)one)->name, ((const struct note *)other)->name);
}

int notes_read(struct notes *notes, const char *dir, const char *kind)
{
    struct cx_list names = {0};
    int result = cx_carried_list(dir, kind, &names);
    *notes = (struct notes){dir, kind, calloc(names.count + 1, sizeof *notes->items), 0};
    for (size_t i = 0; notes->items && i < names.count; i++) {
        struct note *note = &notes->items[notes->count];
        snprintf(note->name, sizeof note->name, "%s", names.items[i]);
        if (cx_carried_read(dir, kind, note->name, &note->fields) == 0)
            notes->count++;
        else
            cx_list_free(&note->fields);
    }
    cx_list_free(&names);
    if (!notes->items)
        return -1;
    qsort(notes->items, notes->count, sizeof *notes->items, oldest_first);
    return result;
}

void notes_accept(struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        note_set(notes, &notes->items[i], "accepted", 1);
}

void notes_drop_late(struct notes *notes)
{
    size_t count = 0;
    for (size_t i = 0; i < notes->count; i++) {
        if (note_has(&notes->items[i], "accepted"))
            notes->items[count++] = notes->items[i];
        else
            cx_list_free(&notes->items[i].fields);
    }
    notes->count = count;
}

void notes_free(struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        cx_list_free(&notes->items[i].fields);
    free(notes->items);
    notes->items = NULL;
    notes->count = 0;
}

const char *note_text(const struct note *note, const char *key)
{
    const char *value = cx_fields_get(&note->fields, key);
    return value ? value : "";
}

bool note_is(const struct note *note, const char *key, const char *value)
{
    return strcmp(note_text(note, key), value) == 0;
}

void note_set(const struct notes *notes, struct note *note, const char *key, int64_t value)
{
    struct cx_buffer text = {0};
    if (cx_fields_number(&note->fields, key) == value)
        return;
    cx_list_printf(&note->fields, "%s=%lld", key, (long long)value);
    cx_fields_put_all(&text, &note->fields);
    cx_carried_write(notes->dir, notes->kind, note->name, &text, 0);
    cx_buffer_free(&text);
}

bool note_is_of(const struct note *note, const struct cx_checkpoint *checkpoint)
{
    return checkpoint && checkpoint->job == cx_fields_number(&note->fields, "job") &&
           checkpoint->attempt == cx_fields_number(&note->fields, "attempt");
}

bool note_command(const struct note *note, size_t number, struct cx_list *words)
{
    for (size_t i = 0; i < note->fields.count; i++) {
        const char *packed = cx_field_value(note->fields.items[i], "command");
        if (!packed || number-- > 0)
            continue;
        struct cx_list fields = {0};
        cx_fields_parse_packed(packed, &fields);
        cx_fields_get_all(&fields, "word", words);
        cx_list_free(&fields);
        return true;
    }
    return false;
}

static bool is_in_script(const struct syntax *script, const struct cx_list *words)
{
    return script && words->count > 0 &&
           locate_command(script, &(struct wanted){.words = words}) >= 0;
}

/* The script may have it only behind a wrapper, as in `timeout 1h ./simulate`. */
static bool has_command_in(const struct note *note, const struct syntax *script)
{
    bool has = false;
    struct cx_list words = {0};
    for (size_t i = 0; !has && note_command(note, i, &words); i++) {
        has = is_in_script(script, &words);
        cx_list_free(&words);
    }
    return has;
}

static enum likeness best_likeness(const struct note *note, const struct cx_list *words,
                                   const struct syntax *script)
{
    enum likeness best = LIKE_NOTHING;
    struct cx_list saved = {0};
    int located = 0;
    int apart = 0;
    for (size_t i = 0; note_command(note, i, &saved); i++) {
        bool is_drivers = i == 0 && note_has(note, "driven") && !note_text(note, "srun")[0];
        bool is_wrapped = !is_in_script(script, &saved) && has_command_in(note, script);
        enum likeness likeness =
            run_likeness(&saved, words, is_drivers || is_wrapped ? NULL : script);
        best = likeness > best ? likeness : best;
        located += is_in_script(script, &saved);
        apart += saved.count > 0 && run_are_in_a_row(script, &saved, words);
        cx_list_free(&saved);
    }
    /* Another line may have the same arguments and some more. */
    return best == LIKE_RUN && apart > 0 && apart == located ? LIKE_PROGRAM : best;
}

enum likeness note_likeness(const struct note *note, const struct cx_list *words,
                            const char *source, const struct syntax *script)
{
    struct syntax inner;
    struct cx_buffer text = {0};
    bool is_same_script = note_is(note, "source", cx_path_name(source));
    enum likeness likeness =
        best_likeness(note, words, is_same_script && !source[0] ? script : NULL);
    if (likeness != LIKE_PROGRAM || !is_same_script || !source[0])
        return likeness;
    cx_file_read(source, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, &text);
    syntax_parse(&inner, cx_buffer_text(&text));
    likeness = best_likeness(note, words, &inner);
    syntax_free(&inner);
    cx_buffer_free(&text);
    return likeness;
}

void notes_read_script(const char *dir, struct syntax *script, struct cx_buffer *text)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_SCRIPT, dir);
    cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
    syntax_parse(script, cx_buffer_text(text));
}
