/* BLAKE2b-512, as b2sum prints it. Call sodium_init() first: it picks the fast code. */
#ifndef CX_DIGEST_H
#define CX_DIGEST_H

#include <stddef.h>
#include <stdint.h>

enum {
    CX_DIGEST_SIZE = 64,
    CX_DIGEST_HEX = 2 * CX_DIGEST_SIZE
};

struct cx_digest {
    unsigned char bytes[CX_DIGEST_SIZE];
};

struct cx_digest_hex {
    char text[CX_DIGEST_HEX + 1];
};

struct cx_digest cx_digest(const void *bytes, size_t size);
struct cx_digest_hex cx_digest_hex(const struct cx_digest *digest);

/* Hashes a descriptor to its end, and returns the size. Fails with EFBIG past `limit` bytes. */
int64_t cx_digest_fd(int fd, int64_t limit, struct cx_digest *digest);

struct cx_file_digest {
    const char *path; /* NULL: skip this one */
    int64_t limit;    /* a larger file fails with EFBIG, unread */
    int64_t size;
    int error; /* an errno of cx_file_open(), or 0 */
    struct cx_digest digest;
};

/* Hashes regular files in constant memory, on as many CPUs as this process may use. */
void cx_digest_files(struct cx_file_digest *files, size_t count);

#endif
