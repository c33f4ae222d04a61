#include "os/savers.h"

#include "base/number.h"
#include "base/proc.h"
#include "core/programs.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/notes.h"
#include "node/launch.h"
#include "node/watch.h"
#include "os/code.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SAVERS = 64
};

static bool is_batch_script(const struct process *process)
{
    return process_goes_by(process, CX_SPOOLED_SCRIPT);
}

/* It runs what it is given, once. */
static bool only_passes_on(const struct process *process)
{
    enum kind kind = kind_of(process);
    return (kind_passes_status_on(kind) && !process->program->script) ||
           process_goes_by(process, "clustrix");
}

/* Above it there are only shells, which the watch is in. */
static int find_top(const struct tree *tree, int index)
{
    int top = index;
    for (int i = tree->items[index].parent; i >= 0; i = tree->items[i].parent)
        if (kind_of(&tree->items[i]) != KIND_SHELL)
            top = i;
    return top;
}

bool savers_put_commands(struct cx_buffer *text, const struct tree *tree, int index)
{
    bool is_driven = false;
    int last = find_top(tree, index);
    for (int i = index; i >= last; i = tree->items[i].parent) {
        struct cx_list words = {0};
        if (i == index || kind_of(&tree->items[i]) != KIND_SHELL)
            cx_proc_arguments(tree->items[i].pid, &words);
        /* A shell that Slurm's TERM is ending has no words left to know it by. */
        is_driven |= i != index && words.count > 0 && !only_passes_on(&tree->items[i]);
        cx_note_put_command(text, &words);
        cx_list_free(&words);
    }
    int shell = tree->items[last].parent;
    while (shell >= 0 && process_goes_by(&tree->items[shell], "clustrix"))
        shell = tree->items[shell].parent;
    if (shell >= 0 && !is_batch_script(&tree->items[shell]))
        cx_fields_put(text, "source", tree->items[shell].names[NAME_SCRIPT]);
    return is_driven;
}

/* An srun may also stand below a trap that passes the warning on. */
static bool is_saver(const struct tree *tree, int index)
{
    const struct process *process = &tree->items[index];
    enum kind kind = kind_of(process);
    if (kind == KIND_SRUN)
        return process->parent < 0 || kind_of(&tree->items[process->parent]) != KIND_SRUN;
    return (process->standing == STANDING_WARNED && kind != KIND_CHORE && kind != KIND_READER);
}

static bool has_words(const struct saver *saver, const struct cx_list *words)
{
    bool is_same = saver->words.count == words->count;
    for (size_t i = 0; is_same && i < words->count; i++)
        is_same = strcmp(saver->words.items[i], words->items[i]) == 0;
    return is_same;
}

static void find_stage(pid_t pid, char stage[CX_OWNER_LIMIT + 1], bool *is_rank)
{
    struct cx_list variables = {0};
    struct cx_checkpoint own = {0};
    cx_proc_variables(pid, &variables);
    const char *path = cx_fields_get(&variables, "CLUSTRIX_CHECKPOINT");
    if (path)
        cx_checkpoint_parse(cx_path_name(path), &own);
    memcpy(stage, own.owner, sizeof own.owner);
    *is_rank = cx_fields_get(&variables, "RANK") || cx_fields_get(&variables, "PMI_RANK") ||
               cx_fields_get(&variables, "OMPI_COMM_WORLD_RANK");
    cx_list_free(&variables);
}

bool savers_is_in_stage(pid_t pid)
{
    char stage[CX_OWNER_LIMIT + 1];
    bool is_rank = false;
    find_stage(pid, stage, &is_rank);
    return stage[0];
}

int64_t savers_start_time(const struct process *process)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return cx_nanoseconds(now) - process_age_ns(process->start);
}

static void count_ranks(struct saver *saver, const struct tree *tree, int index)
{
    static const char *const names[][2] = {{"OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"},
                                           {"LOCAL_WORLD_SIZE", "WORLD_SIZE"},
                                           {"MPI_LOCALNRANKS", "PMI_SIZE"}};
    struct cx_list variables = {0};
    int parent = tree->items[index].parent;
    cx_proc_variables(saver->pid, &variables);
    for (size_t i = 0; i < CX_COUNT(names) && saver->ranks_in_all <= 0; i++) {
        saver->ranks_here = cx_fields_number(&variables, names[i][0]);
        saver->ranks_in_all = cx_fields_number(&variables, names[i][1]);
    }
    /* Its tasks are the launcher's helpers, and the ranks on this node may all have ended. */
    if (saver->is_srun && parent >= 0 && kind_of(&tree->items[parent]) == KIND_LAUNCHER)
        saver->ranks_in_all = cx_number(getenv("SLURM_NTASKS"), INT32_MAX);
    cx_list_free(&variables);
}

static void describe(struct saver *saver, const struct tree *tree, int index)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    const struct process *process = &tree->items[index];
    saver->top = tree->items[find_top(tree, index)].pid;
    saver->start = process->start;
    saver->started = savers_start_time(process);
    saver->is_driven = savers_put_commands(&saver->commands, tree, index);
    saver->is_exact = !saver->is_driven && !process->program->own_signals;
    count_ranks(saver, tree, index);
    if (saver->is_srun) {
        snprintf(saver->srun, sizeof saver->srun, CX_SRUN_NAME, (int)process->pid,
                 (long long)process->start);
        return;
    }
    code_find(process, &saver->words, path, &text);
    saver->code = strdup(path);
    cx_buffer_free(&text);
}

/* Returns its index, which all the ranks of a program share; or -1. */
static int add_saver(struct hold *hold, const struct tree *tree, int index, bool is_srun)
{
    struct savers *savers = &hold->savers;
    const struct process *process = &tree->items[index];
    struct saver new = {.pid = process->pid, .ranks = 1, .is_srun = is_srun};
    bool is_rank = false;
    cx_proc_arguments(process->pid, &new.words);
    find_stage(process->pid, new.stage, &is_rank);
    if (is_batch_script(process))
        cx_list_free(&new.words);
    for (int i = 0; i < savers->count && !is_srun; i++) {
        struct saver *known = &savers->items[i];
        bool is_last = i == MAX_SAVERS - 1;
        if (is_last || (has_words(known, &new.words) && strcmp(known->stage, new.stage) == 0)) {
            known->ranks += is_rank;
            savers->has_more |= !has_words(known, &new.words);
            cx_list_free(&new.words);
            return i;
        }
    }
    struct saver *items = cx_array_grow(savers->items, (size_t)savers->count, sizeof *items);
    if (!items) {
        cx_list_free(&new.words);
        return -1;
    }
    describe(&new, tree, index);
    saver_note_places(&new, hold->places.items[0]);
    new.is_rank = is_rank;
    new.is_driven &= !is_rank;
    savers->items = items;
    items[savers->count] = new;
    return savers->count++;
}

static bool is_at_or_below(const struct tree *tree, int index, int above)
{
    while (index >= 0 && index != above)
        index = tree->items[index].parent;
    return index >= 0;
}

/* Whether the warning passes it by, as it does one that takes no signal. */
static bool is_passed_by(const struct tree *tree, const struct saver *saver)
{
    int index = 0;
    while (index < tree->count && tree->items[index].pid != saver->pid)
        index++;
    for (int i = 0; i < tree->count && index < tree->count && !saver->is_srun; i++)
        if (is_saver(tree, i) && (is_at_or_below(tree, i, index) || is_at_or_below(tree, index, i)))
            return false;
    return index < tree->count;
}

/* The notes on such programs stand. That on an srun is replaced if its tasks turn out to be warned.
 */
static void end_guess(struct savers *savers, const struct tree *tree)
{
    cx_list_free(&savers->left);
    for (struct saver *saver = savers->items; saver && saver < savers->items + savers->count;
         saver++)
        for (size_t i = 0; i < saver->notes.count && !is_passed_by(tree, saver); i++)
            cx_list_add(&savers->left, saver->notes.items[i]);
    savers_forget(savers);
}

void savers_note(struct hold *hold, const struct tree *tree)
{
    if (hold->savers.are_guessed)
        end_guess(&hold->savers, tree);
    for (int i = 0; i < tree->count; i++) {
        if (!is_saver(tree, i))
            continue;
        int saver = add_saver(hold, tree, i, kind_of(&tree->items[i]) == KIND_SRUN);
        if (saver >= 0)
            streams_note(hold, saver, tree, i);
    }
}

bool saver_knows_checkpoints(const struct hold *hold, const struct saver *saver)
{
    static const char *const signs[] = {"CLUSTRIX_CHECKPOINT", "commit_checkpoint", "checkpoint()",
                                        "checkpoint commit"};
    struct cx_buffer code = {0};
    bool knows = false;
    for (size_t i = 1; i < saver->words.count; i++) {
        knows |= strstr(saver->words.items[i], hold->files.save) != NULL;
        cx_buffer_puts(&code, saver->words.items[i]);
    }
    if (!knows && saver->code)
        code_read(saver->code, &code);
    for (size_t i = 0; i < CX_COUNT(signs) && code.size > 0; i++)
        knows |= memmem(code.data, code.size, signs[i], strlen(signs[i])) != NULL;
    cx_buffer_free(&code);
    return knows;
}

static bool knows_checkpoints(const struct hold *hold, const struct process *process)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    struct saver saver = {.code = path};
    cx_proc_arguments(process->pid, &saver.words);
    code_find(process, &saver.words, path, &text);
    bool knows = process->listens || saver_knows_checkpoints(hold, &saver);
    cx_list_free(&saver.words);
    cx_buffer_free(&text);
    return knows;
}

static bool may_have_saved(const struct hold *hold, const struct tree *tree, int index,
                           const struct savers_place *place)
{
    char stage[CX_OWNER_LIMIT + 1];
    bool is_rank = false;
    const struct process *process = &tree->items[index];
    for (int i = process->parent; i >= 0; i = tree->items[i].parent)
        if (tree->items[i].standing == STANDING_WARNED)
            return false;
    if ((kind_of(process) != KIND_PROGRAM && kind_of(process) != KIND_SRUN) ||
        process->program->moves_files)
        return false;
    find_stage(process->pid, stage, &is_rank);
    return savers_have_checkpoint(place, stage, savers_start_time(process)) &&
           (kind_of(process) == KIND_SRUN || knows_checkpoints(hold, process));
}

/* A process closes its files before it is seen to have ended. */
static bool has_closed_its_files(pid_t pid)
{
    char path[PATH_MAX];
    cx_path(path, CX_HOST_ROOT "/proc/%d/fd/2", (int)pid);
    return !cx_file_exists(path);
}

void savers_guess(struct hold *hold, const struct savers_place *place)
{
    struct tree tree;
    savers_forget(&hold->savers);
    hold->savers.are_guessed = true;
    if (!savers_have_checkpoint(place, NULL, 0))
        return;
    children_list(hold->children, &tree);
    tree_describe(&tree, SIGTERM);
    tree_read_files(&tree, &hold->files);
    for (int i = 0; i < tree.count; i++) {
        if (!may_have_saved(hold, &tree, i, place))
            continue;
        tree.items[i].standing = STANDING_WARNED;
        int saver = add_saver(hold, &tree, i, kind_of(&tree.items[i]) == KIND_SRUN);
        if (saver >= 0)
            streams_note(hold, saver, &tree, i);
    }
    tree_free(&tree);
    /* A note that lacks where it has printed is worse than none. */
    if (hold->savers.count == 1 && has_closed_its_files(hold->savers.items[0].pid)) {
        savers_forget(&hold->savers);
        hold->savers.are_guessed = true;
    }
}

void savers_add_command(struct savers *savers, int index, const struct cx_list *words)
{
    struct saver *saver = &savers->items[index];
    if (has_words(saver, words))
        return;
    cx_note_put_command(&saver->commands, words);
    saver->is_exact |= saver->top == saver->pid;
    for (int i = 0; i < savers->stream_count; i++) {
        struct stream *stream = &savers->streams[i];
        if (stream->saver == index && stream->fields.size > 0)
            cx_note_put_command(&stream->fields, words);
    }
}

void savers_forget(struct savers *savers)
{
    for (int i = 0; i < savers->count; i++) {
        free(savers->items[i].code);
        cx_list_free(&savers->items[i].words);
        cx_list_free(&savers->items[i].notes);
        cx_buffer_free(&savers->items[i].commands);
        cx_buffer_free(&savers->items[i].places);
    }
    for (int i = 0; i < savers->stream_count; i++) {
        free(savers->streams[i].file);
        free(savers->streams[i].summary);
        cx_fd_close(savers->streams[i].fd);
        cx_buffer_free(&savers->streams[i].fields);
    }
    if (savers->events > 0)
        close(savers->events);
    cx_list_free(&savers->downstream);
    free(savers->items);
    free(savers->streams);
    *savers = (struct savers){.left = savers->left};
}
