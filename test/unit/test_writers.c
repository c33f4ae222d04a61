#include "unit.h"

#include "core/writers.h"
#include "trees.h"

static void a_save_is_written_until_its_last_writer_has_ended(void **state)
{
    (void)state;
    static const struct {
        const char *tree;
        enum rest rest;
    } examples[] = {
        {"", REST_GONE},
        {"bash:A .sim:W", REST_IDLE},
        {"bash:A .sim:Ws", REST_WRITING},
        {"bash:As .timeout:As .srun:As", REST_IDLE},
        {"bash:A .python3:As", REST_WRITING},
        {"bash:A .sim:W>1 .gzip:<1s", REST_WRITING},
        {"bash:A .gzip:<1s", REST_WRITING},
        {"bash:A .tar:<1>2 .gzip:<2s", REST_WRITING},
        {"bash:A .sh:<1 ..gzip", REST_WRITING},
        /* It can end only after the shell. */
        {"bash:A>1 .tee:<1s", REST_IDLE},
        {"bash:A .monitor", REST_IDLE},
        {"bash:A daemon", REST_IDLE},
        {"bash:A sim:N", REST_WRITING},
        {"bash:A sleep:N", REST_IDLE},
        {"bash:A worker:P", REST_ORPHANS},
        {"bash:A worker:Ps", REST_WRITING},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tree_room room;
        struct tree tree = parse_tree(examples[i].tree, &room);
        writers_trace(&tree);
        if (writers_of_save(&tree) != examples[i].rest)
            fail_msg("%s: %d", examples[i].tree, writers_of_save(&tree));
    }
}

static void pipes_are_traced_to_the_save(void **state)
{
    (void)state;
    static const struct {
        const char *tree;
        const char *flows; /* - none, f fed, d dry */
        const char *tears;
    } examples[] = {
        {"sim:>1 tar:<1>2 gzip:<2s", "-ff", "yyy"},
        {"tar:<1>2 gzip:<2s", "dd", "yy"},
        {"sim:>1s tee:<1", "-f", "y-"},
        {"sim:<1>1", "-", "-"},
        {"python3:<1s .sim:>1", "--", "y-"},
        {"a:<1>2 b:<2>1", "ff", "--"},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tree_room room;
        struct tree tree = parse_tree(examples[i].tree, &room);
        writers_trace(&tree);
        for (int k = 0; k < tree.count; k++)
            if ("-fd"[tree.items[k].flow] != examples[i].flows[k] ||
                writers_would_tear(&tree.items[k]) != (examples[i].tears[k] == 'y'))
                fail_msg("%s: process %d", examples[i].tree, k);
    }
}

static void only_pipes_that_feed_a_reader_are_followed(void **state)
{
    (void)state;
    static const struct {
        const char *tree;
        int ends;
        int ends_after_parts;
    } examples[] = {
        {"sim:W>1 gzip:<1", 2, 2}, {"sim:W>2 tar:<2>1 gzip:<1", 4, 4}, {"monitor:>1 tee:<1", 2, 0},
        {"cat:>1 sim:W<1", 2, 0},  {"python3:A<1 .sim:W>1", 0, 0},     {"sim:W>1", 0, 0},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tree_room room;
        struct tree tree = parse_tree(examples[i].tree, &room);
        writers_keep_inputs(&tree, false);
        assert_int_equal(tree.end_count, examples[i].ends);
        tree = parse_tree(examples[i].tree, &room);
        writers_keep_inputs(&tree, true);
        assert_int_equal(tree.end_count, examples[i].ends_after_parts);
    }
}

static void the_leftover_that_is_most_in_the_way_counts(void **state)
{
    (void)state;
    static const struct {
        const char *tree;
        bool shared_output;
        enum leftovers leftovers;
        int writer;
    } examples[] = {
        {"", false, LEFTOVERS_NONE, -1},
        {"monitor", false, LEFTOVERS_IDLE, 0},
        {"monitor sim:&o", false, LEFTOVERS_WRITING, 1},
        {"sim:&O", false, LEFTOVERS_WRITING, 0},
        {"bash:& .sim:O", false, LEFTOVERS_WRITING, 1},
        {"srun:O", false, LEFTOVERS_WRITING, 0},
        {"sim:&O", true, LEFTOVERS_IDLE, 0},
        {"sim:&o", true, LEFTOVERS_WRITING, 0},
        {"sim:o", false, LEFTOVERS_FORKED, 0},
        {"gzip:&<1O", false, LEFTOVERS_WRITING, 0},
        {"tee:&<1o", true, LEFTOVERS_FLUSHING, 0},
        {"sim:s", false, LEFTOVERS_SAVING, 0},
        {"tee:<1", false, LEFTOVERS_DRAINING, 0},
        {"gzip:<1O", false, LEFTOVERS_FLUSHING, 0},
        {"gzip:<1s", false, LEFTOVERS_FLUSHING, 0},
        {"monitor:&>1 tee:&<1o", false, LEFTOVERS_WRITING, 1},
        {"monitor:>1 tee:<1o", true, LEFTOVERS_FED, 1},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tree_room room;
        struct tree tree = parse_tree(examples[i].tree, &room);
        int writer = -1;
        writers_trace(&tree);
        enum leftovers found = writers_left(&tree, examples[i].shared_output, &writer);
        if (found != examples[i].leftovers || writer != examples[i].writer)
            fail_msg("%s: %d, process %d", examples[i].tree, found, writer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_save_is_written_until_its_last_writer_has_ended),
        cmocka_unit_test(pipes_are_traced_to_the_save),
        cmocka_unit_test(only_pipes_that_feed_a_reader_are_followed),
        cmocka_unit_test(the_leftover_that_is_most_in_the_way_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
