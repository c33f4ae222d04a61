/* Keys and signatures in minisign's formats: prehashed signatures, and secret keys with no
 * password. All cryptography is libsodium's; call sodium_init() first. */
#ifndef CX_MINISIGN_H
#define CX_MINISIGN_H

#include "base/buffer.h"
#include "format/digest.h"

enum {
    CX_KEY_FILE_LIMIT = 4096,
    CX_SECRET_KEY_TEXT = 512,
    CX_COMMENT_SIZE = 1024,
    CX_SIGNATURE_FILE_LIMIT = 4096,
};

struct cx_key_id {
    unsigned char bytes[8];
};

struct cx_key_name {
    char text[17];
};

struct cx_public_key {
    struct cx_key_id id;
    unsigned char key[32];
};

/* Keep one in sodium_malloc() memory. */
struct cx_secret_key {
    struct cx_key_id id;
    unsigned char key[64];
};

struct cx_signature {
    struct cx_key_id id;
    unsigned char of_digest[64];
    char comment[CX_COMMENT_SIZE]; /* the trusted comment */
    unsigned char of_comment[64];
};

/* The id as minisign prints it: 16 upper-case hex digits. */
struct cx_key_name cx_key_name(const struct cx_key_id *id);

void cx_key_generate(struct cx_secret_key *secret, struct cx_public_key *public);

/* The parsers take a whole file, whose size counts any NUL in it, and fail with EBADMSG. */
int cx_public_key_parse(const char *text, size_t size, struct cx_public_key *key);
void cx_public_key_format(const struct cx_public_key *key, struct cx_buffer *out);

/* Also refuses a key whose two halves do not belong together. */
int cx_secret_key_parse(const char *text, size_t size, struct cx_secret_key *key);
void cx_secret_key_format(const struct cx_secret_key *key, char text[CX_SECRET_KEY_TEXT]);

int cx_signature_parse(const char *text, size_t size, struct cx_signature *signature);
void cx_signature_format(const struct cx_signature *signature, struct cx_buffer *out);

/* `comment` is one line of printable ASCII, shorter than CX_COMMENT_SIZE. */
void cx_signature_make(struct cx_signature *signature, const struct cx_secret_key *key,
                       const struct cx_digest *digest, const char *comment);

/* Both must hold. */
bool cx_signature_covers_digest(const struct cx_signature *signature,
                                const struct cx_public_key *key, const struct cx_digest *digest);
bool cx_signature_covers_comment(const struct cx_signature *signature,
                                 const struct cx_public_key *key);

#endif
