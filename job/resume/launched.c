/* A command that srun, mpirun or a wrapper launches. To the checks, it is the launched program that
 * reads and writes. What it does on another node is not heard, so that is made up for at its end.
 * For that, the notes of accesses.c have:
 *
 *   touched   the serial of the last command to have started when the file was last heard of
 *   known     when it had been written, as of the last step; heard=1: a change has been heard since
 */
#include "resume/inputs.h"

#include "core/programs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    SCRIPT_LIMIT = 64 << 10,
    MAX_SCRIPTS = 12,
};

static bool launches(const char *word)
{
    const struct program *program = program_named(cx_path_name(word));
    return cx_is_wrapper(word) || program->kind == KIND_SRUN ||
           (kind_passes_status_on(program->kind) && !program->script);
}

/* And not the value of a launcher's option. */
static bool is_program(const char *cwd, const char *word)
{
    char path[PATH_MAX];
    struct stat status;
    cx_path(path, "%s/%s", word[0] == '/' ? "" : cwd, word);
    return program_named(cx_path_name(word))->names ||
           (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IXUSR);
}

struct cx_list launched_words(const struct reader *command)
{
    const struct cx_list *words = &command->words;
    for (size_t i = 1; launches(words->items[0]) && i < words->count; i++)
        if (words->items[i][0] != '-' && !launches(words->items[i]) &&
            is_program(command->cwd, words->items[i]))
            return (struct cx_list){.items = words->items + i, .count = words->count - i};
    return *words;
}

const struct program *launched_program(const struct reader *command)
{
    const char *word = launched_words(command).items[0];
    bool is_opaque = launches(word) || (word != command->words.items[0] && cx_is_shell(word));
    return program_named(is_opaque ? "" : cx_path_name(word));
}

void launched_list_scripts(const struct reader *command, struct cx_list *scripts)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    const struct cx_list words = launched_words(command);
    const char *program = run_program(&words);
    if (words.items == command->words.items)
        return;
    cx_path(path, "%s/%s", program[0] == '/' ? "" : command->cwd, program);
    if (cx_is_shell(words.items[0]) && cx_list_has(&words, "-c"))
        cx_buffer_puts(&text, program);
    else if (cx_is_shell(words.items[0]) || cx_starts_shell(path))
        cx_file_read(path, 0, SCRIPT_LIMIT, &text);
    bool is_operand = false;
    for (char *rest = text.data, *word;
         scripts->count < MAX_SCRIPTS && (word = strsep(&rest, " \t\n;&|()'\""));) {
        if (!word[0] || word[0] == '-')
            continue;
        bool interprets = program_runs_source(program_named(cx_path_name(word)));
        if (!interprets && (is_operand || (strchr(word, '/') && is_program(command->cwd, word))))
            cx_list_add(scripts, word);
        is_operand = interprets;
    }
    cx_buffer_free(&text);
}

bool launched_is_step(const struct reader *command)
{
    const struct cx_list *words = &command->words;
    return launches(words->items[0]) && !run_stage(words) && run_starts_ranks(words);
}

/* NFS asks its server only when a file is opened. */
static int64_t find_written(const char *file)
{
    struct stat status;
    int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int64_t written = fstat(fd, &status) == 0 ? cx_nanoseconds(status.st_mtim) : -1;
    cx_fd_close(fd);
    return written;
}

/* Returns whether it has changed since the last call, and that was not heard. */
static bool catch_up(struct note *note)
{
    int64_t written = find_written(note_text(note, "file"));
    int64_t known = note_number(note, note_has(note, "known") ? "known" : "written");
    bool is_unheard = written != known && !note_has(note, "heard");
    if (written != known || note_has(note, "heard")) {
        cx_list_printf(&note->fields, "known=%lld", (long long)written);
        cx_list_add(&note->fields, "heard=0");
    }
    return is_unheard;
}

static bool may_work_elsewhere(const struct accesses *accesses, const struct reader *command)
{
    return !rerun_has_one_node() && !run_stage(&command->words) &&
           first_pass_has(&accesses->first_pass, command->hash) && grown_goes_unheard(command) &&
           rerun_is_repeating(accesses->rerun);
}

void launched_take_event(struct note *note, uint32_t mask, const struct readers *readers)
{
    if (note_number(note, "touched") != readers->serial)
        cx_list_printf(&note->fields, "touched=%lld", (long long)readers->serial);
    if (mask & ~(uint32_t)IN_ACCESS && !note_has(note, "heard"))
        cx_list_add(&note->fields, "heard=1");
}

void launched_take_start(struct accesses *accesses, const struct reader *command)
{
    size_t count = may_work_elsewhere(accesses, command) ? accesses->count : 0;
    for (size_t i = 0; i < count; i++)
        if (note_has(&accesses->files[i], "heard"))
            catch_up(&accesses->files[i]);
}

void launched_take_end(struct accesses *accesses, struct readers *readers, struct reader *command)
{
    size_t count = may_work_elsewhere(accesses, command) ? accesses->count : 0;
    bool has_options = command->words.count > 1 && command->words.items[1][0] == '-';
    for (struct note *note = accesses->files; note < accesses->files + count; note++) {
        bool has_changed = catch_up(note);
        bool may_have_read =
            has_changed || (has_options && note_has(note, "product") &&
                            note_number(note, "touched") < command->serial &&
                            interest_has_code(command, cx_path_name(note_text(note, "file"))));
        if (may_have_read)
            accesses_assume(accesses, note, has_changed, readers, command);
    }
}
