/* From a site's facts to findings. */
#include "unit.h"

#include "doctor/doctor.h"

#define CONFIG "SLURM_VERSION = 24.11.5\nKillWait = 30 sec\n"
#define BY_PARTITION CONFIG "PreemptType = preempt/partition_prio\n"
#define BY_QOS(mode) CONFIG "PreemptType = preempt/qos\nPreemptMode = " mode "\n"
#define LOW_QOS(more) "low|" more "|\nhigh|00:00:00|cluster|x,low\n"
#define LOW(more)                                                                                  \
    "PartitionName=a PriorityTier=1 " more                                                         \
    "\nPartitionName=b PriorityTier=2 GraceTime=0 PreemptMode=REQUEUE\n"

static void each_fault_is_graded(void **state)
{
    (void)state;
    static const struct {
        struct cx_site_facts facts;
        const char *check;
        const char *status; /* NULL: there is no such finding */
    } rows[] = {
        {{CONFIG, .built_for = "24.11"}, "version", "ok"},
        {{CONFIG, .built_for = "24.05"}, "version", "failure"},
        {{CONFIG, .trusted_keys = 0}, "trusted_keys", "failure"},
        {{CONFIG, .trusted_keys = 1, .trusted_trouble = "writable"}, "trusted_keys", "failure"},
        {{CONFIG, .key_absent = true}, "site_key", "note"},
        {{CONFIG, .key_on_network = true}, "site_key", "warning"},
        {{CONFIG, .root = "/tmpfiles"}, "root", "ok"},
        {{CONFIG, .root = "/x", .root_trouble = "cannot write"}, "root", "failure"},
        {{CONFIG "JobContainerType = job_container/tmpfs\n", .root = "/tmp/x"},
         "private_tmp",
         "failure"},
        {{CONFIG "NamespaceType = namespace/tmpfs\n", .root = "/home"}, "private_tmp", "note"},
        {{CONFIG "NamespaceType = linux\n", .root = "/home"}, "private_tmp", "note"},
        {{CONFIG "NamespaceType = (null)\n", .root = "/home"}, "private_tmp", "ok"},
        {{CONFIG "SlurmctldParameters = a,rl_enable\n", .root = "/home"}, "rl_enable", "note"},
        {{CONFIG, .root = "/home"}, "rl_enable", NULL},
        {{CONFIG, .root = "/home", .root_options = "rw,vers=4.2,nocto"}, "nocto", "warning"},
        {{CONFIG, .ptrace_scope = 1}, "ptrace_scope", NULL},
        {{CONFIG, .ptrace_scope = 2}, "ptrace_scope", "note"},
        {{CONFIG "MaxBatchRequeue = 1\n", .root = "/home"}, "MaxBatchRequeue", "warning"},
        {{CONFIG, .partitions = LOW("GraceTime=0 PreemptMode=REQUEUE")}, "send_user_signal", NULL},
        {{BY_PARTITION, .partitions = LOW("GraceTime=60 PreemptMode=REQUEUE")}, "GraceTime", "ok"},
        {{BY_PARTITION, .partitions = LOW("GraceTime=0 PreemptMode=GANG,SUSPEND")},
         "GraceTime",
         "ok"},
        {{BY_PARTITION, .partitions = LOW("GraceTime=60 PreemptMode=CANCEL")},
         "PreemptMode",
         "warning"},
        {{BY_QOS("REQUEUE"), .qos = LOW_QOS("00:00:00|cluster")}, "GraceTime", "warning"},
        {{BY_QOS("REQUEUE"), .qos = LOW_QOS("00:01:00|cluster")}, "GraceTime", "ok"},
        {{BY_QOS("REQUEUE"), .qos = LOW_QOS("00:00:00|gang,suspend")}, "GraceTime", "ok"},
        {{BY_QOS("REQUEUE"), .qos = LOW_QOS("00:01:00|cancel")}, "PreemptMode", "warning"},
        {{BY_QOS("CANCEL"), .qos = LOW_QOS("00:01:00|cluster")}, "PreemptMode", "warning"},
        {{BY_QOS("CANCEL"), .qos = LOW_QOS("00:01:00|requeue")}, "PreemptMode", NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_site_facts facts = rows[i].facts;
        cJSON *findings = cJSON_CreateArray();
        const cJSON *finding = NULL;
        const char *status = "none";
        facts.key_path = "/site.key";
        cx_site_judge(&facts, findings);
        cJSON_ArrayForEach (finding, findings)
            if (cx_json_equals(finding, "check", rows[i].check))
                status = cx_json_string(finding, "status");
        if (strcmp(status, rows[i].status ? rows[i].status : "none") != 0)
            fail_msg("row %zu: %s is %s", i, rows[i].check, status);
        cJSON_Delete(findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_fault_is_graded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
