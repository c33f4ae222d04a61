/* `mkdir out` and `ln -s ../data .` first found nothing in their way, and would now fail for what
 * they have made. They are left out. */
#include "resume/answers.h"

#include "base/text.h"
#include "core/shell/locate.h"
#include "watch/watch.h"

#include <string.h>
#include <unistd.h>

static bool was_run(const struct rerun *rerun, const struct cx_list *words)
{
    struct cx_list fields = {0};
    first_pass_read(rerun, &fields);
    bool was = first_pass_count(&fields, text_hash_command(words->items), 0, rerun->journal.until);
    cx_list_free(&fields);
    return was;
}

/* As with `mkdir claim && ./work`, its failure may be there to tell the script something. */
static bool decides(const struct rerun *rerun, const struct cx_list *words)
{
    const struct syntax *script = &rerun->script;
    int at = locate_command(script, &(struct wanted){.words = words});
    int next = at < 0 ? -1 : syntax_next(script, script->nodes[at].parent);
    if (next < 0)
        return at < 0 || lines_test(rerun, words);
    if (script->nodes[next].role == ROLE_AFTER_OR && syntax_around(script, at, NODE_LOOP) < 0 &&
        syntax_runs(script, next, (const char *[]){"exit", NULL}))
        return false;
    bool enters = script->nodes[next].role == ROLE_AFTER_AND &&
                  strcmp(syntax_name(&script->nodes[next + 1]), "cd") == 0;
    return !enters || syntax_around(script, at, NODE_LOOP) >= 0;
}

static bool has_made_directories(const struct rerun *rerun, const struct cx_list *words)
{
    bool has = words->count > 1;
    for (size_t i = 1; i < words->count && has; i++) {
        char inside[PATH_MAX];
        cx_path(inside, "%s/.", words->items[i]);
        has = words->items[i][0] != '-' && rerun_has_made(rerun, inside);
    }
    return has;
}

static bool is_link(const struct rerun *rerun, const char *link, const char *target)
{
    char text[PATH_MAX] = "";
    struct stat status;
    return readlink(link, text, sizeof text - 1) > 0 && strcmp(text, target) == 0 &&
           lstat(link, &status) == 0 && cx_nanoseconds(status.st_mtim) >= rerun->journal.since &&
           cx_nanoseconds(status.st_mtim) < rerun->journal.until;
}

static bool has_made_hard_link(const struct cx_list *words)
{
    struct stat source;
    struct stat link;
    return words->count == 3 && stat(words->items[1], &source) == 0 &&
           stat(words->items[2], &link) == 0 && source.st_dev == link.st_dev &&
           source.st_ino == link.st_ino;
}

/* With -f too, since a link to a directory would get another one inside it. */
static bool has_made_links(const struct rerun *rerun, const struct cx_list *words)
{
    char link[PATH_MAX];
    if (words->count < 3 || !cx_starts_with(words->items[1], "-") ||
        !strchr(words->items[1], 's') || words->count >= CX_WATCH_WORDS)
        return false;
    size_t end = words->count > 3 ? words->count - 1 : words->count;
    const char *last = words->count > 3 ? words->items[end] : ".";
    if (words->count == 4 && is_link(rerun, last, words->items[2]))
        return true;
    bool has = true;
    for (size_t i = 2; i < end && has; i++)
        has = cx_path(link, "%s/%s", last, cx_path_name(words->items[i])) >= 0 &&
              is_link(rerun, link, words->items[i]);
    return has;
}

/* The script has since made it read-only, so cp would fail. */
static bool has_made_copy(const struct rerun *rerun, const struct cx_list *words)
{
    const char *target = words->items[words->count - 1];
    return words->count == 3 && rerun_has_made(rerun, target) && access(target, W_OK) < 0 &&
           original_print(target) == original_print(words->items[1]);
}

static bool has_made(const struct rerun *rerun, const struct cx_list *words)
{
    const char *program = words->items[0];
    if (is_named(program, "mkdir"))
        return has_made_directories(rerun, words);
    if (is_named(program, "ln"))
        return has_made_links(rerun, words) || has_made_hard_link(words);
    return is_named(program, "cp") && has_made_copy(rerun, words);
}

bool made_is_done(const struct rerun *rerun, const struct cx_list *words)
{
    return rerun_is_repeating(rerun) && has_made(rerun, words) && was_run(rerun, words) &&
           !decides(rerun, words);
}
