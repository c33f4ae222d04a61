/* Whether a script joins the parts of a program's output by itself. Pure. */
#ifndef CX_JOINS_H
#define CX_JOINS_H

#include "core/shell/syntax.h"

/* A command that puts the earlier part of `source` aside. */
struct aside {
    int command; /* these two are nodes */
    int program;
    const char *source;
    const char *target; /* or NULL, where only the script's text has it */
    bool appends;
};

/* `text` is that of the script, and then of those that it names. */
bool joins_part(const struct syntax *script, const char *text, const struct aside *aside);

/* Whether the command appends somewhere, or comes again after the program as `./collect out` does.
 */
bool joins_collects(const struct syntax *script, const struct aside *aside);

/* Whether the program is given what the command writes. */
bool joins_feeds_program(const struct syntax *script, const struct aside *aside);

/* The first command from there on that has a file's name among its words; or -1. */
int joins_find_naming(const struct syntax *script, int first, const char *file);

/* The word after the last > or >> of a command's pipeline, but for /dev/null; or NULL. */
const char *joins_find_output(const struct syntax *script, int command);

#endif
