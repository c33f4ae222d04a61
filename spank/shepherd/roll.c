#include "shepherd/roll.h"

#include "base/directory.h"
#include "base/number.h"
#include "format/workdir.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const states[TASK_STATES] = {"none", "saving", "saved", "unsure", "failed"};

int roll_answer(struct roll_entry *entry, const char *attempt, enum task_state state,
                const char *text)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_TASKS, attempt);
    if (!entry->path[0] && mkdir(path, 0700) < 0 && errno != EEXIST)
        return -1;
    cx_path(path, "%s/" CX_TASKS "/%" PRId64 ".%" PRId64 ".%" PRId64 ".%s", attempt, entry->step,
            entry->task, entry->tasks, states[state]);
    if (text &&
        cx_file_publish(entry->path[0] ? entry->path : path, text, strlen(text), 0600, 0) < 0)
        return -1;
    if (entry->path[0] && rename(entry->path, path) < 0 && !cx_file_exists(path))
        return -1;
    return cx_path(entry->path, "%s", path);
}

/* Returns the state, or -1 for a stray file. */
static int parse(const char *name, struct roll_entry *entry)
{
    int64_t *numbers[] = {&entry->step, &entry->task, &entry->tasks};
    for (size_t i = 0; i < CX_COUNT(numbers); i++, name++)
        if ((*numbers[i] = cx_number_scan(&name, UINT32_MAX)) < 0 || *name != '.')
            return -1;
    for (int state = 0; state < TASK_STATES; state++)
        if (strcmp(name, states[state]) == 0)
            return state;
    return -1;
}

struct roll roll_count(struct cx_list *names)
{
    struct roll roll = {0};
    struct roll_entry entry;
    int64_t step = -1;
    int64_t task = -1;
    int64_t answers = 0;
    cx_list_sort(names);
    for (size_t i = 0; i < names->count; i++) {
        int state = parse(names->items[i], &entry);
        if (state < 0)
            continue;
        roll.counts[state]++;
        if (entry.step != step) {
            roll.steps++;
            answers = 0;
        } else if (entry.task == task) {
            continue; /* seen under both names of a rename */
        }
        step = entry.step;
        task = entry.task;
        roll.full_steps += ++answers == entry.tasks;
    }
    return roll;
}

struct roll roll_call(const char *attempt, struct cx_list *texts, size_t most)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    struct roll_entry entry;
    cx_path(path, "%s/" CX_TASKS, attempt);
    cx_directory_list(path, &names);
    struct roll roll = roll_count(&names);
    for (size_t i = 0; texts && i < names.count && texts->count < most; i++) {
        struct cx_buffer text = {0};
        cx_path(path, "%s/" CX_TASKS "/%s", attempt, names.items[i]);
        if (parse(names.items[i], &entry) > TASK_NONE && cx_file_read(path, 0, 4096, &text) == 0)
            cx_list_add(texts, text.data);
        cx_buffer_free(&text);
    }
    cx_list_free(&names);
    return roll;
}
