#include "node/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_among(const char *path, const char *names)
{
    const char *name = file_name(path);
    for (const char *at = names; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (strlen(name) == size && strncmp(name, at, size) == 0)
            return true;
        at += size;
    }
    return false;
}

bool cx_is_shell(const char *path)
{
    return is_among(path, CX_SHELLS);
}

bool cx_is_wrapper(const char *path)
{
    return is_among(path, CX_WRAPPERS);
}

bool cx_stretch_covers(const struct cx_stretch *stretch, const char *program, int64_t written)
{
    if (strcmp(program, CX_WATCH_APPENDER) == 0)
        return written >= stretch->began && written <= stretch->finished;
    return written >= stretch->since && written <= stretch->latest;
}

bool cx_takes_trees(const char *path)
{
    return is_among(path, "mv cp rsync tar zip");
}

bool cx_is_packer(const char *path)
{
    return is_among(path, "gzip gunzip pigz unpigz bgzip bzip2 bunzip2 xz unxz");
}

enum cx_storing cx_storing_of(char *const words[], bool appends)
{
    const char *mode = words[1] ? words[1] : "";
    bool is_long = strncmp(mode, "--", 2) == 0;
    if (is_among(words[0], "mv"))
        return CX_STORES_MOVING;
    if (is_among(words[0], "cp rsync"))
        return CX_STORES_COPYING;
    if (is_among(words[0], "zip") ||
        (is_among(words[0], "tar") &&
         (is_long ? strcmp(mode, "--create") == 0 : !!strchr(mode, 'c'))))
        return CX_STORES_ARCHIVING;
    if (is_among(words[0], "gzip pigz bzip2 xz") && !(mode[0] == '-' && strpbrk(mode, "cdtl")))
        return CX_STORES_PACKING;
    return appends && is_among(words[0], "cat") ? CX_STORES_APPENDING : CX_STORES_NOTHING;
}

const char *cx_word_path(const char *word)
{
    size_t size = strcspn(word, "=/");
    return word[size] == '=' && access(word, F_OK) != 0 ? word + size + 1 : word;
}

bool cx_is_find(const char *path)
{
    return is_among(path, "find");
}

bool cx_is_appending_tee(char *const words[])
{
    bool appends = false;
    for (int i = 1; words[i] && !appends; i++)
        appends = strcmp(words[i], "-a") == 0 || strcmp(words[i], "--append") == 0;
    return appends && is_among(words[0], "tee");
}

/* Ends the word at *cursor with a NUL, moves past it, and returns it. */
static char *take_word(char **cursor)
{
    char *word = *cursor + strspn(*cursor, " \t");
    *cursor = word + strcspn(word, " \t");
    if (**cursor)
        *(*cursor)++ = '\0';
    return word;
}

const char *cx_interpreter(const char *path, char line[CX_FIRST_LINE_SIZE])
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return "";
    ssize_t size = read(fd, line, CX_FIRST_LINE_SIZE - 1);
    close(fd);
    if (size < 2 || strncmp(line, "#!", 2) != 0)
        return "";
    line[size] = '\0';
    line[strcspn(line, "\n")] = '\0';
    char *cursor = line + 2;
    const char *word = take_word(&cursor);
    if (strcmp(file_name(word), "env") == 0)
        do
            word = take_word(&cursor);
        while (word[0] == '-');
    return file_name(word);
}

bool cx_starts_shell(const char *path)
{
    char line[CX_FIRST_LINE_SIZE];
    return cx_is_shell(path) || cx_is_shell(cx_interpreter(path, line));
}

bool cx_leads_to_shell(const char *path, char *const arguments[])
{
    for (int i = 0; cx_is_find(path) && arguments[i]; i++)
        if (strncmp(arguments[i], "-exec", strlen("-exec")) == 0)
            return true;
    if (!cx_is_wrapper(path))
        return cx_starts_shell(path);
    for (int i = 1; arguments[0] && i < CX_WATCH_WORDS && arguments[i]; i++) {
        const char *word = arguments[i];
        if (cx_is_shell(word) ||
            (strchr(word, '/') && access(word, X_OK) == 0 && cx_starts_shell(word)))
            return true;
        if (strcmp(file_name(word), "srun") == 0)
            return false; /* the plugin hands it on to the tasks */
    }
    return false;
}
