/* Pending reasons. */
#include "diagnose.h"

#include "slurm/pending.h"

/* The names that Slurm 26.11 has. */
static const char all_reasons[] =
    "AccountNotAllowed AccountingPolicy AssocGrpBB AssocGrpBBMinutes AssocGrpBBRunMinutes "
    "AssocGrpBilling AssocGrpBillingMinutes AssocGrpBillingRunMinutes AssocGrpCPUMinutesLimit "
    "AssocGrpCPURunMinutesLimit AssocGrpCpuLimit AssocGrpEnergy AssocGrpEnergyMinutes "
    "AssocGrpEnergyRunMinutes AssocGrpGRES AssocGrpGRESMinutes AssocGrpGRESRunMinutes "
    "AssocGrpJobsLimit AssocGrpLicense AssocGrpLicenseMinutes AssocGrpLicenseRunMinutes "
    "AssocGrpMemLimit AssocGrpMemMinutes AssocGrpMemRunMinutes AssocGrpNodeLimit "
    "AssocGrpNodeMinutes AssocGrpNodeRunMinutes AssocGrpSubmitJobsLimit AssocGrpUnknown "
    "AssocGrpUnknownMinutes AssocGrpUnknownRunMinutes AssocGrpWallLimit AssocMaxBBMinutesPerJob "
    "AssocMaxBBPerJob AssocMaxBBPerNode AssocMaxBillingMinutesPerJob AssocMaxBillingPerJob "
    "AssocMaxBillingPerNode AssocMaxCpuMinutesPerJobLimit AssocMaxCpuPerJobLimit "
    "AssocMaxCpuPerNode AssocMaxEnergyMinutesPerJob AssocMaxEnergyPerJob AssocMaxEnergyPerNode "
    "AssocMaxGRESMinutesPerJob AssocMaxGRESPerJob AssocMaxGRESPerNode AssocMaxJobsLimit "
    "AssocMaxLicenseMinutesPerJob AssocMaxLicensePerJob AssocMaxMemMinutesPerJob "
    "AssocMaxMemPerJob AssocMaxMemPerNode AssocMaxNodeMinutesPerJob AssocMaxNodePerJobLimit "
    "AssocMaxSubmitJobLimit AssocMaxUnknownMinutesPerJob AssocMaxUnknownPerJob "
    "AssocMaxUnknownPerNode AssocMaxWallDurationPerJobLimit AssociationJobLimit "
    "AssociationResourceLimit AssociationTimeLimit BadConstraints BeginTime "
    "BurstBufferOperation BurstBufferResources BurstBufferStageIn Cleaning Constraints DeadLine "
    "Dependency DependencyNeverSatisfied FedJobLock InactiveLimit InvalidAccount InvalidQOS "
    "JobArrayTaskLimit JobHeldAdmin JobHeldUser JobHoldMaxRequeue JobLaunchFailure Licenses "
    "MaxBBPerAccount MaxBBRunMinsPerAccount MaxBBRunMinsPerUser MaxBillingPerAccount "
    "MaxBillingRunMinsPerAccount MaxBillingRunMinsPerUser MaxCpuPerAccount "
    "MaxCpuRunMinsPerAccount MaxCpuRunMinsPerUser MaxEnergyPerAccount "
    "MaxEnergyRunMinsPerAccount MaxEnergyRunMinsPerUser MaxGRESPerAccount "
    "MaxGRESRunMinsPerAccount MaxGRESRunMinsPerUser MaxJobsPerAccount MaxLicensePerAccount "
    "MaxLicenseRunMinsPerAccount MaxLicenseRunMinsPerUser MaxMemPerLimit MaxMemoryPerAccount "
    "MaxMemoryRunMinsPerAccount MaxMemoryRunMinsPerUser MaxNodePerAccount "
    "MaxNodeRunMinsPerAccount MaxNodeRunMinsPerUser MaxPoweredUpNodes MaxSubmitJobsPerAccount "
    "MaxUnknownPerAccount MaxUnknownRunMinsPerAccount MaxUnknownRunMinsPerUser MpiPortsBusy "
    "NodeDown NonZeroExitCode None NvidiaImexChannels OutOfMemory PartitionConfig PartitionDown "
    "PartitionInactive PartitionNodeLimit PartitionTimeLimit Priority Prolog QOSGrpBB "
    "QOSGrpBBMinutes QOSGrpBBRunMinutes QOSGrpBilling QOSGrpBillingMinutes "
    "QOSGrpBillingRunMinutes QOSGrpCPUMinutesLimit QOSGrpCPURunMinutesLimit QOSGrpCpuLimit "
    "QOSGrpEnergy QOSGrpEnergyMinutes QOSGrpEnergyRunMinutes QOSGrpGRES QOSGrpGRESMinutes "
    "QOSGrpGRESRunMinutes QOSGrpJobsLimit QOSGrpLicense QOSGrpLicenseMinutes "
    "QOSGrpLicenseRunMinutes QOSGrpMemLimit QOSGrpMemoryMinutes QOSGrpMemoryRunMinutes "
    "QOSGrpNodeLimit QOSGrpNodeMinutes QOSGrpNodeRunMinutes QOSGrpSubmitJobsLimit QOSGrpUnknown "
    "QOSGrpUnknownMinutes QOSGrpUnknownRunMinutes QOSGrpWallLimit QOSJobLimit QOSMaxBBPerJob "
    "QOSMaxBBPerNode QOSMaxBBPerUser QOSMaxBillingMinutesPerJob QOSMaxBillingPerJob "
    "QOSMaxBillingPerNode QOSMaxBillingPerUser QOSMaxCpuMinutesPerJobLimit QOSMaxCpuPerJobLimit "
    "QOSMaxCpuPerNode QOSMaxCpuPerUserLimit QOSMaxEnergyMinutesPerJob QOSMaxEnergyPerJob "
    "QOSMaxEnergyPerNode QOSMaxEnergyPerUser QOSMaxGRESMinutesPerJob QOSMaxGRESPerJob "
    "QOSMaxGRESPerNode QOSMaxGRESPerUser QOSMaxJobsPerUserLimit QOSMaxLicenseMinutesPerJob "
    "QOSMaxLicensePerJob QOSMaxLicensePerUser QOSMaxMemoryMinutesPerJob QOSMaxMemoryPerJob "
    "QOSMaxMemoryPerNode QOSMaxMemoryPerUser QOSMaxNodeMinutesPerJob QOSMaxNodePerJobLimit "
    "QOSMaxNodePerUserLimit QOSMaxSubmitJobPerUserLimit QOSMaxUnknownMinutesPerJob "
    "QOSMaxUnknownPerJob QOSMaxUnknownPerNode QOSMaxUnknownPerUser "
    "QOSMaxWallDurationPerJobLimit QOSMinBB QOSMinBilling QOSMinCpuNotSatisfied QOSMinEnergy "
    "QOSMinGRES QOSMinLicense QOSMinMemory QOSMinNode QOSMinUnknown QOSNotAllowed "
    "QOSResourceLimit QOSTimeLimit QOSUsageThreshold RaisedSignal ReqNodeNotAvail Reservation "
    "ReservationDeleted ReservationInvalid Resources SchedDefer SystemFailure TimeLimit ";

static void check(const char *reason, const char *cause, const char *words)
{
    struct cx_facts *facts = calloc(1, sizeof *facts);
    facts->name = facts->slurm_name = "41";
    facts->slurm = (struct cx_slurm_facts){.state = "PENDING", .reason = reason};
    expect(facts, NULL, cause, words);
    free(facts);
}

static void every_reason_is_classed(void **state)
{
    (void)state;
    int count = 0;
    for (const char *at = all_reasons; *at; at = strchr(at, ' ') + 1, count++) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, " "), at);
        if (!cx_pending_find(name))
            fail_msg("%s has no class", name);
    }
    assert_int_equal(count, 216);
}

static void each_family_has_its_cause(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"pending_waiting",
         "None|Priority|Resources|BeginTime|Dependency|Licenses|Reservation|JobArrayTaskLimit|"
         "QOSGrpCpuLimit|qosgrpcpulimit|AssocGrpCPURunMinutesLimit|QOSMaxNodePerUserLimit|"
         "MaxGRESPerAccount|MaxNodeRunMinsPerUser|AssocMaxJobsLimit|QOSMaxSubmitJobPerUserLimit|"
         "ReqNodeNotAvail, Reserved for maintenance|ReqNodeNotAvail, May be reserved for other job|"
         "ReqNodeNotAvail,_UnavailableNodes:n1|Nodes required for job are DOWN, DRAINED or "
         "reserved"},
        {"pending_never",
         "PartitionTimeLimit|PartitionNodeLimit|PartitionConfig|BadConstraints|InvalidAccount|"
         "DependencyNeverSatisfied|InvalidQOS|QOSNotAllowed|AccountNotAllowed|MaxMemPerLimit|"
         "QOSMinGRES|QOSMinGRESNotSatisfied|AssocMaxBBMinutesPerJob|QOSMaxMemoryPerNode|DeadLine|"
         "AssocMaxWallDurationPerJobLimit|ReservationDeleted|ReservationInvalid|"
         "QOSGrpCPUMinutesLimit|AssocGrpWallLimit"},
        {"pending_held",
         "JobHeldUser|JobHeldAdmin|JobHoldMaxRequeue|PartitionDown|PartitionInactive|"
         "launch failed requeued held|launch_failure_limit_exceeded_requeued_held|"
         "user env retrieval failed requeued held|job requeued in held state|"
         "job requeued in special exit state"},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        char *copy = strdup(rows[i][1]);
        for (char *rest = copy, *reason = NULL; (reason = strsep(&rest, "|"));)
            check(reason, rows[i][0], reason);
        free(copy);
    }
}

static void an_unknown_reason_is_passed_on(void **state)
{
    (void)state;
    check("Moon_phase, waning", "unknown", "reason is: Moon_phase, waning.");
}

static void nodes_decide_where_the_reason_does_not(void **state)
{
    (void)state;
    static const struct {
        const char *reason;
        struct cx_node_group second;
        int64_t wanted;
        const char *cause;
        const char *words;
    } rows[] = {
        {"PartitionNodeLimit", {"n2", "down*", "fan", .count = 1}, 2, "pending_held", "down*: fan"},
        {"PartitionNodeLimit",
         {"n2", "down*", "fan", .count = 1},
         3,
         "pending_never",
         "NumNodes=2-2"},
        {"ReqNodeNotAvail", {"n2", "drained", "fan", .count = 1}, 1, "pending_waiting", "fan"},
        {"ReqNodeNotAvail", {"n2", "idle%", .count = 1}, 2, "pending_powering_up", "power down"},
        {"BeginTime",
         {"n2", "down~", "ResumeTimeout reached", .count = 1},
         2,
         "pending_powering_up",
         "failed to power up"},
        {"Priority",
         {"n2", "down~", "ResumeTimeout reached", .count = 1},
         1,
         "pending_waiting",
         NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct cx_facts *facts = calloc(1, sizeof *facts);
        facts->name = facts->slurm_name = "41";
        facts->slurm = (struct cx_slurm_facts){
            .state = "PENDING", .reason = rows[i].reason, .node_count = rows[i].wanted};
        facts->limit = "UNLIMITED";
        facts->limit_owner = "partition p";
        facts->groups[facts->group_count++] = (struct cx_node_group){"n1", "allocated", .count = 1};
        facts->groups[facts->group_count++] = rows[i].second;
        expect(facts, NULL, rows[i].cause, rows[i].words);
        free(facts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reason_is_classed),
        cmocka_unit_test(each_family_has_its_cause),
        cmocka_unit_test(an_unknown_reason_is_passed_on),
        cmocka_unit_test(nodes_decide_where_the_reason_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
