/* A stage's command, once the script's checkpoints have been exchanged for its own. */
#include "words.h"

#include "node/handing.h"

static void a_stage_gets_the_words_that_its_own_values_would_give(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *own_resume;
        const char *given;
        const char *wanted; /* NULL where nobody can tell */
    } rows[] = {
        {"", "/b.r0", "p|--to=/c.r10|/c.r1/part", "p|--to=/b.r10|/b.r0/part"},
        {"", "", "p|/c.r10.tmp|/c.r10.5", "p|/c.r10.tmp|/b.r10.5"},
        {"p ${CLUSTRIX_RESUME:+--resume \"$CLUSTRIX_RESUME\"} x", "", "p|--resume|/c.r1|x", "p|x"},
        {"p -v ${CLUSTRIX_RESUME:+\"${CLUSTRIX_RESUME}\"}", "", "p|-v|/c.r1", "p|-v"},
        {"p ${CLUSTRIX_RESUME:+--from=$CLUSTRIX_RESUME --warm}", "", "p|--from=/c.r1|--warm", "p"},
        {"p --from \"$CLUSTRIX_RESUME\" x", "", "p|--from|/c.r1|x", "p|--from||x"},
        {"# [ $CLUSTRIX_RESUME ]\np $CLUSTRIX_RESUME x", "", "p|/c.r1|x", "p|x"},
        {"p \"${CLUSTRIX_RESUME:-none}\"", "", "p|/c.r1", NULL},
        {"[ -n \"$CLUSTRIX_RESUME\" ] && a=(-r \"$CLUSTRIX_RESUME\")", "", "p|-r|/c.r1", NULL},
        {"", "", "p|/c.r1", NULL},
        {"clustrix stage b -- p $((${#CLUSTRIX_RESUME} > 0))", "", "p|1", NULL},
        {"clustrix stage b -- p \\\n ${CLUSTRIX_RESUME:+--go-on}", "", "p|--go-on", NULL},
        {"clustrix stage b -- p ${CLUSTRIX_RESUME:+--go-on}", "/b.r0", "p|--go-on", "p|--go-on"},
        {"clustrix stage a -- p ${CLUSTRIX_RESUME:+--go-on}", "", "q|--go-on", "q|--go-on"},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_handing handing = {rows[i].script, "/c.r10", "/c.r1", "/b.r10",
                                     rows[i].own_resume};
        struct cx_list given = words_of(rows[i].given);
        struct cx_list words = {0};
        if ((cx_handing_command(&handing, given.items, &words) == 0) != (rows[i].wanted != NULL))
            fail_msg("row %zu", i);
        if (rows[i].wanted)
            assert_words(&words, rows[i].wanted);
        cx_list_free(&words);
        cx_list_free(&given);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_gets_the_words_that_its_own_values_would_give),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
