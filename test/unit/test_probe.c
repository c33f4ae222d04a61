/* From samples to the rank that is stuck. */
#include "diagnose.h"

#include "probe/probe.h"

#define TASK(rank, more) "{'step':0,'task':" #rank ",'rank':" #rank ",'command':'p'," more "}"
#define STILL(rank) TASK(rank, "'state':'sleeping','moving_threads':0,'cpu_ms':0")
#define POLLS(rank) TASK(rank, "'state':'sleeping','moving_threads':1,'cpu_ms':0")
#define BUSY(rank) TASK(rank, "'state':'running','moving_threads':1,'cpu_ms':3000")
#define WORKER(rank, moves)                                                                        \
    "{'step':0,'task':0,'rank':" #rank ",'worker':true,'command':'w','moving_threads':" #moves     \
    ",'cpu_ms':900}"
#define STEP(tasks, here) "{'step':0,'tasks':" #tasks ",'nodes':'n[1-3]','tasks_here':'" here "'}"
#define NODE(name, tasks, steps)                                                                   \
    "{'node':'" name "','interval_ms':3000,'tasks':[" tasks "],'steps':[" steps "]}"

static void the_rank_that_differs_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *probes;
        const char *activity;
        const char *summary;
        int64_t stuck;
    } rows[] = {
        {NODE("n1", BUSY(0) "," BUSY(1), ""), "busy",
         "rank 0 (p) on n1 uses CPU, and so do all other ranks", -1},
        {NODE("n1", BUSY(0) "," BUSY(1), "") "," NODE("n2", STILL(2), ""), "busy",
         "rank 2 (p) on n2 waits, while 2 of 3 ranks use CPU", 2},
        {NODE("n1", POLLS(0) "," STILL(1), "") "," NODE("n2", BUSY(2), ""), "busy",
         "rank 2 (p) on n2 uses CPU, while 2 of 3 ranks wait", 2},
        {NODE("n1", POLLS(0) "," STILL(1), ""), "polling",
         "rank 1 (p) on n1 waits, and all other ranks wait too", 1},
        {NODE("n1", BUSY(0) "," TASK(1, "'state':'blocked','waits_in':'nfs_wait'"), ""), "busy",
         "rank 1 (p) on n1 is blocked by the kernel in nfs_wait", 1},
        {NODE("n1", STILL(0), STEP(3, "0")) "," NODE("n2", STILL(2),
                                                     STEP(3, "1,2")) "," NODE("n3", "", ""),
         "still", "rank 1 on n2 has exited, while rank 0 (p) on n1 and 1 more still wait", 1},
        {NODE("n1", BUSY(0), STEP(3, "0")) "," NODE("n3", "", "") "," NODE("n2", "", ""), "busy",
         "rank 1 on n2 and 1 more have exited, while rank 0 (p) on n1 still uses CPU", 1},
        {NODE("n1", POLLS(0) "," WORKER(0, 1) "," WORKER(1, 0), STEP(1, "0")), "busy",
         "rank 1 (w) on n1 waits, while 1 of 2 ranks uses CPU", 1},
        {NODE("n1", STILL(0), STEP(2, "0")) ",{'node':'n2','error':'it did not answer'}", "still",
         "node n2 could not be sampled: it did not answer", -1},
        {"{'node':'n1','ended_threads':1,'tasks':[]}", "polling",
         "no process of the job's program is left", -1},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        char text[2048];
        snprintf(text, sizeof text, "{'probes':[%s]}", rows[i].probes);
        cJSON *report = loose_json(text);
        cx_probe_judge(report);
        assert_string_equal(cx_json_string(report, "summary"), rows[i].summary);
        assert_string_equal(cx_json_string(report, "activity"), rows[i].activity);
        assert_int_equal(cx_json_number(report, "stuck.rank"), rows[i].stuck);
        cJSON_Delete(report);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_rank_that_differs_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
