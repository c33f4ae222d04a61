/* Settings that only some sites have, and what each means for a job. */
#include "doctor/doctor.h"

#include <string.h>

static const struct {
    const char *key;
    const char *word; /* which also names the check */
    const char *text;
} parameters[] = {
    {"SlurmctldParameters", "rl_enable",
     "Slurm limits each user's queries. Jobs are warned without any, and the tasks of a sweep ask "
     "only when their limit changes or they are interrupted."},
    {"SlurmctldParameters", "enable_expedited_requeue",
     "With --requeue=expedite, Slurm holds a job that fails. It counts as failed, and `clustrix "
     "retry` takes its place."},
    {"SlurmctldParameters", "enable_stepmgr",
     "Where Slurm has `srun --async`, a --clustrix job must use `srun ... &` instead."},
};

static void judge_file_system(const struct cx_site_facts *facts, cJSON *findings)
{
    if (facts->root_options && strstr(facts->root_options, "nocto"))
        cx_finding(findings, "nocto", CX_GRADE_WARNING,
                   "Choose another directory with --clustrix-dir, or mount it without nocto.",
                   "%s is mounted with nocto, so a node may see another's files a minute late: too "
                   "late for a warning under srun, and for the fence.",
                   facts->root);
    if (facts->root_lacks_links)
        cx_finding(findings, "links", CX_GRADE_NOTE, NULL,
                   "The file system of %s has no links, so records and scripts are copied.",
                   facts->root);
}

static void judge_processes(const struct cx_site_facts *facts, cJSON *findings)
{
    if (facts->hides_processes)
        cx_finding(
            findings, "hidepid", CX_GRADE_NOTE, NULL,
            "/proc is mounted with hidepid here. If it is on the nodes too, a program that is "
            "setuid or undumpable cannot be warned, though those that it starts can.");
    if (facts->ptrace_scope >= 2)
        cx_finding(findings, "ptrace_scope", CX_GRADE_NOTE, NULL,
                   "ptrace is forbidden here. If it is on the nodes too, all parents of a warned "
                   "program are stopped while it saves.");
}

void cx_site_judge_quirks(const struct cx_site_facts *facts, cJSON *findings)
{
    for (size_t i = 0; i < CX_COUNT(parameters); i++)
        if (cx_site_has(facts, parameters[i].key, parameters[i].word))
            cx_finding(findings, parameters[i].word, CX_GRADE_NOTE, NULL, "%s", parameters[i].text);
    if (facts->federation && strstr(facts->federation, "Sibling:"))
        cx_finding(findings, "federation", CX_GRADE_NOTE,
                   "Each of them needs the plugin, the same work directories, and the others' keys "
                   "in trusted/.",
                   "This cluster is in a federation, any of whose clusters may run an attempt.");
    if (facts->has_pyxis)
        cx_finding(findings, "pyxis", CX_GRADE_NOTE, NULL,
                   "A --clustrix job gives --container-image to srun, and not to sbatch.");
    judge_file_system(facts, findings);
    judge_processes(facts, findings);
}
