#include "refusal.h"
#include "scratch.h"

#include "format/json.h"

static cJSON *parse(const char *text, struct cx_error *error)
{
    return cx_json_parse(text, strlen(text), error);
}

static void assert_refused(const char *text, const char *why)
{
    struct cx_error error;
    if (parse(text, &error))
        fail_msg("%s was accepted", text);
    assert_says(error, why);
}

static void what_parsers_disagree_on_is_refused(void **state)
{
    (void)state;
    static const char *const values[] = {
        "01",          "1.",        ".5",          "+1",          "-",          "1e",
        "0x10",        "1-1",       "NaN",         "Infinity",    "True",       "nul",
        "truee",       "'a'",       "\"a",         "\"a\nb\"",    "\"a\tb\"",   "\"\\u0000\"",
        "\"\\uZZZZ\"", "\"\\u12\"", "\"\\ud800\"", "\"\\udc00\"", "\"\\x41\"",  "[1,]",
        "[,]",         "1,",        "\f1",         "1 /* c */",   "1}{\"b\":2", "",
    };
    for (size_t i = 0; i < CX_COUNT(values); i++) {
        char text[PATH_MAX];
        cx_path(text, "{\"a\":%s}", values[i]);
        assert_refused(text, "not valid JSON");
    }
    assert_refused("", "not valid JSON");
    assert_refused("{} true", "not valid JSON");
    assert_refused("{\"a\":\"\\", "not valid JSON");
    assert_refused("\xef\xbb\xbf{}", "not valid JSON");
    assert_refused("[]", "not a JSON object");
    assert_refused("{\"a\":\"\xff\"}", "not UTF-8");
    assert_refused("{\"a\":1,\"b\":2,\"a\":1}", "same key twice");
    assert_refused("{\"a\":1,\"\\u0061\":2}", "same key twice");
    assert_refused("{\"x\":[{\"a\":1,\"a\":2}]}", "same key twice");
    assert_null(cx_json_parse("{}\0{}", 5, NULL));
}

static void nesting_stops_at_its_limit(void **state)
{
    (void)state;
    static const int depths[] = {CX_JSON_DEPTH, CX_JSON_DEPTH + 1, 100000};
    for (size_t i = 0; i < CX_COUNT(depths); i++) {
        struct cx_buffer text = {0};
        cx_buffer_puts(&text, "{\"[[[\":");
        for (int bracket = 0; bracket < 2 * (depths[i] - 1); bracket++)
            cx_buffer_puts(&text, bracket < depths[i] - 1 ? "[" : "]");
        cx_buffer_puts(&text, "}");
        if (depths[i] > CX_JSON_DEPTH) {
            assert_refused(text.data, "nested");
        } else {
            cJSON *json = parse(text.data, NULL);
            assert_non_null(json);
            cJSON_Delete(json);
        }
        cx_buffer_free(&text);
    }
}

static void readers_take_only_what_is_exact(void **state)
{
    (void)state;
    cJSON *json = parse(" {\"job\": {\"id\": 41, \"ID\": 1, \"i\": 2}, \"half\": 1.5,\r\n"
                        "\"minus\": -2, \"huge\": 1e999, \"big\": 1000000000000000,"
                        "\"text\": \"41\", \"face\": \"\\ud83d\\ude00\\\\u0000\"}\n",
                        NULL);
    assert_int_equal(cx_json_number(json, "job.id"), 41);
    assert_string_equal(cx_json_string(json, "face"), "\xf0\x9f\x98\x80\\u0000");
    static const char *const none[] = {"job",   "job.Id", "job.id.x", "jo.id", "half",
                                       "minus", "huge",   "big",      "text",  ""};
    for (size_t i = 0; i < CX_COUNT(none); i++)
        assert_int_equal(cx_json_number(json, none[i]), -1);
    assert_false(cx_json_equals(json, "absent", NULL));
    assert_null(cx_json_string(NULL, "text"));
    cJSON_Delete(json);
}

static void writers_replace_keys_and_print_integers_exactly(void **state)
{
    (void)state;
    struct cx_buffer text = {0};
    cJSON *json = cJSON_CreateObject();
    cx_json_put_number(json, "n", 1);
    cx_json_put_number(json, "n", CX_JSON_MAX_INTEGER);
    cx_json_put_number(json, "none", -1);
    cx_json_put_text(json, "none", NULL);
    cx_json_put_name(json, "path", "a\xff");
    cx_json_put_bytes(cx_json_put_array(json, "list"), NULL, "\0\"", 2);
    cx_json_print(json, false, &text);
    assert_string_equal(text.data, "{\"n\":999999999999999,\"path\":\"a\xef\xbf\xbd\","
                                   "\"path_hex\":\"61ff\",\"list\":[\"\xef\xbf\xbd\\\"\"]}\n");
    cx_buffer_free(&text);

    cx_json_put(cx_json_get(json, "list"), NULL, NULL); /* as a failed allocation does */
    cx_json_print(json, false, &text);
    assert_true(text.failed);
    cJSON_Delete(json);
}

static void a_damaged_exact_name_is_no_name(void **state)
{
    (void)state;
    cJSON *json = parse("{\"a_hex\":\"6\",\"b_hex\":\"6100\",\"c_hex\":\"zz\",\"c\":\"c\"}", NULL);
    assert_non_null(json);
    assert_null(cx_json_name(json, "a"));
    assert_null(cx_json_name(json, "b"));
    assert_null(cx_json_name(json, "c"));
    cJSON_Delete(json);
}

static void a_file_that_is_unfit_says_why(void **state)
{
    struct cx_error error;
    make_fifo(*state, "fifo");
    make_link(*state, "link", "huge");
    make_sparse(*state, "huge", INT64_C(1) << 40);
    assert_null(cx_json_read(IN(*state, "fifo"), 100, &error));
    assert_says(error, "not a regular file");
    assert_null(cx_json_read(IN(*state, "link"), 100, &error));
    assert_says(error, "symbolic link");
    assert_null(cx_json_read(IN(*state, "huge"), 100, &error));
    assert_says(error, "larger than 100 bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_parsers_disagree_on_is_refused),
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(readers_take_only_what_is_exact),
        cmocka_unit_test(writers_replace_keys_and_print_integers_exactly),
        cmocka_unit_test(a_damaged_exact_name_is_no_name),
        scratch_test(a_file_that_is_unfit_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
