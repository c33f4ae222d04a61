#include "format/digest.h"

#include "base/file.h"
#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>

enum {
    BLOCK = 128 << 10
};

struct cx_digest cx_digest(const void *bytes, size_t size)
{
    struct cx_digest digest;
    crypto_generichash(digest.bytes, sizeof digest.bytes, bytes, size, NULL, 0);
    return digest;
}

struct cx_digest_hex cx_digest_hex(const struct cx_digest *digest)
{
    struct cx_digest_hex hex;
    sodium_bin2hex(hex.text, sizeof hex.text, digest->bytes, sizeof digest->bytes);
    return hex;
}

int64_t cx_digest_fd(int fd, int64_t limit, struct cx_digest *digest)
{
    unsigned char *block = malloc(BLOCK);
    if (!block)
        return -1;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest->bytes);
    posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    int64_t size = 0;
    ssize_t got = 0;
    while (size <= limit && (got = TEMP_FAILURE_RETRY(read(fd, block, BLOCK))) > 0) {
        crypto_generichash_update(&state, block, (size_t)got);
        size += got;
    }
    int failure = got < 0 ? errno : EFBIG;
    crypto_generichash_final(&state, digest->bytes, sizeof digest->bytes);
    free(block);
    errno = failure;
    return got == 0 ? size : -1;
}

static void hash_file(size_t position, void *files)
{
    struct cx_file_digest *file = (struct cx_file_digest *)files + position;
    if (!file->path)
        return;
    struct stat status;
    int fd = cx_file_open(file->path, 0, &status);
    if (fd >= 0)
        errno = EFBIG;
    bool fits = fd >= 0 && status.st_size <= file->limit;
    file->size = fits ? cx_digest_fd(fd, file->limit, &file->digest) : -1;
    file->error = file->size < 0 ? errno : 0;
    cx_fd_close(fd);
}

void cx_digest_files(struct cx_file_digest *files, size_t count)
{
    cx_parallel(count, count, hash_file, files);
}
