/* The attempt's awaited/, which format/watched.h describes. */
#ifndef CX_RESUME_AWAITED_H
#define CX_RESUME_AWAITED_H

#include "resume/notes.h"
#include "resume/state.h"

/* Makes the directory, and notes the job's logs. */
void await_prepare(const struct rerun *rerun);

/* Has the watch call us for a file, for a program's name, or when a process ends. */
void await_name(const struct rerun *rerun, const char *name);
void await_program(const struct rerun *rerun, const struct note *note);
void await_end(const struct rerun *rerun, pid_t pid);

/* What this attempt has done to a file. `kind` is a prefix such as CX_WATCH_READ. */
void await_note(const struct rerun *rerun, const char *kind, const char *file);
bool await_has(const struct rerun *rerun, const char *kind, const char *file);
void await_forget(const struct rerun *rerun, const char *kind, const char *file);

void await_path(const struct rerun *rerun, const char *kind, const char *file, char path[PATH_MAX]);

/* The same for a command that it has run. */
void await_note_command(const struct rerun *rerun, const struct cx_list *words);
bool await_has_command(const struct rerun *rerun, int64_t hash);

/* The same for an entry that holds lines of format/fields.h. */
void await_append(const struct rerun *rerun, const char *kind, const char *name,
                  const struct cx_buffer *lines);
void await_read(const struct rerun *rerun, const char *kind, const char *name,
                struct cx_list *fields);

/* The command that has first changed an input after it was read; "" for the shell. */
void await_note_editor(const struct rerun *rerun, const char *file, const char *command);
bool await_find_editor(const struct rerun *rerun, const char *file, struct cx_buffer *command);

/* The commands of a pipeline come to us at once. Returns a descriptor to close; or -1. */
int await_lock(const struct rerun *rerun);

/* `journal` is a descriptor of ours, or -1; `since` is in nanoseconds. */
int await_begin(const struct rerun *rerun, int64_t since, int journal, const char *journal_name);

#endif
