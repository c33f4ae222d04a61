/* The parts of the watch, which node/watch.h describes.
 *
 * It runs inside other people's shells, between vfork and exec and in their signal handlers. So it
 * allocates nothing, uses no stdio, and calls no function that a shell may define for itself, such
 * as getenv. It names no version of the C library, since a shell may bring its own. */
#ifndef CX_WATCH_PARTS_H
#define CX_WATCH_PARTS_H

#include "node/watch.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* text.c: lines of format/fields.h, joined by tabs. A line that does not fit is left out. */
struct text {
    char *data; /* ends in a NUL */
    size_t size;
    size_t capacity;
};

void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, int64_t number);
void text_put(struct text *text, const char *key, const char *value, size_t limit);
void text_put_number(struct text *text, const char *key, int64_t number);

/* commands.c: the commands that are running, in memory that a shell shares with its subshells. */
enum {
    COMMAND_TEXT_SIZE = 4000
};

struct command {
    int64_t started_ms;
    bool killed;
    char text[COMMAND_TEXT_SIZE];
};

bool commands_begin(void);
struct command *command_add(pid_t pid);  /* NULL if there is no room */
struct command *command_find(pid_t pid); /* or NULL */
void command_remove(const struct command *command);
int command_count_run(const char *text);

/* bash.c: these do nothing in another shell. */
bool bash_is_here(void);
void bash_put_frames(struct text *text);
void bash_set_trap(void);

#endif
