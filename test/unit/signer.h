/* A site with one key, which signs whatever a test asks it to. */
#ifndef TEST_SIGNER_H
#define TEST_SIGNER_H

#include "unit.h"

#include "format/record.h"

#include <sodium.h>

static const struct cx_statement STATEMENT = {
    .cluster = "lab",
    .node = "n1",
    .job = 41,
    .array_id = -1,
    .array_task = -1,
    .attempt = 2,
    .uid = 1000,
    .time = 1798175456,
    .script = "9f2c",
};

static const struct cx_identity WANTED = {
    .token = "job_1", .cluster = "lab", .task = -1, .job = 41, .uid = 1000};

struct signer {
    struct cx_secret_key secret;
    struct cx_public_key public;
};

/* One seed always gives the same key, so that a failure repeats. */
static inline struct signer make_signer(unsigned char seed)
{
    struct signer signer = {.secret.id = {{seed}}, .public.id = {{seed}}};
    assert_true(sodium_init() >= 0);
    crypto_sign_seed_keypair(signer.public.key, signer.secret.key, (unsigned char[32]){seed});
    return signer;
}

static inline cJSON *make_record(const struct cx_statement *statement, enum cx_outcome outcome)
{
    cJSON *json = cx_record_begin(statement, outcome);
    cx_json_put_text(cx_json_get(json, "job"), "token", WANTED.token);
    return json;
}

/* A record's bytes and those of its signature file. */
struct pair {
    struct cx_buffer record;
    struct cx_buffer signature;
};

static inline struct pair sign_text(const struct signer *signer, const char *text,
                                    const char *comment)
{
    struct pair pair = {0};
    struct cx_signature signature;
    struct cx_digest digest = cx_digest(text, strlen(text));
    cx_buffer_puts(&pair.record, text);
    cx_signature_make(&signature, &signer->secret, &digest, comment);
    cx_signature_format(&signature, &pair.signature);
    return pair;
}

/* Deletes `json`. */
static inline struct pair sign_json(const struct signer *signer, cJSON *json,
                                    const struct cx_statement *statement)
{
    char comment[CX_COMMENT_SIZE];
    struct cx_buffer text = {0};
    cx_json_print(json, true, &text);
    assert_false(text.failed);
    cx_statement_format(statement, comment);
    struct pair pair = sign_text(signer, cx_buffer_text(&text), comment);
    cx_buffer_free(&text);
    cJSON_Delete(json);
    return pair;
}

static inline void free_pair(struct pair *pair)
{
    cx_buffer_free(&pair->record);
    cx_buffer_free(&pair->signature);
}

/* Leaves in `record`, which the caller frees, whatever the verifier made of the pair. */
static inline enum cx_trust verify_into(struct cx_record *record, struct signer *trusted,
                                        const struct pair *pair, const struct cx_identity *wanted,
                                        struct cx_error *error)
{
    struct cx_keyring ring = {&trusted->public, 1};
    *record = (struct cx_record){0};
    cx_buffer_add(&record->bytes, pair->record.data, pair->record.size);
    return cx_record_verify(record, &pair->signature, &ring, wanted, error);
}

static inline enum cx_trust verify(struct signer *trusted, const struct pair *pair,
                                   const struct cx_identity *wanted, struct cx_error *error)
{
    struct cx_record record;
    enum cx_trust trust = verify_into(&record, trusted, pair, wanted, error);
    cx_record_free(&record);
    return trust;
}

#endif
