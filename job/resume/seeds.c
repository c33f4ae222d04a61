/* In `seed=$(date +%s)`, the command prints in every attempt what it first did. So it does in
 * `out=run-$(date +%F)` and `$(readlink latest)`, on the way to the interrupted work. That is kept
 * as seed.HASH.N, for its Nth run in an attempt. */
#include "resume/listings.h"

#include "base/directory.h"
#include "core/shell/feedback.h"
#include "core/shell/locate.h"
#include "format/workdir.h"
#include "watch/watch.h"

#include <fcntl.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

enum {
    SEED_LIMIT = 1 << 20
};

bool seeds_is_assignment(struct cx_view line)
{
    static const char form[] = "seed[a-z0-9_]*=\"?(\\$\\(|`)";
    regex_t pattern;
    struct cx_buffer text = {0};
    if (regcomp(&pattern, form, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    cx_buffer_add(&text, line.data, line.size);
    bool is = regexec(&pattern, cx_buffer_text(&text), 0, NULL, 0) == 0;
    cx_buffer_free(&text);
    regfree(&pattern);
    return is;
}

enum purpose {
    FOR_NOTHING,
    FOR_SEED,
    FOR_NAME,
    FOR_NAME_IN_LOOP,
    FOR_LINK,
};

static enum purpose find_purpose(const struct rerun *rerun, const char *place,
                                 const struct cx_list *words)
{
    struct listing listing = {0};
    const struct syntax *script = &rerun->script;
    bool is_own = listing_open(rerun, &listing, place, words) && listing.script == script;
    int line = listing.line;
    listing_free(&listing);
    if (is_own && seeds_is_assignment(rerun_line_at(rerun, words, line)))
        return FOR_SEED;
    struct stat status;
    if (is_own && is_named(words->items[0], "readlink"))
        return lstat(words->items[words->count - 1], &status) == 0 && S_ISLNK(status.st_mode)
                   ? FOR_LINK
                   : FOR_NOTHING;
    bool is_number = cx_list_has(words, "+%s") || cx_list_has(words, "+%s%N");
    /* With no line, it may as well be one that measures a time. */
    int index = is_own && is_named(words->items[0], "date") && (line > 0 || !is_number)
                    ? locate_command(script, &(struct wanted){.words = words, .line = line})
                    : -1;
    if (index < 0 || !feedback_names_file(script, index, is_number))
        return FOR_NOTHING;
    return syntax_around(script, index, NODE_LOOP) < 0 ? FOR_NAME : FOR_NAME_IN_LOOP;
}

/* A script that sees to its own restarts may want a new name for each, and so may a loop that keeps
 * its saves by date. */
static bool is_first_wanted(const struct rerun *rerun, enum purpose purpose,
                            const struct cx_list *words)
{
    struct stat link;
    /* The script itself has turned it, and not the work, which may do so for each save. */
    if (purpose == FOR_LINK)
        return rerun_is_repeating(rerun) && !amended_has_any(rerun) &&
               lstat(words->items[words->count - 1], &link) == 0 &&
               cx_nanoseconds(link.st_mtim) >= rerun->journal.since &&
               cx_nanoseconds(link.st_mtim) <= rerun_last_start(rerun) + CX_TICK_NS;
    return purpose == FOR_SEED ||
           (rerun_is_repeating(rerun) && !rerun_names_attempts(rerun) &&
            !cx_carried_exists(rerun->dir, CX_CARRIED_JOB, CX_JOB_OWN_STOP) &&
            (purpose == FOR_NAME || rerun_has_stages_ahead(rerun)));
}

/* Returns how often it has run in this attempt, this time included; or -1. */
static int64_t count_run(const struct rerun *rerun, int64_t hash)
{
    char path[PATH_MAX];
    cx_path(path, "%s/" CX_STAGES, rerun->attempt_dir);
    cx_directory_make(path, 0700);
    cx_path(path, "%s/" CX_WATCH_SEEDS "%lld", rerun->attempt_dir, (long long)hash);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    int64_t count = cx_fd_write(fd, "+", 1) < 0 ? -1 : lseek(fd, 0, SEEK_CUR);
    cx_fd_close(fd);
    return count;
}

bool seeds_begin(const struct rerun *rerun, const char *path, const char *place,
                 const struct cx_list *words)
{
    char name[PATH_MAX];
    char kept[PATH_MAX];
    struct cx_buffer drawn = {0};
    struct cx_buffer first = {0};
    int64_t hash = text_hash_command(words->items);
    enum purpose purpose = find_purpose(rerun, place, words);
    int64_t run = purpose == FOR_NOTHING ? -1 : count_run(rerun, hash);
    /* It runs each time, since it may have an input to read. */
    bool is_drawn = run > 0 && listers_run_copy(path, words, &drawn) == 0;
    cx_path(name, "%lld.%lld", (long long)hash, (long long)run);
    cx_carried_path(kept, rerun->dir, CX_CARRIED_SEED, name);
    bool is_kept = is_drawn && is_first_wanted(rerun, purpose, words) &&
                   cx_file_read(kept, 0, SEED_LIMIT, &first) == 0;
    /* A line that only a rerun comes to names the part that it puts aside. */
    bool is_of_rerun = purpose != FOR_SEED && lines_lead_to_work(rerun);
    if (is_drawn && !is_kept && !is_of_rerun)
        cx_carried_write(rerun->dir, CX_CARRIED_SEED, name, &drawn, CX_FILE_DURABLE);
    const struct cx_buffer *seed = is_kept ? &first : &drawn;
    if (is_drawn)
        cx_fd_write(STDOUT_FILENO, cx_buffer_text(seed), seed->size);
    cx_buffer_free(&first);
    cx_buffer_free(&drawn);
    return is_drawn;
}
