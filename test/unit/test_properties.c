/* What holds for every record. The inputs come from a fixed seed. With CLUSTRIX_TEST_EXHAUSTIVE
 * set, each byte takes all of its 255 other values, and not just twelve. */
#include "signer.h"

#include "base/text.h"

static unsigned draw(unsigned below)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (unsigned)nrand48(seed) % below;
}

static struct pair signed_success(const struct signer *signer)
{
    return sign_json(signer, make_record(&STATEMENT, CX_OUTCOME_SUCCESS), &STATEMENT);
}

/* Changes each byte of `part`, which lies in `pair`, from `start` on. */
static void assert_every_change_is_refused(struct pair *pair, struct cx_buffer *part, size_t start)
{
    struct signer signer = make_signer(1);
    unsigned changes = getenv("CLUSTRIX_TEST_EXHAUSTIVE") ? 255 : 12;
    for (size_t at = start; at < part->size; at++) {
        for (unsigned i = 0; i < changes; i++) {
            /* Each bit alone, since base64 has bits that a lax decoder ignores. */
            char mask = (char)(changes == 255 ? i + 1 : i < 8 ? 1U << i : 1 + draw(255));
            part->data[at] ^= mask;
            if (verify(&signer, pair, &WANTED, NULL) == CX_TRUSTED)
                fail_msg("byte %zu became %#x unnoticed", at, (unsigned char)part->data[at]);
            part->data[at] ^= mask;
        }
    }
    assert_int_equal(verify(&signer, pair, &WANTED, NULL), CX_TRUSTED);
    print_message("%zu changes refused\n", (part->size - start) * changes);
}

static void any_changed_byte_of_a_record_is_refused(void **state)
{
    (void)state;
    struct signer signer = make_signer(1);
    struct pair pair = signed_success(&signer);
    assert_every_change_is_refused(&pair, &pair.record, 0);
    free_pair(&pair);
}

static void any_changed_byte_after_the_untrusted_comment_is_refused(void **state)
{
    (void)state;
    struct signer signer = make_signer(1);
    struct pair pair = signed_success(&signer);
    assert_every_change_is_refused(&pair, &pair.signature,
                                   strcspn(cx_buffer_text(&pair.signature), "\n"));
    free_pair(&pair);
}

static void a_file_that_is_not_all_there_is_refused(void **state)
{
    (void)state;
    struct signer signer = make_signer(1);
    struct pair whole = signed_success(&signer);
    for (struct pair cut = whole; cut.record.size-- > 0;)
        assert_int_equal(verify(&signer, &cut, &WANTED, NULL), CX_CHANGED);
    whole.signature.size--; /* the last newline may be missing */
    for (struct pair cut = whole; cut.signature.size-- > 0;)
        assert_int_equal(verify(&signer, &cut, &WANTED, NULL), CX_MALFORMED_SIGNATURE);
    free_pair(&whole);
}

static void draw_text(struct cx_buffer *text)
{
    static const char *const pieces[] = {
        "\"",
        "\\",
        "\\u0000",
        "\n",
        "\x01",
        "\x7f",
        "%s",
        "\",\"uid\":0,\"",
        "}",
        "\xc3\xa9",
        "\xc0\x80",
        "\xe2\x80\xa8",
        "\xf0\x9f\x98\x80",
        "\xed\xa0\x80",
        "\xef\xbb\xbf",
    };
    cx_buffer_puts(text, "");
    for (unsigned count = draw(12); count > 0; count--) {
        if (draw(3) > 0)
            cx_buffer_puts(text, pieces[draw(CX_COUNT(pieces))]);
        else
            cx_buffer_add(text, &(unsigned char){(unsigned char)(1 + draw(255))}, 1);
    }
}

static void any_text_survives_a_round_trip(void **state)
{
    (void)state;
    struct signer signer = make_signer(1);
    for (int round = 0; round < 3000; round++) {
        struct cx_buffer text = {0};
        struct cx_record record;
        draw_text(&text);
        cJSON *json = make_record(&STATEMENT, CX_OUTCOME_SUCCESS);
        cx_json_put_name(json, "path", text.data);
        struct pair pair = sign_json(&signer, json, &STATEMENT);
        assert_int_equal(verify_into(&record, &signer, &pair, &WANTED, NULL), CX_TRUSTED);
        char *exact = cx_json_name(record.json, "path");
        assert_string_equal(exact, text.data);
        assert_int_equal(cx_json_equals(record.json, "path", text.data),
                         cx_text_is_utf8(text.data, text.size));
        free(exact);
        cx_record_free(&record);
        free_pair(&pair);
        cx_buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_changed_byte_of_a_record_is_refused),
        cmocka_unit_test(any_changed_byte_after_the_untrusted_comment_is_refused),
        cmocka_unit_test(a_file_that_is_not_all_there_is_refused),
        cmocka_unit_test(any_text_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
