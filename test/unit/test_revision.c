/* What a retry keeps of the first run, and what its own options change. */
#include "words.h"

#include "format/shape.h"
#include "format/variables.h"
#include "format/workdir.h"
#include "slurm/environment.h"
#include "slurm/options.h"
#include "submit/amendments.h"
#include "submit/revision.h"

#include <errno.h>

static void a_retry_has_the_saved_variables_in_the_new_session(void **state)
{
    (void)state;
    /* The first run's environment, the retrying shell's, and what sbatch gets. */
    static const char *const cases[][3] = {
        {"RATE=5|PATH=/old", "RATE=9|PATH=/new|EXTRA=1", "RATE=5|PATH=/old"},
        {"SLURM_JWT=old|KRB5CCNAME=old|A=", "SLURM_JWT=new", "SLURM_JWT=new|A="},
        {"SLURM_NTASKS=4|CUDA_VISIBLE_DEVICES=2|TMPDIR=/tmp/41", "SLURM_CONF=c", "SLURM_CONF=c"},
        {"SLURM_MPI_TYPE=pmix|SBATCH_QOS=long", "SBATCH_ACCOUNT=x",
         "SLURM_MPI_TYPE=pmix|SBATCH_QOS=long"},
        {"HF_TOKEN=old|VAULT_TOKEN=old", "HF_TOKEN=new", "HF_TOKEN=new|VAULT_TOKEN=old"},
        {"EOS_TOKEN=old|DISPLAY_RATE=1|TMP=a", "EOS_TOKEN=new",
         "EOS_TOKEN=old|DISPLAY_RATE=1|TMP=a"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list first = words_of(cases[i][0]);
        struct cx_list shell = words_of(cases[i][1]);
        struct cx_variables saved = {0};
        struct cx_list changes = {0};
        struct cx_list result = {0};
        cx_variables_collect(&saved, first.items);
        cx_revision_restore(&saved.common, shell.items, &changes);
        cx_environment_for("sbatch", shell.items, &changes, &result);
        assert_words(&result, cases[i][2]);
        cx_list_free(&first);
        cx_list_free(&shell);
        cx_list_free(&changes);
        cx_variables_free(&saved);
    }
}

static void export_changes_only_what_it_names(void **state)
{
    (void)state;
    /* The saved options, the script, the variables, the retry's option, and the result. */
    static const char *const cases[][5] = {
        {"", "", "", "--export=A=1", "--export=ALL,A=1"},
        {"", "", "", "--export=A", ""},
        {"", "", "", "--export=ALL", ""},
        {"--export=ALL,A=1,AB=2", "", "", "--export=ALL,A=3", "--export=ALL,AB=2,A=3"},
        {"--export=ALL,A=1", "", "", "--export=A", "--export=ALL"},
        {"--exp=1|--export=A=1,ALL", "", "", "--export=B=2", "--exp=1|--export=A=1,ALL,B=2"},
        {"--export=NONE", "", "", "--export=A", "--export=A"},
        {"--export=A=1", "", "", "--export=all", "--export=ALL,A=1"},
        {"--export=A='x,B',B", "", "", "--export=B=2", "--export=A='x,B',B=2"},
        {"", "#SBATCH --export=A=1,B=1", "", "--export=A=2", "--export=B=1,A=2"},
        {"", "#SBATCH --export=B", "SBATCH_EXPORT=C", "--export=A=2", "--export=C,A=2"},
        {"--export=ALL,A=1", "", "", "--export=NONE", "--export=NONE"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list options = words_of(cases[i][0]);
        struct cx_list variables = words_of(cases[i][2]);
        struct cx_list changes = words_of(cases[i][3]);
        cx_revision_apply_options(&options, &changes, cases[i][1], &variables);
        assert_words(&options, cases[i][4]);
        cx_list_free(&variables);
        cx_list_free(&changes);
    }
}

static void export_takes_from_the_shell_what_has_no_value(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--export=B", "A=old|B=new"},
        {"--export=ALL,C", "A=old|B=old|C=new"},
        {"--export=ALL", "B=new|C=new"},
        {"--export=ALL,B=1", "A=old|B=old"},
        {"--export=A", NULL},
    };
    struct cx_list shell = words_of("B=new|C=new|SLURM_JWT=x");
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list options = words_of(cases[i][0]);
        struct cx_list saved = words_of("A=old|B=old");
        struct cx_list changes = {0};
        assert_int_equal(cx_revision_take_exports(&options, &saved, shell.items, &changes, NULL),
                         cases[i][1] ? 0 : -1);
        cx_revision_apply_variables(&saved, &changes);
        assert_words(&saved, cases[i][1] ? cases[i][1] : "A=old|B=old");
        cx_list_free(&options);
        cx_list_free(&changes);
    }
    cx_list_free(&shell);
}

static void a_change_for_all_comes_after_those_for_one_task(void **state)
{
    (void)state;
    static const struct {
        int64_t index;
        const char *changes;
    } given[] = {{-1, "--time=1"}, {1, "--mem=1|--time=2"}, {12, "--mem=2"}, {-1, "--mem=3"}},
      wanted[] = {{1, "--mem=1|--time=2|--mem=3"}, {12, "--mem=2|--mem=3"}, {2, ""}, {-1, ""}};
    struct cx_list amendments = words_of("damaged");
    for (size_t i = 0; i < CX_COUNT(given); i++) {
        struct cx_list changes = words_of(given[i].changes);
        cx_amendments_add(&amendments, given[i].index, &changes);
        cx_list_free(&changes);
    }
    for (size_t i = 0; i < CX_COUNT(wanted); i++) {
        struct cx_list changes = {0};
        cx_amendments_get(&amendments, wanted[i].index, &changes);
        assert_words(&changes, wanted[i].changes);
    }
    cx_list_free(&amendments);
}

static void the_parts_of_a_heterogeneous_job_end_before_its_script(void **state)
{
    (void)state;
    static const struct {
        const char *words;
        size_t arguments;
        const char *options;
    } cases[] = {
        {":|-n2|job.sh", 0, ":|--ntasks=2"},
        {":|-n|2|:|--mem|1G|job.sh|-n|:|3", 2, ":|--ntasks=2|:|--mem=1G"},
        {":|-n|2", 0, ":|--ntasks=2"},
        {":|-H|--wrap|true|-d|after:1", 0, ":"},
        {":|--new|:|--newer|x|--newest|job.sh", 0, ":|--new|:|--newer=x|--newest"},
        {"", 3, ""},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_list words = words_of(cases[i].words);
        struct cx_list options = {0};
        cx_options_add_parts(&options, &words, cases[i].arguments);
        cx_revision_drop_spent(&options, true);
        assert_words(&options, cases[i].options);
        cx_list_free(&words);
    }
}

static void an_array_is_measured_as_slurm_does(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        struct cx_shape shape;
    } cases[] = {
        {"0-3", {4, 0, 3, 1}},     {"10-35:10%2", {3, 10, 30, 10}},
        {"7,1-3,2", {4, 1, 7, 1}}, {"1,4-8:2", {4, 1, 8, 2}},
        {"[5]", {1, 5, 5, 1}},     {"4000000", {1, 4000000, 4000000, 1}},
    };
    static const char *const invalid[] = {"", "3-1", "1-", "1;2", "0-9:0", "4000001"};
    struct cx_shape shape;
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        assert_int_equal(cx_shape_measure(cases[i].text, &shape), 0);
        assert_memory_equal(&shape, &cases[i].shape, sizeof shape);
    }
    for (size_t i = 0; i < CX_COUNT(invalid); i++)
        assert_int_equal(cx_shape_measure(invalid[i], &shape), -1);
}

static void saved_variables_read_back_and_damage_is_noticed(void **state)
{
    static const char *const damaged[] = {"", "variable=A=1\n", "variable=A=1\ncount=2\n", "x"};
    struct cx_variables variables = {words_of("A=two\nlines %\xff|B="), words_of("3 A")};
    assert_int_equal(cx_variables_store(&variables, *state, 0), 0);
    cx_variables_free(&variables);
    assert_int_equal(cx_variables_load(&variables, *state), 0);
    assert_words(&variables.common, "A=two\nlines %\xff|B=");
    assert_words(&variables.of_tasks, "3 A");
    for (size_t i = 0; i < CX_COUNT(damaged); i++) {
        write_file(*state, CX_VARIABLES, damaged[i]);
        assert_int_equal(cx_variables_load(&variables, *state), -1);
        assert_int_equal(errno, EINVAL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_retry_has_the_saved_variables_in_the_new_session),
        cmocka_unit_test(export_changes_only_what_it_names),
        cmocka_unit_test(export_takes_from_the_shell_what_has_no_value),
        cmocka_unit_test(a_change_for_all_comes_after_those_for_one_task),
        cmocka_unit_test(the_parts_of_a_heterogeneous_job_end_before_its_script),
        cmocka_unit_test(an_array_is_measured_as_slurm_does),
        scratch_test(saved_variables_read_back_and_damage_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
