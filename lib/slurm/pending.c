#include "slurm/pending.h"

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
static const struct cx_pending_reason reasons[] = {
    {"None", CX_PENDING_WAIT, .meaning = "the scheduler has not looked at it yet"},
    {"Priority", CX_PENDING_WAIT, .meaning = "jobs of higher priority are ahead of it"},
    {"Resources", CX_PENDING_WAIT, .meaning = "it is next, and what it needs is in use"},
    {"BeginTime", CX_PENDING_WAIT, .meaning = "its earliest start time has not come"},
    {"Dependency", CX_PENDING_WAIT, .meaning = "a job that it depends on has not ended"},
    {"Prolog", CX_PENDING_WAIT, .meaning = "the site's prolog is running"},
    {"Cleaning", CX_PENDING_WAIT, .meaning = "its last attempt is being cleaned up"},
    {"SchedDefer", CX_PENDING_WAIT, .meaning = "the scheduler has not looked at it yet"},
    {"Licenses", CX_PENDING_WAIT, .meaning = "the licenses that it needs are in use"},
    {"Reservation", CX_PENDING_WAIT, .meaning = "its reservation has not begun, or is full"},
    {"JobArrayTaskLimit", CX_PENDING_WAIT, .meaning = "as many tasks run as its array allows"},
    {"MaxPoweredUpNodes", CX_PENDING_WAIT, .meaning = "no more nodes may be powered up"},
    {"MpiPortsBusy", CX_PENDING_WAIT, .meaning = "the ports for MPI are in use"},
    {"NvidiaImexChannels", CX_PENDING_WAIT, .meaning = "the IMEX channels are in use"},
    {"BurstBufferResources", CX_PENDING_WAIT, .meaning = "the burst buffer is full"},
    {"BurstBufferStageIn", CX_PENDING_WAIT, .meaning = "its files are being staged in"},
    {"FedJobLock", CX_PENDING_WAIT, .meaning = "another cluster of the federation may start it"},
    {"Constraints", CX_PENDING_WAIT, .meaning = "no node with its features is free"},
    {"QOSUsageThreshold", CX_PENDING_WAIT, .meaning = "recent usage is over the QOS's threshold"},
    {"*Topology*", CX_PENDING_WAIT, .meaning = "the free nodes are not close enough together"},
    {"NonZeroExitCode", CX_PENDING_WAIT, .meaning = AGAIN},
    {"RaisedSignal*", CX_PENDING_WAIT, .meaning = AGAIN},
    {"OutOfMemory", CX_PENDING_WAIT, .meaning = AGAIN},
    {"TimeLimit", CX_PENDING_WAIT, .meaning = AGAIN},
    {"InactiveLimit", CX_PENDING_WAIT, .meaning = AGAIN},
    {"SystemFailure", CX_PENDING_WAIT, .meaning = AGAIN},
    {"JobLaunchFailure", CX_PENDING_WAIT, .meaning = AGAIN},

    {"ReqNodeNotAvail,?Reserved*", CX_PENDING_WAIT,
     .meaning = "it would not end before maintenance begins; a shorter --time may fit"},
    {"ReqNodeNotAvail*", CX_PENDING_NODES, .meaning = "nodes that it needs are not available"},
    {"Nodes?required?for?job*", CX_PENDING_NODES,
     .meaning = "nodes that it needs are down, drained or kept for other partitions"},
    {"NodeDown", CX_PENDING_NODES, .meaning = "a node that it needs is down"},

    {"JobHeldUser", CX_PENDING_HELD, .meaning = "it was held by its owner, or for them"},
    {"JobHeldAdmin", CX_PENDING_CLOSED, .meaning = "an admin has held it"},
    {"JobHoldMaxRequeue", CX_PENDING_HELD, .meaning = "Slurm has requeued it too often"},
    {"launch?fail*held", CX_PENDING_HELD, .meaning = "a node failed to launch it",
     .topic = CX_TOPIC_LAUNCH},
    {"user?env?retrieval?failed*", CX_PENDING_HELD,
     .meaning = "its login environment could not be read on the node"},
    {"job?requeued?in?held?state", CX_PENDING_HELD, .meaning = "it was requeued and held"},
    {"job?requeued?in?special*", CX_PENDING_HELD,
     .meaning = "it was requeued and held, for its exit status"},
    {"BurstBufferOperation*", CX_PENDING_CLOSED, .meaning = "a burst buffer operation failed"},
    {"PartitionDown", CX_PENDING_CLOSED, .meaning = "its partition is down"},
    {"PartitionInactive", CX_PENDING_CLOSED, .meaning = "its partition is inactive"},

    {"PartitionTimeLimit", CX_PENDING_NEVER, TOO_MUCH, "MaxTime", CX_TOPIC_TIME},
    {"PartitionNodeLimit", CX_PENDING_NEVER, "its partition does not allow its size", "MaxNodes",
     CX_TOPIC_NODES},
    {"MaxMemPerLimit", CX_PENDING_NEVER, TOO_MUCH, "MaxMemPerNode", CX_TOPIC_MEMORY},
    {"PartitionConfig", CX_PENDING_NEVER, .meaning = "its partition cannot give what it asks for"},
    {"BadConstraints", CX_PENDING_NEVER, .meaning = "no set of nodes meets its request"},
    {"DependencyNeverSatisfied", CX_PENDING_NEVER, .meaning = "its dependency can no longer be met",
     .topic = CX_TOPIC_DEPENDENCY},
    {"InvalidAccount", CX_PENDING_NEVER, .meaning = "its account is not valid"},
    {"InvalidQOS", CX_PENDING_NEVER, .meaning = "its QOS is not valid"},
    {"QOSNotAllowed", CX_PENDING_NEVER, "its partition does not allow its QOS", "AllowQos",
     CX_TOPIC_QOS},
    {"AccountNotAllowed", CX_PENDING_NEVER, "its partition does not allow its account",
     "AllowAccounts", CX_TOPIC_ACCOUNT},
    {"Job's?QOS?not?permitted*", CX_PENDING_NEVER, "its partition does not allow its QOS",
     "AllowQos", CX_TOPIC_QOS},
    {"Job's?account?not?permitted*", CX_PENDING_NEVER, "its partition does not allow its account",
     "AllowAccounts", CX_TOPIC_ACCOUNT},
    {"ReservationDeleted", CX_PENDING_NEVER, .meaning = "its reservation was deleted"},
    {"ReservationInvalid", CX_PENDING_NEVER, .meaning = "its reservation is not valid"},
    {"DeadLine", CX_PENDING_NEVER, .meaning = "it cannot end before its deadline"},
    {"QOSMin*", CX_PENDING_NEVER, "it asks for less than its QOS demands", "MinTRES",
     CX_TOPIC_RESOURCE},
    {"*MaxWallDuration*", CX_PENDING_NEVER, TOO_MUCH, "MaxWall", CX_TOPIC_TIME},
    {"*Max*MinutesPerJob*", CX_PENDING_NEVER, TOO_MUCH, "MaxTRESMins", CX_TOPIC_RESOURCE_MINUTES},
    {"*Max*PerJob*", CX_PENDING_NEVER, TOO_MUCH, "MaxTRES", CX_TOPIC_RESOURCE},
    {"*Max*PerNode", CX_PENDING_NEVER, TOO_MUCH, "MaxTRESPerNode", CX_TOPIC_RESOURCE_PER_NODE},

    {"*Grp*RunMinutes*", CX_PENDING_SHARED, TOGETHER, "GrpTRESRunMins", CX_TOPIC_RESOURCE_MINUTES},
    {"*Grp*Minutes*", CX_PENDING_BUDGET, SPENT, "GrpTRESMins", CX_TOPIC_RESOURCE_MINUTES},
    {"*GrpWall*", CX_PENDING_BUDGET, SPENT, "GrpWall", CX_TOPIC_OTHER},
    {"*GrpSubmit*", CX_PENDING_SHARED, TOGETHER, "GrpSubmit", CX_TOPIC_OTHER},
    {"*GrpJobs*", CX_PENDING_SHARED, TOGETHER, "GrpJobs", CX_TOPIC_OTHER},
    {"QOSGrp*", CX_PENDING_SHARED, TOGETHER, "GrpTRES", CX_TOPIC_RESOURCE},
    {"AssocGrp*", CX_PENDING_SHARED, TOGETHER, "GrpTRES", CX_TOPIC_RESOURCE},
    {"Max*RunMinsPerUser", CX_PENDING_SHARED, TOGETHER, "MaxTRESRunMinsPerUser",
     CX_TOPIC_RESOURCE_MINUTES},
    {"Max*RunMinsPerAccount", CX_PENDING_SHARED, TOGETHER, "MaxTRESRunMinsPerAccount",
     CX_TOPIC_RESOURCE_MINUTES},
    {"QOSMaxJobsPerUser*", CX_PENDING_SHARED, TOGETHER, "MaxJobsPerUser", CX_TOPIC_OTHER},
    {"QOSMaxSubmitJobPerUser*", CX_PENDING_SHARED, TOGETHER, "MaxSubmitJobsPerUser",
     CX_TOPIC_OTHER},
    {"QOSMax*PerUser*", CX_PENDING_SHARED, TOGETHER, "MaxTRESPerUser", CX_TOPIC_RESOURCE},
    {"MaxJobsPerAccount", CX_PENDING_SHARED, TOGETHER, "MaxJobsPerAccount", CX_TOPIC_OTHER},
    {"MaxSubmitJobsPerAccount", CX_PENDING_SHARED, TOGETHER, "MaxSubmitJobsPerAccount",
     CX_TOPIC_OTHER},
    {"Max*PerAccount", CX_PENDING_SHARED, TOGETHER, "MaxTRESPerAccount", CX_TOPIC_RESOURCE},
    {"AssocMaxJobsLimit", CX_PENDING_SHARED, TOGETHER, "MaxJobs", CX_TOPIC_OTHER},
    {"AssocMaxSubmitJobLimit", CX_PENDING_SHARED, TOGETHER, "MaxSubmitJobs", CX_TOPIC_OTHER},
    {"AccountingPolicy", CX_PENDING_SHARED, .meaning = TOGETHER},
    {"AssociationJobLimit", CX_PENDING_SHARED, .meaning = TOGETHER},
    {"AssociationResourceLimit", CX_PENDING_SHARED, .meaning = TOGETHER},
    {"QOSJobLimit", CX_PENDING_SHARED, .meaning = TOGETHER},
    {"QOSResourceLimit", CX_PENDING_SHARED, .meaning = TOGETHER},
    {"AssociationTimeLimit", CX_PENDING_BUDGET, .meaning = SPENT},
    {"QOSTimeLimit", CX_PENDING_BUDGET, .meaning = SPENT},
};
/* clang-format on */

static bool matches(const char *pattern, const char *reason)
{
    return fnmatch(pattern, reason, FNM_CASEFOLD) == 0;
}

const struct cx_pending_reason *cx_pending_find(const char *reason)
{
    for (size_t i = 0; i < CX_COUNT(reasons); i++) {
        if (matches(reasons[i].pattern, reason))
            return &reasons[i];
    }
    return NULL;
}

enum cx_pending_topic cx_pending_topic(const char *reason)
{
    const struct cx_pending_reason *row = reason ? cx_pending_find(reason) : NULL;
    return row ? row->topic : CX_TOPIC_OTHER;
}

enum cx_limit_owner cx_pending_owner(const char *reason)
{
    const struct cx_pending_reason *row = cx_pending_find(reason);
    if (!row || !row->limit)
        return CX_NO_LIMIT;
    if (matches("Assoc*", reason))
        return CX_OF_ASSOCIATION;
    bool of_partition = matches("Partition*", reason) || matches("MaxMemPerLimit", reason) ||
                        row->topic == CX_TOPIC_QOS || row->topic == CX_TOPIC_ACCOUNT;
    return of_partition ? CX_OF_PARTITION : CX_OF_QOS;
}

const char *cx_pending_resource(const char *reason)
{
    /* "Node" comes last, because it is also in "PerNode". */
    static const char *const resources[][2] = {
        {"*Cpu*", "cpu"},         {"*Mem*", "mem"},          {"*GRES*", "gres/"},
        {"*Billing*", "billing"}, {"*License*", "license/"}, {"*Energy*", "energy"},
        {"*BB*", "bb/"},          {"*Unknown*", NULL},       {"*Node*", "node"},
    };
    if (cx_pending_topic(reason) < CX_TOPIC_RESOURCE)
        return NULL;
    for (size_t i = 0; i < CX_COUNT(resources); i++) {
        if (matches(resources[i][0], reason))
            return resources[i][1];
    }
    return NULL;
}
