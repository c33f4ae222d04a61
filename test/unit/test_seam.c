/* Where the output from before an interruption meets that from after it. */
#include "unit.h"

#include "node/seam.h"
#include "node/sieve.h"

static struct cx_view view(const char *text)
{
    return (struct cx_view){text, strlen(text)};
}

static void only_what_cannot_be_chance_is_a_repetition(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        enum cx_restart restart;
        int64_t repeated;
    } rows[] = {
        {"1\n2\n", "3\n4\n", CX_RESTART_EXACT, 0},
        {"1\n2\n", "1\n2\n3\n", CX_RESTART_EXACT, 4},
        {"n\n1\n2\n", "n\n3\n", CX_RESTART_EXACT, 2},
        {"starting\n", "starting\n55\n", CX_RESTART_EXACT, 9},
        {"1\n2\n3\n7\n", "1\n2\n3\n8\n", CX_RESTART_EXACT, 6},
        {"1\n2\n3\n4\n", "2\n3\n4\n5\n", CX_RESTART_EXACT, 0},
        {"1\n2\n3\n", "3\n4\n", CX_RESTART_OLDER, 2},
        {"n\n1\n2\n3\n", "n\n2\n3\n4\n", CX_RESTART_OLDER, 6},
        {"1\n2\n3\n", "3\n4\n", CX_RESTART_OWN, 0},
        {"1\n2\n3\n4\n", "2\n3\n4\n5\n", CX_RESTART_OWN, 6},
        {"1\n2\n3\n4\n", "1\n2\n3\n", CX_RESTART_OWN, 6},
        {"0\n1\n2\n", "0\n1\n2\n0\n", CX_RESTART_EXACT, 0},
        {"0\n1\n2\n", "0\n1\n2\n", CX_RESTART_EXACT, 0},
        {"0\n1\n2\n0\n1\n2\n", "0\n1\n2\n0\n", CX_RESTART_EXACT, 0},
        {"red\nblue\n", "red\nblue\nred\n", CX_RESTART_OWN, 0},
        {"tick\ntick\n", "tick\ntick\n", CX_RESTART_EXACT, 0},
        {"tick\ntick\n", "tick\ntick\ntick\n", CX_RESTART_OVER, 10},
        {"1\n0\n1\n", "1\n1\n", CX_RESTART_OLDER, 0},
        {"M\nA\nM\nA\n", "M\nA\nM\nA\nM\nA\n", CX_RESTART_EXACT, 0},
        {"T\n1\nA\nT\n2\nA\n", "T\n2\nA\nT\n3\nA\n", CX_RESTART_OLDER, 6},
        {"1\n", "1\n", CX_RESTART_EXACT, 0},
        {"1\n", "1\n", CX_RESTART_LATE, 0},
        {"hits\n0\n0\n", "hits\n0\n0\n0\n", CX_RESTART_EXACT, 5},
        {"hits\n0\n0\n1\n", "hits\n0\n0\n0\n", CX_RESTART_EXACT, 5},
        {"hits\n1\n0\n1\n1\n", "hits\n1\n0\n1\n1\n1\n", CX_RESTART_EXACT, 5},
        {"side\nup\ndown\n", "side\nup\nup\n", CX_RESTART_EXACT, 5},
        {"hits\n4\n5\n", "hits\n4\n6\n", CX_RESTART_EXACT, 5},
        {"side\nup\ndown\nup\n", "side\nup\nup\n", CX_RESTART_EXACT, 5},
        {"run\n---\nx y\n---\n1 2\n", "run\n---\nx y\n---\n2 3\n", CX_RESTART_EXACT, 16},
        {"1 7\n2 4\n3 9\nstate saved\n", "3 9\n4 1\n", CX_RESTART_LATE, 4},
        {"2\nstep 1\nO\n2\nstep 2\nO\n", "2\nstep 2\nO\n2\nstep 3\nO\n", CX_RESTART_LATE, 11},
        {"1 24819\n", "1 24819\n", CX_RESTART_LATE, 8},
        {"1 7\n2 4\n3 9\n", "3 9\n4 1\n", CX_RESTART_LATE, 4},
        {"7 7\n2 4\n3 9\n", "3 9\n1 1\n", CX_RESTART_LATE, 0},
        {"1\n2\n3\n4\n", "2\n3\n4\n5\n", CX_RESTART_LATE, 6},
        {"n\n0\n1\n2\n", "0\n1\n2\n0\n", CX_RESTART_LATE, 0},
        {"1\n2\n3", "1\n2\n34\n", CX_RESTART_OWN, 5},
        {"1\n2\n", "", CX_RESTART_EXACT, 0},
        {"", "1\n", CX_RESTART_OWN, 0},
        {"1\n", "2\n", CX_RESTART_UNEVEN, CX_SEAM_SHUFFLED},
        {"a 1\nb 1\nb 2\na 2\n", "a 1\na 2\nb 1\nb 2\na 3\n", CX_RESTART_OLDER, CX_SEAM_SHUFFLED},
        {"1\n2\n3\n4\n", "3\n1\n2\n", CX_RESTART_OLDER, 0},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (cx_seam_repeated(view(rows[i].earlier), view(rows[i].later), true, rows[i].restart) !=
            rows[i].repeated)
            fail_msg("row %zu", i);
}

static void output_is_held_back_only_while_it_may_be_a_repetition(void **state)
{
    (void)state;
    assert_int_equal(cx_seam_repeated(view("1\n2\n"), view("1"), false, CX_RESTART_EXACT), -1);
    assert_int_equal(cx_seam_repeated(view("1\n2\n"), view("1\n"), false, CX_RESTART_EXACT), -1);
    assert_int_equal(cx_seam_repeated(view("1\n2\n"), view("3\n"), false, CX_RESTART_EXACT), 0);
}

static void numbered_rows_since_an_older_save_give_way_to_new_ones(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        const char *replaced;
    } rows[] = {
        {"1 a\n2 b\n3 c\n4 d\n", "3 x\n", "3 c\n4 d\n"},
        {"t e\n1 a\n2 b\n", "t e\n2 x\n", "2 b\n"},
        {"T=9 step  8 a\nT=9 step  9 b\nsaved\nT=9 step 10 c\n", "T=9 step 10 x\n",
         "T=9 step 10 c\n"},
        {"0.333 a\n0.667 b\n1.000 c\n1.3", "1.000 x\n", "1.000 c\n1.3"},
        {"1 a\n2 b\n3 0.1", "3 0.9\n", "3 0.1"},
        {"1 a\n2 b\n3 c\n", "4 x\n", ""},
        {"1 a\n2 b\n3 c\n", "2 b\n3 c\n4 d\n", ""},
        {"1 a\n2 b\n3 c\n", "1 x\n", ""},
        {"1 a\n2 b\n3 c\n1 d\n2 e\n3 f\n", "1 x\n", ""},
        {"6 a\n1 b\n4 c\n5 d\n", "4 x\n", ""},
        {"1 a\n1 b\n2 a\n2 b\n", "2 x\n", ""},
        {"# seed 3\n1 .4\n2 .9\n3 .1\n", "# seed 7\n3 .2\n", "3 .1\n"},
        {"e 0 b 3 .5\ne 1 b 0 .7\ne 1 b 1 .2\ne 1 b 2 .4\n", "e 1 b 1 .9\n",
         "e 1 b 1 .2\ne 1 b 2 .4\n"},
        {"1 a\n2 b\n3 c\nend\n", "3 x\n", "3 c\nend\n"},
        {"# seed 7\n1 .4\n2 .9\n", "# seed 3\nresuming at 1\n2 .1\n", "2 .9\n"},
        {"Epoch 1/9\nloss 7\nEpoch 2/9\nloss 3\n", "Epoch 2/9\n", "Epoch 2/9\nloss 3\n"},
        {"1 fit 7\n1 test 8\n2 fit 3\n2 test 5\n", "2 fit 4\n", "2 fit 3\n2 test 5\n"},
        {"1 fit 7\n1 test 8\n2 fit 3\n2 test 5\n", "2 test 4\n", "2 test 5\n"},
        {"10:00:01 .7 1\n10:00:02 .2 2\n10:00:03 .4 3\n", "10:01:02 .5 3\n", "10:00:03 .4 3\n"},
        {"2\nframe 1\nAr .1\n2\nframe 2\nAr .7\n2\nframe 3\nAr .4\n", "2\nframe 3\n",
         "2\nframe 3\nAr .4\n"},
        {"2027-01-01 step 1\n2027-01-01 step 2\n2027-01-01 step 3\n",
         "2027-01-02 resumed\n2027-01-02 step 3\n", "2027-01-01 step 3\n"},
        {"9:00:01,1,.7\n9:00:01,2,.2\n9:00:01,3,.4\n", "9:01:02,3,.5\n", "9:00:01,3,.4\n"},
        {"1 s 11\n2 s 12\n3 s 13\n4 s 14\n", "2 s 15\n", ""},
        {"1 a\n2 b\n3 c\n", "1 x\n2 y\n", ""},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_view earlier = view(rows[i].earlier);
        struct cx_view later = view(rows[i].later);
        int64_t repeated = cx_seam_repeated(earlier, later, true, CX_RESTART_OLDER);
        if (cx_seam_replaced(earlier, later, repeated, CX_LATER_ALL, CX_RESTART_OLDER, NULL) !=
            (int64_t)strlen(rows[i].replaced))
            fail_msg("row %zu", i);
        assert_int_equal(cx_seam_replaced(earlier, later, 0, CX_LATER_ALL, CX_RESTART_EXACT, NULL),
                         0);
    }
    struct cx_view tasks = view("1 a\n2 b\n3 c\n4 d\n");
    assert_int_equal(cx_seam_replaced(tasks, view("2 "), 0, CX_LATER_START, CX_RESTART_OLDER, NULL),
                     CX_SEAM_UNDECIDED);
    assert_int_equal(
        cx_seam_replaced(view("a\nb\n"), view("c\n"), 0, CX_LATER_START, CX_RESTART_OLDER, NULL),
        0);
    assert_int_equal(
        cx_seam_replaced(tasks, view("3 x\n"), 0, CX_LATER_SHARED, CX_RESTART_OLDER, NULL), 0);
    assert_int_equal(
        cx_seam_replaced(tasks, view("3 x\n4 y\n"), 0, CX_LATER_SHARED, CX_RESTART_OLDER, NULL), 8);
}

static void a_log_keeps_its_messages_when_rows_are_replaced(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        const char *left;
    } rows[] = {
        {"step 1\nstep 2\nstep 3\nKilled\n", "resuming\nstep 3\n", "step 1\nstep 2\nKilled\n"},
        {"1 a\n2 b\n3 c\nslow disk\n4 d\nline 7: oops\n", "3 x\nnote\n4 y\n",
         "1 a\n2 b\nslow disk\nline 7: oops\n"},
        {"1 a\n2 b\n3 c\nKilled\n", "4 x\n", "1 a\n2 b\n3 c\nKilled\n"},
        {"1 a\n2 b\n3 c\nKilled\n", "1 x\n2 y\n", "1 a\n2 b\n3 c\nKilled\n"},
        {"step 1\nstep 2\nstep 3\nste", "step 3\n", "step 1\nstep 2\n"},
    };
    for (size_t i = 0; i < 2 * CX_COUNT(rows); i++) {
        struct cx_buffer messages = {0};
        struct cx_buffer left = {0};
        struct cx_view earlier = view(rows[i / 2].earlier);
        int64_t replaced =
            cx_seam_replaced(earlier, view(rows[i / 2].later), 0,
                             i % 2 ? CX_LATER_SHARED : CX_LATER_ALL, CX_RESTART_OLDER, &messages);
        cx_buffer_add(&left, earlier.data, earlier.size - (size_t)replaced);
        cx_buffer_puts(&left, cx_buffer_text(&messages));
        assert_string_equal(cx_buffer_text(&left), rows[i / 2].left);
        cx_buffer_free(&messages);
        cx_buffer_free(&left);
    }
}

static void only_a_write_right_before_a_save_passes_for_a_flush(void **state)
{
    (void)state;
    static const struct {
        int64_t written_ms;
        int64_t began_ms;
        size_t size;
        bool is_in_doubt;
    } rows[] = {
        {29990, 30000, 9000, false}, {59990, 30000, 9000, false}, {29000, 30000, 9000, true},
        {58000, 30000, 9000, true},  {58000, -1, 9000, true},     {1000, 30000, 100, false},
        {60001, 30000, 100, true},
    };
    const int64_t ms = 1000000;
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (cx_seam_is_in_doubt(rows[i].written_ms * ms, rows[i].began_ms * ms, 60000 * ms,
                                rows[i].size) != rows[i].is_in_doubt)
            fail_msg("row %zu", i);
}

static void rows_that_are_missing_or_may_be_there_twice_are_a_fault(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        bool is_in_doubt;
        const char *fault; /* a word of it; or NULL */
    } rows[] = {
        {"1 a\n2 b\n3 c\n", "6 x\n", false, "missing"},
        {"n\n10\n", "n\n40\n50\n60\n", false, "missing"},
        {"", "resuming at 5\nepoch 6 .3\nepoch 7 .1\nepoch 8 .4\n", false, "missing"},
        {"0.7 0.1\n0.2 0.9\n0.5 0.", "0.8 0.3\n", false, "missing"},
        {"0.7 0.1\n0.2 0.9\n0.5 0.4\n", "0.8 0.3\n", true, "twice"},
        {"0 .1\n1 .5\n2 .2\n0 .8\n", "0 .3\n1 .7\n2 .2\n", true, "twice"},
        {"0.7 0.1\n0.2 0.9\n0.5 0.4\n", "0.8 0.3\n", false, NULL},
        {"0.7 0.1\n0.2 0.9\n0.5 0.4\n", "0.5 0.4\n0.8 0.3\n", true, NULL},
        {"0.7 0.1\n0.2 0.9\nsaved\n", "0.8 0.3\n", true, NULL},
        {"7 1 9 ", "9 4 ", true, "twice"},
        {"1\n2\n3\n", "4\n", true, NULL},
        {"", "0 a\n1 b\n2 c\n", false, NULL},
        {"", "5 10\n10 11\n15 12\n", false, NULL},
        {"", "sum 55\n", false, NULL},
        {"# run\nn x\n", "# run\nn x\n4 .7\n5 .2\n6 .9\n7 .4\n", false, "missing"},
        {"# run\nn x\n", "# run\nn x\n1 .7\n2 .2\n3 .9\n4 .4\n", false, NULL},
        {"", ".7\n.2\n.9\n.4\n", false, "no count"},
        {"x,y\n", "x,y\n.7,1\n.2,8\n.9,3\n.4,4\n", false, "no count"},
        {"", "resumed\nE = -7.1\nE = -7.4\nE = -7.2\nE = -7.9\n", false, "no count"},
        {".3\n", ".7\n.2\n.9\n.4\n", false, NULL},
        {"", "mean 0.3\nmax 9\nmin 2\ncount 40\n", false, NULL},
        {"", "0 .7\n1 .2\n2 .9\n3 .4\n", false, NULL},
        {"", "0.05 12\n0.15 30\n0.25 7\n0.35 19\n", false, NULL},
        {"100\n200\n300\n", "450\n550\n", false, NULL},
        {"4 r0\n5 r0\n1 r1\n2 r1\n3 r1\n", "6 r0\n7 r0\n", false, NULL},
        {"r1 4\nr1 5\nr1 6\nr0 4\nr0 5\nr0 6\n", "r1 7\nr0 7\nr1 8\nr0 8\nr1 9\nr0 9\n", false,
         NULL},
        {"1800000001 a\n1800000002 b\n1800000003 c\n", "1800000060 d\n", false, NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_seam seam = {view(rows[i].earlier), view(rows[i].later),
                               .restart = CX_RESTART_OLDER, .is_in_doubt = rows[i].is_in_doubt,
                               .was_unwarned = true};
        seam.repeated = (size_t)cx_seam_repeated(seam.earlier, seam.later, true, seam.restart);
        const char *fault = cx_seam_fault(&seam);
        if (rows[i].fault ? !fault || !strstr(fault, rows[i].fault) : fault != NULL)
            fail_msg("row %zu", i);
    }
}

static void a_count_shows_that_a_program_has_gone_on(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        bool starts_later;
    } rows[] = {
        {"n x\n1 .3\n2 .8\n3 .1\n", "n x\n3 .5\n4 .2\n", true},
        {"10\n20\n30\n", "40\n50\n", true},
        {"1 .3\n2 .8\n3 .1\n", "1 .5\n2 .2\n3 .4\n4 .9\n", false},
        {"51 1\n52 2\n53 3\n", "71 1\n72 2\n73 3\n", false},
        {"1800000001\n1800000002\n1800000003\n", "1800000061\n1800000062\n", false},
        {"1\n2\n3\n", "10\n20\n", false},
        {".3\n.8\n.1\n", ".9\n.95\n", false},
        {"1\n2\n", "3\n4\n", false},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (cx_seam_starts_later(view(rows[i].earlier), view(rows[i].later)) !=
            rows[i].starts_later)
            fail_msg("row %zu", i);
}

static void the_lines_of_ranks_are_sieved_only_where_that_is_sure(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        const char *new; /* NULL: not sure */
    } rows[] = {
        {"10\n", "10\n10\n", "10\n"},
        {"a 1\nb 1\n", "b 2\n", "b 2\n"},
        {"a 1\nb 1\na 2\n", "b 2\na 1\nb 3\na 2\n", "b 2\nb 3\n"},
        {"1\n2\n3\n7\n", "1\n8\n2\n3", NULL},
        {"1\n2\n3\n7\n", "1\n8\n2\n3\n", "8\n"},
        {"1\n1\n2\n3\n4\n", "2\n3\n4\n", NULL},
        {"a 1\nb 1\n", "a 1\na 1\n", NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_buffer new = {0};
        bool is_sure = cx_sieve_all(view(rows[i].earlier), view(rows[i].later), false, &new);
        bool is_right =
            rows[i].new ? is_sure &&strcmp(cx_buffer_text(&new), rows[i].new) == 0 : !is_sure;
        cx_buffer_free(&new);
        if (!is_right)
            fail_msg("row %zu", i);
    }
}

static void lost_rows_are_told_from_a_new_version(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *file;
        bool is_printed;
        bool is_lost;
    } rows[] = {
        {"1\n2\n", "1\n2\n3\n", true, false},
        {"1\n2\n", "3\n4\n", false, true},
        {"n\n1,5\n2,7\n", "n\n3,9\n", false, true},
        {"1\n2\n", "3\n2\n1\n", true, false},
        {"{\n\"a\": 1\n}\n", "{\n\"a\": 2\n}\n", false, false},
        {"step 5\n", "step 9\n", false, false},
        {"step 5\n", "step 9\n", true, true},
        {"1\n2\n", "", true, true},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (cx_seam_is_lost(view(rows[i].earlier), view(rows[i].file), rows[i].is_printed) !=
            rows[i].is_lost)
            fail_msg("row %zu", i);
}

static void appended_lines_are_taken_out_only_where_they_are_sure_to_be_old(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        enum cx_restart restart;
        bool is_sure;
        size_t repeated;
    } rows[] = {
        {"1\n2\n3\nx\n", "1\n2\n3\n", CX_RESTART_FINISHED, false, 6},
        {"1\n2\n3\nx\n", "1\n2\n3\n", CX_RESTART_OLDER, true, 0},
        {"1\n9\n1\n2\n3\n", "1\n2\n3\n4\n", CX_RESTART_OWN, true, 6},
        {"0\n1\n2\n", "0\n1\n2\n0\n", CX_RESTART_OWN, true, 0},
        {"0\n1\n2\n", "0\n1\n2\n", CX_RESTART_EXACT, true, 0},
        {"1\n2\n", "2\n3\n", CX_RESTART_OLDER, true, 2},
        {"1\n1\n", "1\n1\n1\n", CX_RESTART_OVER, true, 4},
        {"n1\n", "n1\n", CX_RESTART_FINISHED, false, 0},
        {"n1\n", "n1\n", CX_RESTART_FINISHED, true, 3},
        {"1\n2\n3\nx\n", "1\n2\n3\ny\n", CX_RESTART_FINISHED, true, 0},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_view repeated = cx_seam_appended_again(view(rows[i].earlier), view(rows[i].later),
                                                         rows[i].restart, rows[i].is_sure);
        if (repeated.size != rows[i].repeated)
            fail_msg("row %zu", i);
    }
}

static void an_appended_header_is_told_from_a_row_that_recurs(void **state)
{
    (void)state;
    static const struct {
        const char *earlier;
        const char *later;
        size_t header;
    } rows[] = {
        {"n\n1\n2\n", "n\n3\n", 2},
        {"job 7\nx,y\n1,2\n", "x,y\n3,4\n", 4},
        {"1\n2\n", "1\n3\n", 0},
        {"red\nblue\ngreen\n", "blue\nred\n", 0},
        {"red\nblue\n", "red\nblue\nred\n", 0},
        {"step 1\nstep 2\nstep 3\n", "step 2\nstep 9\n", 0},
        {"n\n1\n", "", 0},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++)
        if (cx_seam_appended_header(view(rows[i].earlier), view(rows[i].later)) != rows[i].header)
            fail_msg("row %zu", i);
}

static void a_program_that_had_finished_replaces_its_last_lines(void **state)
{
    (void)state;
    static const struct {
        const char *earlier, *later, *before, *ending;
    } rows[] = {
        {"1\n2\n3\nx\n", "2\n3\n", "1\n", "2\n3\n"},
        {"1\n2\ntook 9 s\n", "took 1 s\n", "1\n2\n", "took 1 s\n"},
        {"row\n1\n2\n3\n1\n2\n", "row\n2\n3\n", "row\n1\n", "2\n3\n"},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_view later = view(rows[i].later);
        struct cx_view before = cx_seam_before_ending(view(rows[i].earlier), &later);
        assert_int_equal(before.size, strlen(rows[i].before));
        assert_string_equal(later.data, rows[i].ending);
    }
}

static void a_log_is_known_by_a_word_of_its_name(void **state)
{
    (void)state;
    static const char *const logs[] = {"run.log", "/a/log.lammps", "train_log.txt", "job.err"};
    static const char *const others[] = {"catalog.csv", "/logs/rows.txt", "logits", "rows.out"};
    for (size_t i = 0; i < CX_COUNT(logs); i++) {
        assert_true(cx_is_named_as_log(logs[i]));
        assert_false(cx_is_named_as_log(others[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_cannot_be_chance_is_a_repetition),
        cmocka_unit_test(output_is_held_back_only_while_it_may_be_a_repetition),
        cmocka_unit_test(numbered_rows_since_an_older_save_give_way_to_new_ones),
        cmocka_unit_test(a_log_keeps_its_messages_when_rows_are_replaced),
        cmocka_unit_test(only_a_write_right_before_a_save_passes_for_a_flush),
        cmocka_unit_test(rows_that_are_missing_or_may_be_there_twice_are_a_fault),
        cmocka_unit_test(a_count_shows_that_a_program_has_gone_on),
        cmocka_unit_test(the_lines_of_ranks_are_sieved_only_where_that_is_sure),
        cmocka_unit_test(lost_rows_are_told_from_a_new_version),
        cmocka_unit_test(appended_lines_are_taken_out_only_where_they_are_sure_to_be_old),
        cmocka_unit_test(an_appended_header_is_told_from_a_row_that_recurs),
        cmocka_unit_test(a_program_that_had_finished_replaces_its_last_lines),
        cmocka_unit_test(a_log_is_known_by_a_word_of_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
