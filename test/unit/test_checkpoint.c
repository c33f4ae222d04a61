#include "refusal.h"
#include "scratch.h"

#include "format/checkpoint.h"

#include <fcntl.h>

#define OWN(number) (&(struct cx_checkpoint){.job = 41, .attempt = (number)})

static void save(const char *dir, const char *name)
{
    write_file(IN(dir, "checkpoints"), name, "state");
}

static void assert_newest(const char *dir, int64_t job, const char *name)
{
    struct cx_checkpoints list;
    assert_int_equal(cx_checkpoints_list(dir, job, &list), 0);
    const struct cx_checkpoint *newest = cx_checkpoints_newest(&list, "");
    assert_string_equal(newest ? newest->name : "none", name);
    cx_checkpoints_free(&list);
}

static void other_names_are_not_checkpoints(void **state)
{
    (void)state;
    static const char *const bad[] = {
        "ckpt.",
        "ckpt.41",
        "ckpt.41.r",
        "ckpt..r0",
        "ckpt.41.r0.",
        "ckpt.41.r0.tmp",
        "ckpt.41.r0.1.tmp",
        "ckpt.41.r0.-1",
        "ckpt.41.r0x",
        "ckpt.41.r65536",
        "ckpt.41.r.1",
        "ckpt.4294967296.r0",
        ".ckpt.41.r0",
        ".pruned.a.ckpt.41.r0",
        "ackpt.41.r0",
        "a b.ckpt.41.r0",
        "ckpt.41.r0.1 ",
        "ckpt.41.r0.99999999999999999999",
    };
    struct cx_checkpoint checkpoint;
    for (size_t i = 0; i < CX_COUNT(bad); i++)
        if (cx_checkpoint_parse(bad[i], &checkpoint))
            fail_msg("%s was accepted", bad[i]);
    assert_true(cx_checkpoint_parse("ckpt.41.r2.0007", &checkpoint));
    assert_int_equal(checkpoint.job, 41);
    assert_int_equal(checkpoint.attempt, 2);
    assert_int_equal(checkpoint.number, 7);
    assert_true(cx_checkpoint_parse("a+ckpt.1.ckpt.41.r2", &checkpoint));
    assert_string_equal(checkpoint.owner, "a+ckpt.1");
}

static void order_is_by_number_and_never_by_clock(void **state)
{
    static const char *const oldest_first[] = {"ckpt.41.r0.0", "ckpt.41.r0.9", "ckpt.41.r0.10",
                                               "ckpt.41.r0",   "ckpt.41.r9.1", "ckpt.41.r10.1"};
    for (size_t i = CX_COUNT(oldest_first); i > 0; i--)
        save(*state, oldest_first[i - 1]);
    struct cx_checkpoints list;
    assert_int_equal(cx_checkpoints_list(*state, 41, &list), 0);
    assert_int_equal(list.count, CX_COUNT(oldest_first));
    for (size_t i = 0; i < CX_COUNT(oldest_first); i++)
        assert_string_equal(list.items[i].name, oldest_first[i]);
    cx_checkpoints_free(&list);
}

static void the_bare_name_is_whole_only_after_an_orderly_end(void **state)
{
    const char *dir = *state;
    assert_newest(dir, 41, "none");
    save(dir, "ckpt.41.r1");
    write_file(dir, "attempts/0/orderly", "");
    write_file(dir, "attempts/1/warned", "");
    assert_newest(dir, 41, "none");
    save(dir, "ckpt.41.r1.5");
    assert_newest(dir, 41, "ckpt.41.r1.5");
    write_file(dir, "attempts/1/orderly", "");
    assert_newest(dir, 41, "ckpt.41.r1");
    assert_newest(dir, 42, "ckpt.41.r1.5"); /* the mark would be job 42's own */
}

static void a_retry_is_newer_even_after_job_ids_wrap(void **state)
{
    const char *dir = *state;
    save(dir, "ckpt.900.r7");
    save(dir, "ckpt.999.r9.9"); /* copied in from elsewhere */
    write_file(dir, "retried/9.900/attempts/7/orderly", "");
    assert_newest(dir, 3, "ckpt.900.r7");
    save(dir, "ckpt.5.r0.1");
    make_directory(dir, "retried/10.5");
    assert_newest(dir, 3, "ckpt.5.r0.1");
    save(dir, "ckpt.3.r0.1");
    assert_newest(dir, 3, "ckpt.3.r0.1");
}

static void pruning_removes_only_old_whole_checkpoints(void **state)
{
    const char *dir = *state;
    save(dir, "ckpt.41.r0.1/shard/0");
    save(dir, "ckpt.41.r0");
    save(dir, "ckpt.41.r1.1");
    save(dir, "ckpt.41.r1.2");
    save(dir, "ckpt.41.r1");
    save(dir, "notes");
    save(dir, ".pruned.ckpt.41.r0.0/left");
    write_file(dir, "elsewhere/model", "kept");
    make_link(dir, "checkpoints/ckpt.41.r0.2", "../elsewhere");
    assert_int_equal(cx_checkpoints_prune(dir, 41, -1, 2), 0);
    assert_names(IN(dir, "checkpoints"), "ckpt.41.r0 ckpt.41.r1 ckpt.41.r1.1 ckpt.41.r1.2 notes ");
    assert_file_holds(dir, "elsewhere/model", "kept");
}

static void what_an_attempt_resumes_from_stays_while_it_runs(void **state)
{
    const char *dir = *state;
    save(dir, "ckpt.41.r0.1");
    save(dir, "ckpt.41.r0.2");
    save(dir, "ckpt.41.r1.1");
    save(dir, "ckpt.41.r1.2");
    assert_int_equal(cx_checkpoints_prune(dir, 41, 1, 1), 0);
    assert_names(IN(dir, "checkpoints"), "ckpt.41.r0.2 ckpt.41.r1.2 ");
    assert_int_equal(cx_checkpoints_prune(dir, 41, -1, 1), 0);
    assert_names(IN(dir, "checkpoints"), "ckpt.41.r1.2 ");
}

static void owners_keep_their_own(void **state)
{
    const char *dir = *state;
    save(dir, "a.ckpt.41.r0.1");
    save(dir, "b.ckpt.41.r1.1");
    save(dir, "b.ckpt.41.r1.2");
    assert_newest(dir, 41, "none");
    assert_int_equal(cx_checkpoints_prune(dir, 41, -1, 1), 0);
    assert_names(IN(dir, "checkpoints"), "a.ckpt.41.r0.1 b.ckpt.41.r1.2 ");
}

static void what_is_empty_never_displaces_a_good_checkpoint(void **state)
{
    const char *dir = *state;
    char committed[PATH_MAX];
    struct cx_error error;
    save(dir, "ckpt.41.r0.1");
    make_directory(dir, "checkpoints/ckpt.41.r1/shards");
    write_file(dir, "attempts/1/orderly", "");
    make_link(dir, "checkpoints/ckpt.41.r1.1", "nowhere");
    assert_newest(dir, 41, "ckpt.41.r0.1");
    write_file(dir, "checkpoints/ckpt.41.r1.2", "");
    assert_int_equal(cx_checkpoints_prune(dir, 41, -1, 1), 0);
    assert_file_holds(dir, "checkpoints/ckpt.41.r0.1", "state");
    make_directory(dir, "draft");
    assert_fails(cx_checkpoint_commit(dir, OWN(1), 1, IN(dir, "draft"), committed, &error), EINVAL);
    assert_says(error, "no file");
}

static void the_saves_of_ranks_are_told_from_a_series(void **state)
{
    static const struct {
        int first, count, ranks;
        int step; /* the seconds from one to the next */
        int warned_at;
        enum cx_sharing wanted;
    } rows[] = {
        {0, 8, 8, 0, -1, CX_SHARING_LIKELY},    {1, 8, 8, 1, -1, CX_SHARING_LIKELY},
        {0, 8, 1, 0, -1, CX_SHARING_POSSIBLE},  {0, 8, 8, -1, 999, CX_SHARING_LIKELY},
        {0, 8, 8, 1, 999, CX_SHARING_POSSIBLE}, {0, 8, 8, 100, 999, CX_SHARING_NONE},
        {0, 9, 8, 1, 999, CX_SHARING_NONE},     {1, 8, 8, 1, 5, CX_SHARING_NONE},
        {5, 2, 2, 0, -1, CX_SHARING_POSSIBLE},  {0, 1, 8, 0, -1, CX_SHARING_NONE},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        char dir[PATH_MAX];
        char name[PATH_MAX];
        struct cx_checkpoints list;
        cx_path(dir, "%s/%zu", (const char *)*state, i);
        write_file(dir, "attempts/0/warned", "");
        struct timespec times[2] = {{0}, {.tv_sec = 1000 + rows[i].warned_at}};
        utimensat(AT_FDCWD, IN(dir, "attempts/0/warned"), times, 0);
        for (int k = 0; k < rows[i].count; k++) {
            cx_path(name, "checkpoints/ckpt.41.r0.%d", rows[i].first + k);
            write_file(dir, name, name);
            times[1].tv_sec = 1000 + k * rows[i].step;
            utimensat(AT_FDCWD, IN(dir, name), times, 0);
        }
        assert_int_equal(cx_checkpoints_list(dir, 41, &list), 0);
        if (cx_checkpoint_sharing(dir, 41, &list, list.items, rows[i].ranks) != rows[i].wanted)
            fail_msg("row %zu", i);
        cx_checkpoints_free(&list);
    }
}

static void commits_count_up_and_prune(void **state)
{
    const char *dir = *state;
    char committed[PATH_MAX];
    save(dir, "ckpt.41.r0.70");
    for (int i = 0; i < 3; i++) {
        write_file(dir, "draft/shard", "new");
        assert_int_equal(cx_checkpoint_commit(dir, OWN(1), 2, IN(dir, "draft"), committed, NULL),
                         0);
    }
    assert_file_holds(committed, "shard", "new");
    assert_string_equal(cx_path_name(committed), "ckpt.41.r1.3");
    assert_names(IN(dir, "checkpoints"), "ckpt.41.r0.70 ckpt.41.r1.2 ckpt.41.r1.3 ");
}

static void a_refused_commit_loses_nothing(void **state)
{
    const char *dir = *state;
    char committed[PATH_MAX];
    struct cx_error error;
    save(dir, "ckpt.41.r0.9223372036854775806");
    assert_fails(cx_checkpoint_commit(dir, OWN(0), 1, IN(dir, "draft"), committed, &error), ENOENT);
    assert_says(error, "/draft");

    write_file(dir, "draft", "new");
    assert_fails(cx_checkpoint_commit(dir, OWN(0), 1, IN(dir, "draft"), committed, &error),
                 EOVERFLOW);
    make_directory(dir, "attempts/1");
    assert_fails(cx_checkpoint_commit(dir, OWN(0), 1, IN(dir, "draft"), committed, &error), ESTALE);
    assert_says(error, "attempt 1 has taken over");
    assert_file_holds(dir, "draft", "new");
    assert_names(IN(dir, "checkpoints"), "ckpt.41.r0.9223372036854775806 ");
}

static void checkpoints_that_cannot_be_listed_are_not_taken_for_none(void **state)
{
    struct cx_checkpoints list;
    write_file(*state, "checkpoints", "");
    assert_fails(cx_checkpoints_list(*state, 41, &list), ENOTDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_names_are_not_checkpoints),
        scratch_test(order_is_by_number_and_never_by_clock),
        scratch_test(the_bare_name_is_whole_only_after_an_orderly_end),
        scratch_test(a_retry_is_newer_even_after_job_ids_wrap),
        scratch_test(pruning_removes_only_old_whole_checkpoints),
        scratch_test(what_an_attempt_resumes_from_stays_while_it_runs),
        scratch_test(owners_keep_their_own),
        scratch_test(what_is_empty_never_displaces_a_good_checkpoint),
        scratch_test(the_saves_of_ranks_are_told_from_a_series),
        scratch_test(commits_count_up_and_prune),
        scratch_test(a_refused_commit_loses_nothing),
        scratch_test(checkpoints_that_cannot_be_listed_are_not_taken_for_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
