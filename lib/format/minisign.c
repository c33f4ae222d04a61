#include "format/minisign.h"

#include "base/text.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>

#define UNTRUSTED "untrusted comment: "
#define TRUSTED "trusted comment: "
#define BASE64 sodium_base64_VARIANT_ORIGINAL

/* What the base64 lines hold. All members are bytes, so there is no padding. */

struct public_line {
    char algorithm[2];
    struct cx_public_key key;
};

struct secret_line {
    char algorithms[6]; /* of the signature, the password (none) and the checksum */
    unsigned char password_parameters[48];
    struct cx_secret_key key;
    unsigned char checksum[32]; /* minisign neither fills nor checks it without a password */
};

struct signature_line {
    char algorithm[2];
    struct cx_key_id id;
    unsigned char signature[crypto_sign_BYTES];
};

_Static_assert(sizeof(struct public_line) == 42, "minisign's public key");
_Static_assert(sizeof(struct secret_line) == 158, "minisign's secret key");
_Static_assert(sizeof(struct signature_line) == 74, "minisign's signature");

static const char secret_algorithms[6] = {'E', 'd', 0, 0, 'B', '2'};

struct span {
    const char *at;
    size_t size;
};

/* Takes the next line off `rest`, and gives what follows `prefix` in it. */
static bool take_line(struct span *rest, const char *prefix, struct span *line)
{
    const char *newline = memchr(rest->at, '\n', rest->size);
    size_t size = newline ? (size_t)(newline - rest->at) : rest->size;
    size_t skip = strlen(prefix);
    if (size < skip || memcmp(rest->at, prefix, skip) != 0)
        return false;
    *line = (struct span){rest->at + skip, size - skip};
    if (newline && line->size > 0 && newline[-1] == '\r')
        line->size--;
    size += newline != NULL;
    *rest = (struct span){rest->at + size, rest->size - size};
    return true;
}

static bool is_printable_ascii(struct span line)
{
    for (size_t i = 0; i < line.size; i++)
        if ((line.at[i] < ' ' || line.at[i] > '~') && line.at[i] != '\t')
            return false;
    return true;
}

static bool take_base64(struct span *rest, void *bytes, size_t size)
{
    struct span line;
    size_t decoded = 0;
    /* Some builds of libsodium decode bytes above 127 as if they were '/'. */
    return take_line(rest, "", &line) && is_printable_ascii(line) &&
           sodium_base642bin(bytes, size, line.at, line.size, NULL, &decoded, NULL, BASE64) == 0 &&
           decoded == size;
}

/* Every file starts with a comment that nobody vouches for, and a line of base64. */
static bool take_head(struct span *rest, void *bytes, size_t size)
{
    struct span comment;
    return take_line(rest, UNTRUSTED, &comment) && take_base64(rest, bytes, size);
}

static void put_base64(struct cx_buffer *out, const void *bytes, size_t size)
{
    char text[sodium_base64_ENCODED_LEN(sizeof(struct signature_line), BASE64)];
    cx_buffer_printf(out, "%s\n", sodium_bin2base64(text, sizeof text, bytes, size, BASE64));
}

static int verdict(bool valid)
{
    if (!valid)
        errno = EBADMSG;
    return valid ? 0 : -1;
}

struct cx_key_name cx_key_name(const struct cx_key_id *id)
{
    struct cx_key_name name;
    for (size_t i = 0; i < sizeof id->bytes; i++)
        snprintf(name.text + 2 * i, 3, "%02X", id->bytes[sizeof id->bytes - 1 - i]);
    return name;
}

void cx_key_generate(struct cx_secret_key *secret, struct cx_public_key *public)
{
    randombytes_buf(&secret->id, sizeof secret->id);
    public->id = secret->id;
    crypto_sign_keypair(public->key, secret->key);
}

int cx_public_key_parse(const char *text, size_t size, struct cx_public_key *key)
{
    struct span rest = {text, size};
    struct public_line line = {0};
    bool valid = take_head(&rest, &line, sizeof line) && memcmp(line.algorithm, "Ed", 2) == 0;
    *key = line.key;
    return verdict(valid);
}

void cx_public_key_format(const struct cx_public_key *key, struct cx_buffer *out)
{
    struct public_line line = {{'E', 'd'}, *key};
    cx_buffer_printf(out, UNTRUSTED "clustrix public key %s\n", cx_key_name(&key->id).text);
    put_base64(out, &line, sizeof line);
}

static bool halves_match(const struct cx_secret_key *key)
{
    unsigned char public[crypto_sign_PUBLICKEYBYTES];
    unsigned char derived[crypto_sign_SECRETKEYBYTES];
    crypto_sign_seed_keypair(public, derived, key->key);
    bool match = sodium_memcmp(derived, key->key, sizeof derived) == 0;
    sodium_memzero(derived, sizeof derived);
    return match;
}

int cx_secret_key_parse(const char *text, size_t size, struct cx_secret_key *key)
{
    struct span rest = {text, size};
    struct secret_line line;
    bool valid = take_head(&rest, &line, sizeof line) &&
                 memcmp(line.algorithms, secret_algorithms, sizeof secret_algorithms) == 0 &&
                 halves_match(&line.key);
    if (valid)
        *key = line.key;
    sodium_memzero(&line, sizeof line);
    return verdict(valid);
}

void cx_secret_key_format(const struct cx_secret_key *key, char text[CX_SECRET_KEY_TEXT])
{
    struct secret_line line = {.key = *key};
    char encoded[sodium_base64_ENCODED_LEN(sizeof line, BASE64)];
    memcpy(line.algorithms, secret_algorithms, sizeof secret_algorithms);
    sodium_bin2base64(encoded, sizeof encoded, (unsigned char *)&line, sizeof line, BASE64);
    snprintf(text, CX_SECRET_KEY_TEXT, UNTRUSTED "clustrix secret key %s\n%s\n",
             cx_key_name(&key->id).text, encoded);
    sodium_memzero(&line, sizeof line);
    sodium_memzero(encoded, sizeof encoded);
}

int cx_signature_parse(const char *text, size_t size, struct cx_signature *signature)
{
    struct span rest = {text, size};
    struct span comment;
    struct signature_line line;
    /* No signature covers the algorithm's name, so only the prehashed one is accepted. */
    if (!take_head(&rest, &line, sizeof line) || memcmp(line.algorithm, "ED", 2) != 0 ||
        !take_line(&rest, TRUSTED, &comment) || comment.size >= sizeof signature->comment ||
        !is_printable_ascii(comment) ||
        !take_base64(&rest, signature->of_comment, sizeof signature->of_comment) || rest.size > 0)
        return verdict(false);
    signature->id = line.id;
    memcpy(signature->of_digest, line.signature, sizeof line.signature);
    memcpy(signature->comment, comment.at, comment.size);
    signature->comment[comment.size] = '\0';
    return 0;
}

void cx_signature_format(const struct cx_signature *signature, struct cx_buffer *out)
{
    struct signature_line line = {{'E', 'D'}, signature->id, {0}};
    memcpy(line.signature, signature->of_digest, sizeof line.signature);
    cx_buffer_puts(out, UNTRUSTED "signature of a clustrix record\n");
    put_base64(out, &line, sizeof line);
    cx_buffer_printf(out, TRUSTED "%s\n", signature->comment);
    put_base64(out, signature->of_comment, sizeof signature->of_comment);
}

/* The second signature covers the first one and the comment. */
struct bound_comment {
    unsigned char bytes[crypto_sign_BYTES + CX_COMMENT_SIZE];
    size_t size;
};

static void bind_comment(const struct cx_signature *signature, struct bound_comment *bound)
{
    size_t size = strlen(signature->comment);
    memcpy(bound->bytes, signature->of_digest, crypto_sign_BYTES);
    memcpy(bound->bytes + crypto_sign_BYTES, signature->comment, size);
    bound->size = crypto_sign_BYTES + size;
}

void cx_signature_make(struct cx_signature *signature, const struct cx_secret_key *key,
                       const struct cx_digest *digest, const char *comment)
{
    struct bound_comment bound;
    signature->id = key->id;
    snprintf(signature->comment, sizeof signature->comment, "%s", comment);
    crypto_sign_detached(signature->of_digest, NULL, digest->bytes, sizeof digest->bytes, key->key);
    bind_comment(signature, &bound);
    crypto_sign_detached(signature->of_comment, NULL, bound.bytes, bound.size, key->key);
}

bool cx_signature_covers_digest(const struct cx_signature *signature,
                                const struct cx_public_key *key, const struct cx_digest *digest)
{
    return crypto_sign_verify_detached(signature->of_digest, digest->bytes, sizeof digest->bytes,
                                       key->key) == 0;
}

bool cx_signature_covers_comment(const struct cx_signature *signature,
                                 const struct cx_public_key *key)
{
    struct bound_comment bound;
    bind_comment(signature, &bound);
    return crypto_sign_verify_detached(signature->of_comment, bound.bytes, bound.size, key->key) ==
           0;
}
