#include "core/levels.h"

#include "base/number.h"
#include "base/text.h"
#include "core/programs.h"
#include "core/shell/locate.h"
#include "format/fields.h"

#include <stdlib.h>

enum {
    MAX_LEVELS = 16
};

static int count_of(const char *text)
{
    int64_t number = cx_number(text, INT32_MAX);
    return number < 0 ? 0 : (int)number;
}

static void add_field(struct level *level, const char *field)
{
    struct frame *frame = &level->frames[level->frame_count > 0 ? level->frame_count - 1 : 0];
    if (cx_field_value(field, "argument"))
        cx_list_add(&level->arguments, cx_field_value(field, "argument"));
    else if (cx_field_value(field, "word"))
        cx_list_add(&level->words, cx_field_value(field, "word"));
    else if (cx_field_value(field, "run"))
        level->run = count_of(cx_field_value(field, "run"));
    else if (cx_field_value(field, "returned"))
        level->returned = count_of(cx_field_value(field, "returned"));
    else if (cx_field_value(field, "return_line"))
        level->return_line = count_of(cx_field_value(field, "return_line"));
    else if (cx_field_value(field, "text"))
        cx_buffer_puts(&level->text, cx_field_value(field, "text"));
    else if (cx_field_value(field, "line") && level->frame_count < CX_WATCH_FRAMES)
        level->frames[level->frame_count++].line = count_of(cx_field_value(field, "line"));
    else if (cx_field_value(field, "source"))
        frame->source = cx_field_value(field, "source");
    else if (cx_field_value(field, "function"))
        frame->function = cx_field_value(field, "function");
}

struct level *levels_read(const struct cx_list *report, int *count)
{
    struct level *levels = calloc(MAX_LEVELS, sizeof *levels);
    *count = 0;
    for (size_t i = 0; levels && i < report->count; i++) {
        const char *cwd = cx_field_value(report->items[i], "shell");
        if (cwd && *count == MAX_LEVELS)
            break;
        if (cwd && *count > 0)
            levels[*count - 1].is_caller = true;
        if (cwd)
            levels[(*count)++].cwd = cwd;
        else if (*count > 0)
            add_field(&levels[*count - 1], report->items[i]);
    }
    return levels;
}

void levels_free(struct level *levels, int count)
{
    for (int i = 0; i < count; i++) {
        cx_list_free(&levels[i].arguments);
        cx_list_free(&levels[i].words);
        cx_buffer_free(&levels[i].text);
    }
    free(levels);
}

const char *level_source(const struct level *level)
{
    bool is_command = false;
    const char *operand = program_operand(&level->arguments, &is_command);
    return operand && !is_command ? operand : "";
}

int level_read_script(script_reader *read, const struct level *level, struct cx_buffer *text)
{
    bool is_command = false;
    const char *operand = program_operand(&level->arguments, &is_command);
    if (!operand && level->text.size == 0)
        return -1;
    cx_buffer_puts(text, "set");
    for (size_t i = 1; i < level->arguments.count && level->arguments.items[i] != operand; i++)
        if (!cx_starts_with(level->arguments.items[i], "--"))
            cx_buffer_printf(text, " %s", level->arguments.items[i]);
    cx_buffer_puts(text, ";");
    if (!is_command && level->text.size == 0)
        return read(level->cwd, operand, text);
    cx_buffer_puts(text, is_command ? operand : level->text.data);
    return 0;
}

/* As in `cat FILE | bash` and `eval "$(cat FILE)"`. */
static bool prints_commands(const struct syntax *syntax, int index)
{
    int reader = syntax_next(syntax, index);
    if (reader < 0)
        reader = syntax_around(syntax, index, NODE_COMMAND);
    const char *name = reader < 0 ? "" : syntax_name(&syntax->nodes[reader]);
    return strcmp(syntax_name(&syntax->nodes[index]), "cat") == 0 &&
           (cx_is_shell(name) || strcmp(name, "eval") == 0);
}

void level_append_sourced(script_reader *read, const struct level *level, struct cx_buffer *text)
{
    struct syntax syntax;
    syntax_parse(&syntax, cx_buffer_text(text));
    for (int i = 0; i < syntax.count; i++) {
        const struct node *node = &syntax.nodes[i];
        if (node->words.count < 2 || (!is_source_command(node) && !prints_commands(&syntax, i)))
            continue;
        cx_buffer_puts(text, "\n");
        read(level->cwd, node->words.items[1], text);
    }
    syntax_free(&syntax);
}
