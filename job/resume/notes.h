/* Reading and amending the notes of format/notes.h. */
#ifndef CX_RESUME_NOTES_H
#define CX_RESUME_NOTES_H

#include "core/same_run.h"
#include "format/carried.h"
#include "format/checkpoint.h"
#include "format/fields.h"
#include "format/notes.h"

struct note {
    char name[NAME_MAX + 1];
    struct cx_list fields;
};

struct notes {
    const char *dir;
    const char *kind;
    struct note *items; /* oldest first */
    size_t count;
};

int notes_read(struct notes *notes, const char *dir, const char *kind);

/* Notes may appear later: of this attempt, or of one on a node that is cut off. The first marks
 * those that are there at the start, and the second drops the others from the list. */
void notes_accept(struct notes *notes);
void notes_drop_late(struct notes *notes);

void notes_free(struct notes *notes);

/* "" for a key that it does not have. */
const char *note_text(const struct note *note, const char *key);
bool note_is(const struct note *note, const char *key, const char *value);

static inline int64_t note_number(const struct note *note, const char *key)
{
    return cx_fields_number(&note->fields, key);
}

static inline bool note_has(const struct note *note, const char *key)
{
    return note_is(note, key, "1");
}

/* Sets a key, also in the note's file. */
void note_set(const struct notes *notes, struct note *note, const char *key, int64_t value);

/* Whether the attempt that it is about wrote this checkpoint, which may be NULL. */
bool note_is_of(const struct note *note, const struct cx_checkpoint *checkpoint);

/* Appends the words of its Nth command. False if there is none. */
bool note_command(const struct note *note, size_t number, struct cx_list *words);

/* Parses the job's script. */
void notes_read_script(const char *dir, struct syntax *script, struct cx_buffer *text);

/* Appends the code of the scripts that it names. */
void notes_read_named_scripts(const struct syntax *script, struct cx_buffer *text);

#endif
