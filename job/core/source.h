/* What a program's own code does, as far as a glance at it shows. The code is in any language, or
 * compiled. Pure. */
#ifndef CX_SOURCE_H
#define CX_SOURCE_H

#include "base/buffer.h"
#include "base/list.h"

enum {
    SOURCE_LINE_SIZE = 1024
};

/* Whether a file has the name of an interpreter's source. */
bool source_is_named(const char *file);

bool source_is_compiled(const struct cx_buffer *code);

/* Copies the line at *text, or "" for a comment, and moves on. False at the end. */
bool source_next_line(const char **text, char line[SOURCE_LINE_SIZE], int *indent);

/* Whether it matches one of these patterns for fnmatch(), which end in NULL. */
bool source_line_fits(const char *line, const char *const *patterns);

/* Whether it has `word`, other than as a part of a longer name. Every text has "". */
bool source_has_word(const char *text, size_t size, const char *word);
bool source_has_any(const char *text, size_t size, const struct cx_list *words);

/* For each `x = ...` or `x <- ...` of a line that has one of `from`, adds x to `to`. */
void source_follow(const char *line, const struct cx_list *from, struct cx_list *to);

/* source_paths.c: whether a line writes to a path that stands on it. */
bool source_line_writes(const char *line);

enum source_use {
    SOURCE_IGNORES,
    SOURCE_NAMES,  /* it may read them, or write them for as long as it is let run */
    SOURCE_WRITES, /* before it comes to an end */
};

/* `names` are the words by which the code can come by some paths, such as a variable's name; ""
 * stands for any path. */
enum source_use source_use_of(const struct cx_buffer *code, const struct cx_list *names);

/* source_ranks.c: the bits of enum trait that the code shows. Ranks are united where only the first
 * comes to create $CLUSTRIX_DONE, unless the others may have saves of their own. */
unsigned source_traits(const struct cx_buffer *code);

#endif
