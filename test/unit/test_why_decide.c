/* From records, states and samples to a cause; and reading Slurm's text. */
#include "diagnose.h"

#include "slurm/hostlist.h"
#include "slurm/log_name.h"
#include "slurm/quantity.h"
#include "why/gather.h"
#include "why/suspects.h"

#define FAILED(code, more) "{'outcome':'failed','attempt':0,'exit':{'code':" #code "}" more "}"
#define OOM(bytes)                                                                                 \
    "{'outcome':'out_of_memory','attempt':0,'exit':{'code':1},'reported':{'memory_limit':" #bytes  \
    "}}"
#define SUCCESS(reported)                                                                          \
    "{'outcome':'success','attempt':0,'exit':{'code':0},'observed':{'started':100,'ended':200},"   \
    "'reported':{" reported "}}"
#define NEVER_RAN(more) "{'outcome':'setup_failed','attempt':0,'message':'It never ran.'" more "}"
#define SHM_FULL ",'reported':{'full_filesystems':[{'path':'/dev/shm','percent':99}]}"

static struct cx_facts *new_facts(void)
{
    struct cx_facts *facts = calloc(1, sizeof *facts);
    facts->name = facts->slurm_name = facts->retry_name = "41";
    facts->now = 1000;
    return facts;
}

static const struct {
    const char *record;
    struct cx_slurm_facts slurm;
    const char *log;
    const char *cause;
    const char *words;
} endings[] = {
    {OOM(17179869184), {0}, NULL, "oom_cpu", "clustrix retry 41 --mem=24G"},
    {OOM(104857600), {0}, "CUDA out of memory", "oom_cpu", "--mem=150M"},
    {NULL, {.state = "OUT_OF_MEMORY", .signal = 125}, NULL, "oom_cpu", "Ask for more with --mem"},
    {NULL, {.state = "FAILED", .code = 1, .oom_step = "41.0"}, "", "oom_cpu", "41.0"},
    {NULL, {.state = "FAILED", .code = 137}, "", "killed", NULL},
    {NULL, {.state = "FAILED", .signal = 9}, "we ran out of memory", "killed", NULL},
    {NULL,
     {.state = "FAILED", .code = 137},
     "error: Detected 1 oom_kill event in",
     "oom_cpu",
     NULL},
    {NULL,
     {.state = "FAILED", .code = 137},
     "1: a.c:3: f: Assertion `x' failed.",
     "app_error",
     "in rank 1"},
    {NULL, {.state = "FAILED", .code = 132}, "", "wrong_architecture", "SIGILL"},
    {NULL, {.state = "FAILED", .code = 127}, "", "command_not_found", "127"},
    {NULL, {.state = "FAILED", .code = 255}, "", "app_error", "255"},
    {NULL,
     {.state = "FAILED", .code = 139},
     "cat: x: No such file or directory",
     "app_error",
     "SIGSEGV"},
    {NULL, {.state = "FAILED", .signal = 53}, NULL, "log_unwritable", NULL},
    {NULL, {.state = "FAILED", .code = 53}, "", "app_error", NULL},
    {NEVER_RAN(""), {0}, NULL, "log_unwritable", NULL},
    {NEVER_RAN(",'exit':{'code':1}"), {0}, NULL, "unknown", "It never ran."},
    {NEVER_RAN(",'exit':{'signal':9}"), {0}, NULL, "unknown", "It never ran."},
    {NEVER_RAN(",'exit':{'code':1},'reported':{'log':{}}"),
     {0},
     NULL,
     "workdir_unusable",
     "\"summary\":\"It never ran."},
    {FAILED(135, SHM_FULL), {0}, "", "shm_full", NULL},
    {FAILED(135, ""), {0}, "", "app_error", "SIGBUS"},
    {FAILED(1, SHM_FULL), {0}, "OSError: [Errno 28] No space left on device", "shm_full", NULL},
    {FAILED(1, SHM_FULL), {0}, "/data/x: No space left on device", "disk_full", NULL},
    {FAILED(1, SHM_FULL), {0}, "", "app_error", "99% full"},
    {FAILED(1, ",'error':{'type':'OutOfMemoryError','message':'CUDA out of memory.'}"),
     {0},
     "",
     "oom_gpu",
     NULL},
    {FAILED(2, ",'reported':{'failures':[{'stage':'align','node':'n1','code':2}]}"),
     {0},
     "",
     "app_error",
     "on n1 in stage align"},
    {FAILED(1, ""), {.state = "RUNNING"}, "", "app_error", NULL},
    {FAILED(1, ""), {.state = "PENDING", .restarts = 1}, "", "pending_waiting", NULL},
    {FAILED(1, ""), {.unreachable = "no answer"}, "", "app_error", "no answer"},
    {NULL, {.unreachable = "no answer"}, "CUDA out of memory", "controller_unreachable", "CUDA"},
    {SUCCESS(""), {.state = "TIMEOUT"}, "", "succeeded", "booked it as TIMEOUT"},
    {NULL, {.state = "COMPLETED"}, "CUDA out of memory", "succeeded", "!CUDA"},
    {NULL,
     {.state = "TIMEOUT", .time_limit = 86400},
     "CUDA out of memory",
     "time_limit",
     "--time=2-00:00:00"},
    {NULL,
     {.state = "CANCELLED", .cancelled_by = "bob", .nodes = "n1", .elapsed = 61},
     "",
     "cancelled",
     "by bob after running for 1m1s"},
    {NULL,
     {.state = "BOOT_FAIL", .nodes = "n1", .excluded = "n9"},
     "",
     "node_failure",
     "--exclude=n9,n1"},
    {NULL, {.state = "NODE_FAIL", .nodes = "n[1-2]"}, "", "node_failure", "!--exclude"},
    {NULL, {.state = "NEW_STATE"}, "", "unknown", "NEW_STATE"},
    {"{'outcome':'from_the_future','message':'hello'}", {0}, "", "unknown", "hello"},
    {NULL, {0}, "fine", "unknown", "left no record"},
    {NULL, {.state = "SUSPENDED"}, "", "pending_waiting", "suspended"},
    {SUCCESS("'cpus':20,'cpu_ms':99000"), {0}, "", "succeeded", "given 20 CPUs and used 1.0"},
    {SUCCESS("'cpus':20,'cpu_ms':1500000"), {0}, "", "succeeded", "!CPUs"},
    {SUCCESS("'cpus':20,'cpu_ms':9,'steps':[{'cpus':1,'wall_ms':99000,'cpu_ms':99000}]"),
     {0},
     "",
     "succeeded",
     "!CPUs"},
    {SUCCESS("'cpus':20,'cpu_ms':9,'steps':[{'cpus':20,'wall_ms':5000,'cpu_ms':99000}]"),
     {0},
     "",
     "succeeded",
     "!CPUs"},
    {SUCCESS("'memory_limit':1000000000,'peak_memory':950000000"),
     {0},
     "",
     "succeeded",
     "may not fit"},
};

static void the_outcome_or_state_routes_before_the_log(void **state)
{
    (void)state;
    for (size_t i = 0; i < CX_COUNT(endings); i++) {
        struct cx_facts *facts = new_facts();
        cJSON *record = loose_json(endings[i].record);
        facts->record = record;
        facts->slurm = endings[i].slurm;
        expect(facts, endings[i].log, endings[i].cause, endings[i].words);
        cJSON_Delete(record);
        free(facts);
    }
}

static void the_checkpoint_before_is_offered_where_the_newest_may_be_damaged(void **state)
{
    (void)state;
    static const struct {
        int64_t elapsed;
        const char *fallback;
        const char *log;
        const char *cause;
        const char *words;
    } cases[] = {
        {5, "ckpt.41.r0", "", "app_error", "clustrix retry 41 --from=ckpt.41.r0"},
        {7200, "ckpt.41.r0", "", "app_error", "!clustrix retry 41 --from"},
        {7200, "ckpt.41.r0", "", "app_error", "--from=ckpt.41.r0 goes on"},
        {5, NULL, "", "app_error", "--fresh starts over"},
        {5, "ckpt.41.r0", "cat: /w/ckpt.41.r1/a: No such file or directory", "path_missing",
         "clustrix retry 41 --from=ckpt.41.r0"},
        {5, "ckpt.41.r0", "cat: /w/data: No such file or directory", "path_missing", "!--from"},
    };
    for (size_t i = 0; i < CX_COUNT(cases); i++) {
        struct cx_facts *facts = new_facts();
        facts->slurm =
            (struct cx_slurm_facts){.state = "FAILED", .code = 1, .elapsed = cases[i].elapsed};
        facts->resumed = "ckpt.41.r1";
        facts->fallback = cases[i].fallback;
        expect(facts, cases[i].log, cases[i].cause, cases[i].words);
        free(facts);
    }
}

static void offers_stay_within_the_partition(void **state)
{
    (void)state;
    struct cx_facts *facts = new_facts();
    facts->groups[facts->group_count++] =
        (struct cx_node_group){"n1", "idle", .memory = 20 * CX_GIB, .time_limit = 5400};
    facts->slurm = (struct cx_slurm_facts){.state = "TIMEOUT", .time_limit = 3600};
    expect(facts, NULL, "time_limit", "--time=01:30:00");
    facts->slurm.time_limit = 5400;
    expect(facts, NULL, "time_limit", "!--time=");
    facts->slurm =
        (struct cx_slurm_facts){.state = "OUT_OF_MEMORY", .memory_per_node = 16 * CX_GIB};
    expect(facts, NULL, "oom_cpu", "--mem=20G");
    facts->slurm.memory_per_node = 20 * CX_GIB;
    expect(facts, NULL, "oom_cpu", "!--mem=");
    free(facts);
}

static void another_output_is_offered_only_where_it_moves_the_whole_log(void **state)
{
    (void)state;
    struct cx_facts *facts = new_facts();
    facts->slurm = (struct cx_slurm_facts){.state = "FAILED", .signal = 53};
    cx_path(facts->logs[0].path, "/logs/err");
    expect(facts, NULL, "log_unwritable", "retry 41 --output=");
    cx_path(facts->logs[1].path, "/logs/out");
    expect(facts, NULL, "log_unwritable", "\"clustrix retry 41\"");
    free(facts);
}

static void the_full_disk_of_either_log_is_named(void **state)
{
    (void)state;
    struct cx_facts *facts = new_facts();
    facts->slurm = (struct cx_slurm_facts){.state = "FAILED", .code = 1};
    cx_path(facts->logs[1].path, "/logs/out");
    facts->logs[1].disk_full = true;
    expect(facts, "", "disk_full", "/logs/out is full");
    free(facts);
}

static void a_deadlock_needs_a_sample_of_every_node(void **state)
{
    (void)state;
    struct cx_facts *facts = new_facts();
    cJSON *probe = loose_json("{'activity':'still','probes':[{'node':'n1'},{'node':'n2'}]}");
    facts->slurm.state = "RUNNING";
    facts->probe = probe;
    expect(facts, NULL, "deadlock", "scancel");
    cx_json_put_text(cJSON_GetArrayItem(cx_json_get(probe, "probes"), 1), "error", "no answer");
    expect(facts, NULL, "unknown", "!scancel");
    cJSON_Delete(probe);
    free(facts);
}

static void a_name_cannot_pose_as_a_field(void **state)
{
    (void)state;
    char text[] = "JobId=12 ArrayJobId=7 ArrayTaskId=2 JobName=a JobState=RUNNING\n"
                  "   UserId=ann(5) GroupId=ann(5)\n"
                  "   JobState=FAILED Reason=NonZeroExitCode Dependency=(null)\n"
                  "   Restarts=1 ExitCode=3:9\n   RunTime=1-00:00:02 TimeLimit=UNLIMITED\n"
                  "   ReqNodeList=(null) ExcNodeList=n9\n   NodeList=n[1-2]\n   BatchHost=n1\n"
                  "   NumNodes=2-4 NumCPUs=6\n   ReqTRES=cpu=6\n   AllocTRES=cpu=8\n"
                  "   MinCPUsNode=1 MinMemoryCPU=1.5G\n   WorkDir=/a b\n"
                  "   Comment=x StdOut=/etc\n   StdOut=o-%4j-%A_%a-%N-%%-%q-%r\n";
    char path[PATH_MAX];
    struct cx_facts *facts = new_facts();
    cx_parse_scontrol_job(&facts->slurm, &facts->strings, text);
    assert_string_equal(facts->slurm.state, "FAILED");
    assert_string_equal(facts->slurm.user, "ann");
    assert_string_equal(facts->slurm.nodes, "n[1-2]");
    assert_string_equal(facts->slurm.resources, "cpu=6");
    assert_null(facts->slurm.dependency);
    assert_int_equal(facts->slurm.code * 100 + facts->slurm.signal, 309);
    assert_int_equal(facts->slurm.elapsed, 86402);
    assert_int_equal(facts->slurm.time_limit, 0);
    assert_int_equal(cx_facts_memory(facts), 4608 * CX_MIB);
    cx_expand_log_name(&facts->slurm, facts->slurm.out, path);
    assert_string_equal(path, "/a b/o-0012-7_2-n1-%-%q-1");
    cx_list_free(&facts->strings);
    free(facts);
}

static void quantities_read_and_print_as_slurm_has_them(void **state)
{
    (void)state;
    assert_int_equal(cx_span_parse_ms("01:02.500"), 62500);
    assert_int_equal(cx_span_parse_ms("2-03:00:00"), 183600000);
    assert_int_equal(cx_span_parse_ms("infinite"), 0);
    assert_int_equal(cx_size_parse("99999999999999999P", 1), 0);
    assert_int_equal(cx_resource_value(cx_resource_find("vmem=1G,mem=512", "mem").text),
                     512 * CX_MIB);
    assert_string_equal(cx_resource_find("cpu=1,gres/gpu=4", "gres/").text, "gres/gpu=4");
    assert_string_equal(cx_size_text(1500 * CX_MIB).text, "1.5G");
    assert_string_equal(cx_size_text(1000 * CX_MIB).text, "1000M");
    assert_string_equal(cx_size_text(CX_JSON_MAX_INTEGER).text, "909T");
}

static void lists_of_nodes_expand(void **state)
{
    (void)state;
    static const char *const rows[][2] = {{"n[08-10,3],gpu5", "n08 n09 n10 n3 gpu5 "},
                                          {"r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2 "},
                                          {"(null)", ""},
                                          {"n[1-", ""},
                                          {"n[2-1],n[],a;b", ""}};
    struct cx_list names = {0};
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_buffer text = {0};
        cx_hostlist_expand(rows[i][0], &names);
        for (size_t j = 0; j < names.count; j++)
            cx_buffer_printf(&text, "%s ", names.items[j]);
        assert_string_equal(cx_buffer_text(&text), rows[i][1]);
        cx_buffer_free(&text);
        cx_list_free(&names);
    }
    cx_hostlist_expand("n[0-2000000000][0-2000000000]", &names);
    assert_int_equal(names.count, CX_HOSTLIST_MOST);
    cx_list_free(&names);
}

static void a_node_is_suspect_only_beside_success_elsewhere(void **state)
{
    (void)state;
    struct cx_run runs[] = {
        {"good", "a", "1", 1, CX_WHY_SUCCEEDED, ""},
        {"bad", "a", "2", 1, CX_WHY_SUCCEEDED, ""},
        {"bad", "a", "3", 2, CX_WHY_DISK_FULL, ""},
        {"bad", "a", "4", 3, CX_WHY_GPU_HARDWARE, ""},
        {"once", "a", "5", 2, CX_WHY_DISK_FULL, ""},
        {"mended", "a", "6", 2, CX_WHY_DISK_FULL, ""},
        {"mended", "a", "7", 3, CX_WHY_DISK_FULL, ""},
        {"mended", "a", "8", 4, CX_WHY_SUCCEEDED, ""},
        {"other", "b", "9", 2, CX_WHY_DISK_FULL, ""},
        {"other", "b", "10", 3, CX_WHY_DISK_FULL, ""},
    };
    cJSON *json = cJSON_CreateObject();
    cx_suspects_find(runs, CX_COUNT(runs), json);
    assert_string_equal(cx_json_string(json, "exclude"), "--exclude=bad");
    cJSON_Delete(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_outcome_or_state_routes_before_the_log),
        cmocka_unit_test(the_checkpoint_before_is_offered_where_the_newest_may_be_damaged),
        cmocka_unit_test(offers_stay_within_the_partition),
        cmocka_unit_test(another_output_is_offered_only_where_it_moves_the_whole_log),
        cmocka_unit_test(the_full_disk_of_either_log_is_named),
        cmocka_unit_test(a_deadlock_needs_a_sample_of_every_node),
        cmocka_unit_test(a_name_cannot_pose_as_a_field),
        cmocka_unit_test(quantities_read_and_print_as_slurm_has_them),
        cmocka_unit_test(lists_of_nodes_expand),
        cmocka_unit_test(a_node_is_suspect_only_beside_success_elsewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
