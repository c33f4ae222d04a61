/* A stage that has finished may still have to run again. */
#include "stage.h"

#include "base/text.h"
#include "format/kept.h"
#include "format/workdir.h"

#include <stdlib.h>

static const char *path_in(const char *word)
{
    const char *equals = word[0] == '-' ? strchr(word, '=') : NULL;
    return equals ? equals + 1 : word;
}

/* Another attempt may have another such path, or be on a node that does not see this one. */
static bool is_temporary(const char *path)
{
    const char *own = getenv("TMPDIR");
    const char *job = getenv("SLURM_JOB_ID");
    return cx_starts_with(path, "/tmp/") || cx_starts_with(path, "/dev/shm/") ||
           (own && own[0] && cx_starts_with(path, own)) || cx_starts_with(path, "tmp.") ||
           strstr(path, "/tmp.") || (job && strlen(job) > 3 && strstr(path, job));
}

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
            !is_temporary(path_in(*words)))
            sum = sum * 31 + cx_fingerprint((struct cx_view){*words, strlen(*words)});
    }
    return (int64_t)(sum >> 2);
}

void stale_note_command(struct stage *stage)
{
    char *const *words = stage->words;
    stage->note.command = fingerprint(words);
    cx_list_free(&stage->note.scratch);
    for (; *words; words++) {
        struct stat status;
        const char *path = path_in(*words);
        if (is_temporary(path) && !is_of_attempt(path) && stat(path, &status) == 0 &&
            cx_nanoseconds(status.st_mtim) >= stage->note.began)
            cx_list_add(&stage->note.scratch, path);
    }
}

static bool has_new_command(const struct stage *stage, char *const *words)
{
    char script[PATH_MAX];
    struct stat status;
    cx_path(script, "%s/" CX_SCRIPT, stage->dir);
    return stage->note.command >= 0 && stage->note.command != fingerprint(words) &&
           stat(script, &status) == 0 &&
           cx_nanoseconds(status.st_mtim) > cx_stage_finished_at(stage->dir, stage->own.owner);
}

static bool has_lost_scratch(const struct stage *stage, char *const *words)
{
    for (size_t i = 0; i < stage->note.scratch.count; i++) {
        const char *path = stage->note.scratch.items[i];
        bool is_named = false;
        for (char *const *word = words; *word; word++)
            is_named |= strcmp(path_in(*word), path) == 0;
        if (!is_named || !cx_file_exists(path) || cx_checkpoint_is_hollow(path))
            return true;
    }
    return false;
}

bool stale_take_back(struct stage *stage)
{
    char *const *words = stage->words;
    struct cx_list later = {0};
    const char *owner = stage->own.owner;
    const char *reason = NULL;
    if (has_new_command(stage, words)) {
        reason = "the new script gives it another command";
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
