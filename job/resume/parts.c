/* A script may put its program's output aside when it resumes, and join the parts at its end. If we
 * made that output whole too, the rows would be there twice. So one of the two has to give way. */
#include "resume/answers.h"

#include "base/text.h"
#include "core/shell/locate.h"
#include "core/shell/patterns.h"
#include "format/marks.h"
#include "node/made.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_output_of_work(const struct rerun *rerun, const char *file)
{
    struct stat status;
    return stat(file, &status) == 0 && S_ISREG(status.st_mode) && rerun_has_made(rerun, file) &&
           cx_nanoseconds(status.st_mtim) >= rerun_last_start(rerun) - CX_TICK_NS &&
           !rerun_is_save(rerun, file) && !cx_is_named_as_state(cx_path_name(file));
}

static bool had_file_at_first(const struct rerun *rerun, const struct cx_list *words,
                              const char *file)
{
    struct cx_list fields = {0};
    bool had = false;
    first_pass_read(rerun, &fields);
    for (struct naming naming = {0}; !had && first_pass_next(&fields, &naming);)
        had = naming.command == text_hash_command(words->items) && strcmp(naming.file, file) == 0 &&
              naming.size > 0;
    cx_list_free(&fields);
    return had;
}

static bool has_name(const struct cx_list *words, const char *file)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(cx_path_name(words->items[i]), cx_path_name(file)) == 0)
            return true;
    return false;
}

/* As `cat part.* out` does, and not `ls -t part.* | head -n 1`, which may look for a save. */
static bool takes_by_pattern(const struct syntax *script, const struct node *node,
                             const char *target)
{
    struct patterns patterns = {0};
    bool takes = false;
    bool takes_all = node->has_pattern && patterns_find(script, node->first_line, &patterns) &&
                     !patterns.takes_saves;
    for (size_t i = 0; takes_all && i < node->words.count; i++) {
        const char *word = node->words.items[i];
        const char *name = cx_path_name(word);
        char dir[PATH_MAX];
        char own[PATH_MAX];
        cx_path_parent(dir, word);
        cx_path_parent(own, target);
        takes |= strcmp(name, "*") == 0
                     ? name > word && strcmp(cx_path_name(dir), cx_path_name(own)) == 0
                     : strpbrk(name, "*?") && fnmatch(name, cx_path_name(target), 0) == 0;
    }
    patterns_free(&patterns);
    return takes;
}

static bool is_joined_later(const struct rerun *rerun, const struct cx_list *words,
                            const char *source, const char *target)
{
    const struct syntax *script = &rerun->script;
    /* One with a fixed name may be what the program goes on from, as in `cp CONTCAR POSCAR`. */
    bool is_made_up = !strstr(cx_buffer_text(&rerun->text), cx_path_name(target)) &&
                      !cx_is_named_as_state(cx_path_name(target));
    int own = locate_command(script, &(struct wanted){.words = words, .run = 1});
    for (int i = own + 1; own >= 0 && i < script->count; i++) {
        const struct node *node = &script->nodes[i];
        if (is_made_up && takes_by_pattern(script, node, target))
            return true;
        if (strcmp(syntax_name(node), "cat") == 0 && has_name(&node->words, source) &&
            (has_name(&node->words, target) || has_name(&node->written, target)))
            return true;
    }
    return false;
}

static bool puts_part_aside(const struct rerun *rerun, const struct cx_list *words,
                            char source[PATH_MAX], char target[PATH_MAX])
{
    size_t last = words->count - 1;
    bool prints = is_named(words->items[0], "cat");
    bool transfers = is_named(words->items[0], "mv") || is_named(words->items[0], "cp");
    size_t files = 0;
    for (size_t i = 1; i <= last; i++)
        files += words->items[i][0] != '-';
    bool has_files = prints ? files == 1 && cx_fd_file(STDOUT_FILENO, target)
                            : transfers && files == 2 && used_resolve(words->items[last], target);
    return has_files && realpath(words->items[last - transfers], source) &&
           lines_lead_to_work(rerun) && !rerun_names_attempts(rerun) && !amended_has_any(rerun) &&
           is_output_of_work(rerun, source) && !had_file_at_first(rerun, words, source) &&
           lines_carry_work(rerun) && is_joined_later(rerun, words, source, target);
}

static void leave_to_script(struct rerun *rerun, const struct cx_kept *kept)
{
    struct notes *streams = &rerun->streams;
    await_note(rerun, CX_WATCH_PART, kept->file);
    cx_kept_drop(kept);
    for (struct note *at = streams->items; at < streams->items + streams->count; at++)
        if (cx_starts_with(at->name, kept->key)) {
            cx_carried_remove(rerun->dir, CX_CARRIED_STREAM, at->name);
            cx_list_add(&at->fields, "accepted=0");
        }
    notes_drop_late(streams);
}

bool parts_have(const struct rerun *rerun, const char *file)
{
    struct cx_kept kept;
    cx_kept_name(&kept, rerun->dir, file);
    return cx_carried_exists(rerun->dir, CX_CARRIED_PART, kept.key);
}

bool parts_is_done(struct rerun *rerun, const struct cx_list *words)
{
    char source[PATH_MAX];
    char target[PATH_MAX];
    struct cx_kept kept;
    if (!puts_part_aside(rerun, words, source, target))
        return false;
    cx_kept_name(&kept, rerun->dir, source);
    const struct note *stream = rerun_stream(rerun, kept.key);
    /* Our join also takes out the rows that come again. But a program may start its own file anew.
     */
    if (stream && (!note_is(stream, "kind", CX_STREAM_OWN) || note_has(stream, "append")))
        return true;
    bool appends = is_named(words->items[0], "cat") && fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND;
    if (!appends && parts_have(rerun, target)) {
        cx_object(
            rerun->attempt_dir,
            "The script would put the latest part of %.500s in %.500s, in place of an earlier "
            "one. Give each part a name of its own, and retry with --script.",
            source, target);
        return true;
    }
    leave_to_script(rerun, &kept);
    cx_kept_name(&kept, rerun->dir, target);
    cx_carried_write(rerun->dir, CX_CARRIED_PART, kept.key, &(struct cx_buffer){0}, 0);
    return false;
}
