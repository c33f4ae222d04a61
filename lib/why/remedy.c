/* The commands to offer, with the job's own numbers. */
#include "why/decide.h"

#include "base/file.h"
#include "base/text.h"
#include "slurm/quantity.h"

#include <stdio.h>

enum {
    LOADING_S = 900 /* the longest that a program is taken to need to read its checkpoint */
};

void cx_offer_retry(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                    const char *option)
{
    const char *script = facts->slurm.script;
    const char *cwd = cx_facts_cwd(facts);
    if (facts->retry_name && option) {
        cx_next(diagnosis, "clustrix retry %s %s", facts->retry_name, option);
    } else if (facts->retry_name) {
        cx_next(diagnosis, "clustrix retry %s", facts->retry_name);
    } else if (script && cwd && option) {
        cx_next(diagnosis, "sbatch --chdir=%s %s %s", cwd, option, script);
        cx_advise(diagnosis, "Add the options and arguments that you gave sbatch the last time.");
    } else if (option) {
        cx_advise(diagnosis, "Submit it again with %s.", option);
    }
}

void cx_offer_other_nodes(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                          const char *nodes)
{
    char option[512];
    const char *before = facts->slurm.excluded ? facts->slurm.excluded : facts->excluded;
    bool fits = nodes && snprintf(option, sizeof option, "--exclude=%s%s%s", before ? before : "",
                                  before ? "," : "", nodes) < (int)sizeof option;
    cx_offer_retry(facts, diagnosis, fits ? option : NULL);
}

/* Half as much again, in round numbers. */
static int64_t more_memory(int64_t bytes)
{
    int64_t unit = bytes >= 2 * CX_GIB ? CX_GIB : bytes >= 200 * CX_MIB ? 50 * CX_MIB : CX_MIB;
    return (bytes + bytes / 2 + unit - 1) / unit * unit;
}

void cx_offer_more_memory(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    char option[96];
    int64_t had = cx_facts_memory(facts);
    int64_t largest = 0;
    for (size_t i = 0; i < facts->group_count; i++)
        largest = facts->groups[i].memory > largest ? facts->groups[i].memory : largest;
    if (had <= 0 || (largest > 0 && had >= largest)) {
        cx_advise(diagnosis, "%s",
                  had <= 0 ? "Ask for more with --mem."
                           : "No node of its partition has more: spread the work over more nodes, "
                             "or choose another --partition.");
        return;
    }
    int64_t wanted = largest > 0 && more_memory(had) > largest ? largest : more_memory(had);

    /* sbatch refuses --mem beside a --mem-per-cpu. */
    int64_t cpus = facts->slurm.memory_per_cpu > 0 ? had / facts->slurm.memory_per_cpu
                                                   : cx_json_number(facts->record, "reported.cpus");
    if (facts->asked_memory_per_cpu && cpus > 0)
        snprintf(option, sizeof option, "--mem-per-cpu=%s",
                 cx_size_option(wanted / cpus / CX_MIB * CX_MIB).text);
    else
        snprintf(option, sizeof option, "--mem=%s", cx_size_option(wanted).text);
    cx_offer_retry(facts, diagnosis, option);
}

void cx_offer_more_time(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    char option[96];
    int64_t had = cx_facts_time_limit(facts);
    int64_t most = facts->group_count > 0 ? facts->groups[0].time_limit : 0;
    if (had <= 0) {
        cx_advise(diagnosis, "Ask for more with --time.");
    } else if (most > 0 && had >= most) {
        cx_advise(diagnosis, "Its partition allows no more than %s.", cx_span_option(most).text);
    } else {
        snprintf(option, sizeof option, "--time=%s",
                 cx_span_option(most > 0 && 2 * had > most ? most : 2 * had).text);
        cx_offer_retry(facts, diagnosis, option);
    }
}

/* Commands are pasted in any directory, so the path starts at the root where that is known. It
 * never starts with a dash. */
static const char *anchor(const struct cx_facts *facts, const char *name, char path[PATH_MAX])
{
    const char *cwd = cx_facts_cwd(facts);
    if (name[0] == '/')
        return name;
    cx_path(path, "%s/%s", cwd ? cwd : ".", name + (cx_starts_with(name, "./") ? 2 : 0));
    return path;
}

static void offer_look(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                       const char *subject)
{
    char buffer[PATH_MAX];
    char parent[PATH_MAX];
    const char *path = anchor(facts, subject, buffer);
    bool is_path = strchr(subject, '/');
    cx_path_parent(parent, path);
    switch (diagnosis->cause) {
    case CX_WHY_COMMAND_NOT_FOUND:
        cx_next(diagnosis, is_path ? "ls -lL %s" : "type -a -- %s", is_path ? path : subject);
        break;
    case CX_WHY_MISSING_LIBRARY:
        cx_next(diagnosis, is_path ? "ldd %s" : "ldd \"$(command -v -- %s)\"",
                is_path ? path : subject);
        break;
    case CX_WHY_WRONG_ARCHITECTURE:
        cx_next(diagnosis, "file -L %s", path);
        break;
    case CX_WHY_LINE_ENDINGS:
        cx_next(diagnosis, "sed -i 's/\\r$//' %s", path);
        break;
    case CX_WHY_MODULE_MISSING:
        cx_next(diagnosis, "module avail %s", subject);
        break;
    case CX_WHY_PYTHON_ENVIRONMENT:
        cx_next(diagnosis,
                "python3 -c 'import sys; print(sys.executable); __import__(sys.argv[1])' %s",
                subject);
        break;
    case CX_WHY_DISK_FULL:
        cx_next(diagnosis, "df -h %s", parent);
        break;
    default:
        cx_next(diagnosis, "ls -ld %s", path);
    }
}

/* A shell that was given its commands with -c puts its own name where a script's would be, and sed
 * would ruin it. Slurm's spooled copy of the batch script is gone. */
static bool is_editable_script(const char *path)
{
    static const char *const others[] = {"sh", "bash", "dash", "ksh", "zsh", "slurm_script"};
    for (size_t i = 0; i < CX_COUNT(others); i++)
        if (strcmp(cx_path_name(path), others[i]) == 0)
            return false;
    return true;
}

/* Only the program can tell a damaged checkpoint, and it does so by failing soon after its start.
 */
static void offer_checkpoint(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis)
{
    char option[NAME_MAX + 16];
    bool is_suspect =
        facts->retry_name && facts->resumed && !cx_json_string(facts->record, "reported.objection");
    if (is_suspect && !facts->fallback)
        cx_advise(diagnosis,
                  "It failed after it was given %s. If that is damaged, there is none before it, "
                  "and --fresh starts over.",
                  facts->resumed);
    if (!is_suspect || !facts->fallback) {
        cx_offer_retry(facts, diagnosis, NULL);
        return;
    }
    snprintf(option, sizeof option, "--from=%s", facts->fallback);
    cx_advise(diagnosis,
              "It failed after it was given %s. If that is damaged, %s goes on from the one "
              "before, and deletes nothing.",
              facts->resumed, option);
    cx_offer_retry(facts, diagnosis, cx_facts_elapsed(facts) <= LOADING_S ? option : NULL);
}

void cx_offer_remedy(const struct cx_facts *facts, struct clustrix_diagnosis *diagnosis,
                     const struct cx_hit *hit)
{
    const struct cx_message *message = hit && hit->cause == diagnosis->cause ? hit->message : NULL;
    const char *advice =
        message && message->advice ? message->advice : cx_why_info(diagnosis->cause)->advice;
    const char *node = cx_json_string(diagnosis->json, "node");
    const char *subject = diagnosis->cause == CX_WHY_LINE_ENDINGS && facts->crlf_script
                              ? facts->crlf_script
                          : hit ? hit->subject
                                : "";
    if (advice)
        cx_advise(diagnosis, "%s", advice);
    if (diagnosis->cause == CX_WHY_LINE_ENDINGS && !(*subject && is_editable_script(subject)))
        cx_next(diagnosis, "grep -rlI --include='*.sh' --include='*.py' $'\\r$' %s",
                cx_facts_cwd(facts) ? cx_facts_cwd(facts) : ".");
    else if (*subject && diagnosis->cause != CX_WHY_SHM_FULL)
        offer_look(facts, diagnosis, subject);

    switch (diagnosis->cause) {
    case CX_WHY_OOM_CPU:
        cx_must_change(diagnosis, "--mem --mem-per-cpu --mem-per-gpu --cpus-per-task -c --nodes -N "
                                  "--partition -p");
        cx_offer_more_memory(facts, diagnosis);
        break;
    case CX_WHY_OOM_GPU:
        cx_must_change(diagnosis, "--gres --gpus -G --gpus-per-node --gpus-per-task --constraint "
                                  "-C --nodes -N --partition -p");
        break;
    case CX_WHY_GPU_HARDWARE:
    case CX_WHY_NODE_FAILURE:
        cx_offer_other_nodes(facts, diagnosis, node);
        break;
    case CX_WHY_APP_ERROR:
    case CX_WHY_PEER_FAILURE:
        offer_checkpoint(facts, diagnosis);
        break;
    case CX_WHY_WORKDIR_UNUSABLE:
        cx_next(diagnosis, "clustrix doctor");
        break;
    case CX_WHY_TIME_LIMIT:
        cx_offer_more_time(facts, diagnosis);
        break;
    default:
        /* A checkpoint that is a directory may lack a file. */
        if (hit && facts->resumed && strstr(hit->text, facts->resumed)) {
            offer_checkpoint(facts, diagnosis);
            break;
        }
        if (facts->retry_name && cx_why_info(diagnosis->cause)->environment)
            cx_advise(diagnosis,
                      "A retry has the script and the variables of the first run. If you edit the "
                      "script, "
                      "add --script FILE; if you mend this shell's environment, add --export=ALL.");
        cx_offer_retry(facts, diagnosis, NULL);
    }
}
