/* Records and other JSON. The input is signed first, so that it gets past the signature. */
#include "fuzz.h"

#include "base/text.h"
#include "format/record.h"

#include <sodium.h>

#define STATEMENT                                                                                  \
    "clustrix cluster=lab job=41 array_id=- array_task=- attempt=2 uid=1000 node=n1 "              \
    "time=1798175456 status=0 oom_kills=0 script=9f2c"

static void try_signed(const char *text, size_t size)
{
    static struct cx_secret_key secret;
    static struct cx_public_key public;
    static struct cx_keyring ring = {.keys = &public};
    if (ring.count == 0) {
        REQUIRE(sodium_init() >= 0);
        crypto_sign_seed_keypair(public.key, secret.key, (unsigned char[32]){0});
        ring.count = 1;
    }
    struct cx_signature signature;
    struct cx_buffer file = {0};
    struct cx_digest digest = cx_digest(text, size);
    cx_signature_make(&signature, &secret, &digest, STATEMENT);
    cx_signature_format(&signature, &file);

    struct cx_record record = {0};
    struct cx_error error = {""};
    struct cx_identity wanted = {.token = "job_1", .task = -1, .job = 41, .uid = 1000};
    cx_buffer_add(&record.bytes, text, size);
    if (cx_record_verify(&record, &file, &ring, &wanted, &error) == CX_TRUSTED) {
        REQUIRE(cx_json_number(record.json, "job.id") == 41);
        REQUIRE(cx_json_number(record.json, "job.uid") == 1000);
        REQUIRE(cx_json_number(record.json, "exit.code") == 0);
        const cJSON *output = NULL;
        cJSON_ArrayForEach (output, cx_json_get(record.json, "outputs"))
            free(cx_json_name(output, "path"));
    } else {
        REQUIRE(error.message[0]);
    }
    cx_record_free(&record);
    cx_buffer_free(&file);
}

/* The notary copies parts of what it has parsed into a record, which must then parse too. */
static void try_printing(const cJSON *json)
{
    struct cx_buffer printed = {0};
    cx_json_print(json, false, &printed);
    cJSON *again = cx_json_parse(printed.data, printed.size, NULL);
    REQUIRE(again);
    cJSON_Delete(again);
    cx_buffer_free(&printed);
}

static void try_as_name(const char *text)
{
    struct cx_buffer printed = {0};
    cJSON *json = cJSON_CreateObject();
    cx_json_put_name(json, "path", text);
    cx_json_print(json, false, &printed);
    cJSON_Delete(json);
    json = cx_json_parse(printed.data, printed.size, NULL);
    char *name = cx_json_name(json, "path");
    REQUIRE(name && strcmp(name, text) == 0);
    free(name);
    cJSON_Delete(json);
    cx_buffer_free(&printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = terminated(data, size);
    cJSON *json = cx_json_parse(text, size, NULL);
    if (json) {
        try_printing(json);
        try_signed(text, size);
    }
    if (size < 64) /* longer text finds nothing new, and is slow */
        try_as_name(text);
    cJSON_Delete(json);
    free(text);
    return 0;
}
