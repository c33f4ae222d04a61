#include "save/own_names.h"

#include "base/text.h"
#include "format/record.h"
#include "node/say.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One component of a pattern that has the job's id in it, as offsets into the pattern. */
struct component {
    size_t start;
    size_t stem_end; /* just after its last %j or %A */
    size_t end;
};

struct renaming {
    const char *pattern;
    struct cx_pattern_values old;
    struct cx_pattern_values new;
};

/* Finds the next one from component->end on. */
static bool find_component(const char *pattern, struct component *component)
{
    for (size_t at = component->end; pattern[at]; at = component->end) {
        component->start = at + strspn(pattern + at, "/");
        component->end = component->start + strcspn(pattern + component->start, "/");
        component->stem_end = 0;
        for (size_t i = component->start; i < component->end; i++) {
            if (pattern[i] != '%')
                continue;
            i++;
            if (pattern[i] == 'j' || pattern[i] == 'A')
                component->stem_end = i + 1;
        }
        if (component->stem_end > 0)
            return true;
    }
    return false;
}

/* Expands the pattern's bytes from `start` to `end`. Unless they are a name, that gives an
 * absolute path. */
static void expand(char out[PATH_MAX], const char *pattern, size_t start, size_t end,
                   const struct cx_pattern_values *values, bool is_name)
{
    char piece[PATH_MAX];
    cx_path(piece, "%s%.*s", is_name ? "/" : "", (int)(end - start), pattern + start);
    char *expanded = cx_pattern_expand(piece, values);
    cx_path(out, "%s", expanded ? expanded + is_name : "");
    free(expanded);
}

static bool has_match(char first[PATH_MAX], const char *pattern,
                      const struct cx_pattern_values *values)
{
    char expanded[PATH_MAX];
    glob_t found = {0};
    struct stat status;
    bool any = false;
    expand(expanded, pattern, 0, strlen(pattern), values, false);
    glob(expanded, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !any; i++) {
        any = stat(found.gl_pathv[i], &status) == 0;
        cx_path(first, "%s", found.gl_pathv[i]);
    }
    globfree(&found);
    return any;
}

/* What other tasks of the old array may still be using stays where it is. */
static int give_new_name(const char *old, const char *new, bool is_shared)
{
    if (cx_file_exists(new))
        return 0;
    if (is_shared)
        return symlink(cx_path_name(old), new) < 0 && errno != EEXIST ? -1 : 0;
    if (rename(old, new) < 0)
        return -1;
    if (symlink(cx_path_name(new), old) < 0)
        cx_say("warning: cannot leave a link at %s: %m.", old);
    return 0;
}

static bool is_shared_by_tasks(const struct renaming *renaming, const struct component *component)
{
    char leading[PATH_MAX];
    cx_path(leading, "%.*s", (int)component->end, renaming->pattern);
    return renaming->new.array_id >= 0 && !cx_pattern_has(leading, 'j') &&
           !cx_pattern_has(leading, 'a');
}

/* The components before this one have their new names already. */
static int rename_component(const struct renaming *renaming, const struct component *component)
{
    const char *pattern = renaming->pattern;
    char parent[PATH_MAX];
    char old_name[PATH_MAX];
    char old_stem[PATH_MAX];
    char new_stem[PATH_MAX];
    char path[PATH_MAX];
    expand(parent, pattern, 0, component->start, &renaming->new, false);
    expand(old_name, pattern, component->start, component->end, &renaming->old, true);
    expand(old_stem, pattern, component->start, component->stem_end, &renaming->old, true);
    expand(new_stem, pattern, component->start, component->stem_end, &renaming->new, true);
    cx_path(path, "%s/%s", parent, old_name);

    glob_t found = {0};
    int result = 0;
    glob(path, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && result == 0; i++) {
        const char *old = found.gl_pathv[i];
        const char *name = cx_path_name(old);
        /* A wildcard after the id also matches the longer id of another job. */
        if (!cx_starts_with(name, old_stem) || isdigit((unsigned char)name[strlen(old_stem)]))
            continue;
        cx_path(path, "%.*s%s%s", (int)(name - old), old, new_stem, name + strlen(old_stem));
        result = give_new_name(old, path, is_shared_by_tasks(renaming, component));
    }
    globfree(&found);
    return result;
}

/* `example` is one of the old job's files. */
static int take_over(const struct cx_attempt_dir *directory, const struct renaming *renaming,
                     const char *example, struct cx_error *error)
{
    struct component component = {0};
    char path[PATH_MAX];
    const char *obstacle = "a wildcard stands before the id, or the new name is taken";
    while (find_component(renaming->pattern, &component))
        if (rename_component(renaming, &component) < 0)
            return cx_fail(error,
                           "%s has the id of job %" PRId64 " in its name, and cannot "
                           "be renamed for this job: %m. Mend that, or start over: clustrix retry "
                           "%s --fresh",
                           example, renaming->old.job, directory->name);
    if (!has_match(path, renaming->pattern, &renaming->new))
        return cx_fail(error,
                       "%s has the id of job %" PRId64 " in its name, and cannot be "
                       "renamed for this job, since %s in %s. Run `clustrix retry %s --hold`, put "
                       "the new id into the name, and release the job; or start over with --fresh.",
                       example, renaming->old.job, obstacle, renaming->pattern, directory->name);
    cx_say("the files of job %" PRId64 " now have this job's id in their names, as in %s",
           renaming->old.job, path);
    return 0;
}

static int64_t find_array_id(const char *holder)
{
    char path[PATH_MAX];
    int64_t id = -1;
    for (int n = cx_attempt_latest(holder); n >= 0 && id < 0; n = cx_attempt_before(holder, n)) {
        cx_path(path, "%s/" CX_ATTEMPTS "/%d/" CX_START_NOTE, holder, n);
        cJSON *note = cx_json_read(path, CX_NOTE_LIMIT, NULL);
        cx_path(path, "%s/" CX_ATTEMPTS "/%d/" CX_RECORD, holder, n);
        cJSON *record = cx_json_read(path, CX_RECORD_LIMIT, NULL);
        id = record ? cx_json_number(record, "job.array_id") : cx_json_number(note, "array_id");
        cJSON_Delete(note);
        cJSON_Delete(record);
    }
    return id;
}

/* Goes back through the earlier jobs to the last that left any, but not past a retry --fresh. */
static int take_over_newest(const struct cx_attempt_dir *directory,
                            const struct cx_retried *earlier, int count, struct renaming *renaming,
                            struct cx_error *error)
{
    char holder[PATH_MAX];
    char path[PATH_MAX];
    for (int i = count - 1; i >= 0; i--) {
        cx_retried_path(holder, directory->work, &earlier[i]);
        cx_path(path, "%s/" CX_CHECKPOINTS, holder);
        if (cx_file_exists(path))
            return 0;
        renaming->old.job = earlier[i].job;
        renaming->old.array_id = directory->array_id < 0 ? -1 : find_array_id(holder);
        if (has_match(path, renaming->pattern, &renaming->old))
            return take_over(directory, renaming, path, error);
    }
    return 0;
}

int own_names_take_over(const struct cx_attempt_dir *directory, const struct cx_list *patterns,
                        const struct cx_pattern_values *values, struct cx_error *error)
{
    struct cx_retried *earlier = NULL;
    int count = patterns->count > 0 ? cx_retried_list(directory->work, &earlier) : 0;
    int result =
        count < 0 ? cx_fail(error, "cannot list %s/" CX_RETRIED ": %m", directory->work) : 0;
    for (size_t i = 0; count > 0 && i < patterns->count && result == 0; i++) {
        struct renaming renaming = {patterns->items[i], *values, *values};
        char found[PATH_MAX];
        bool has_id = find_component(renaming.pattern, &(struct component){0});
        if (has_id && !has_match(found, renaming.pattern, values))
            result = take_over_newest(directory, earlier, count, &renaming, error);
    }
    free(earlier);
    return result;
}
