/* Every way in which a record is refused. Most of these carry a good signature. */
#include "refusal.h"
#include "scratch.h"
#include "signer.h"

#define HEAD "clustrix cluster=lab job=41 array_id=- array_task=- attempt=2 uid=1000 node=n1 "
#define TAIL "time=1798175456 status=0 oom_kills=0 script=9f2c"

/* Frees the pair. */
static void assert_verdict(struct pair pair, const struct cx_identity *wanted, enum cx_trust trust,
                           const char *why)
{
    struct signer signer = make_signer(1);
    struct cx_error error = {""};
    enum cx_trust found = verify(&signer, &pair, wanted, &error);
    free_pair(&pair);
    assert_says(error, why);
    assert_int_equal(found, trust);
}

static struct pair signed_record(const struct cx_statement *statement, enum cx_outcome outcome)
{
    struct signer signer = make_signer(1);
    return sign_json(&signer, make_record(statement, outcome), statement);
}

/* A success in which one field has another value, given as JSON; or for NULL is left out. */
static struct pair signed_with(const char *object, const char *key, const char *value)
{
    struct signer signer = make_signer(1);
    cJSON *json = make_record(&STATEMENT, CX_OUTCOME_SUCCESS);
    cJSON *parent = object ? cx_json_get(json, object) : json;
    cJSON_DeleteItemFromObjectCaseSensitive(parent, key);
    if (value)
        cJSON_AddRawToObject(parent, key, value);
    return sign_json(&signer, json, &STATEMENT);
}

static void the_statement_is_spelled_as_documented(void **state)
{
    (void)state;
    char text[CX_COMMENT_SIZE];
    struct cx_statement statement;
    assert_int_equal(cx_statement_parse(HEAD TAIL " later=field", &statement), 0);
    cx_statement_format(&statement, text);
    assert_string_equal(text, HEAD TAIL);
    cx_statement_format(&STATEMENT, text);
    assert_string_equal(text, HEAD TAIL);
}

static void the_longest_statement_fits(void **state)
{
    (void)state;
    char text[CX_COMMENT_SIZE];
    struct cx_statement most = {"",        "",        INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX,
                                INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, ""};
    struct cx_statement parsed;
    memset(most.cluster, 'c', CX_NAME_LIMIT);
    memset(most.node, 'n', CX_NAME_LIMIT);
    memset(most.script, 'f', CX_DIGEST_HEX);
    cx_statement_format(&most, text);
    assert_int_equal(cx_statement_parse(text, &parsed), 0);
    assert_string_equal(parsed.script, most.script);
    assert_int_equal(parsed.oom_kills, INT64_MAX);
}

static void a_signature_made_for_something_else_is_refused(void **state)
{
    (void)state;
    static const char *const comments[] = {
        "",
        "timestamp:1798175456\tfile:result.json\thashed",
        HEAD,
        HEAD "time=1798175456 oom_kills=0 status=0 script=9f2c",
        HEAD "time=1798175456 status=0x oom_kills=0 script=9f2c",
        HEAD "time=1798175456 status=-1 oom_kills=0 script=9f2c",
        HEAD "time=1798175456 status= oom_kills=0 script=9f2c",
        HEAD "time=99999999999999999999 status=0 oom_kills=0 script=9f2c",
        HEAD "time=1798175456 status=0 oom_kills=0 script=",
        HEAD TAIL "/..",
        " " HEAD TAIL,
    };
    struct signer signer = make_signer(1);
    struct pair good = signed_record(&STATEMENT, CX_OUTCOME_SUCCESS);
    for (size_t i = 0; i < CX_COUNT(comments); i++)
        assert_verdict(sign_text(&signer, good.record.data, comments[i]), &WANTED, CX_MALFORMED,
                       "not by a clustrix notary");
    assert_verdict(sign_text(&signer, good.record.data, HEAD TAIL " \033[2J"), &WANTED,
                   CX_MALFORMED_SIGNATURE, "damaged");
    assert_verdict(good, &WANTED, CX_TRUSTED, "");
}

static void a_record_is_held_to_its_statement(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {NULL, "format", "0"},
        {NULL, "format", "\"1\""},
        {NULL, "format", NULL},
        {NULL, "outcome", NULL},
        {NULL, "outcome", "true"},
        {NULL, "attempt", "3"},
        {"job", "cluster", "\"Lab\""},
        {"job", "id", "42"},
        {"job", "id", "41.5"},
        {"job", "id", "4294967337"},
        {"job", "id", "\"41\""},
        {"job", "array_id", "41"},
        {"job", "array_id", "\"41\""},
        {"job", "array_task", "0"},
        {"job", "uid", "0"},
        {"job", "uid", NULL},
        {"exit", "code", "1"},
        {"exit", "code", NULL},
        {"exit", "signal", "9"},
        {"observed", "node", "\"n2\""},
        {"observed", "ended", "1"},
        {"observed", "oom_kills", "1"},
        {"observed", "script_blake2b", "\"9f2d\""},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        char why[PATH_MAX];
        cx_path(why, "%s disagrees", cases[i][1]);
        assert_verdict(signed_with(cases[i][0], cases[i][1], cases[i][2]), &WANTED, CX_MALFORMED,
                       why);
    }
}

static void success_needs_a_clean_end(void **state)
{
    (void)state;
    static const int64_t ends[][2] = {
        {1 << 8, 0}, {CX_EXIT_AGAIN << 8, 0}, {9, 0}, {-1, 0}, {0, 1}};
    for (size_t i = 0; i < CX_COUNT(ends); i++) {
        struct cx_statement statement = STATEMENT;
        statement.status = ends[i][0];
        statement.oom_kills = ends[i][1];
        assert_verdict(signed_record(&statement, CX_OUTCOME_SUCCESS), &WANTED, CX_MALFORMED,
                       "outcome");
        assert_verdict(signed_record(&statement, CX_OUTCOME_FAILED), &WANTED, CX_TRUSTED, "");
    }
}

static void signed_json_is_still_parsed_strictly(void **state)
{
    (void)state;
    assert_verdict(signed_with("job", "x", "0,\"uid\":0"), &WANTED, CX_MALFORMED, "same key");
    assert_verdict(signed_with("job", "token", "\"job_1\\u0000x\""), &WANTED, CX_MALFORMED, "JSON");
    assert_verdict(signed_with(NULL, "x", "\"\xff\""), &WANTED, CX_MALFORMED, "UTF-8");
    assert_verdict(signed_with(NULL, "x", "0}{"), &WANTED, CX_MALFORMED, "JSON");
}

static void later_versions_may_add_but_not_change(void **state)
{
    (void)state;
    assert_verdict(signed_with("job", "colour", "[{}]"), &WANTED, CX_TRUSTED, "");
    assert_verdict(signed_with(NULL, "outcome", "\"melted\""), &WANTED, CX_TRUSTED, "");
    assert_verdict(signed_with(NULL, "format", "2"), &WANTED, CX_TOO_NEW, "newer clustrix");
    assert_int_equal(cx_outcome_parse("melted"), CX_OUTCOME_UNKNOWN);
    assert_int_equal(cx_cause_parse(NULL), CX_CAUSE_UNKNOWN);
}

static void another_jobs_record_is_refused(void **state)
{
    (void)state;
    static const struct {
        struct cx_identity wanted;
        enum cx_trust trust;
    } cases[] = {
        {{"job_1", "lab", 7, 41, 1000}, CX_TRUSTED}, {{"job_1", "lab", 7, 30, 1000}, CX_TRUSTED},
        {{NULL, NULL, 7, -1, -1}, CX_TRUSTED},       {{"job_2", "lab", 7, 41, 1000}, CX_FOREIGN},
        {{"job_1", "far", 7, 41, 1000}, CX_FOREIGN}, {{"job_1", "lab", 8, 41, 1000}, CX_FOREIGN},
        {{NULL, NULL, -1, -1, -1}, CX_FOREIGN},      {{"job_1", "lab", 7, 42, 1000}, CX_FOREIGN},
        {{"job_1", "lab", 7, 41, 0}, CX_FOREIGN},
    };
    struct signer signer = make_signer(1);
    struct cx_statement statement = STATEMENT;
    statement.array_id = 30;
    statement.array_task = 7;
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        cJSON *json = make_record(&statement, CX_OUTCOME_SUCCESS);
        cx_json_put_number(cx_json_get(json, "job"), "task", 7);
        assert_verdict(sign_json(&signer, json, &statement), &cases[i].wanted, cases[i].trust,
                       cases[i].trust == CX_FOREIGN ? "41 of uid 1000 on lab (job_1:7)" : "");
    }
    assert_verdict(signed_with("job", "token", NULL), &WANTED, CX_FOREIGN, "no token");
}

static void only_a_trusted_key_counts(void **state)
{
    (void)state;
    struct signer other = make_signer(2);
    assert_verdict(sign_json(&other, make_record(&STATEMENT, CX_OUTCOME_SUCCESS), &STATEMENT),
                   &WANTED, CX_UNKNOWN_KEY, "0000000000000002");
    other.secret.id = make_signer(1).secret.id;
    assert_verdict(sign_text(&other, "not even JSON", HEAD TAIL), &WANTED, CX_CHANGED,
                   "bad signature");
}

static void a_comment_cannot_be_moved_to_another_signature(void **state)
{
    (void)state;
    struct pair pair = signed_record(&STATEMENT, CX_OUTCOME_SUCCESS);
    struct pair other = signed_record(&STATEMENT, CX_OUTCOME_FAILED);
    size_t last_line = pair.signature.size - 89;
    memcpy(pair.signature.data + last_line, other.signature.data + last_line, 88);
    free_pair(&other);
    assert_verdict(pair, &WANTED, CX_CHANGED, "trusted comment");
}

static void publish(const char *dir, const char *name, enum cx_outcome outcome)
{
    char beside[PATH_MAX];
    struct pair pair = signed_record(&STATEMENT, outcome);
    cx_path(beside, "%s.minisig", name);
    write_file(dir, name, cx_buffer_text(&pair.record));
    write_file(dir, beside, cx_buffer_text(&pair.signature));
    free_pair(&pair);
}

static void assert_deciding(const char *dir, enum cx_trust trust, const char *why)
{
    struct signer signer = make_signer(1);
    struct cx_keyring ring = {&signer.public, 1};
    struct cx_record record;
    struct cx_error error = {""};
    assert_int_equal(cx_record_open_deciding(&record, dir, &ring, &WANTED, &error), trust);
    assert_says(error, why);
    assert_int_equal(record.json != NULL, trust == CX_TRUSTED);
    assert_int_equal(record.bytes.size > 0, trust == CX_TRUSTED);
    cx_record_free(&record);
}

static void only_the_last_attempt_decides_and_under_the_right_name(void **state)
{
    const char *dir = *state;
    assert_deciding(dir, CX_ABSENT, "no result.json or error.json");
    publish(dir, "error.json", CX_OUTCOME_SUCCESS);
    assert_deciding(dir, CX_MALFORMED, "does not fit its name");
    publish(dir, "error.json", CX_OUTCOME_REQUEUED);
    assert_deciding(dir, CX_STALE, "last attempt");
    publish(dir, "error.json", CX_OUTCOME_FAILED);
    assert_deciding(dir, CX_TRUSTED, "");
    publish(dir, "result.json", CX_OUTCOME_FAILED);
    assert_deciding(dir, CX_MALFORMED, "does not fit its name");
    publish(dir, "result.json", CX_OUTCOME_SUCCESS);
    make_directory(dir, "attempts/2");
    assert_deciding(dir, CX_TRUSTED, "");
    make_directory(dir, "attempts/3");
    assert_deciding(dir, CX_STALE, "last attempt");
}

static void unfit_files_are_refused_at_once(void **state)
{
    const char *dir = *state;
    publish(dir, "result.json", CX_OUTCOME_SUCCESS);
    remove_file(dir, "result.json.minisig");
    assert_deciding(dir, CX_UNSIGNED, "result.json.minisig is missing");
    make_fifo(dir, "result.json.minisig");
    assert_deciding(dir, CX_MALFORMED_SIGNATURE, "not a regular file");
    make_sparse(dir, "result.json.minisig", INT64_C(1) << 40);
    assert_deciding(dir, CX_MALFORMED_SIGNATURE, "too large");
    write_file(dir, "result.json.minisig", "");
    assert_deciding(dir, CX_MALFORMED_SIGNATURE, "incomplete");
    make_sparse(dir, "result.json", CX_RECORD_LIMIT + 1);
    assert_deciding(dir, CX_MALFORMED, "too large");
    remove_file(dir, "result.json");
    make_fifo(dir, "result.json");
    assert_deciding(dir, CX_MALFORMED, "not a regular file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_statement_is_spelled_as_documented),
        cmocka_unit_test(the_longest_statement_fits),
        cmocka_unit_test(a_signature_made_for_something_else_is_refused),
        cmocka_unit_test(a_record_is_held_to_its_statement),
        cmocka_unit_test(success_needs_a_clean_end),
        cmocka_unit_test(signed_json_is_still_parsed_strictly),
        cmocka_unit_test(later_versions_may_add_but_not_change),
        cmocka_unit_test(another_jobs_record_is_refused),
        cmocka_unit_test(only_a_trusted_key_counts),
        cmocka_unit_test(a_comment_cannot_be_moved_to_another_signature),
        scratch_test(only_the_last_attempt_decides_and_under_the_right_name),
        scratch_test(unfit_files_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
