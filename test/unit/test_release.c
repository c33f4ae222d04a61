/* When $CLUSTRIX_DONE lets the script go on. */
#include "unit.h"

#include "core/release.h"

#define EXITED(count) .parts[PART_EXITED] = (count)
#define DONE(count) .done = (count), .files = FILES_SEARCHED

static void no_done_speaks_for_another_program(void **state)
{
    (void)state;
    static const struct {
        struct tally tally;
        struct claims claims;
        bool alone;
        enum release release;
    } examples[] = {
        {{.programs = 0}, {DONE(1)}, true, RELEASE_NO},
        {{EXITED(1), .programs = 1}, {DONE(0)}, true, RELEASE_NO},
        {{EXITED(1), .programs = 1}, {DONE(1)}, false, RELEASE_YES},
        {{EXITED(1), .programs = 1}, {.done = 1}, false, RELEASE_UNSURE},
        {{EXITED(1), .programs = 1}, {.done = 1, .saved = true}, true, RELEASE_YES},
        {{EXITED(1), .programs = 1}, {DONE(1), .saved = true}, false, RELEASE_NO},
        {{.parts[PART_SAVED] = 1, .programs = 1}, {DONE(1)}, true, RELEASE_NO},
        {{.parts[PART_UNKNOWN] = 1, .programs = 1}, {DONE(1)}, true, RELEASE_NO},
        {{EXITED(1), .parts[PART_SAVING] = 1, .programs = 1}, {DONE(2)}, true, RELEASE_NO},
        {{EXITED(4), .programs = 1}, {DONE(1)}, true, RELEASE_YES},
        {{EXITED(4), .programs = 1}, {.done = 1}, true, RELEASE_UNSURE},
        {{EXITED(4), .programs = 1}, {DONE(1), .saved = true}, true, RELEASE_NO},
        {{EXITED(4), .programs = 1, .rests[REST_WRITING] = 1}, {DONE(1)}, true, RELEASE_NO},
        {{EXITED(4), .programs = 1, .traits = TRAIT_WROTE}, {.done = 4}, true, RELEASE_YES},
        {{EXITED(2), .programs = 2}, {DONE(1)}, true, RELEASE_NO},
        {{EXITED(2), .programs = 2}, {.done = 2}, true, RELEASE_YES},
        {{EXITED(2), .programs = 2, .traps = 1}, {DONE(1), .saved = true}, true, RELEASE_YES},
        {{EXITED(1), .programs = 1, .traps = 1}, {DONE(1)}, true, RELEASE_YES},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++)
        if (release_judge(&examples[i].tally, &examples[i].claims, examples[i].alone) !=
            examples[i].release)
            fail_msg("row %zu", i);
}

static void what_other_ranks_wrote_is_a_save_unless_it_is_their_results(void **state)
{
    (void)state;
    static const struct {
        unsigned traits;
        unsigned files;
        bool declared;
        bool releases;
    } examples[] = {
        {0, 0, false, true},
        {0, FILES_STATE, true, false},
        {TRAIT_UNITED, FILES_STATE, false, false},
        {0, FILES_FIRST_ALONE, false, false},
        {TRAIT_UNITED, FILES_FIRST_ALONE, false, true},
        {TRAIT_WROTE, 0, false, false},
        {TRAIT_WROTE, FILES_ALIKE, false, false},
        {TRAIT_WROTE | TRAIT_KNOWS_CHECKPOINT, 0, false, false},
        {TRAIT_WROTE | TRAIT_KNOWS_CHECKPOINT, FILES_ALIKE, false, true},
        {TRAIT_WROTE | TRAIT_KNOWS_CHECKPOINT, FILES_ALIKE | FILES_FIRST_ALONE, false, false},
        {0, FILES_UNCOUNTED, false, false},
        {TRAIT_UNCOUNTED, 0, false, false},
        {TRAIT_PRESENT, 0, false, false},
        {TRAIT_PRESENT | TRAIT_READ, 0, false, true},
        {TRAIT_APART | TRAIT_DECLARES, 0, true, false},
        {TRAIT_UNCOUNTED | TRAIT_KNOWS_CHECKPOINT, FILES_UNCOUNTED, false, true},
        {TRAIT_WROTE, 0, true, true},
        {TRAIT_WROTE | TRAIT_DECLARES, 0, false, true},
        {TRAIT_WROTE | TRAIT_UNITED, 0, false, true},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tally tally = {EXITED(4), .programs = 1, .traits = examples[i].traits};
        struct claims claims = {1, false, examples[i].declared, examples[i].files | FILES_SEARCHED};
        if (release_judge(&tally, &claims, true) !=
            (examples[i].releases ? RELEASE_YES : RELEASE_NO))
            fail_msg("row %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_done_speaks_for_another_program),
        cmocka_unit_test(what_other_ranks_wrote_is_a_save_unless_it_is_their_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
