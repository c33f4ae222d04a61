/* What in a directory is clustrix's, and which directories a job may take. */
#include "scratch.h"

#include "format/contents.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>

#define SBATCH "format=1\n"
#define LIBRARY "format=1\nname=x\nsbatch=41 1000\n"
#define RUN "job.sh attempts/0/value out/a checkpoints/b stages/c result.json result.json.minisig "

/* A name that ends in + is opened to others, as what a user makes usually is. */
static void lay_out(const char *top, const char *names)
{
    char *copy = strdup(names);
    char *rest = NULL;
    assert_int_equal(cx_tree_remove(top), 0);
    make_directory(top, "");
    for (char *name = strtok_r(copy, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
        char *plus = strchr(name, '+');
        if (plus)
            *plus = '\0';
        if (plus)
            assert_int_equal(chmod(IN(top, name), 0755), 0);
        else
            write_file(top, name, strcmp(name, ".request") == 0 ? "file=given\n" : "");
    }
    free(copy);
}

/* The job moved in so many seconds from now. */
static void write_submission(const char *top, const char *text, int seconds)
{
    struct timespec times[2] = {{.tv_sec = time(NULL) + seconds}, {.tv_sec = time(NULL) + seconds}};
    write_file(top, "submission", text);
    assert_int_equal(utimensat(AT_FDCWD, IN(top, "submission"), times, 0), 0);
}

static void only_what_clustrix_makes_is_its_own(void **state)
{
    static const struct {
        const char *submission;
        int moved_in;
        const char *names;
        const char *theirs;
    } cases[] = {
        {SBATCH, -9, RUN ".tmp.0123456789abcdef retried/1.40/out/a job.sh.1", ""},
        {SBATCH, -9, RUN "model.bin data/x 3/out/x .tmp.mine job.sh.old",
         ".tmp.mine 3 data job.sh.old model.bin "},
        {SBATCH, -9, "inputs files/x out stages/c error.json/x", "error.json files inputs out "},
        {SBATCH, -9, "retried/1.40/notes retried/notes", "retried/1.40/notes retried/notes "},
        {SBATCH, 9, "job.sh out/a variables", "job.sh out variables "},
        {SBATCH, -9, RUN ".+ out+ job.sh+", "job.sh out "},
        {SBATCH, -9, RUN "out+", ""},
        {SBATCH, -9, RUN ".+", ""},
        {SBATCH "array=0-1\n", -9, "job.sh 0/attempts/0/x 0/out/a 0/m 7/out/a out/a result.json",
         "0/m 7/out out result.json "},
        {LIBRARY, 9, RUN "files/x", ""},
        {LIBRARY, 9, RUN ".request files/given files/made", "files/made "},
        {LIBRARY "map=0\n", 9, "job.sh inputs 0/job.sh 0/attempts/0/x", ""},
        {"format=1\nsbatch=41 9000000000\n", 0, ".+ retried/1.41/out/a", "retried/1.41/out "},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_contents contents = {0};
        struct cx_buffer theirs = {0};
        lay_out(*state, cases[i].names);
        write_submission(*state, cases[i].submission, cases[i].moved_in);
        assert_int_equal(cx_contents_list(*state, &contents), 0);
        for (size_t k = 0; k < contents.theirs.count; k++)
            cx_buffer_printf(&theirs, "%s ", contents.theirs.items[k]);
        assert_string_equal(cx_buffer_text(&theirs), cases[i].theirs);
        cx_buffer_free(&theirs);
        cx_contents_free(&contents);
    }
}

static void only_an_empty_directory_or_a_jobs_is_taken(void **state)
{
    static const struct {
        const char *names;
        int as_top;
        int as_task;
    } cases[] = {
        {"", 0, 0},
        {".tmp.0123456789abcdef", 0, 0},
        {"data", -1, -1},
        {".hidden", -1, -1},
        {"out/a", -1, -1},
        {"submission", -1, -1},
        {"submission/a", -1, -1},
        {"attempts/0/x data", -1, 0},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        lay_out(*state, cases[i].names);
        assert_int_equal(cx_contents_check_submission(*state, NULL), cases[i].as_top);
        assert_int_equal(cx_contents_check_task(*state, NULL), cases[i].as_task);
    }
    write_submission(*state, SBATCH, 0);
    assert_int_equal(cx_contents_check_submission(*state, NULL), 0);
    assert_int_equal(cx_contents_check_submission(IN(*state, "absent"), NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_what_clustrix_makes_is_its_own),
        scratch_test(only_an_empty_directory_or_a_jobs_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
