#include "slurm/options.h"

#include "clustrix.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* Each name stands between spaces. An optional value needs "=", so it counts as none here. */
static const char without_value[] =
    " clustrix clustrix-show consolidate-segments contiguous exclusive get-user-env help hold"
    " ignore-pbs nice no-kill no-requeue oom-kill-step overcommit oversubscribe parsable propagate"
    " quiet reboot requeue spread-job spread-segments stepmgr test-only usage use-min-nodes verbose"
    " version wait ";

static const char with_value[] =
    " account acctg-freq array batch bb bbf begin chdir cluster cluster-constraint clusters comment"
    " constraint container container-id context core-spec cores-per-socket cpu-freq cpus-per-gpu"
    " cpus-per-task deadline delay-boot dependency distribution error exclude export export-file"
    " extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task"
    " gres gres-flags hint input job-name kill-on-invalid-dep licenses mail-type mail-user"
    " mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks"
    " ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres open-mode"
    " output partition power prefer priority profile qos reservation segment signal"
    " sockets-per-node switches tasks-per-node thread-spec threads-per-core time time-min tmp"
    " tres-bind tres-per-task uid wait-all-nodes wckey wrap"
    " clustrix-checkpoint clustrix-dir clustrix-done clustrix-keep clustrix-map clustrix-max-idle"
    " clustrix-max-restarts clustrix-output clustrix-signal clustrix-stall clustrix-target"
    " clustrix-token clustrix-warn clustrix-whole ";

static const char *const short_names[128] = {
    ['A'] = "account",       ['a'] = "array",      ['B'] = "extra-node-info",
    ['b'] = "begin",         ['C'] = "constraint", ['c'] = "cpus-per-task",
    ['D'] = "chdir",         ['d'] = "dependency", ['e'] = "error",
    ['F'] = "nodefile",      ['G'] = "gpus",       ['H'] = "hold",
    ['h'] = "help",          ['i'] = "input",      ['J'] = "job-name",
    ['k'] = "no-kill",       ['L'] = "licenses",   ['M'] = "clusters",
    ['m'] = "distribution",  ['N'] = "nodes",      ['n'] = "ntasks",
    ['O'] = "overcommit",    ['o'] = "output",     ['p'] = "partition",
    ['Q'] = "quiet",         ['q'] = "qos",        ['S'] = "core-spec",
    ['s'] = "oversubscribe", ['t'] = "time",       ['V'] = "version",
    ['v'] = "verbose",       ['W'] = "wait",       ['w'] = "nodelist",
    ['x'] = "exclude",
};

/* A later one of a family replaces an earlier one. */
static const char *const families[] = {
    " mem mem-per-cpu mem-per-gpu ",
    " cpus-per-task cpus-per-gpu ",
    " requeue no-requeue ",
    " exclusive oversubscribe ",
};

/* These add up, as may those of other plugins. */
static const char repeatable[] = " clustrix-checkpoint clustrix-output verbose ";

struct name {
    const char *text; /* not terminated; NULL if it is unknown or ambiguous */
    size_t size;
    bool takes_value;
};

static bool is_among(const char *names, const char *name, size_t size)
{
    for (const char *at = names; at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, name, size) == 0 && at[1 + size] == ' ')
            return true;
    return false;
}

static struct name look_up(const char *word)
{
    const char *const lists[] = {without_value, with_value};
    size_t size = strcspn(word, "=");
    struct name found = {0};
    int matches = 0;
    for (size_t i = 0; i < CX_COUNT(lists); i++) {
        for (const char *at = lists[i] + 1; *at; at = strchr(at, ' ') + 1) {
            if (strcspn(at, " ") < size || strncmp(at, word, size) != 0)
                continue;
            found = (struct name){at, strcspn(at, " "), lists[i] == with_value};
            if (found.size == size)
                return found;
            matches++;
        }
    }
    return matches == 1 ? found : (struct name){0};
}

static bool is_script(const char *path)
{
    char start[2] = "";
    int fd = cx_file_open(path, CX_FILE_FOLLOW, NULL);
    bool script = fd >= 0 && read(fd, start, 2) == 2 && start[0] == '#' && start[1] == '!';
    cx_fd_close(fd);
    return script;
}

static int add_long(struct cx_list *options, const char *word, const char *next)
{
    struct name name = look_up(word + 2);
    /* An option of a later Slurm, or of another plugin: only the next word can tell. */
    bool takes_next = !strchr(word, '=') &&
                      (name.text ? name.takes_value : next && next[0] != '-' && !is_script(next));
    if (takes_next && !next)
        return -1;
    cx_list_printf(options, "%s%s%s", word, takes_next ? "=" : "", takes_next ? next : "");
    return 1 + takes_next;
}

static int add_short(struct cx_list *options, const char *word, const char *next)
{
    for (const char *at = word + 1; *at; at++) {
        const char *name = (unsigned char)*at < 128 ? short_names[(unsigned char)*at] : NULL;
        if (!name)
            return -1;
        if (!look_up(name).takes_value && !(*at == 'k' && at[1])) {
            cx_list_printf(options, "--%s", name);
            continue;
        }
        if (!at[1] && !next)
            return -1;
        cx_list_printf(options, "--%s=%s", name, at[1] ? at + 1 : next);
        return at[1] ? 1 : 2;
    }
    return 1;
}

int cx_options_add(struct cx_list *options, const char *word, const char *next)
{
    if (word[0] != '-' || !word[1] || (word[1] == '-' && (!word[2] || word[2] == '=')))
        return -1;
    return (word[1] == '-' ? add_long : add_short)(options, word, next);
}

int clustrix_option_takes_next(const char *option, const char *next)
{
    struct cx_list unused = {0};
    int used = cx_options_add(&unused, option, next);
    cx_list_free(&unused);
    return used == 2;
}

void cx_options_add_words(struct cx_list *options, const struct cx_list *words)
{
    for (size_t i = 0; i < words->count; i++)
        i += cx_options_add(options, words->items[i], words->items[i + 1]) == 2;
}

void cx_options_add_parts(struct cx_list *options, const struct cx_list *words, size_t arguments)
{
    size_t end = words->count;
    /* sbatch takes every colon out of the script's arguments. */
    for (; end > 0 && arguments > 0; end--)
        if (strcmp(words->items[end - 1], ":") != 0)
            arguments--;
    for (size_t i = 0; i < end; i++) {
        const char *word = words->items[i];
        if (strcmp(word, ":") == 0) {
            cx_list_add(options, word);
            continue;
        }
        /* An option that is not known takes neither a colon nor the script for its value. */
        bool is_unknown = cx_starts_with(word, "--") && !look_up(word + 2).text;
        bool has_next = i + 1 < end;
        if (is_unknown && has_next)
            has_next = i + 2 < end && strcmp(words->items[i + 1], ":") != 0;
        if (cx_options_add(options, word, has_next ? words->items[i + 1] : NULL) == 2)
            i++;
    }
}

/* Splits up to the end of the line or a comment, with sbatch's quoting. */
static void split_directive(struct cx_list *words, const char *at)
{
    while (at += strspn(at, " \t\r"), *at && *at != '\n' && *at != '#') {
        struct cx_buffer word = {0};
        char quote = 0;
        for (; *at && *at != '\n' && (quote || !strchr(" \t\r#", *at)); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'')
                quote = (char)(quote ? 0 : *at);
            else
                cx_buffer_add(&word, at += *at == '\\' && at[1] && at[1] != '\n', 1);
        }
        cx_list_adopt(words, cx_buffer_take(&word));
    }
}

void cx_options_add_directives(struct cx_list *options, const char *script)
{
    struct cx_list words = {0};
    for (const char *line = script; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        char first = line[strspn(line, " \t\r")];
        if (cx_starts_with(line, "#SBATCH"))
            split_directive(&words, line + strlen("#SBATCH"));
        else if (first != '#' && first != '\n')
            break;
    }
    cx_options_add_words(options, &words);
    options->failed |= words.failed;
    cx_list_free(&words);
}

bool cx_option_is(const char *option, const char *name)
{
    if (!cx_starts_with(option, "--"))
        return false;
    struct name found = look_up(option + 2);
    return found.text && found.size == strlen(name) && strncmp(found.text, name, found.size) == 0;
}

const char *cx_option_value(const char *option)
{
    const char *equals = strchr(option, '=');
    return equals ? equals + 1 : "";
}

const char *cx_options_get(const struct cx_list *options, const char *name)
{
    for (size_t i = options->count; i > 0; i--)
        if (cx_option_is(options->items[i - 1], name))
            return cx_option_value(options->items[i - 1]);
    return NULL;
}

static void drop_where(struct cx_list *options, bool (*matches)(const char *, const char *),
                       const char *other)
{
    struct cx_list kept = {.failed = options->failed};
    for (size_t i = 0; i < options->count; i++)
        if (!matches(options->items[i], other))
            cx_list_add(&kept, options->items[i]);
    cx_list_free(options);
    *options = kept;
}

void cx_options_drop(struct cx_list *options, const char *name)
{
    drop_where(options, cx_option_is, name);
}

static bool yields_to(const char *earlier, const char *later)
{
    struct name a = look_up(earlier + 2);
    struct name b = look_up(later + 2);
    if (!a.text || !b.text || is_among(repeatable, a.text, a.size))
        return strcmp(earlier, later) == 0;
    for (size_t i = 0; i < CX_COUNT(families); i++)
        if (is_among(families[i], a.text, a.size) && is_among(families[i], b.text, b.size))
            return true;
    return a.text == b.text;
}

void cx_options_override(struct cx_list *options, const char *option)
{
    drop_where(options, yields_to, option);
    cx_list_add(options, option);
}
