/* Signature files, key files and statements. What parses must survive being written again. */
#include "fuzz.h"

#include "format/statement.h"

#include <sodium.h>

static void try_public_key(const char *text, size_t size)
{
    struct cx_public_key key;
    struct cx_public_key again;
    struct cx_buffer written = {0};
    if (cx_public_key_parse(text, size, &key) < 0)
        return;
    cx_public_key_format(&key, &written);
    REQUIRE(cx_public_key_parse(written.data, written.size, &again) == 0);
    REQUIRE(memcmp(&key, &again, sizeof key) == 0);
    cx_buffer_free(&written);
}

static void try_secret_key(const char *text, size_t size)
{
    struct cx_secret_key key;
    struct cx_secret_key again;
    char written[CX_SECRET_KEY_TEXT];
    if (cx_secret_key_parse(text, size, &key) < 0)
        return;
    cx_secret_key_format(&key, written);
    REQUIRE(cx_secret_key_parse(written, strlen(written), &again) == 0);
    REQUIRE(memcmp(&key, &again, sizeof key) == 0);
}

static void try_statement(const char *text)
{
    struct cx_statement statement;
    char written[CX_COMMENT_SIZE];
    char again[CX_COMMENT_SIZE];
    if (cx_statement_parse(text, &statement) < 0)
        return;
    cx_statement_format(&statement, written);
    REQUIRE(cx_statement_parse(written, &statement) == 0);
    cx_statement_format(&statement, again);
    REQUIRE(strcmp(written, again) == 0);
}

static void try_signature(const char *text, size_t size)
{
    struct cx_signature signature = {0};
    struct cx_signature again = {0};
    struct cx_buffer written = {0};
    if (cx_signature_parse(text, size, &signature) < 0)
        return;
    cx_signature_format(&signature, &written);
    REQUIRE(cx_signature_parse(written.data, written.size, &again) == 0);
    REQUIRE(memcmp(&signature, &again, sizeof signature) == 0);
    cx_buffer_free(&written);
    try_statement(signature.comment);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    REQUIRE(sodium_init() >= 0);
    try_public_key((const char *)data, size);
    try_secret_key((const char *)data, size);
    try_signature((const char *)data, size);
    char *text = terminated(data, size);
    try_statement(text);
    free(text);
    return 0;
}
