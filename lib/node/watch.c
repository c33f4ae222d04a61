#include "node/watch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool cx_is_shell(const char *path)
{
    const char *name = file_name(path);
    for (const char *shell = CX_SHELLS; *shell; shell += strspn(shell, " ")) {
        size_t size = strcspn(shell, " ");
        if (strlen(name) == size && strncmp(name, shell, size) == 0)
            return true;
        shell += size;
    }
    return false;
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

bool cx_starts_shell(const char *path)
{
    char line[128] = "";
    if (cx_is_shell(path))
        return true;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, line, sizeof line - 1);
    close(fd);
    if (size < 2 || strncmp(line, "#!", 2) != 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    char *cursor = line + 2;
    const char *word = take_word(&cursor);
    if (strcmp(file_name(word), "env") == 0)
        do
            word = take_word(&cursor);
        while (word[0] == '-');
    return cx_is_shell(word);
}
