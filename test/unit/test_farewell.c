#include "unit.h"

#include "core/farewell.h"
#include "core/writers.h"
#include "trees.h"

struct example {
    const char *tree;
    const char *turns; /* - waits, Z stands still, T is told now, ! has been told */
};

static char turn_of(const struct tree *tree, int index, const struct urgency *urgency)
{
    if (tree->items[index].told)
        return '!';
    if (farewell_is_due(tree, index, urgency))
        return 'T';
    return farewell_stops(tree, index) ? 'Z' : '-';
}

static void check(const struct example *examples, size_t count, struct urgency urgency)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct tree_room room;
        struct tree tree = parse_tree(example->tree, &room);
        char found[MAX_PROCESSES + 1] = "";
        writers_trace(&tree);
        for (int i = 0; i < tree.count; i++)
            found[i] = turn_of(&tree, i, &urgency);
        if (strcmp(found, example->turns) != 0)
            fail_msg("%s: %s, not %s", example->tree, found, example->turns);
    }
}

static void programs_go_first_and_what_a_trap_needs_goes_last(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"bash", "T"},
        {"bash .sim", "ZT"},
        {"bash .sim:!", "Z!"},
        {"bash .bash ..sim", "ZZT"},
        {"bash .bash", "ZT"},
        {"bash .sim:c ..worker ..bash", "ZT--"},
        {"bash .sim:c! ..worker", "Z!-"},
        {"bash .python3:cA ..sim", "ZTT"},
        {"bash .sim:>1 .tee:<1", "ZT-"},
        {"bash .gzip:<1s", "Z-"},
        {"bash:>1 .tee:<1", "T-"},
        {"bash:>1 .bash:<1 ..ts", "T--"},
        {"bash .srun", "Z-"},
        {"bash redis", "T-"},
        {"redis", "T"},
        {"bash:! .bash:N ..cp:N", "!--"},
    };
    check(examples, CX_COUNT(examples), (struct urgency){0});
}

static void late_in_the_teardown_only_writers_and_traps_are_waited_for(void **state)
{
    (void)state;
    static const struct example late[] = {
        {"bash .sim:c! ..worker", "T!T"},
        {"bash redis", "TT"},
        {"bash .gzip:<1s .tee:<2 .awk:<3", "T--T"},
        {"bash:! .cp:N", "!-"},
        {"bash .srun", "T-"},
    };
    static const struct example steps_over[] = {{"bash .srun", "ZT"}, {"bash:! .srun:N", "!-"}};
    check(late, CX_COUNT(late), (struct urgency){.late = true});
    check(steps_over, CX_COUNT(steps_over), (struct urgency){.steps_over = true});
}

static void only_a_program_with_a_handler_may_save_on_term(void **state)
{
    (void)state;
    struct tree_room room;
    struct tree tree = parse_tree("sim:c sim:cW sim sim:cA sim:G bash:c make:c", &room);
    for (int i = 0; i < tree.count; i++)
        assert_int_equal(farewell_may_save(&tree.items[i]), i < 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_go_first_and_what_a_trap_needs_goes_last),
        cmocka_unit_test(late_in_the_teardown_only_writers_and_traps_are_waited_for),
        cmocka_unit_test(only_a_program_with_a_handler_may_save_on_term),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
