#include "watch/watch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void text_add(struct text *text, const char *string)
{
    size_t size = strlen(string);
    if (text->size + size >= text->capacity)
        return;
    memcpy(text->data + text->size, string, size + 1);
    text->size += size;
}

void text_add_number(struct text *text, int64_t number)
{
    char digits[24] = "";
    char *at = digits + sizeof digits - 1;
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    text_add(text, at);
}

void text_put(struct text *text, const char *key, const char *value, size_t limit)
{
    static const char hex[] = "0123456789ABCDEF";
    size_t start = text->size;
    text_add(text, key);
    text_add(text, "=");
    for (size_t i = 0; i < limit && value[i]; i++) {
        unsigned char byte = (unsigned char)value[i];
        if (byte == '%' || byte < ' ' || byte > '~')
            text_add(text, (char[]){'%', hex[byte >> 4], hex[byte & 15], '\0'});
        else
            text_add(text, (char[]){(char)byte, '\0'});
    }
    text_add(text, "\t");
    if (text->size + strlen(key) + 4 >= text->capacity) {
        text->size = start;
        text->data[start] = '\0';
    }
}

void text_put_number(struct text *text, const char *key, int64_t number)
{
    char digits[24] = "";
    text_add_number(&(struct text){digits, 0, sizeof digits}, number);
    text_put(text, key, digits, sizeof digits);
}

bool is_named(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return strcmp(slash ? slash + 1 : path, name) == 0;
}

uint32_t text_hash(const char *string)
{
    uint32_t hash = 0;
    for (; *string; string++)
        hash = hash * 31 + (unsigned char)*string;
    return hash;
}

/* As mktemp makes it, or a script with $$. */
static bool is_temporary(const char *word)
{
    size_t size = strlen(word);
    return strstr(word, "tmp") || (size > 3 && strspn(word + size - 3, "0123456789") == 3);
}

uint32_t text_hash_command(char *const words[])
{
    uint32_t hash = 0;
    bool moves = is_named(words[0], "mv");
    bool copies = is_named(words[0], "cat") || is_named(words[0], "cp");
    for (int i = 0; words[i] && i < CX_WATCH_WORDS; i++)
        if (i == 0 || !((moves && words[i + 1]) || (copies && is_temporary(words[i]))))
            hash = hash * 16777619 + text_hash(words[i]);
    return hash;
}

uint32_t text_hash_words(char *const words[])
{
    uint32_t hash = 0;
    for (int i = 0; words[i] && i < CX_WATCH_WORDS; i++)
        hash = hash * 16777619 + text_hash(words[i]);
    return hash;
}

void read_link(const char *link, int fd, char target[PATH_MAX])
{
    char buffer[64] = "";
    struct text path = {buffer, 0, sizeof buffer};
    text_add(&path, link);
    if (fd >= 0)
        text_add_number(&path, fd);
    long size = syscall(SYS_readlinkat, AT_FDCWD, buffer, target, PATH_MAX - 1);
    target[size < 0 ? 0 : size] = '\0';
}

/* Its bytes may differ each time. `tar -r` adds to what is there. */
static bool makes_archive_anew(char *const words[])
{
    const char *mode = words[1] ? words[1] : "";
    bool appends = strncmp(mode, "--", 2) == 0
                       ? strcmp(mode, "--append") == 0 || strcmp(mode, "--update") == 0
                       : strpbrk(mode, "ru") != NULL;
    return is_named(words[0], "zip") || (is_named(words[0], "tar") && !appends);
}

bool is_left_unnoted(char *const words[])
{
    return is_named(words[0], "clustrix") || is_named(words[0], "rm") || makes_archive_anew(words);
}
