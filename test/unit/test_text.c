#include "unit.h"

#include "base/duration.h"
#include "base/number.h"
#include "base/signame.h"
#include "base/text.h"

#include <signal.h>

static void numbers_are_digits_within_a_bound(void **state)
{
    (void)state;
    assert_int_equal(cx_number("0", 5), 0);
    assert_int_equal(cx_number("9223372036854775807", INT64_MAX), INT64_MAX);
    assert_int_equal(cx_number("6", 5), -1);
    const char *bad[] = {NULL, "", " 1", "1 ", "+1", "-1", "0x1", "1.0", "9223372036854775808"};
    for (size_t i = 0; i < CX_COUNT(bad); i++)
        assert_int_equal(cx_number(bad[i], INT64_MAX), -1);
}

static void times_need_a_unit(void **state)
{
    (void)state;
    assert_int_equal(cx_duration_parse("90s"), 90);
    assert_int_equal(cx_duration_parse("1h30m"), 5400);
    assert_string_equal(cx_duration(90061).text, "1d1h1m1s");
    assert_string_equal(cx_duration(0).text, "0s");
    const char *bad[] = {"", "90", "s", "1m30", "30m1h", "1m1m", "1.5h", "-5s", "5 m", "3651d"};
    for (size_t i = 0; i < CX_COUNT(bad); i++)
        assert_int_equal(cx_duration_parse(bad[i]), -1);
}

static void signals_go_by_name_or_number(void **state)
{
    (void)state;
    assert_int_equal(cx_signal_parse("USR1"), SIGUSR1);
    assert_int_equal(cx_signal_parse("sigterm"), SIGTERM);
    assert_int_equal(cx_signal_parse("2"), SIGINT);
    assert_int_equal(cx_signal_parse("0"), -1);
    assert_int_equal(cx_signal_parse("USR3"), -1);
    assert_string_equal(cx_signal_name(SIGUSR2).text, "USR2");
    assert_string_equal(cx_signal_name(40).text, "40");
}

static void text_is_made_safe_for_each_destination(void **state)
{
    (void)state;
    static const struct {
        const char *text, *repaired, *printable, *quoted;
    } cases[] = {
        {"a/b-1", "a/b-1", "a/b-1", "a/b-1"},
        {"", "", "", "''"},
        {"é $x", "é $x", "é $x", "'é $x'"},
        {"it's\\", "it's\\", "it's\\", "$'it\\x27s\\x5c'"},
        {"\033[2J\n", "\033[2J\n", "\\x1b[2J\\x0a", "$'\\x1b[2J\\x0a'"},
        {"\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b", "$'\\xc2\\x9b'"},
        {"\xff", "\xef\xbf\xbd", "\\xff", "$'\\xff'"},
        {"\xc0\xaf", "\xef\xbf\xbd\xef\xbf\xbd", "\\xc0\\xaf", "$'\\xc0\\xaf'"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_buffer out = {0};
        size_t size = strlen(cases[i].text);
        cx_text_repair(&out, cases[i].text, size);
        assert_string_equal(cx_buffer_text(&out), cases[i].repaired);
        cx_buffer_free(&out);
        cx_text_printable(&out, cases[i].text, size);
        assert_string_equal(cx_buffer_text(&out), cases[i].printable);
        cx_buffer_free(&out);
        cx_text_quote(&out, cases[i].text);
        assert_string_equal(cx_buffer_text(&out), cases[i].quoted);
        cx_buffer_free(&out);
    }
    assert_false(cx_text_is_utf8("\xed\xa0\x80", 3));
    assert_false(cx_text_is_utf8("a\0b", 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_digits_within_a_bound),
        cmocka_unit_test(times_need_a_unit),
        cmocka_unit_test(signals_go_by_name_or_number),
        cmocka_unit_test(text_is_made_safe_for_each_destination),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
