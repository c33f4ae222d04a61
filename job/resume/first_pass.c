#include "resume/first_pass.h"

#include "base/number.h"
#include "format/kept.h"
#include "node/launch.h"
#include "node/watch.h"
#include "watch/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void first_pass_read(const struct rerun *rerun, struct cx_list *fields)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path(path, "%s/" CX_WATCH_NAMED, rerun->attempt_dir);
    if (cx_file_read(path, 0, 2 * (size_t)CX_WATCH_NOTES_LIMIT, &text) == 0)
        cx_fields_parse_packed(cx_buffer_text(&text), fields);
    cx_buffer_free(&text);
}

bool first_pass_has(const struct cx_list *fields, int64_t hash)
{
    char field[32];
    snprintf(field, sizeof field, "command=%lld", (long long)hash);
    return cx_list_has(fields, field);
}

static void take_number(const char *field, const char *key, int64_t *number)
{
    if (cx_field_value(field, key))
        *number = cx_number(cx_field_value(field, key), INT64_MAX);
}

int first_pass_count(const struct cx_list *fields, int64_t hash, int64_t from, int64_t to)
{
    int count = 0;
    int64_t command = -1;
    for (size_t i = 0; i < fields->count; i++) {
        int64_t when = -1;
        take_number(fields->items[i], "command", &command);
        take_number(fields->items[i], "when", &when);
        count += command == hash && when >= from && when <= to;
    }
    return count;
}

int first_pass_count_lines(const struct cx_list *fields, int64_t hash, int64_t from, int64_t to)
{
    int64_t staged = -1;
    for (size_t i = 0; i < fields->count && staged <= from; i++)
        take_number(fields->items[i], "staged", &staged);
    /* A short stage may have ended within the margin, and the next lines have begun. */
    bool is_near = staged > from && staged < to + CX_TICK_NS;
    return first_pass_count(fields, hash, from, !is_near ? to + CX_TICK_NS : MAX(staged, to));
}

bool first_pass_next_turn(const struct cx_list *fields, struct turn *turn)
{
    int64_t when = -1;
    turn->before = turn->when;
    while (turn->at < fields->count && when < 0) {
        const char *field = fields->items[turn->at++];
        take_number(field, "staged", &turn->before);
        take_number(field, "command", &turn->command);
        take_number(field, "when", &when);
    }
    turn->when = when;
    turn->after = INT64_MAX;
    for (size_t i = turn->at; i < fields->count && turn->after == INT64_MAX; i++) {
        take_number(fields->items[i], "when", &turn->after);
        take_number(fields->items[i], "staged", &turn->after);
    }
    return when >= 0;
}

int64_t first_pass_find_removal(const struct cx_list *fields, const char *file, int64_t since)
{
    int64_t when = -1;
    for (size_t i = 0; i < fields->count; i++) {
        const char *removed = cx_field_value(fields->items[i], "removes");
        if (cx_field_value(fields->items[i], "when"))
            when = cx_number(cx_field_value(fields->items[i], "when"), INT64_MAX);
        if (removed && when >= since && strcmp(removed, file) == 0)
            return when;
    }
    return -1;
}

void first_pass_list_opened(const struct rerun *rerun, struct cx_list *files)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "opened");
        if (file && !cx_list_has(files, file))
            cx_list_add(files, file);
    }
    cx_list_free(&fields);
}

void first_pass_list_teed(const struct rerun *rerun, struct cx_list *files)
{
    char real[PATH_MAX];
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    for (size_t i = 0; i < fields.count; i++) {
        const char *file = cx_field_value(fields.items[i], "teed");
        if (file && realpath(file, real) && !cx_list_has(files, real))
            cx_list_add(files, real);
    }
    cx_list_free(&fields);
}

bool first_pass_next(const struct cx_list *fields, struct naming *naming)
{
    while (naming->at < fields->count) {
        const char *field = fields->items[naming->at++];
        take_number(field, "command", &naming->command);
        take_number(field, "when", &naming->when);
        take_number(field, "written", &naming->written);
        take_number(field, "size", &naming->size);
        naming->appends = cx_field_value(field, "appends") != NULL;
        naming->file = cx_field_value(field, naming->appends ? "appends" : "file");
        if (naming->file)
            return true;
    }
    return false;
}

bool first_pass_next_launch(const struct cx_list *fields, size_t *at, struct launch *launch)
{
    cx_list_free(&launch->words);
    while (*at < fields->count && !cx_field_value(fields->items[*at], "runs"))
        ++*at;
    if (*at == fields->count)
        return false;
    const char *pid = cx_field_value(fields->items[*at], "runs");
    launch->fields = (struct cx_list){.items = fields->items + *at};
    while (*at < fields->count && !cx_field_value(fields->items[*at], "in"))
        ++*at;
    launch->fields.count =
        (size_t)(fields->items + *at - launch->fields.items) + (*at < fields->count);
    cx_fields_get_all(&launch->fields, "word", &launch->words);
    launch->ending = LAUNCH_UNENDED;
    for (size_t i = *at; i < fields->count && launch->ending == LAUNCH_UNENDED; i++) {
        const char *good = cx_field_value(fields->items[i], "ended");
        const char *failed = cx_field_value(fields->items[i], "failed");
        if (good || failed)
            launch->ending = strcmp(good ? good : failed, pid) != 0 ? LAUNCH_UNENDED
                             : good ? LAUNCH_GOOD
                                    : LAUNCH_FAILED;
    }
    return true;
}
