/* From a site's facts to findings, each with the way to mend it. */
#include "doctor/doctor.h"

#include "base/text.h"
#include "slurm/ask.h"
#include "slurm/messages.h"
#include "slurm/quantity.h"
#include "why/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SHORT_KILL_WAIT = 30 /* Slurm's default */
};

void cx_finding(cJSON *findings, const char *check, enum cx_grade grade, const char *mend,
                const char *format, ...)
{
    static const char *const grades[] = {"ok", "note", "warning", "failure"};
    char text[2 * CX_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    cJSON *finding = cx_json_put_object(findings, NULL);
    cx_json_put_text(finding, "check", check);
    cx_json_put_text(finding, "status", grades[grade]);
    cx_put_printable(finding, "text", "%s", text);
    if (mend)
        cx_put_printable(finding, "mend", "%s", mend);
}

bool cx_site_has(const struct cx_site_facts *facts, const char *key, const char *word)
{
    return strcasestr(cx_config_value(facts->config, key).text, word);
}

static void judge_plugin(const struct cx_site_facts *facts, cJSON *findings)
{
    char mend[PATH_MAX + 256];
    struct cx_setting version = cx_config_value(facts->config, "SLURM_VERSION");
    snprintf(mend, sizeof mend,
             "%s needs the line `optional " CX_PLUGIN_DIR
             "/spank_clustrix.so`, on login and compute nodes. If it has "
             "it, check that the file is there, and that `ldd` finds its libraries.",
             facts->plugstack ? facts->plugstack : "plugstack.conf");
    if (facts->plugin_trouble)
        cx_finding(findings, "plugin", CX_GRADE_FAILURE,
                   cx_slurm_meaning(CX_BY_COMMAND, facts->plugin_trouble) == CX_MEANS_NO_PLUGIN
                       ? mend
                       : "Do as sbatch says.",
                   "sbatch does not take --clustrix: %s", facts->plugin_trouble);
    else
        cx_finding(findings, "plugin", CX_GRADE_OK, NULL, "sbatch loads the plugin.");

    if (!facts->built_for)
        cx_finding(findings, "version", CX_GRADE_NOTE, NULL,
                   "The plugin's programs are not in " CX_LIBEXEC_DIR ", so their release was not "
                   "compared with Slurm's.");
    else if (!cx_starts_with(version.text, facts->built_for))
        cx_finding(findings, "version", CX_GRADE_FAILURE,
                   "Build and install clustrix again, against this Slurm's headers.",
                   "The plugin was built for Slurm %s, and this is %s.", facts->built_for,
                   version.text);
    else
        cx_finding(findings, "version", CX_GRADE_OK, NULL, "It was built for Slurm %s.",
                   facts->built_for);
}

static void judge_keys(const struct cx_site_facts *facts, cJSON *findings)
{
    if (facts->trusted_trouble)
        cx_finding(findings, "trusted_keys", CX_GRADE_FAILURE,
                   "Remove what is no public key, then: chmod -R go-w,a+rX " CX_TRUSTED_DIR, "%s.",
                   facts->trusted_trouble);
    else if (facts->trusted_keys == 0)
        cx_finding(findings, "trusted_keys", CX_GRADE_FAILURE,
                   "As root, run `clustrix keygen` once, and copy trusted/ to every machine.",
                   "There is no key in " CX_TRUSTED_DIR ", so no record verifies here.");
    else
        cx_finding(findings, "trusted_keys", CX_GRADE_OK, NULL, "%zu in " CX_TRUSTED_DIR ".",
                   facts->trusted_keys);

    if (facts->key_absent)
        cx_finding(
            findings, "site_key", CX_GRADE_NOTE,
            "If compute nodes lack it too: run `clustrix keygen` as root, and copy it there.",
            "%s is not to be seen here. Only compute nodes need it.", facts->key_path);
    else if (facts->key_trouble)
        cx_finding(findings, "site_key", CX_GRADE_FAILURE,
                   "A key that others could read is spent: `clustrix keygen --rotate` makes a new "
                   "one, and removing the old one from trusted/ revokes it.",
                   "%s", facts->key_trouble);
    else if (facts->untrusted_key)
        cx_finding(findings, "site_key", CX_GRADE_FAILURE,
                   "Copy its .pub file there, or run `clustrix keygen --rotate`.",
                   "The site key %s is not in " CX_TRUSTED_DIR ".", facts->untrusted_key);
    else if (facts->key_on_network)
        cx_finding(findings, "site_key", CX_GRADE_WARNING,
                   "Keep it on each node's own disk, and name it with key= in plugstack.conf.",
                   "%s is on a network file system, where root squash hides it and any client's "
                   "root may read it.",
                   facts->key_path);
    else
        cx_finding(findings, "site_key", CX_GRADE_OK, NULL, "%s is private.", facts->key_path);
}

static bool is_temporary(const char *path)
{
    static const char *const places[] = {"/tmp", "/dev/shm"};
    for (size_t i = 0; path && i < CX_COUNT(places); i++)
        if (cx_path_is_within(path, places[i]))
            return true;
    return false;
}

static void judge_directories(const struct cx_site_facts *facts, cJSON *findings)
{
    static const char mend[] = "Choose a shared directory with --clustrix-dir, or for everybody "
                               "with root= in plugstack.conf.";
    bool private_tmp = cx_site_has(facts, "JobContainerType", "tmpfs") ||
                       cx_site_has(facts, "NamespaceType", "tmpfs") ||
                       cx_site_has(facts, "NamespaceType", "linux");
    if (facts->root_trouble)
        cx_finding(findings, "root", CX_GRADE_FAILURE, mend,
                   "Work directories go in %s, but you %s.", facts->root, facts->root_trouble);
    else if (is_temporary(facts->root))
        cx_finding(findings, "root", CX_GRADE_WARNING, mend,
                   "Work directories go in %s, which other nodes do not see.", facts->root);
    else if (facts->root)
        cx_finding(findings, "root", CX_GRADE_OK, NULL, "Work directories go in %s.", facts->root);

    if (private_tmp && is_temporary(facts->root))
        cx_finding(findings, "private_tmp", CX_GRADE_FAILURE, mend,
                   "Each job has its own /tmp, and its work directory goes with it.");
    else if (private_tmp)
        cx_finding(findings, "private_tmp", CX_GRADE_NOTE, "Save below $CLUSTRIX_DIR.",
                   "Each attempt has its own /tmp and /dev/shm, which a requeue empties.");
    else
        cx_finding(findings, "private_tmp", CX_GRADE_OK, NULL, "Jobs share a node's /tmp.");
}

static void judge_requeue(const struct cx_site_facts *facts, cJSON *findings)
{
    int64_t wait = cx_count_parse(cx_config_value(facts->config, "KillWait").text);
    int64_t most = cx_count_parse(cx_config_value(facts->config, "MaxBatchRequeue").text);
    if (strcmp(cx_config_value(facts->config, "JobRequeue").text, "0") == 0)
        cx_finding(findings, "JobRequeue", CX_GRADE_NOTE,
                   "Check with --drill that no job_submit filter undoes that; or set JobRequeue=1.",
                   "Jobs cannot be requeued unless they ask, which --clustrix does.");
    else
        cx_finding(findings, "JobRequeue", CX_GRADE_OK, NULL, "Jobs can be requeued.");

    cx_finding(findings, "KillWait", wait < SHORT_KILL_WAIT ? CX_GRADE_WARNING : CX_GRADE_OK,
               wait < SHORT_KILL_WAIT ? "Set KillWait=30 or more in slurm.conf." : NULL,
               "A job that is requeued, or preempted with no grace, has %lld s to save.",
               (long long)wait);

    /* Before 23.02 it is no setting, and always 5. */
    bool low = most > 0 && most < 5;
    cx_finding(findings, "MaxBatchRequeue", low ? CX_GRADE_WARNING : CX_GRADE_OK,
               low ? "Raise MaxBatchRequeue in slurm.conf; `scontrol release JOB` frees a held job."
                   : NULL,
               "Slurm holds a job after %lld failed launches or requeues of its own; clustrix's "
               "requeues do not count.",
               (long long)(most > 0 ? most : 5));
}

struct preemption {
    int victims;
    struct cx_buffer graceless;
    struct cx_buffer cancelled;
};

static void add_name(struct cx_buffer *names, const char *name)
{
    cx_buffer_printf(names, "%s%s", names->size ? ", " : "", name);
}

/* A job that is only suspended has nothing to save. */
static void add_victim(struct preemption *found, const char *name, const char *mode, bool has_grace)
{
    bool cancels = strcasestr(mode, "cancel");
    if (!cancels && !strcasestr(mode, "requeue"))
        return;
    found->victims++;
    if (!has_grace)
        add_name(&found->graceless, name);
    if (cancels)
        add_name(&found->cancelled, name);
}

static void survey_partitions(const struct cx_site_facts *facts, struct preemption *found)
{
    int64_t highest = 0;
    for (const char *at = facts->partitions; at && (at = strstr(at, " PriorityTier=")); at++) {
        int64_t tier = cx_count_parse(strchr(at, '=') + 1);
        highest = tier > highest ? tier : highest;
    }
    for (const char *at = facts->partitions; at && (at = strstr(at, "PartitionName=")); at++) {
        if (cx_count_parse(cx_word_value(at, "PriorityTier").text) < highest)
            add_victim(found, cx_word_value(at, "PartitionName").text,
                       cx_word_value(at, "PreemptMode").text,
                       cx_count_parse(cx_word_value(at, "GraceTime").text) > 0);
    }
}

/* Whether the last column of any line lists the name. */
static bool is_preempted(const char *lines, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = lines; (at = strpbrk(at, "|,")); at++)
        if (strncmp(at + 1, name, size) == 0 && strchr(",\n", at[1 + size]))
            return true;
    return false;
}

static void survey_qos(const struct cx_site_facts *facts, struct preemption *found)
{
    for (const char *at = facts->qos; at && *at; at += strcspn(at, "\n"), at += *at == '\n') {
        char name[256];
        char grace[32];
        char mode[64] = "";
        if (sscanf(at, "%255[^|\n]|%31[^|\n]|%63[^|\n]", name, grace, mode) < 2 ||
            !is_preempted(facts->qos, name))
            continue;
        bool has_mode =
            strstr(mode, "cancel") || strstr(mode, "requeue") || strstr(mode, "suspend");
        add_victim(found, name,
                   has_mode ? mode : cx_config_value(facts->config, "PreemptMode").text,
                   cx_span_parse_ms(grace) > 0);
    }
}

static void judge_user_signal(const struct cx_site_facts *facts, cJSON *findings)
{
    bool old = cx_count_parse(cx_config_value(facts->config, "SLURM_VERSION").text) < 23;
    if (cx_site_has(facts, "PreemptParameters", "send_user_signal") ||
        cx_site_has(facts, "SlurmctldParameters", "preempt_send_user_signal"))
        cx_finding(findings, "send_user_signal", CX_GRADE_OK, NULL,
                   "A preempted job learns of it as its grace begins.");
    else
        cx_finding(findings, "send_user_signal", CX_GRADE_WARNING,
                   old ? "Add preempt_send_user_signal to SlurmctldParameters in slurm.conf."
                       : "Add send_user_signal to PreemptParameters in slurm.conf.",
                   "A preempted job that runs no srun step learns of it only when its grace is "
                   "over.");
}

static void judge_preemption(const struct cx_site_facts *facts, cJSON *findings)
{
    struct preemption found = {0};
    bool by_qos = cx_site_has(facts, "PreemptType", "qos");
    if (by_qos)
        survey_qos(facts, &found);
    else if (cx_site_has(facts, "PreemptType", "partition_prio"))
        survey_partitions(facts, &found);

    if (found.graceless.size)
        cx_finding(findings, "GraceTime", CX_GRADE_WARNING,
                   by_qos ? "Give it one: sacctmgr modify qos NAME set GraceTime=120"
                          : "Add GraceTime=120, or as long as a save takes, to its line in "
                            "slurm.conf.",
                   "Jobs are preempted with no grace in %s %s.", by_qos ? "QOS" : "partition",
                   cx_buffer_text(&found.graceless));
    else if (by_qos && !facts->qos)
        cx_finding(findings, "GraceTime", CX_GRADE_NOTE, NULL, "sacctmgr did not list the QOS.");
    else
        cx_finding(findings, "GraceTime", CX_GRADE_OK, NULL, "%s",
                   found.victims ? "Preempted jobs get time to save." : "No job is preempted.");
    if (found.cancelled.size)
        cx_finding(findings, "PreemptMode", CX_GRADE_WARNING,
                   "Set PreemptMode=REQUEUE there; until then, `clustrix retry` goes on.",
                   "Preempted jobs are cancelled in %s %s.", by_qos ? "QOS" : "partition",
                   cx_buffer_text(&found.cancelled));
    if (found.victims)
        judge_user_signal(facts, findings);
    cx_buffer_free(&found.graceless);
    cx_buffer_free(&found.cancelled);
}

static void judge_tracking(const struct cx_site_facts *facts, cJSON *findings)
{
    if (!cx_site_has(facts, "TaskPlugin", "cgroup"))
        cx_finding(findings, "cgroups", CX_GRADE_NOTE,
                   "Add task/cgroup to TaskPlugin, and ConstrainRAMSpace=yes to cgroup.conf.",
                   "Without cgroups, running out of memory looks like any other SIGKILL.");
    if (!cx_site_has(facts, "AccountingStorageType", "slurmdbd"))
        cx_finding(findings, "accounting", CX_GRADE_NOTE, NULL,
                   "With no accounting, a job that leaves no record is forgotten after %s.",
                   cx_config_value(facts->config, "MinJobAge").text);
}

void cx_site_judge(const struct cx_site_facts *facts, cJSON *findings)
{
    if (!facts->config) {
        cx_finding(findings, "controller", CX_GRADE_FAILURE,
                   "Run this where Slurm's commands work; `scontrol ping` shows whether they do.",
                   "%s", facts->slurm_trouble ? facts->slurm_trouble : "Slurm does not answer.");
        judge_keys(facts, findings);
        return;
    }
    cx_finding(findings, "controller", CX_GRADE_OK, NULL, "Slurm %s answers for the cluster %s.",
               cx_config_value(facts->config, "SLURM_VERSION").text,
               cx_config_value(facts->config, "ClusterName").text);
    judge_plugin(facts, findings);
    judge_keys(facts, findings);
    judge_directories(facts, findings);
    judge_requeue(facts, findings);
    judge_preemption(facts, findings);
    judge_tracking(facts, findings);
    cx_site_judge_quirks(facts, findings);
}
