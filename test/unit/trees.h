/* Process trees from a line of text, for the tests of the core. */
#ifndef TEST_TREES_H
#define TEST_TREES_H

#include "core/programs.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Masks as /proc shows them. */
#define BASH_PLAIN UINT64_C(0x10002)
#define BASH_USR1_TRAP UINT64_C(0x10202)
#define BASH_EXIT_TRAP UINT64_C(0x43817efb)
#define GO_RUNTIME UINT64_C(0xffffffff7fc1feff)

enum {
    MAX_PROCESSES = 8,
    MAX_ENDS = 16,
};

struct tree_room {
    struct process items[MAX_PROCESSES];
    struct pipe_end ends[MAX_ENDS];
};

static inline void give_trait(struct process *process, char trait)
{
    static const char standings[] = "N-AWP"; /* as enum standing */
    switch (trait) {
    case 'c':
        process->caught |= SIGNAL_BIT(SIGUSR1) | SIGNAL_BIT(SIGTERM);
        break;
    case 'b':
        process->blocked |= SIGNAL_BIT(SIGUSR1);
        break;
    case 'B':
        process->blocked = ~UINT64_C(0);
        break;
    case 'G':
        process->caught = GO_RUNTIME;
        break;
    case 'E':
        process->caught = BASH_EXIT_TRAP;
        break;
    case 'U':
        process->caught |= BASH_USR1_TRAP;
        break;
    case '&':
        process->ignored = SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT);
        break;
    case 'N':
    case 'A':
    case 'W':
    case 'P':
        process->standing = (enum standing)(strchr(standings, trait) - standings);
        break;
    default:
        process->script.traps |= trait == 't';
        process->script.waits |= trait == 'w';
        process->script.srun_foreground |= trait == 'f';
        process->script.polls |= trait == 'p';
        process->listens |= trait == 'l';
        process->drives |= trait == 'd';
        process->writes_save |= trait == 's';
        process->writes_output |= trait == 'o';
        process->prints_to_output |= trait == 'O';
        process->told |= trait == '!';
    }
}

static inline int by_pipe(const void *one, const void *other)
{
    return (int)((const struct pipe_end *)one)->pipe - (int)((const struct pipe_end *)other)->pipe;
}

/* Each word is a process: a dot for each level below the top, PROGRAM[/SCRIPT], and :TRAITS. Among
 * the traits, >1 writes to pipe 1 and <1 reads it. */
static inline struct tree parse_tree(const char *text, struct tree_room *room)
{
    struct tree tree = {.items = room->items, .ends = room->ends};
    int last_at_depth[MAX_PROCESSES + 1] = {-1};
    for (; *text; text += strspn(text, " "), tree.count++) {
        size_t depth = strspn(text, ".");
        struct process *process = &tree.items[tree.count];
        *process = (struct process){
            .pid = 100 + tree.count, .parent = last_at_depth[depth], .standing = STANDING_OTHER};
        last_at_depth[depth + 1] = tree.count;
        text += depth;
        for (enum name name = NAME_FILE; name == NAME_FILE || *text == '/'; name = NAME_SCRIPT) {
            text += *text == '/';
            int size = (int)strcspn(text, "/: ");
            snprintf(process->names[name], NAME_SIZE, "%.*s", size, text);
            text += size;
        }
        process->program = program_of(process);
        process->caught = strcmp(process->names[NAME_FILE], "bash") == 0 ? BASH_PLAIN : 0;
        for (; *text && *text != ' '; text++) {
            if (*text == '<' || *text == '>')
                tree.ends[tree.end_count++] = (struct pipe_end){
                    .pipe = (ino_t)text[1], .process = tree.count, .writes = *text == '>'};
            give_trait(process, *text);
        }
    }
    qsort(tree.ends, (size_t)tree.end_count, sizeof *tree.ends, by_pipe);
    return tree;
}

#endif
