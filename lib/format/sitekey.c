#include "format/sitekey.h"

#include "base/file.h"

#include <sodium.h>
#include <unistd.h>

struct cx_secret_key *cx_site_key_load(const char *path, struct cx_error *error)
{
    if (cx_site_key_check(path, geteuid(), error) < 0)
        return NULL;
    char text[CX_KEY_FILE_LIMIT];
    struct cx_secret_key *key = sodium_malloc(sizeof *key);
    int fd = key ? cx_file_open(path, CX_FILE_FOLLOW, NULL) : -1;
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    int result = 0;
    if (size < 0)
        result = cx_fail(error, "cannot read the site key %s: %m", path);
    else if (cx_secret_key_parse(text, (size_t)size, key) < 0)
        result = cx_fail(error,
                         "the site key %s is damaged, or is not a secret key without a password. "
                         "An admin makes a new one with: clustrix keygen",
                         path);
    sodium_memzero(text, sizeof text);
    cx_fd_close(fd);
    if (result == 0)
        return key;
    sodium_free(key);
    return NULL;
}
