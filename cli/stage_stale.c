/* A stage that has finished may still have to run again. */
#include "stage.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/kept.h"
#include "format/workdir.h"
#include "node/made.h"
#include "node/watch.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_INPUTS = 8,
    MAX_NAMES = 100,
    INPUT_LIMIT = 1 << 20,
};

static bool is_of_attempt(const char *word)
{
    return strstr(word, "/" CX_CHECKPOINTS "/") || strstr(word, "/" CX_ATTEMPTS "/");
}

/* It leaves out what differs from one attempt to the next. */
static int64_t fingerprint(char *const *words)
{
    uint64_t sum = 0;
    for (; *words; words++) {
        bool names_checkpoint = words[0][0] == '-' && words[1] && is_of_attempt(words[1]);
        if (words[0][0] && !is_of_attempt(*words) && !names_checkpoint &&
            !cx_is_scratch(cx_word_path(*words)))
            sum = sum * 31 + cx_fingerprint((struct cx_view){*words, strlen(*words)});
    }
    return (int64_t)(sum >> 2);
}

/* A temporary directory may have its old name, and yet be a new one. */
static int64_t identify_directory(void)
{
    char path[PATH_MAX + 1] = "";
    struct statx status = {0};
    if (!getcwd(path, PATH_MAX) || is_of_attempt(path))
        return -1;
    path[strlen(path)] = '/';
    uint64_t sum = cx_fingerprint((struct cx_view){path, strlen(path)});
    if (cx_is_scratch(path) && statx(AT_FDCWD, ".", 0, STATX_BTIME, &status) == 0 &&
        status.stx_mask & STATX_BTIME)
        sum += (uint64_t)status.stx_btime.tv_sec + status.stx_btime.tv_nsec;
    return (int64_t)sum;
}

static bool is_written_since(const char *path, int64_t since)
{
    struct stat status;
    return stat(path, &status) == 0 && cx_nanoseconds(status.st_mtim) >= since;
}

static void note_directory(struct cx_stage_note *note)
{
    const char *origin = getenv("SLURM_SUBMIT_DIR");
    bool is_elsewhere = origin && cx_made_identify(origin) != cx_made_identify(".");
    cx_list_free(&note->made);
    if (is_elsewhere || is_written_since(".", note->first_began))
        cx_made_list(".", note->first_began, is_elsewhere, &note->made);
    note->directory = note->made.count > 0 ? identify_directory() : -1;
}

/* Appends PATH=PRINT for the small files among its words that this attempt wrote before then. */
static void list_inputs(const struct stage *stage, int64_t before, struct cx_list *inputs)
{
    char start[PATH_MAX];
    struct stat began = {0};
    cx_path(start, "%s/" CX_START_NOTE, stage->attempt_dir);
    stat(start, &began);
    for (char *const *word = stage->words; *word && inputs->count < MAX_INPUTS; word++) {
        struct cx_view bytes;
        const char *path = cx_word_path(*word);
        if (!is_written_since(path, cx_nanoseconds(began.st_mtim)) ||
            is_written_since(path, before + 1) || is_of_attempt(path) ||
            cx_view_open(&bytes, path) < 0)
            continue;
        if (bytes.size > 0 && bytes.size <= INPUT_LIMIT && !cx_names_this_node(path))
            cx_list_printf(inputs, "%s=%" PRIx64, path, cx_fingerprint(bytes));
        cx_view_close(&bytes);
    }
}

/* A retry for a mended program leaves finished stages alone. */
static bool is_code(const char *path, const struct stat *status)
{
    static const char *const endings[] = {".py", ".R",  ".r",   ".sh", ".jl",
                                          ".m",  ".pl", ".jar", ".sif"};
    bool is = status->st_mode & S_IXUSR && !strchr(cx_path_name(path), '.');
    for (size_t i = 0; i < CX_COUNT(endings); i++)
        is |= cx_ends_with(path, endings[i]);
    return is;
}

/* Gives <PATH=PRINT for a data file, and when it was last changed. */
static bool describe_given(const char *word, char text[PATH_MAX], int64_t *changed)
{
    struct stat status;
    struct cx_view bytes;
    const char *path = cx_word_path(word);
    if (is_of_attempt(path) || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        is_code(path, &status) || cx_view_open(&bytes, path) < 0)
        return false;
    uint64_t print = bytes.size <= INPUT_LIMIT
                         ? cx_fingerprint(bytes)
                         : (uint64_t)cx_nanoseconds(status.st_mtim) + bytes.size;
    cx_view_close(&bytes);
    *changed = cx_nanoseconds(status.st_ctim);
    return cx_path(text, "<%s=%" PRIx64, path, print) >= 0;
}

/* The text of sh -c may have names and patterns in it. */
static void list_names(const struct stage *stage, struct cx_list *names)
{
    static const char signs[] = " \t\n;|&<>()'\"";
    char name[PATH_MAX];
    for (char *const *word = stage->words + 1; *word; word++) {
        cx_list_add(names, *word);
        for (const char *at = strcmp(word[-1], "-c") == 0 ? *word : ""; *(at += strspn(at, signs));
             at += strcspn(at, signs)) {
            glob_t found = {0};
            cx_path(name, "%.*s", (int)strcspn(at, signs), at);
            glob(name, 0, NULL, &found);
            for (size_t i = 0; i < found.gl_pathc && names->count < MAX_NAMES; i++)
                cx_list_add(names, found.gl_pathv[i]);
            globfree(&found);
        }
    }
}

static void list_given(const struct stage *stage, struct cx_list *inputs)
{
    char text[PATH_MAX];
    int64_t changed = 0;
    struct cx_list names = {0};
    list_names(stage, &names);
    for (size_t i = 0; i < names.count && i < MAX_NAMES; i++)
        if (describe_given(names.items[i], text, &changed) && changed <= stage->note.began)
            cx_list_add(inputs, text);
    cx_list_free(&names);
}

/* Whether its owner has changed one of those between a failure and the retry. */
static bool has_mended_input(const struct stage *stage)
{
    char text[PATH_MAX];
    struct stat began = {0};
    struct cx_list retry = {0};
    int64_t changed = 0;
    bool has = false;
    cx_carried_read(stage->dir, CX_CARRIED_JOB, CX_JOB_AMENDED, &retry);
    int64_t failed = cx_fields_number(&retry, "since");
    cx_list_free(&retry);
    cx_path(text, "%s/" CX_START_NOTE, stage->attempt_dir);
    stat(text, &began);
    struct cx_list names = {0};
    if (failed > 0)
        list_names(stage, &names);
    for (size_t i = 0; i < names.count && i < MAX_NAMES && !has; i++)
        has = describe_given(names.items[i], text, &changed) && changed > failed &&
              changed < cx_nanoseconds(began.st_mtim) &&
              cx_fields_have_key_of(&stage->note.inputs, 0, text) &&
              !cx_list_has(&stage->note.inputs, text);
    cx_list_free(&names);
    return has;
}

void stale_note_command(struct stage *stage)
{
    cx_list_free(&stage->note.inputs);
    list_inputs(stage, stage->note.began, &stage->note.inputs);
    list_given(stage, &stage->note.inputs);
    note_directory(&stage->note);
    char *const *words = stage->words;
    stage->note.command = fingerprint(words);
    cx_list_free(&stage->note.scratch);
    for (; *words; words++) {
        const char *path = cx_word_path(*words);
        if (cx_is_scratch(path) && !is_of_attempt(path) &&
            is_written_since(path, stage->note.began))
            cx_list_add(&stage->note.scratch, path);
    }
}

/* Whether a retry has replaced the script or changed a variable or a file, since it finished. */
static bool is_revised(const struct stage *stage)
{
    static const char *const files[] = {CX_SCRIPT, CX_VARIABLES, CX_REQUEST, "../" CX_VARIABLES,
                                        "../" CX_REQUEST};
    char path[PATH_MAX];
    int64_t finished = cx_stage_finished_at(stage->dir, stage->own.owner);
    for (size_t i = 0; i < CX_COUNT(files); i++)
        if (cx_path(path, "%s/%s", stage->dir, files[i]) >= 0 &&
            is_written_since(path, finished + 1))
            return true;
    cx_carried_path(path, stage->dir, CX_CARRIED_JOB, CX_JOB_MENDED);
    return is_written_since(path, finished + 1);
}

static bool has_new_input(const struct stage *stage)
{
    struct cx_list now = {0};
    bool has = false;
    list_inputs(stage, INT64_MAX - 1, &now);
    for (size_t i = 0; i < now.count; i++)
        has |= cx_fields_have_key_of(&stage->note.inputs, 0, now.items[i]) &&
               !cx_list_has(&stage->note.inputs, now.items[i]);
    cx_list_free(&now);
    return has;
}

bool stale_has_new_command(const struct stage *stage)
{
    return stage->note.command >= 0 &&
           (has_mended_input(stage) ||
            (is_revised(stage) &&
             (stage->note.command != fingerprint(stage->words) || has_new_input(stage))));
}

static bool has_lost_scratch(const struct stage *stage, char *const *words)
{
    bool has_moved = stage->note.directory > 0 && stage->note.directory != identify_directory();
    for (size_t i = 0; has_moved && i < stage->note.made.count; i++)
        if (!cx_file_exists(stage->note.made.items[i]))
            return true;
    for (size_t i = 0; i < stage->note.scratch.count; i++) {
        const char *path = stage->note.scratch.items[i];
        bool is_named = false;
        for (char *const *word = words; *word; word++)
            is_named |= strcmp(cx_word_path(*word), path) == 0;
        if (!is_named || !cx_file_exists(path) || cx_checkpoint_is_hollow(path))
            return true;
    }
    return false;
}

bool stale_is_likely(const struct stage *stage)
{
    return stale_has_new_command(stage) || output_is_unknown(stage) ||
           has_lost_scratch(stage, stage->words);
}

bool stale_take_back(struct stage *stage)
{
    char *const *words = stage->words;
    struct cx_list later = {0};
    const char *owner = stage->own.owner;
    const char *reason = NULL;
    if (stale_has_new_command(stage)) {
        reason = "the retry gives it another command or input";
        cx_stages_void_since(stage->dir, stage->attempt_dir,
                             cx_stage_finished_at(stage->dir, owner), &later);
    } else if (output_is_unknown(stage)) {
        reason = "what it printed was not kept";
    } else if (has_lost_scratch(stage, words)) {
        reason = "the temporary files that it wrote are not there";
    }
    if (!reason)
        return false;
    output_say(stage, "stage %s runs again%s, since %s", stage->name,
               later.count > 0 ? ", and so do those after it" : "", reason);
    cx_list_free(&later);
    cx_stage_void(stage->dir, owner);
    cx_stage_note_free(&stage->note);
    cx_stage_note_read(stage->dir, owner, &stage->note);
    return true;
}
