/* What a command is to the checkpoint, by its words and a glance at the files that they name. */
#include "resume/inputs.h"

#include "base/text.h"
#include "core/programs.h"
#include "core/readers.h"
#include "format/workdir.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CODE_LIMIT = 256 << 20,
    CODE_WORDS = 12,
};

struct knowledge {
    bool resumes;
    bool saves;
};

static bool has_any(struct cx_view code, const char *const *words)
{
    for (; *words; words++)
        if (memmem(code.data, code.size, *words, strlen(*words)))
            return true;
    return false;
}

static void learn(struct knowledge *known, struct cx_view code)
{
    static const char *const resumes[] = {"CLUSTRIX_RESUME", "resume_path", NULL};
    static const char *const saves[] = {"CLUSTRIX_CHECKPOINT", "commit_checkpoint",
                                        "checkpoint commit", "checkpoint()", NULL};
    known->resumes |= has_any(code, resumes);
    known->saves |= has_any(code, saves);
}

static void learn_from_file(struct knowledge *known, const char *cwd, const char *name)
{
    char path[PATH_MAX];
    struct cx_view code;
    cx_path(path, "%s/%s", name[0] == '/' || !cwd ? "" : cwd, name);
    if (strstr(path, "/" CX_CHECKPOINTS "/") || cx_view_open(&code, path) < 0)
        return;
    if (code.size <= CODE_LIMIT)
        learn(known, code);
    cx_view_close(&code);
}

/* As a wrapper or srun finds it, if the script has left $PATH alone. */
static void learn_from_command(struct knowledge *known, const char *name)
{
    char directory[PATH_MAX];
    for (const char *at = strchr(name, '/') ? NULL : getenv("PATH"); at && *at;) {
        size_t size = strcspn(at, ":");
        cx_path(directory, "%.*s", (int)size, at);
        if (strcmp(name, "clustrix") != 0)
            learn_from_file(known, directory, name);
        at += size + (at[size] == ':');
    }
}

static struct knowledge know(const struct rerun *rerun, const struct reader *reader)
{
    struct knowledge known = {0};
    const char *script = program_named(cx_path_name(reader->path))->script;
    learn_from_file(&known, reader->cwd, reader->path);
    if (script)
        learn_from_file(&known, reader->cwd, script);
    for (size_t i = 1; i < reader->words.count; i++) {
        const char *word = reader->words.items[i];
        const char *name = strstr(word, "/" CX_CHECKPOINTS "/");
        const char *found = name ? strstr(name, rerun->resume.name) : NULL;
        bool is_resume = found && !isdigit((unsigned char)found[strlen(rerun->resume.name)]);
        learn(&known, (struct cx_view){word, strlen(word)});
        known.resumes |= is_resume;
        known.saves |= name && !is_resume;
        if (i >= CODE_WORDS || word[0] == '-' || !run_is_runner(reader->words.items[0]))
            continue;
        learn_from_file(&known, reader->cwd, word);
        learn_from_command(&known, word);
    }
    return known;
}

static bool is_tool_of_system(const struct reader *reader)
{
    bool is_installed = cx_starts_with(reader->path, "/usr/bin/") ||
                        cx_starts_with(reader->path, "/bin/") ||
                        strcmp(cx_path_name(reader->path), "clustrix") == 0;
    return is_installed && !run_is_runner(reader->words.items[0]);
}

void interest_judge(const struct rerun *rerun, struct reader *reader)
{
    enum likeness best = LIKE_NOTHING;
    for (size_t i = 0; i < rerun->programs.count; i++) {
        const struct note *note = &rerun->programs.items[i];
        enum likeness likeness = note_likeness(note, &reader->words, reader->source, rerun);
        if (likeness == LIKE_RUN && !note_is(note, "task", "0"))
            reader->ranks = (int)note_number(note, "ranks");
        reader->is_like_saved |= likeness == LIKE_PROGRAM || likeness == LIKE_RUN;
        bool is_other_work = likeness == LIKE_RUN && !rerun_may_be_saver(rerun, note);
        likeness = is_other_work ? LIKE_PROGRAM : likeness;
        best = likeness > best ? likeness : best;
    }
    if (run_stage(&reader->words)) {
        reader->interest = INTEREST_STAGE;
        return;
    }
    struct knowledge known = know(rerun, reader);
    reader->knows_resume = known.resumes;
    bool is_tool = is_tool_of_system(reader);
    if (best == LIKE_RUN || (best == LIKE_ALTERNATIVE && known.resumes && known.saves))
        reader->interest = INTEREST_SAVED;
    else if (best == LIKE_PROGRAM || (known.resumes && known.saves && !is_tool))
        reader->interest = INTEREST_RESUMES;
    else if (known.resumes)
        reader->interest = INTEREST_LOOKS;
    else
        reader->interest = is_tool ? INTEREST_NONE : INTEREST_POSSIBLE;
}

/* To open a checkpoint is to claim it. */
static bool file_has_name(const char *cwd, const char *file, const char *name)
{
    char path[PATH_MAX];
    struct cx_view code;
    cx_path(path, "%s/%s", file[0] == '/' ? "" : cwd, file);
    if (strstr(path, "/" CX_CHECKPOINTS "/") || cx_view_open(&code, path) < 0)
        return false;
    bool has = code.size <= CX_PARSED_SCRIPT_LIMIT && !memchr(code.data, '\0', code.size) &&
               memmem(code.data, code.size, name, strlen(name));
    cx_view_close(&code);
    return has;
}

static bool launched_script_has(const struct reader *reader, const char *word)
{
    struct cx_list scripts = {0};
    bool has = false;
    launched_list_scripts(reader, &scripts);
    for (size_t i = 0; i < scripts.count && !has; i++)
        has = file_has_name(reader->cwd, scripts.items[i], word);
    cx_list_free(&scripts);
    return has;
}

bool interest_has_code(const struct reader *reader, const char *word)
{
    const struct cx_list words = launched_words(reader);
    const char *script = launched_program(reader)->script;
    bool has = file_has_name(reader->cwd, script ? script : reader->path, word) ||
               file_has_name(reader->cwd, run_program(&words), word);
    for (size_t i = 1; i < words.count && i < CODE_WORDS && !has; i++)
        has = strchr(words.items[i], '(') && strstr(words.items[i], word);
    return has || launched_script_has(reader, word);
}

bool interest_has_name(const struct reader *reader, const char *name)
{
    const char *script = program_named(cx_path_name(reader->path))->script;
    bool has = file_has_name(reader->cwd, script ? script : reader->path, name);
    for (size_t i = 1; i < reader->words.count && i < CODE_WORDS && !has; i++) {
        const char *word = reader->words.items[i];
        has = (strchr(word, '(') && strstr(word, name)) ||
              file_has_name(reader->cwd, cx_word_path(word), name);
    }
    return has || launched_script_has(reader, name);
}

bool interest_appends(const struct reader *reader)
{
    static const char *const signs[] = {
        "'a'", "\"a\"",    "'a+",        "\"a+",   "'ab'",     "\"ab\"",     "'at'",     "\"at\"",
        ">>",  "append=T", "append = T", "APPEND", "'append'", "\"append\"", "ios::app", NULL};
    bool does = false;
    for (const char *const *sign = signs; *sign && !does; sign++)
        does = run_stage(&reader->words) ? interest_has_name(reader, *sign)
                                         : interest_has_code(reader, *sign);
    return does;
}

bool interest_may_read(const char *path, const struct cx_list *words, const char *file)
{
    char input[PATH_MAX];
    struct reader reader = {.words = *words, .path = (char *)path, .cwd = (char *)"."};
    return rerun_is_named(words, file) ||
           (cx_fd_file(STDIN_FILENO, input) && strcmp(input, file) == 0) ||
           interest_has_name(&reader, cx_path_name(file));
}
