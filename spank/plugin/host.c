/* None of this is a public interface of Slurm, so each symbol is looked up and may be missing.
 * They have had the same shape from 22.05 to 26.05, and Slurm loads only a plugin that was built
 * for its own release. */
#include "plugin/plugin.h"

#include "base/file.h"
#include "base/text.h"
#include "format/fields.h"

#include <dlfcn.h>
#include <errno.h>
#include <slurm/slurm.h>
#include <stdlib.h>
#include <strings.h>

struct options {
    void *all;
    bool (*is_set)(void *all, const char *name);
    char *(*get)(void *all, const char *name);
    int (*set)(void *all, const char *name, const char *value, bool early);
    void (*free)(void **pointer);
};

static bool find_options(struct options *options)
{
    options->all = dlsym(RTLD_DEFAULT, "opt");
    *(void **)&options->is_set = dlsym(RTLD_DEFAULT, "slurm_option_isset");
    *(void **)&options->get = dlsym(RTLD_DEFAULT, "slurm_option_get");
    *(void **)&options->set = dlsym(RTLD_DEFAULT, "slurm_option_set");
    *(void **)&options->free = dlsym(RTLD_DEFAULT, "slurm_xfree");
    return options->all && options->is_set && options->get && options->set && options->free;
}

bool host_is_sbatch(void)
{
    /* Sites rename sbatch to put a wrapper in its place. */
    return dlsym(RTLD_DEFAULT, "sbopt") || cx_starts_with(program_invocation_short_name, "sbatch");
}

bool host_has_options(void)
{
    struct options options;
    return find_options(&options);
}

char *host_option(const char *name)
{
    struct options options;
    void *theirs = find_options(&options) ? options.get(options.all, name) : NULL;
    if (!theirs)
        return NULL;
    char *ours = strdup(theirs);
    options.free(&theirs);
    return ours;
}

bool host_option_is_set(const char *name)
{
    struct options options;
    return find_options(&options) && options.is_set(options.all, name);
}

char *host_option_if_set(const char *name)
{
    return host_option_is_set(name) ? host_option(name) : NULL;
}

void host_set_option(const char *name, const char *value)
{
    struct options options;
    char *writable = value ? strdup(value) : NULL; /* some of Slurm's parsers poke their input */
    if (find_options(&options) && (writable || !value))
        options.set(options.all, name, writable, false);
    free(writable);
}

static const slurm_conf_t *configuration(void)
{
    return dlsym(RTLD_DEFAULT, "slurm_conf");
}

const char *host_cluster(void)
{
    return configuration() ? configuration()->cluster_name : NULL;
}

int host_kill_wait(void)
{
    int seconds = configuration() ? configuration()->kill_wait : 30;
    return seconds < 5 ? 5 : seconds;
}

bool host_tells_end(void)
{
    return SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0);
}

int host_unkillable_timeout(void)
{
    int seconds = configuration() ? configuration()->unkillable_timeout : 0;
    return seconds > 0 ? seconds : 60;
}

/* slurmstepd keeps cgroup.conf in a structure that no installed header describes. */
static bool cgroup_conf_signals_children(void)
{
    static const char key[] = "SignalChildrenProcesses=";
    const char *slurm_conf = getenv("SLURM_CONF");
    char directory[PATH_MAX];
    char path[PATH_MAX];
    cx_path_parent(directory, slurm_conf ? slurm_conf : "/etc/slurm/slurm.conf");
    cx_path(path, "%s/cgroup.conf", directory);
    struct cx_buffer text = {0};
    bool signals = false;
    char *rest = NULL;
    if (cx_file_read(path, CX_FILE_FOLLOW, 65536, &text) == 0) {
        for (char *line = strtok_r(text.data, "\n", &rest); line;
             line = strtok_r(NULL, "\n", &rest)) {
            line += strspn(line, " \t");
            if (strncasecmp(line, key, strlen(key)) == 0)
                signals = strspn(line + strlen(key), "yYtT1") > 0;
        }
    }
    cx_buffer_free(&text);
    return signals;
}

bool host_signals_every_process(void)
{
    const char *tracker = configuration() ? configuration()->proctrack_type : NULL;
    return (tracker && !strstr(tracker, "cgroup")) || cgroup_conf_signals_children();
}

const char *job_variable(spank_t spank, const char *name)
{
    char **environment = NULL;
    const char *value = NULL;
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment && *environment && !value; environment++)
        value = cx_field_value(*environment, name);
    return value;
}
