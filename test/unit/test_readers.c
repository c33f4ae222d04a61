/* Who has read the checkpoint, by the order of commands and openings. */
#include "words.h"

#include "core/readers.h"

/* A capital starts a command, and its small letter ends it; after ! with a failure. A digit opens
 * that file. */
static const struct {
    char letter;
    enum interest interest;
    int depth;
    int ranks;
} cast[] = {
    {'S', INTEREST_SAVED, 1, 1},    {'R', INTEREST_RESUMES, 1, 1}, {'C', INTEREST_LOOKS, 1, 1},
    {'U', INTEREST_POSSIBLE, 1, 1}, {'T', INTEREST_NONE, 1, 1},    {'M', INTEREST_SAVED, 1, 4},
    {'W', INTEREST_RESUMES, 0, 1}, /* a script around the others */
};

static bool has_rivals(const char *story)
{
    struct readers readers = {0};
    bool found = false;
    for (const char *at = story; *at; at++) {
        for (size_t i = 0; i < CX_COUNT(cast); i++) {
            struct reader reader = {.pid = cast[i].letter,
                                    .interest = cast[i].interest,
                                    .depth = cast[i].depth,
                                    .encloses = cast[i].depth == 0,
                                    .ranks = cast[i].ranks};
            if (*at == cast[i].letter) {
                reader.words = words_of("program");
                readers_start(&readers, &reader);
            } else if (*at == cast[i].letter - 'A' + 'a') {
                readers_end(&readers, reader.pid, at > story && at[-1] == '!');
            }
        }
        if (*at >= '0' && *at <= '9')
            found |= readers_open(&readers, (uint64_t)*at).rival != NULL;
    }
    readers_free(&readers);
    return found;
}

static void two_programs_must_not_read_one_file(void **state)
{
    (void)state;
    static const char *const shared[] = {"S0sR0r",  "R0rS0s", "S0sS0s",   "SR00",     "U0uS0",
                                         "UT0tuS0", "WS0sR0", "M0000mR0", "SM0s0000", "MR0r0000"};
    static const char *const sound[] = {"S00s",   "C0cS0", "S0!sS0", "SR01",   "0S0",
                                        "UTt0S0", "W0S0",  "WC0cS0", "RM0000", "S0C0cs"};
    for (size_t i = 0; i < CX_COUNT(shared); i++)
        if (!has_rivals(shared[i]))
            fail_msg("%s has no rivals", shared[i]);
    for (size_t i = 0; i < CX_COUNT(sound); i++)
        if (has_rivals(sound[i]))
            fail_msg("%s has rivals", sound[i]);
}

static void a_step_does_not_enclose_the_program_of_a_script_beside_it(void **state)
{
    (void)state;
    for (int64_t above = 7; above <= 8; above++) {
        struct readers readers = {0};
        struct reader step = {
            .pid = 1, .interest = INTEREST_SAVED, .depth = 1, .encloses = true, .place = 7};
        struct reader inner = {
            .pid = 2, .interest = INTEREST_SAVED, .depth = 2, .above = {0, above}};
        step.words = words_of("srun");
        inner.words = words_of("program");
        readers_start(&readers, &step);
        readers_open(&readers, 0);
        readers_start(&readers, &inner);
        assert_int_equal(readers_open(&readers, 0).rival != NULL, above != step.place);
        readers_free(&readers);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_programs_must_not_read_one_file),
        cmocka_unit_test(a_step_does_not_enclose_the_program_of_a_script_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
