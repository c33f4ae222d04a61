/* The inputs of a map, however the file was saved. */
#include "refusal.h"
#include "words.h"

#include "format/inputs.h"
#include "submit/lines.h"

#define BYTES(text) text, sizeof(text) - 1

struct sample {
    const char *bytes;
    size_t size;
    const char *expected;
};

static void untidy_files_give_the_same_tasks(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {BYTES("a\n\xc3\xa9\n"), "a|\xc3\xa9"},
        {BYTES("a\n\xc3\xa9"), "a|\xc3\xa9"},
        {BYTES("a\r\n\xc3\xa9\r\n\x1a"), "a|\xc3\xa9"},
        {BYTES("a\r\xc3\xa9\r"), "a|\xc3\xa9"},
        {BYTES("\n \t\na\n\n\n\xc3\xa9\n\n"), "a|\xc3\xa9"},
        {BYTES("\xef\xbb\xbf"
               "a\n\xef\xbb\xbf\xc3\xa9\n"),
         "a|\xc3\xa9"},
        {BYTES("\xff\xfe"
               "a\0\r\0\n\0\xe9\0"),
         "a|\xc3\xa9"},
        {BYTES("\xfe\xff\0a\0\n\0\xe9"), "a|\xc3\xa9"},
        {BYTES("\xff\xfe\0\0a\0\0\0\n\0\0\0\xe9\0\0\0"), "a|\xc3\xa9"},
        {BYTES("\xff\xfe\x3d\xd8\x42\xde"), "\xf0\x9f\x99\x82"},
        /* A line is data: a file name may have spaces at its ends, or be in any encoding. */
        {BYTES(" a \n# b\ncaf\xe9\na\tb\n a \n"), " a |# b|caf\xe9|a\tb| a "},
    };
    for (size_t i = 0; i < CX_COUNT(samples); i++) {
        struct cx_list lines = {0};
        assert_int_equal(cx_lines_split(samples[i].bytes, samples[i].size, &lines, NULL), 0);
        assert_words(&lines, samples[i].expected);
    }
}

static void assert_refused(const char *bytes, size_t size, const char *words)
{
    struct cx_list lines = {0};
    struct cx_error error;
    assert_int_equal(cx_lines_split(bytes, size, &lines, &error), -1);
    assert_says(error, words);
    cx_list_free(&lines);
}

static void what_is_no_text_is_refused(void **state)
{
    (void)state;
    static const struct sample samples[] = {
        {BYTES(""), "empty"},
        {BYTES("\xef\xbb\xbf\r\n \n"), "only blank lines"},
        {BYTES("\xff\xfe"), "empty"},
        {BYTES("a\r\nb\r\nc\0d"), "line 3 has the byte 0x00"},
        {BYTES("a\0\n\0"), "byte order mark"},
        {BYTES("\x1f\x8b\x08"), "not a text file"},
        {BYTES("\xff\xfe"
               "a\0b"),
         "cut short"},
    };
    for (size_t i = 0; i < CX_COUNT(samples); i++)
        assert_refused(samples[i].bytes, samples[i].size, samples[i].expected);
}

static void the_limits_are_exact(void **state)
{
    (void)state;
    struct cx_buffer text = {0};
    struct cx_list lines = {0};
    cx_buffer_printf(&text, "%0*d", CX_INPUT_LIMIT + 1, 0);
    assert_int_equal(cx_lines_split(text.data, text.size - 1, &lines, NULL), 0);
    assert_refused(text.data, text.size, "line 1 has 100001 bytes");
    cx_buffer_free(&text);
    cx_list_free(&lines);
    for (int i = 0; i <= CX_MAX_INPUTS; i++)
        cx_buffer_puts(&text, "x\n");
    assert_int_equal(cx_lines_split(text.data, text.size - 2, &lines, NULL), 0);
    assert_int_equal(lines.count, CX_MAX_INPUTS);
    assert_refused(text.data, text.size, "more than 1000000 inputs");
    cx_buffer_free(&text);
    cx_list_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_files_give_the_same_tasks),
        cmocka_unit_test(what_is_no_text_is_refused),
        cmocka_unit_test(the_limits_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
