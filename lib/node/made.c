#include "node/made.h"

#include "base/directory.h"
#include "format/kept.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_EXAMINED = 200,
    MAX_MADE = 24,
    HOST_FILE_LIMIT = 1 << 20,
};

void cx_made_list(const char *dir, int64_t since, bool is_deep, struct cx_list *names)
{
    char path[PATH_MAX];
    struct cx_list prefixes = {0};
    int examined = 0;
    cx_list_add(&prefixes, "");
    for (size_t at = 0; at < prefixes.count && examined < MAX_EXAMINED; at++) {
        struct cx_list entries = {0};
        cx_path(path, "%s/%s", dir, prefixes.items[at]);
        cx_directory_list(path, &entries);
        for (size_t i = 0; i < entries.count && examined++ < MAX_EXAMINED; i++) {
            struct stat status;
            cx_path(path, "%s/%s%s", dir, prefixes.items[at], entries.items[i]);
            if (entries.items[i][0] == '.' || lstat(path, &status) < 0)
                continue;
            if (cx_nanoseconds(status.st_mtim) >= since && names->count < MAX_MADE)
                cx_list_printf(names, "%s%s", prefixes.items[at], entries.items[i]);
            if (is_deep && S_ISDIR(status.st_mode))
                cx_list_printf(&prefixes, "%s%s/", prefixes.items[at], entries.items[i]);
        }
        cx_list_free(&entries);
    }
    cx_list_free(&prefixes);
}

int64_t cx_made_identify(const char *dir)
{
    struct stat status = {0};
    stat(dir, &status);
    return (int64_t)((status.st_ino * 31 + (uint64_t)cx_file_born(dir)) & INT64_MAX);
}

static bool fits_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool cx_is_named_as_state(const char *name)
{
    static const char *const patterns[] = {"*state*", "*c?pt*",    "*chk*",      "*checkp*",
                                           "*.cpt",   "*restart*", "*.rst*",     "*resume*",
                                           "*save*",  "*snap*",    "*progress*", NULL};
    return fits_any(name, patterns);
}

bool cx_is_named_as_transient(const char *name)
{
    static const char *const patterns[] = {"*lock*",  "*.lck",        "*.pid", "*stop*", "*done*",
                                           "*.part*", "*incomplete*", "*.tmp", NULL};
    return fits_any(name, patterns);
}

bool cx_names_this_node(const char *path)
{
    char node[HOST_NAME_MAX + 1] = "";
    struct cx_view bytes; /* through a mapping, which inotify does not count as reading */
    struct cx_buffer text = {0};
    bool does = false;
    gethostname(node, sizeof node - 1);
    node[strcspn(node, ".")] = '\0';
    cx_view_open(&bytes, path);
    cx_buffer_add(&text, bytes.data, cx_view_part(bytes, 0, HOST_FILE_LIMIT).size);
    cx_view_close(&bytes);
    const char *start = cx_buffer_text(&text);
    for (const char *at = start; node[0] && !does && (at = strstr(at, node)); at++)
        does = (at == start || !isalnum((unsigned char)at[-1])) &&
               !isalnum((unsigned char)at[strlen(node)]);
    cx_buffer_free(&text);
    return does;
}

bool cx_is_named_as_temporary(const char *name)
{
    return cx_is_named_as_transient(name) || strcasestr(name, "tmp");
}
