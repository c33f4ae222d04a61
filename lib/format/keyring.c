#include "format/keyring.h"

#include "base/directory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int cx_keyring_add_file(struct cx_keyring *ring, const char *path, struct cx_error *error)
{
    struct cx_buffer text = {0};
    struct cx_public_key key;
    int result = -1;
    if (cx_file_read(path, CX_FILE_FOLLOW, CX_KEY_FILE_LIMIT, &text) < 0)
        cx_fail(error, "cannot read the public key %s: %s", path, cx_file_strerror(errno));
    else if (cx_public_key_parse(text.data, text.size, &key) < 0)
        cx_fail(error, "%s is not a public key. Use a file from the site's trusted/ directory.",
                path);
    else
        result = 0;
    cx_buffer_free(&text);
    if (result < 0)
        return -1;
    struct cx_public_key *keys = cx_array_grow(ring->keys, ring->count, sizeof *keys);
    if (!keys)
        return cx_fail(error, "out of memory");
    keys[ring->count++] = key;
    ring->keys = keys;
    return 0;
}

int cx_keyring_add_directory(struct cx_keyring *ring, const char *path, struct cx_error *error)
{
    struct cx_list names = {0};
    int result = cx_directory_list(path, &names);
    if (result < 0)
        cx_fail(error, "cannot list the trusted keys in %s: %m", path);
    for (size_t i = 0; i < names.count; i++) {
        char file[PATH_MAX];
        const char *suffix = strrchr(names.items[i], '.');
        cx_path(file, "%s/%s", path, names.items[i]);
        if (suffix && strcmp(suffix, ".pub") == 0)
            cx_keyring_add_file(ring, file, NULL);
    }
    cx_list_free(&names);
    return result;
}

const struct cx_public_key *cx_keyring_find(const struct cx_keyring *ring,
                                            const struct cx_key_id *id)
{
    for (size_t i = 0; i < ring->count; i++)
        if (memcmp(&ring->keys[i].id, id, sizeof *id) == 0)
            return &ring->keys[i];
    return NULL;
}

void cx_keyring_free(struct cx_keyring *ring)
{
    free(ring->keys);
    *ring = (struct cx_keyring){0};
}
