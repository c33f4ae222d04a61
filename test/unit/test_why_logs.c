/* From a log to its cause. The lines follow the real programs' wording, but were written here. */
#include "diagnose.h"

#define TRACEBACK "Traceback (most recent call last):\n  File \"a.py\", line 1\n    run()\n"
#define RANK(n, last)                                                                              \
    "[rank" #n "]: Traceback (most recent call last):\n[rank" #n "]:   File \"a.py\"\n[rank" #n    \
    "]: " last "\n"
#define WATCHDOG "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n"
#define CANCELLED "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00"

struct row {
    const char *log;
    const char *cause;
    const char *words;
};

static void check(const struct row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct cx_facts *facts = calloc(1, sizeof *facts);
        expect(facts, rows[i].log, rows[i].cause, rows[i].words);
        free(facts);
    }
}

static void messages_have_their_causes(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"slurmstepd: error: Exceeded step memory limit at some point.", "oom_cpu", NULL},
        {"slurmstepd-n4: error: Detected 1 oom-kill event(s) in StepId=7.batch.", "oom_cpu",
         "on n4"},
        {"[2026-01-01T00:00:00.000] error: Detected 2 oom_kill events in StepId=7.0.", "oom_cpu",
         NULL},
        {"srun: error: n2: task 5: Out Of Memory", "oom_cpu", "in rank 5 on n2"},
        {TRACEBACK "MemoryError", "oom_cpu", "run()"},
        {CANCELLED " DUE TO TIME LIMIT ***", "time_limit", "on n1"},
        {CANCELLED " DUE TO PREEMPTION ***", "preempted", NULL},
        {CANCELLED " DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", "node_failure",
         "!--exclude=n1"},
        {CANCELLED " ***", "cancelled", NULL},
        {CANCELLED " DUE to SIGNAL Terminated ***", "cancelled", NULL},
        {"slurmstepd: error: Could not open stdout file /x/y: Permission denied", "log_unwritable",
         NULL},
        {"slurmstepd: error: couldn't chdir to `/data': No such file or directory: going to /tmp "
         "instead",
         "path_missing", "ls -ld /data"},
        {"slurmstepd: error: execve(): ./a.out: Exec format error", "wrong_architecture",
         "file -L ./a.out"},
        {"slurmstepd: error: execve(): bad interpreter(/bin/bash\r): No such file or directory",
         "line_endings", NULL},
        {"clustrix: cannot start job 7 on node n1: cannot create /x: No space left on device",
         "workdir_unusable", "on n1: cannot create /x"},
        {TRACEBACK "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate", "oom_gpu",
         "!--mem="},
        {"clustrix: cannot start job 7 on node n1: /x, given to --clustrix-done, exists already",
         "workdir_unusable", "!--clustrix-dir"},
        {TRACEBACK "torch.OutOfMemoryError: Allocation on device", "oom_gpu", "!--mem="},
        {TRACEBACK "jaxlib.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory", "oom_gpu", NULL},
        {"hipErrorOutOfMemory", "oom_gpu", NULL},
        {"NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus.", "gpu_hardware",
         NULL},
        {"NVRM: Xid (PCI:0000:3b:00): 48, An uncorrectable double bit error", "gpu_hardware", NULL},
        {"NVRM: Xid (PCI:0000:3b:00): 31, MMU Fault", "app_error", NULL},
        {TRACEBACK "RuntimeError: CUDA error: device-side assert triggered", "app_error",
         "CUDA_LAUNCH_BLOCKING"},
        {TRACEBACK "OSError: [Errno 122] Disk quota exceeded: '/home/a/b'", "disk_full",
         "df -h /home/a"},
        {"cat: write error: No space left on device", "disk_full", "!df -h"},
        {"ERROR: Unexpected bus error encountered in worker.", "shm_full", NULL},
        {"cp: error writing '/dev/shm/x': No space left on device", "shm_full", NULL},
        {"ls: cannot access '/scratch': Stale file handle", "path_missing", "went away"},
        {"./a: /lib/libc.so.6: version `GLIBC_2.38' not found (required by ./a)", "missing_library",
         NULL},
        {"gmx: error while loading shared libraries: libfftw3.so.3: cannot open shared object "
         "file: No such file or directory",
         "missing_library", "command -v -- gmx"},
        {"./a: CPU ISA level is lower than required", "wrong_architecture", "newer CPU"},
        {"ERROR: Unable to locate a modulefile for 'gcc/99'", "module_missing",
         "module avail gcc/99"},
        {"EnvironmentNameNotFound: Could not find conda environment: x", "python_environment",
         NULL},
        {"/usr/bin/python3: No module named torch", "python_environment", NULL},
        {"./h.sh: line 2: $'\\r': command not found", "line_endings", "./h.sh\""},
        {"/opt/env/bin/bash: line 2: $'\\r': command not found", "line_endings", "!sed -i"},
        {"/usr/bin/env: \xe2\x80\x98python\\r\xe2\x80\x99: No such file or directory",
         "line_endings", NULL},
        {"job.sh: 3: simulate: not found", "command_not_found", "type -a -- simulate"},
        {"job.sh: line 3:  4242 Killed                  python a.py", "killed", NULL},
        {TRACEBACK "RuntimeError: DataLoader worker (pid 9) is killed by signal: Killed.", "killed",
         NULL},
        {"MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD", "peer_failure",
         "in rank 3"},
        {TRACEBACK "RuntimeError: PytorchStreamReader failed finding central directory",
         "app_error", "torn"},
        {"thread 'main' panicked at src/main.rs:2:5:", "app_error", NULL},
        {"\033[1;35mModuleNotFoundError\033[0m: No \033[35mmodule named 'x'", "python_environment",
         NULL},
    };
    check(rows, CX_COUNT(rows));
}

static void no_row_is_hidden_by_another(void **state)
{
    (void)state;
    struct cx_message_index index;
    cx_message_index_init(&index);
    const struct cx_message *row = NULL;
    for (size_t i = 0; (row = cx_message_row(i)); i++) {
        char line[256];
        const char *where = NULL;
        int size = snprintf(line, sizeof line, "x %s x%s", row->also ? row->also : "", row->text);
        assert_true(strlen(row->text) >= 4);
        assert_non_null(cx_why_info(row->cause)->meaning);
        if (cx_message_match(&index, line, (size_t)size, &where) != row)
            fail_msg("nothing reaches the row for \"%s\"", row->text);
    }
}

static void the_first_cause_outranks_its_symptoms(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {RANK(3, "torch.OutOfMemoryError: CUDA out of memory.") WATCHDOG TRACEBACK
         "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
         "oom_gpu", "in rank 3"},
        {RANK(3, "KeyError: 1") WATCHDOG RANK(0, "RuntimeError: anything"), "app_error",
         "in rank 3: KeyError"},
        {RANK(3, "KeyError: 1") RANK(0, "ValueError: 2"), "app_error", "in rank 3: KeyError"},
        {WATCHDOG RANK(0, "RuntimeError: anything") "terminate called after throwing an instance",
         "peer_failure", NULL},
        {WATCHDOG "2: CUDA error: uncorrectable ECC error encountered", "gpu_hardware",
         "in rank 2"},
        {"1: Traceback (most recent call last):\n0: Traceback (most recent call last):\n1:   "
         "one()\n0:   zero()\nloss: 3\n1: KeyError: 1\n0: ValueError: 2",
         "app_error", "!zero()"},
        {TRACEBACK
         "OSError: No space left on device\n\nDuring handling of the above exception:\n" TRACEBACK
         "RuntimeError: unexpected pos",
         "disk_full", NULL},
        {TRACEBACK "KeyError: 1\n" TRACEBACK "ValueError: 2", "app_error", "!KeyError"},
        {TRACEBACK "KeyError: 1\ncp: cannot stat 'out': No such file or directory", "app_error",
         NULL},
        {"a: line 1: python: command not found\ncp: cannot stat 'out': No such file or directory",
         "command_not_found", NULL},
        {"Lmod: The following module(s) are unknown: \"py\"\n" TRACEBACK
         "ModuleNotFoundError: No module named 'x'",
         "module_missing", "No module named"},
        {"a: line 3:  42 Killed    python\nslurmstepd: error: Detected 1 oom_kill event in "
         "StepId=7.batch",
         "oom_cpu", NULL},
        {CANCELLED " DUE TO TIME LIMIT ***\n" TRACEBACK "SignalException: got 15", "time_limit",
         NULL},
    };
    check(rows, CX_COUNT(rows));
}

static void near_misses_are_not_causes(void **state)
{
    (void)state;
    static const struct row rows[] = {
        {"", "unknown", NULL},
        {"we never run out of memory\nKilled 3 mutants\nresult not found", "unknown", NULL},
        {"WARNING: CUDA out of memory, halving the batch", "unknown", NULL},
        {"CUDA out of memory; retrying\n" TRACEBACK "ValueError: x", "app_error", NULL},
        {"W dso_loader.cc:64] Could not load dynamic library 'libcuda.so'; dlerror: cannot open "
         "shared object file",
         "unknown", NULL},
        {"+ grep 'No space left on device' log", "unknown", NULL},
        {"Traceback (most recent call last):\n    assert \"CUDA out of memory\" in "
         "x\nAssertionError",
         "app_error", NULL},
        {TRACEBACK "grpc.RpcError: RESOURCE_EXHAUSTED: quota", "app_error", NULL},
        {"a: line 1: module: command not found\n" TRACEBACK "ValueError: x", "app_error", NULL},
        {"slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***", "unknown",
         NULL},
        {"CUDA out of memory\n" CANCELLED " DUE TO JOB REQUEUE ***\nresumed", "unknown", NULL},
        {"CUDA out of memory\nclustrix: attempt 1 of job 7 starts on n2, with\n" TRACEBACK
         "E: x\nKeyError: 1",
         "app_error", "!CUDA"},
        {"cp: cannot stat '/data/ignored': No such file or directory", "path_missing", NULL},
    };
    check(rows, CX_COUNT(rows));
}

static void around(const char *before, int lines, const char *after, const char *cause,
                   const char *words)
{
    struct cx_buffer log = {0};
    cx_buffer_puts(&log, before);
    for (int i = 0; i < lines; i++)
        cx_buffer_printf(&log, "\n step %d\r", i);
    cx_buffer_puts(&log, after);
    check(&(struct row){log.data, cause, words}, 1);
    cx_buffer_free(&log);
}

static void an_error_that_the_job_outlived_is_no_cause(void **state)
{
    (void)state;
    around("CUDA out of memory", 20, "", "oom_gpu", NULL);
    around("CUDA out of memory", 500, "", "unknown", NULL);
    around("CUDA out of memory", 100, TRACEBACK "KeyError: 1", "app_error", "survived");
    around("CUDA out of memory", 100, WATCHDOG, "oom_gpu", NULL);
    around(TRACEBACK "KeyError: 1", 500, WATCHDOG, "peer_failure", NULL);
    around(WATCHDOG, 500, TRACEBACK "KeyError: 1", "app_error", NULL);
    around("a: line 1: fortune: command not found", 10, "", "unknown", NULL);
    around("a: line 1: module: command not found", 500, "a: line 9: gmx: command not found",
           "module_missing", NULL);
}

static void srun_may_report_a_task_before_its_last_output(void **state)
{
    (void)state;
    const char *ended = "srun: error: n2: task 1: Exited with exit code 1\n";
    around(ended, 0, RANK(1, "KeyError: 7"), "app_error", "in rank 1 on n2");
    around(ended, 0, "1: CUDA out of memory", "oom_gpu", "in rank 1 on n2");
    around(ended, 20, RANK(1, "KeyError: 7"), "app_error", "!on n2");
}

static void long_lines_and_deep_tracebacks_keep_what_matters(void **state)
{
    (void)state;
    struct cx_buffer log = {0};
    for (int i = 0; i < 100000; i++)
        cx_buffer_puts(&log, "GLIBC_ ");
    cx_buffer_puts(&log, "CUDA out of memory");
    check(&(struct row){log.data, "oom_gpu", "CUDA out of memory"}, 1);
    cx_buffer_free(&log);
    cx_buffer_puts(&log, TRACEBACK);
    for (int i = 0; i < 1000; i++)
        cx_buffer_printf(&log, "  File \"a.py\", line %d%*s\n", i, i % 500, "");
    cx_buffer_puts(&log, "RecursionError: too deep");
    check(&(struct row){log.data, "app_error", "line 999"}, 1);
    cx_buffer_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_have_their_causes),
        cmocka_unit_test(no_row_is_hidden_by_another),
        cmocka_unit_test(the_first_cause_outranks_its_symptoms),
        cmocka_unit_test(near_misses_are_not_causes),
        cmocka_unit_test(an_error_that_the_job_outlived_is_no_cause),
        cmocka_unit_test(srun_may_report_a_task_before_its_last_output),
        cmocka_unit_test(long_lines_and_deep_tracebacks_keep_what_matters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
