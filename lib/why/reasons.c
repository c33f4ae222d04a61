#include "why/reasons.h"

#include "base/error.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stddef.h>

#define TOGETHER "running jobs have used up a limit that this one shares with them"
#define SPENT "an allowance of time is spent"
#define TOO_MUCH "it asks for more than one job may have"
#define AGAIN "its last attempt has ended, and it is queued again"

/* The first row that matches counts. `?` stands for a space, which scontrol shows as `_`. */
/* clang-format off */
static const struct cx_reason reasons[] = {
    {"None", CX_REASON_WAIT, .meaning = "the scheduler has not looked at it yet"},
    {"Priority", CX_REASON_WAIT, .meaning = "jobs of higher priority are ahead of it"},
    {"Resources", CX_REASON_WAIT, .meaning = "it is next, and what it needs is in use"},
    {"BeginTime", CX_REASON_WAIT, .meaning = "its earliest start time has not come"},
    {"Dependency", CX_REASON_WAIT, .meaning = "a job that it depends on has not ended"},
    {"Prolog", CX_REASON_WAIT, .meaning = "the site's prolog is running"},
    {"Cleaning", CX_REASON_WAIT, .meaning = "its last attempt is being cleaned up"},
    {"SchedDefer", CX_REASON_WAIT, .meaning = "the scheduler has not looked at it yet"},
    {"Licenses", CX_REASON_WAIT, .meaning = "the licenses that it needs are in use"},
    {"Reservation", CX_REASON_WAIT, .meaning = "its reservation has not begun, or is full"},
    {"JobArrayTaskLimit", CX_REASON_WAIT, .meaning = "as many tasks run as its array allows"},
    {"MaxPoweredUpNodes", CX_REASON_WAIT, .meaning = "no more nodes may be powered up"},
    {"MpiPortsBusy", CX_REASON_WAIT, .meaning = "the ports for MPI are in use"},
    {"NvidiaImexChannels", CX_REASON_WAIT, .meaning = "the IMEX channels are in use"},
    {"BurstBufferResources", CX_REASON_WAIT, .meaning = "the burst buffer is full"},
    {"BurstBufferStageIn", CX_REASON_WAIT, .meaning = "its files are being staged in"},
    {"FedJobLock", CX_REASON_WAIT, .meaning = "another cluster of the federation may start it"},
    {"Constraints", CX_REASON_WAIT, .meaning = "no node with its features is free"},
    {"QOSUsageThreshold", CX_REASON_WAIT, .meaning = "recent usage is over the QOS's threshold"},
    {"*Topology*", CX_REASON_WAIT, .meaning = "the free nodes are not close enough together"},
    {"NonZeroExitCode", CX_REASON_WAIT, .meaning = AGAIN},
    {"RaisedSignal*", CX_REASON_WAIT, .meaning = AGAIN},
    {"OutOfMemory", CX_REASON_WAIT, .meaning = AGAIN},
    {"TimeLimit", CX_REASON_WAIT, .meaning = AGAIN},
    {"InactiveLimit", CX_REASON_WAIT, .meaning = AGAIN},
    {"SystemFailure", CX_REASON_WAIT, .meaning = AGAIN},
    {"JobLaunchFailure", CX_REASON_WAIT, .meaning = AGAIN},

    {"ReqNodeNotAvail,?Reserved*", CX_REASON_WAIT,
     .meaning = "it would not end before maintenance begins; a shorter --time may fit"},
    {"ReqNodeNotAvail*", CX_REASON_NODES, .meaning = "nodes that it needs are not available"},
    {"Nodes?required?for?job*", CX_REASON_NODES,
     .meaning = "nodes that it needs are down, drained or kept for other partitions"},
    {"NodeDown", CX_REASON_NODES, .meaning = "a node that it needs is down"},

    {"JobHeldUser", CX_REASON_HELD, .meaning = "it was held by its owner, or for them"},
    {"JobHeldAdmin", CX_REASON_CLOSED, .meaning = "an admin has held it"},
    {"JobHoldMaxRequeue", CX_REASON_HELD, .meaning = "Slurm has requeued it too often"},
    {"launch?fail*held", CX_REASON_HELD, .meaning = "a node failed to launch it"},
    {"user?env?retrieval?failed*", CX_REASON_HELD,
     .meaning = "its login environment could not be read on the node"},
    {"job?requeued?in?held?state", CX_REASON_HELD, .meaning = "it was requeued and held"},
    {"job?requeued?in?special*", CX_REASON_HELD,
     .meaning = "it was requeued and held, for its exit status"},
    {"BurstBufferOperation*", CX_REASON_CLOSED, .meaning = "a burst buffer operation failed"},
    {"PartitionDown", CX_REASON_CLOSED, .meaning = "its partition is down"},
    {"PartitionInactive", CX_REASON_CLOSED, .meaning = "its partition is inactive"},

    {"PartitionTimeLimit", CX_REASON_NEVER, TOO_MUCH, "MaxTime"},
    {"PartitionNodeLimit", CX_REASON_NEVER, "its partition does not allow its size", "MaxNodes"},
    {"MaxMemPerLimit", CX_REASON_NEVER, TOO_MUCH, "MaxMemPerNode"},
    {"PartitionConfig", CX_REASON_NEVER, .meaning = "its partition cannot give what it asks for"},
    {"BadConstraints", CX_REASON_NEVER, .meaning = "no set of nodes meets its request"},
    {"DependencyNeverSatisfied", CX_REASON_NEVER, .meaning = "its dependency can no longer be met"},
    {"InvalidAccount", CX_REASON_NEVER, .meaning = "its account is not valid"},
    {"InvalidQOS", CX_REASON_NEVER, .meaning = "its QOS is not valid"},
    {"QOSNotAllowed", CX_REASON_NEVER, "its partition does not allow its QOS", "AllowQos"},
    {"AccountNotAllowed", CX_REASON_NEVER, "its partition does not allow its account",
     "AllowAccounts"},
    {"Job's?QOS?not?permitted*", CX_REASON_NEVER, "its partition does not allow its QOS",
     "AllowQos"},
    {"Job's?account?not?permitted*", CX_REASON_NEVER, "its partition does not allow its account",
     "AllowAccounts"},
    {"ReservationDeleted", CX_REASON_NEVER, .meaning = "its reservation was deleted"},
    {"ReservationInvalid", CX_REASON_NEVER, .meaning = "its reservation is not valid"},
    {"DeadLine", CX_REASON_NEVER, .meaning = "it cannot end before its deadline"},
    {"QOSMin*", CX_REASON_NEVER, "it asks for less than its QOS demands", "MinTRES"},
    {"*MaxWallDuration*", CX_REASON_NEVER, TOO_MUCH, "MaxWall"},
    {"*Max*MinutesPerJob*", CX_REASON_NEVER, TOO_MUCH, "MaxTRESMins"},
    {"*Max*PerJob*", CX_REASON_NEVER, TOO_MUCH, "MaxTRES"},
    {"*Max*PerNode", CX_REASON_NEVER, TOO_MUCH, "MaxTRESPerNode"},

    {"*Grp*RunMinutes*", CX_REASON_SHARED, TOGETHER, "GrpTRESRunMins"},
    {"*Grp*Minutes*", CX_REASON_BUDGET, SPENT, "GrpTRESMins"},
    {"*GrpWall*", CX_REASON_BUDGET, SPENT, "GrpWall"},
    {"*GrpSubmit*", CX_REASON_SHARED, TOGETHER, "GrpSubmit"},
    {"*GrpJobs*", CX_REASON_SHARED, TOGETHER, "GrpJobs"},
    {"QOSGrp*", CX_REASON_SHARED, TOGETHER, "GrpTRES"},
    {"AssocGrp*", CX_REASON_SHARED, TOGETHER, "GrpTRES"},
    {"Max*RunMinsPerUser", CX_REASON_SHARED, TOGETHER, "MaxTRESRunMinsPerUser"},
    {"Max*RunMinsPerAccount", CX_REASON_SHARED, TOGETHER, "MaxTRESRunMinsPerAccount"},
    {"QOSMaxJobsPerUser*", CX_REASON_SHARED, TOGETHER, "MaxJobsPerUser"},
    {"QOSMaxSubmitJobPerUser*", CX_REASON_SHARED, TOGETHER, "MaxSubmitJobsPerUser"},
    {"QOSMax*PerUser*", CX_REASON_SHARED, TOGETHER, "MaxTRESPerUser"},
    {"MaxJobsPerAccount", CX_REASON_SHARED, TOGETHER, "MaxJobsPerAccount"},
    {"MaxSubmitJobsPerAccount", CX_REASON_SHARED, TOGETHER, "MaxSubmitJobsPerAccount"},
    {"Max*PerAccount", CX_REASON_SHARED, TOGETHER, "MaxTRESPerAccount"},
    {"AssocMaxJobsLimit", CX_REASON_SHARED, TOGETHER, "MaxJobs"},
    {"AssocMaxSubmitJobLimit", CX_REASON_SHARED, TOGETHER, "MaxSubmitJobs"},
    {"AccountingPolicy", CX_REASON_SHARED, .meaning = TOGETHER},
    {"AssociationJobLimit", CX_REASON_SHARED, .meaning = TOGETHER},
    {"AssociationResourceLimit", CX_REASON_SHARED, .meaning = TOGETHER},
    {"QOSJobLimit", CX_REASON_SHARED, .meaning = TOGETHER},
    {"QOSResourceLimit", CX_REASON_SHARED, .meaning = TOGETHER},
    {"AssociationTimeLimit", CX_REASON_BUDGET, .meaning = SPENT},
    {"QOSTimeLimit", CX_REASON_BUDGET, .meaning = SPENT},
};
/* clang-format on */

static bool matches(const char *pattern, const char *reason)
{
    return fnmatch(pattern, reason, FNM_CASEFOLD) == 0;
}

const struct cx_reason *cx_reason_find(const char *reason)
{
    for (size_t i = 0; i < CX_COUNT(reasons); i++) {
        if (matches(reasons[i].pattern, reason))
            return &reasons[i];
    }
    return NULL;
}

enum cx_limit_owner cx_reason_owner(const char *reason)
{
    const struct cx_reason *row = cx_reason_find(reason);
    if (!row || !row->limit)
        return CX_NO_LIMIT;
    if (matches("Assoc*", reason))
        return CX_OF_ASSOCIATION;
    bool of_partition = matches("Partition*", reason) || matches("MaxMemPerLimit", reason) ||
                        matches("Allow*", row->limit);
    return of_partition ? CX_OF_PARTITION : CX_OF_QOS;
}

const char *cx_reason_resource(const char *reason)
{
    /* "Node" comes last, because it is also in "PerNode". */
    static const char *const resources[][2] = {
        {"*Cpu*", "cpu"},         {"*Mem*", "mem"},          {"*GRES*", "gres/"},
        {"*Billing*", "billing"}, {"*License*", "license/"}, {"*Energy*", "energy"},
        {"*BB*", "bb/"},          {"*Unknown*", NULL},       {"*Node*", "node"},
    };
    for (size_t i = 0; i < CX_COUNT(resources); i++) {
        if (matches(resources[i][0], reason))
            return resources[i][1];
    }
    return NULL;
}
