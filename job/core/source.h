/* What a program's own code does with some paths, as far as a glance at it shows. Pure. */
#ifndef CX_SOURCE_H
#define CX_SOURCE_H

#include "base/buffer.h"
#include "base/list.h"

enum source_use {
    SOURCE_IGNORES,
    SOURCE_NAMES,  /* it may read them, or write them for as long as it is let run */
    SOURCE_WRITES, /* before it comes to an end */
};

/* `names` are the words by which the code can come by those paths, such as a variable's name; ""
 * stands for any path. The code is in any language, or compiled. */
enum source_use source_use_of(const struct cx_buffer *code, const struct cx_list *names);

/* Whether it has `word`, other than as a part of a longer name. */
bool source_has_word(const struct cx_buffer *code, const char *word);

/* Whether a file has the name of an interpreter's source. */
bool source_is_named(const char *file);

#endif
