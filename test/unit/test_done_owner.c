/* Which names of a --clustrix-done file belong to one job alone. */
#include "unit.h"

#include "save/done_owner.h"

static void a_name_is_shared_unless_it_tells_the_tasks_apart(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        int64_t tasks;
        int64_t offset;
        enum done_naming naming;
    } cases[] = {
        {"fin", 1, -1, DONE_NAME_REUSABLE},    {"fin.%j", 1, -1, DONE_NAME_UNIQUE},
        {"fin.%A", 1, -1, DONE_NAME_UNIQUE},   {"fin.%%j", 1, -1, DONE_NAME_REUSABLE},
        {"fin", 4, -1, DONE_NAME_SHARED},      {"fin.%A.%u", 4, -1, DONE_NAME_SHARED},
        {"fin.%a", 4, -1, DONE_NAME_REUSABLE}, {"%A/fin.%a", 4, -1, DONE_NAME_UNIQUE},
        {"%j/fin", 4, 11, DONE_NAME_UNIQUE},   {"fin.%a", 20, 0, DONE_NAME_REUSABLE},
        {"fin.%a", 20, 11, DONE_NAME_SHARED},  {"fin.%A_%a", 20, 11, DONE_NAME_UNIQUE},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++)
        assert_int_equal(done_owner_judge_name(cases[i].pattern, cases[i].tasks, cases[i].offset),
                         cases[i].naming);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_shared_unless_it_tells_the_tasks_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
