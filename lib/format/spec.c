#include "format/spec.h"

#include "base/duration.h"
#include "base/file.h"
#include "base/number.h"
#include "base/signame.h"
#include "base/text.h"
#include "format/fields.h"
#include "format/shape.h"
#include "format/workdir.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* The order counts: single strings, then lists, then numbers. */
enum kind {
    TEXT,
    ROOT,
    EXPANDED_ROOT,
    TOKEN,
    INDICES,
    PATH,
    TEXTS,
    PATHS,
    NUMBER,
    COUNT,
    KEEP,
    TIME,
    SIGNAL
};

static const char *const forms[] = {
    [TEXT] = "a name",
    [ROOT] = "a directory of at most 3072 bytes, in which only %u and %% are expanded",
    [EXPANDED_ROOT] = "a directory of at most 3072 bytes",
    [TOKEN] = "up to 100 letters, digits and . _ -, starting with a letter",
    [INDICES] = "indices as --array has them, such as 0-9",
    [PATH] = "a path, in which %j, %A, %a, %u and %% are expanded",
    [TEXTS] = "text",
    [PATHS] = "a path, in which %j, %A, %a, %u and %% are expanded",
    [NUMBER] = "a whole number, such as 0 or 20",
    [COUNT] = "a whole number from 1 up, such as 3",
    [KEEP] = "a whole number from 1 up, or all",
    [TIME] = "a time with a unit, such as 90s, 5m or 1h30m",
    [SIGNAL] = "a signal that a program can catch, such as USR1, USR2, TERM or INT; or file",
};

#define AT(member) offsetof(struct cx_spec, member)

/* The flags come first; a row with no help is not one. */
static const struct field {
    struct cx_flag flag;
    enum kind kind;
    size_t offset;
} fields[] = {
    {{"dir", "ROOT", "Where work directories go (default ~/.clustrix/jobs)."}, ROOT, AT(dir)},
    {{"warn", "TIME", "How long before the time limit to warn (default 90s)."}, TIME, AT(warn)},
    {{"signal", "SIG", "Warn with this signal, or by 'file' (default USR1)."}, SIGNAL, AT(signal)},
    {{"target", "NAME", "Warn the programs of this name, or the 'script'."}, TEXT, AT(target)},
    {{"checkpoint", "GLOB", "Checkpoints that the program names itself."}, PATHS, AT(checkpoints)},
    {{"done", "PATH", "Exit 0 without this file means: run me again."}, PATH, AT(done)},
    {{"output", "PATH", "List this file or directory in the signed result."}, PATHS, AT(outputs)},
    {{"keep", "N", "Whole checkpoints to keep, or 'all' (default 3)."}, KEEP, AT(keep)},
    {{"max-restarts", "N", "Most requeues to ask for (default 100)."}, NUMBER, AT(max_restarts)},
    {{"max-idle", "N", "Stop after N attempts that save nothing (default 3)."},
     COUNT,
     AT(max_idle)},
    {{"stall", "TIME", "End the job when it writes nothing for this long."}, TIME, AT(stall)},
    {{"token", "NAME", "Name the work directory; a name runs only once."}, TOKEN, AT(token)},
    {{"map", "OFFSET", "Pass an input line as $1 (set by clustrix map)."}, NUMBER, AT(map)},
    {{"whole", "INDICES", "The array that these tasks belong to (set by clustrix)."},
     INDICES,
     AT(whole)},
    {{"cwd", NULL, NULL}, TEXT, AT(cwd)},
    {{"array", NULL, NULL}, TEXT, AT(array)},
    {{"option", NULL, NULL}, TEXTS, AT(options)},
    {{"part", NULL, NULL}, TEXTS, AT(parts)},
    {{"root-seen", NULL, NULL}, NUMBER, AT(root_seen)},
    {{"no-requeue", NULL, NULL}, NUMBER, AT(no_requeue)},
    {{"argument", NULL, NULL}, TEXTS, AT(arguments)},
    {{"cluster", NULL, NULL}, TEXT, AT(cluster)},
    {{"job", NULL, NULL}, NUMBER, AT(job)},
    {{"uid", NULL, NULL}, NUMBER, AT(uid)},
};

static bool is_text(const struct field *field)
{
    return field->kind <= PATH;
}

static bool is_list(const struct field *field)
{
    return field->kind == TEXTS || field->kind == PATHS;
}

static void *member(const struct cx_spec *spec, const struct field *field)
{
    return (char *)spec + field->offset;
}

const struct cx_flag *cx_spec_flag(size_t index)
{
    return index < CX_COUNT(fields) && fields[index].flag.help ? &fields[index].flag : NULL;
}

void cx_spec_init(struct cx_spec *spec)
{
    *spec = (struct cx_spec){0};
    for (const struct field *field = fields; field < fields + CX_COUNT(fields); field++)
        if (!is_text(field) && !is_list(field))
            *(int64_t *)member(spec, field) = -1;
}

void cx_spec_free(struct cx_spec *spec)
{
    for (const struct field *field = fields; field < fields + CX_COUNT(fields); field++) {
        if (is_text(field))
            free(*(char **)member(spec, field));
        else if (is_list(field))
            cx_list_free(member(spec, field));
    }
    cx_spec_init(spec);
}

void cx_spec_apply_defaults(struct cx_spec *spec)
{
    if (spec->signal < 0)
        spec->signal = SIGUSR1;
    if (spec->keep < 0)
        spec->keep = 3;
    if (spec->max_restarts < 0)
        spec->max_restarts = 100;
    if (spec->max_idle < 0)
        spec->max_idle = 3;
}

int64_t cx_spec_lead(int64_t warn, int64_t site_warn, int64_t limit)
{
    if (warn > 0 && (limit < 0 || warn < limit))
        return warn;
    int64_t lead = warn > 0 ? warn : site_warn > 0 ? site_warn : 90;
    return limit >= 0 && lead > limit / 2 ? limit / 2 : lead;
}

static bool is_pattern(const char *text, const char *letters, size_t limit)
{
    for (const char *at = text; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr(letters, at[1]))
            return false;
    return text[0] && strlen(text) <= limit;
}

static bool is_indices(const char *text)
{
    struct cx_range range;
    int found = cx_range_next(&text, &range);
    bool has_any = found > 0;
    while (found > 0)
        found = cx_range_next(&text, &range);
    return has_any && found == 0;
}

static bool accepts_text(enum kind kind, const char *text)
{
    switch (kind) {
    case ROOT:
        return is_pattern(text, "u%", CX_ROOT_LIMIT);
    case EXPANDED_ROOT:
        return text[0] && strlen(text) <= CX_ROOT_LIMIT;
    case PATH:
    case PATHS:
        return is_pattern(text, "jAau%", PATH_MAX - 1);
    case TOKEN:
        return cx_token_is_valid(text);
    case INDICES:
        return is_indices(text);
    default:
        return kind == TEXTS || text[0];
    }
}

static int64_t parse_signal(const char *text)
{
    /* The first two cannot be caught; the others are sent for other reasons all the time. */
    static const int unfit[] = {SIGKILL, SIGSTOP, SIGCHLD, SIGCONT, SIGURG, SIGPIPE};
    if (strcmp(text, "file") == 0)
        return CX_SIGNAL_FILE;
    int signal = cx_signal_parse(text);
    for (size_t i = 0; i < CX_COUNT(unfit); i++)
        if (signal == unfit[i])
            return -1;
    return signal > SIGSYS && signal < SIGRTMIN ? -1 : signal; /* the C library's own */
}

static int64_t parse_number(enum kind kind, const char *text)
{
    if (kind == SIGNAL)
        return parse_signal(text);
    if (kind == KEEP && strcmp(text, "all") == 0)
        return CX_KEEP_ALL;
    int64_t value = kind == TIME ? cx_duration_parse(text) : cx_number(text, UINT32_MAX);
    if (kind == KEEP && value > CX_KEEP_ALL)
        return CX_KEEP_ALL;
    return value == 0 && kind != NUMBER ? -1 : value;
}

static int set(struct cx_spec *spec, const struct field *field, const char *value,
               struct cx_error *error)
{
    bool numeric = !is_text(field) && !is_list(field);
    int64_t number = numeric ? parse_number(field->kind, value) : 0;
    if (numeric ? number < 0 : !accepts_text(field->kind, value)) {
        errno = EINVAL;
        return cx_fail(error, "%s%s=%.200s is not valid. It takes %s.",
                       field->flag.help ? "--clustrix-" : "", field->flag.name, value,
                       forms[field->kind]);
    }
    bool stored = true;
    if (numeric) {
        *(int64_t *)member(spec, field) = number;
    } else if (is_text(field)) {
        char **text = member(spec, field);
        free(*text);
        *text = strdup(value);
        stored = *text;
    } else {
        /* Slurm can deliver one flag twice, and a retry repeats what the script's lines say. */
        struct cx_list *list = member(spec, field);
        if (field->kind == TEXTS || !cx_list_has(list, value))
            cx_list_add(list, value);
        stored = !list->failed;
    }
    return stored ? 0 : cx_fail(error, "out of memory");
}

int cx_spec_set(struct cx_spec *spec, const char *name, const char *value, struct cx_error *error)
{
    for (size_t i = 0; cx_spec_flag(i); i++)
        if (strcmp(fields[i].flag.name, name) == 0)
            return set(spec, &fields[i], value, error);
    errno = EINVAL;
    return cx_fail(error, "there is no flag --clustrix-%.200s", name);
}

static void encode_number(const struct field *field, int64_t value, struct cx_buffer *out)
{
    const char *name = field->flag.name;
    if (field->kind == TIME)
        cx_fields_put(out, name, cx_duration(value).text);
    else if (field->kind == SIGNAL)
        cx_fields_put(out, name,
                      value == CX_SIGNAL_FILE ? "file" : cx_signal_name((int)value).text);
    else if (field->kind == KEEP && value == CX_KEEP_ALL)
        cx_fields_put(out, name, "all");
    else
        cx_fields_put_number(out, name, value);
}

void cx_spec_encode(const struct cx_spec *spec, struct cx_buffer *out)
{
    cx_fields_put_number(out, "format", CX_SPEC_FORMAT);
    for (const struct field *field = fields; field < fields + CX_COUNT(fields); field++) {
        const void *value = member(spec, field);
        if (is_text(field))
            cx_fields_put(out, field->flag.name, *(char *const *)value);
        else if (is_list(field))
            cx_fields_put_list(out, field->flag.name, value);
        else if (*(const int64_t *)value >= 0)
            encode_number(field, *(const int64_t *)value, out);
    }
}

static int apply(struct cx_spec *spec, const struct cx_list *lines, struct cx_error *error)
{
    int64_t format = cx_fields_number(lines, "format");
    errno = EINVAL;
    if (format < 1)
        return cx_fail(error, "the settings name no format");
    if (format > CX_SPEC_FORMAT)
        return cx_fail(error, "the settings have format %lld, which needs a newer clustrix",
                       (long long)format);
    for (size_t i = 0; i < lines->count; i++) {
        for (const struct field *field = fields; field < fields + CX_COUNT(fields); field++) {
            const char *value = cx_field_value(lines->items[i], field->flag.name);
            struct field stored = *field;
            if (stored.kind == ROOT) /* sbatch has expanded it, so a % is now just a % */
                stored.kind = EXPANDED_ROOT;
            if (value && set(spec, &stored, value, error) < 0)
                return -1;
        }
    }
    return 0;
}

int cx_spec_decode(struct cx_spec *spec, const char *text, struct cx_error *error)
{
    struct cx_list lines = {0};
    int result = cx_fields_parse(text, &lines) < 0
                     ? cx_fail(error, "the settings are not lines of KEY=VALUE")
                     : apply(spec, &lines, error);
    cx_list_free(&lines);
    return result;
}

int cx_spec_store(const struct cx_spec *spec, const char *submission, int flags)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_spec_encode(spec, &text);
    cx_path(path, "%s/" CX_SUBMISSION, submission);
    int result = text.failed ? -1 : cx_file_publish(path, text.data, text.size, 0600, flags);
    cx_buffer_free(&text);
    return result;
}
