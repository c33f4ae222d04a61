/* What is said to sbatch: options, the command of one call, and how tasks are split into arrays. */
#include "words.h"

#include "slurm/environment.h"
#include "slurm/indices.h"
#include "slurm/options.h"
#include "submit/sbatch.h"

static void options_become_one_word_each(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"-t|5|-t5|--time|5|--time=5", "--time=5|--time=5|--time=5|--time=5"},
        {"-HOt5|-vv", "--hold|--overcommit|--time=5|--verbose|--verbose"},
        {"-J|--hold|--comment|-x", "--job-name=--hold|--comment=-x"},
        {"--exclusive|--nice=5|-k|-koff", "--exclusive|--nice=5|--no-kill|--no-kill=off"},
        {"--part|main|--clustrix|--clustrix-warn|9s", "--part=main|--clustrix|--clustrix-warn=9s"},
        {"--new-flag|--new-option|value", "--new-flag|--new-option=value"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list words = words_of(cases[i][0]);
        struct cx_list options = {0};
        cx_options_add_words(&options, &words);
        assert_words(&options, cases[i][1]);
        cx_list_free(&words);
    }
}

static void what_is_no_option_is_refused(void **state)
{
    (void)state;
    static const char *const words[] = {"",   "-",      "--", "--=1", "time",
                                        "-t", "--time", "-Z", "-\xff"};
    struct cx_list options = {0};
    for (size_t i = 0; i < CX_COUNT(words); i++)
        assert_int_equal(cx_options_add(&options, words[i], NULL), -1);
    assert_words(&options, "");
}

static void only_an_unknown_option_leaves_a_script_alone(void **state)
{
    char script[PATH_MAX];
    write_file(*state, "job.sh", "#!/bin/sh\n");
    cx_path(script, "%s/job.sh", (char *)*state);
    assert_false(clustrix_option_takes_next("--container-writable", script));
    assert_false(clustrix_option_takes_next("--exclusive", "user"));
    assert_true(clustrix_option_takes_next("--job-name", script));
    assert_true(clustrix_option_takes_next("--container-image", "debian"));
}

static void directives_are_read_as_sbatch_reads_them(void **state)
{
    (void)state;
    struct cx_list options = {0};
    cx_options_add_directives(&options, "#!/bin/sh\n\n# note\n#SBATCH -J 'a b' --mem=1G # -t 1\n"
                                        "##SBATCH --wait\n #SBATCH --hold\n#SBATCH -d \"x:1\"\n"
                                        "true\n#SBATCH --time=9");
    assert_string_equal(cx_options_get(&options, "dependency"), "x:1");
    assert_words(&options, "--job-name=a b|--mem=1G|--dependency=x:1");
}

static void a_later_option_replaces_its_rivals(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"--mem-per-cpu=1G|--time=5", "--mem=8G", "--time=5|--mem=8G"},
        {"--part=a|--time-min=1", "--partition=b", "--time-min=1|--partition=b"},
        {"--no-requeue", "--requeue", "--requeue"},
        {"--clustrix-output=a", "--clustrix-output=b", "--clustrix-output=a|--clustrix-output=b"},
        {"--other=1|--other=2", "--other=2", "--other=1|--other=2"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list options = words_of(cases[i][0]);
        cx_options_override(&options, cases[i][1]);
        assert_words(&options, cases[i][2]);
    }
}

static void a_call_keeps_the_users_name_and_dependency(void **state)
{
    (void)state;
#define OURS "--clustrix-dir=/a%%b|--clustrix-token=t|--clustrix-map=11|--array=0-3%2|--dependency="
    static const char *const cases[][3] = {
        {"--time=5", "", "--time=5|--job-name=x.sh|" OURS "afterany:7"},
        {"--dependency=afterok:1|--job-name=n", "", "--job-name=n|" OURS "afterok:1,afterany:7"},
        {"", "#SBATCH -Jn -dsingleton", OURS "singleton,afterany:7"},
        {"--dependency=after:1?after:2", "#SBATCH -Jn", OURS "afterany:7"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        char expected[PATH_MAX];
        struct cx_ledger ledger;
        struct cx_list argv = {0};
        cx_ledger_init(&ledger);
        assert_int_equal(cx_ledger_decode(&ledger,
                                          "format=1\ndir=/a\ntoken=t\nmap=0\nargument=-x\n"
                                          "name=x.sh\nmax-running=2\n",
                                          0, NULL),
                         0);
        free(ledger.spec.dir);
        ledger.spec.dir = strdup("/a%b");
        ledger.spec.options = words_of(cases[i][0]);
        struct cx_call call = {.script = "job.sh",
                               .text = cases[i][1],
                               .indices = "0-3",
                               .offset = 11,
                               .after = "afterany:7"};
        cx_sbatch_arguments(&ledger, &call, &argv);
        cx_path(expected, "sbatch|--parsable|--clustrix|%s|job.sh|-x", cases[i][2]);
        assert_words(&argv, expected);
        cx_ledger_free(&ledger);
    }
}

static void later_calls_stay_on_the_cluster_that_took_the_first(void **state)
{
    (void)state;
    static const struct {
        const char *ledger;
        const char *script;
        bool elsewhere;
        bool named;
    } cases[] = {
        {"format=1\ndir=/a\ntoken=t\ncluster=b\n", "#SBATCH -Ma,b", false, false},
        {"format=1\ndir=/a\ntoken=t\ncluster=b\njob=4\n", "#SBATCH -Ma,b", false, true},
        {"format=1\ndir=/a\ntoken=t\ncluster=b\njob=4\n", "", true, true},
        {"format=1\ndir=/a\ntoken=t\ncluster=b\njob=4\n", "", false, false},
    };
    unsetenv("SBATCH_CLUSTERS");
    unsetenv("SLURM_CLUSTERS");
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_ledger ledger;
        struct cx_list argv = {0};
        struct cx_call call = {
            .script = "job.sh", .text = cases[i].script, .elsewhere = cases[i].elsewhere};
        cx_ledger_init(&ledger);
        assert_int_equal(cx_ledger_decode(&ledger, cases[i].ledger, 0, NULL), 0);
        cx_sbatch_arguments(&ledger, &call, &argv);
        assert_int_equal(cx_list_has(&argv, "--clusters=b"), cases[i].named);
        cx_list_free(&argv);
        cx_ledger_free(&ledger);
    }
}

static void indices_are_read_and_written(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"3", "3"},    {"0-9%2", "0-9"}, {"7,1-3,2", "1-3,7"}, {"[10-30:10%4]", "10,20,30"},
        {"", NULL},    {"5-1", NULL},    {"1-", NULL},         {"1-9:0", NULL},
        {"1;2", NULL}, {"-1", NULL},     {"0-4000001", NULL},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_indices indices = {0};
        struct cx_buffer text = {0};
        assert_int_equal(cx_indices_parse(&indices, cases[i][0]), cases[i][1] ? 0 : -1);
        cx_indices_format(&text, indices.items, indices.count, 0, SIZE_MAX);
        if (cases[i][1])
            assert_string_equal(text.data, cases[i][1]);
        cx_buffer_free(&text);
        cx_indices_free(&indices);
    }
    assert_int_equal(cx_indices_throttle("0-9%12"), 12);
    assert_int_equal(cx_indices_throttle("0-9"), 0);
}

static void arrays_cover_each_task_once_within_the_limits(void **state)
{
    (void)state;
    static const struct {
        const char *tasks;
        int64_t array_size;
        size_t most;
        int arrays;
    } cases[] = {{"0-34", 11, 99, 4},     {"0-10", 11, 99, 1},           {"0-9", 1001, 4, 3},
                 {"3,900,901", 11, 9, 2}, {"0-9999:2", 99999, 99999, 3}, {"0-2", 1, 9, 3}};
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_indices tasks = {0};
        int arrays = 0;
        assert_int_equal(cx_indices_parse(&tasks, cases[i].tasks), 0);
        for (size_t from = 0; from < tasks.count; arrays++) {
            struct cx_buffer text = {0};
            struct cx_indices array = {0};
            int64_t offset = 0;
            size_t count = cx_indices_fit(&text, &offset, tasks.items + from, tasks.count - from,
                                          cases[i].array_size, cases[i].most);
            assert_int_equal(cx_indices_parse(&array, text.data), 0);
            assert_int_equal(array.count, count);
            assert_true(count <= cases[i].most && array.items[count - 1] < cases[i].array_size);
            for (size_t k = 0; k < count; k++)
                assert_int_equal(array.items[k] + offset, tasks.items[from++]);
            cx_indices_free(&array);
            cx_buffer_free(&text);
        }
        assert_int_equal(arrays, cases[i].arrays);
        cx_indices_free(&tasks);
    }
}

static void the_environment_loses_only_what_would_mislead(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"sbatch", "A=1|SLURM_CPU_BIND=cores|SBATCH_WAIT=1", "", "A=1|SLURM_CPU_BIND=cores"},
        {"sbatch", "SLURM_JOB_ID=4|SLURM_CPU_BIND_LIST=0x1|SLURM_RESTART_COUNT=2|SLURM_CONF=c", "",
         "SLURM_JOB_ID=4|SLURM_CONF=c"},
        {"sbatch", "A=1|AB=2|C=3|SQUEUE_SORT=i", "A=4|C|D=5|D=6", "AB=2|SQUEUE_SORT=i|A=4|D=6"},
        {"squeue", "SQUEUE_STATES=R|SLURM_TIME_FORMAT=relative|A=1", "",
         "A=1|SLURM_TIME_FORMAT=%s|SLURM_BITSTR_LEN=0"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list inherited = words_of(cases[i][1]);
        struct cx_list changes = words_of(cases[i][2]);
        struct cx_list result = {0};
        cx_environment_for(cases[i][0], inherited.items, &changes, &result);
        assert_words(&result, cases[i][3]);
        cx_list_free(&inherited);
        cx_list_free(&changes);
    }
}

static void a_ledger_reads_back_and_refuses_damage(void **state)
{
    (void)state;
    static const char text[] = "format=2\njob=4\nname=a%0ab\nmax-running=2\nrepeated=1\n"
                               "sbatch=4 100\nsbatch=9 101 11 0-3,7\nsbatch=? 102 0 5\n";
    static const char *const damaged[] = {"", "4", "x 1", "4 1 2", "4 1 x 3", "?1", "4 "};
    struct cx_ledger ledger;
    struct cx_buffer again = {0};
    cx_ledger_init(&ledger);
    assert_int_equal(cx_ledger_decode(&ledger, text, 0, NULL), 0);
    assert_int_equal(cx_ledger_find(&ledger, 9)->offset, 11);
    assert_string_equal(cx_ledger_doubt(&ledger)->indices, "5");
    cx_ledger_encode(&ledger, &again);
    assert_string_equal(cx_buffer_text(&again), text);
    cx_ledger_free(&ledger);
    assert_int_equal(cx_ledger_decode(&ledger, "format=1\narray=1-3%252\njob=8\n", 55, NULL), 0);
    assert_string_equal(cx_ledger_find(&ledger, 8)->indices, "1-3");
    assert_null(cx_ledger_doubt(&ledger));
    for (size_t i = 0; i < CX_COUNT(damaged); i++) {
        cx_ledger_free(&ledger);
        cx_buffer_free(&again);
        cx_buffer_printf(&again, "format=1\nsbatch=%s\n", damaged[i]);
        assert_int_equal(cx_ledger_decode(&ledger, again.data, 0, NULL), -1);
    }
    cx_ledger_free(&ledger);
    cx_buffer_free(&again);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_become_one_word_each),
        cmocka_unit_test(what_is_no_option_is_refused),
        scratch_test(only_an_unknown_option_leaves_a_script_alone),
        cmocka_unit_test(directives_are_read_as_sbatch_reads_them),
        cmocka_unit_test(a_later_option_replaces_its_rivals),
        cmocka_unit_test(a_call_keeps_the_users_name_and_dependency),
        cmocka_unit_test(later_calls_stay_on_the_cluster_that_took_the_first),
        cmocka_unit_test(indices_are_read_and_written),
        cmocka_unit_test(arrays_cover_each_task_once_within_the_limits),
        cmocka_unit_test(the_environment_loses_only_what_would_mislead),
        cmocka_unit_test(a_ledger_reads_back_and_refuses_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
