#include "resume/notes.h"

#include "base/text.h"
#include "core/source.h"
#include "format/workdir.h"
#include "node/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SCRIPTS = 12,
    SCRIPT_LIMIT = 64 << 10,
};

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

void notes_read_script(const char *dir, struct syntax *script, struct cx_buffer *text)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_SCRIPT, dir);
    cx_file_read(path, CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
    syntax_parse(script, cx_buffer_text(text));
}

void notes_read_named_scripts(const struct syntax *script, struct cx_buffer *text)
{
    int count = 0;
    for (const struct node *node = script->nodes; node < script->nodes + script->count; node++)
        for (size_t i = 0; i < node->words.count && count < MAX_SCRIPTS; i++) {
            const char *word = node->words.items[i];
            if (!source_is_named(word) && !cx_ends_with(word, ".sh"))
                continue;
            cx_buffer_puts(text, "\n");
            count += cx_file_read(word, CX_FILE_FOLLOW, SCRIPT_LIMIT, text) == 0;
        }
}
