#include "plugin/plugin.h"

#include "base/directory.h"
#include "base/duration.h"
#include "base/number.h"
#include "base/text.h"
#include "format/contents.h"
#include "format/index.h"
#include "format/workdir.h"
#include "node/launch.h"
#include "node/pattern.h"
#include "node/say.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LONGEST_SLURM_LEAD = 65535
};

/* An optional plugin's errors are ignored, so a refusal has to exit. */
#define REFUSE(...) (cx_say(__VA_ARGS__), exit(EXIT_FAILURE))

void submit_check_srun(void)
{
    const struct request *request = options_request();
    if (request->wanted && !getenv(CX_STEP_VARIABLE))
        REFUSE("--clustrix is an option of sbatch: only a batch job can be requeued. Put this srun "
               "in a script, and submit that with sbatch --clustrix.");
    if (request->has_settings)
        REFUSE("the --clustrix-* options belong to sbatch, not to srun. Move them to the sbatch "
               "command or to #SBATCH lines.");
    const char *unfit = getenv(CX_STEP_VARIABLE) ? unfit_srun() : NULL;
    if (unfit)
        REFUSE("%s", unfit);
    srun_begin();
}

/* Seconds in sbatch's [DAYS-]HH:MM:SS, or -1 for no limit or an unknown one. */
static int64_t time_limit(void)
{
    char *text = host_option_if_set("time");
    const char *at = text ? text : "";
    int64_t seconds = cx_number_scan(&at, INT32_MAX);
    while (seconds >= 0 && (*at == '-' || *at == ':')) {
        int scale = *at++ == '-' ? 24 : 60;
        seconds = seconds * scale + cx_number_scan(&at, 60);
    }
    free(text);
    return seconds > 0 ? seconds : -1;
}

/* The user's own --signal becomes our warning, so that it reaches the program once and on time.
 * Slurm then only sends URG, from which the shepherd learns that the limit has changed or that
 * preemption has begun: see core/questions.h. */
static void take_over_signal(struct cx_spec *spec, const struct site *site, int64_t limit)
{
    char *own = host_option_if_set("signal"); /* [R][B]:NAME[@SECONDS] */
    int64_t lead = -1;
    if (own) {
        char *colon = strchr(own, ':');
        char *at = strchr(own, '@');
        int64_t seconds = at ? cx_number(at + 1, LONGEST_SLURM_LEAD) : 60;
        int64_t chosen = spec->signal;
        /* With R:, Slurm also takes the time as the job's grace, so it has to stay. */
        if (colon && own[0] == 'R')
            lead = seconds;
        if (at)
            *at = '\0';
        bool usable = cx_spec_set(spec, "signal", colon ? colon + 1 : own, NULL) == 0;
        free(own);
        if (!usable)
            return;
        if (chosen >= 0)
            spec->signal = chosen;
        if (spec->warn < 0 && seconds > 0)
            spec->warn = seconds;
    }
    bool reservation = lead >= 0;
    if (!reservation)
        lead = cx_spec_lead(spec->warn, site->warn, limit) + CX_URG_AHEAD;
    char wake[32];
    snprintf(wake, sizeof wake, "%sB:URG@%d", reservation ? "R" : "",
             lead < LONGEST_SLURM_LEAD ? (int)lead : LONGEST_SLURM_LEAD);
    host_set_option("signal", wake);
}

static void set_unless_chosen(const char *name, const char *value)
{
    char *chosen = host_option_if_set(name);
    if (!chosen)
        host_set_option(name, value);
    free(chosen);
}

static void adjust_sbatch(struct cx_spec *spec, const struct site *site)
{
    if (!host_has_options()) {
        cx_say("cannot adjust the options of this sbatch. Add --requeue --open-mode=append.");
        return;
    }
    int64_t limit = time_limit();
    if (limit > 0 && spec->warn >= limit)
        REFUSE("--clustrix-warn=%s must be below the time limit of %s.",
               cx_duration(spec->warn).text, cx_duration(limit).text);
    take_over_signal(spec, site, limit);

    char *requeue = host_option("requeue");
    if (requeue && strcmp(requeue, "no-requeue") == 0)
        spec->no_requeue = 1;
    else
        set_unless_chosen("requeue", NULL);
    free(requeue);

    /* The comment lets the library find a job whose sbatch never answered. */
    char comment[CX_TOKEN_LIMIT + 16];
    snprintf(comment, sizeof comment, "clustrix:%s", spec->token);
    set_unless_chosen("comment", comment);
    set_unless_chosen("open-mode", "append");
    spec->array = host_option_if_set("array");
}

/* How many words of the command line, from `word` on, a retry must not repeat. */
static int words_to_drop(const char *word)
{
    static const char *const switches[] = {"--parsable", "--wait", "-W", "--clustrix-show"};
    static const char *const valued[] = {"--wrap", "--clustrix-token", "--clustrix-map"};
    for (size_t i = 0; i < CX_COUNT(switches); i++)
        if (strcmp(word, switches[i]) == 0)
            return 1;
    for (size_t i = 0; i < CX_COUNT(valued); i++) {
        const char *rest = cx_starts_with(word, valued[i]) ? word + strlen(valued[i]) : "-";
        if (*rest == '\0' || *rest == '=')
            return *rest ? 1 : 2;
    }
    return 0;
}

/* sbatch has just parsed its command line, so getopt's index still points at the script. */
static void keep_command_line(struct cx_spec *spec)
{
    struct cx_buffer line = {0};
    cx_file_read("/proc/self/cmdline", 0, 8 << 20, &line);
    int drop = 1; /* the program's name */
    size_t at = 0;
    for (int i = 0; i < optind && at < line.size; i++, at += strlen(line.data + at) + 1) {
        if (drop == 0)
            drop = words_to_drop(line.data + at);
        if (drop > 0)
            drop--;
        else if (strcmp(line.data + at, "--") != 0)
            cx_list_add(&spec->options, line.data + at);
    }
    /* Where the other components' options end is not known yet, so the rest is kept whole. */
    bool is_heterogeneous = at < line.size && strcmp(line.data + at, ":") == 0;
    for (; is_heterogeneous && at < line.size; at += strlen(line.data + at) + 1)
        cx_list_add(&spec->parts, line.data + at);
    cx_buffer_free(&line);
}

static void choose_root(struct cx_spec *spec, const struct site *site)
{
    char home[PATH_MAX] = "";
    const char *chosen = spec->dir ? spec->dir : site->root;
    char *job_cwd = host_option("chdir");
    struct cx_pattern_values values = {.cwd = job_cwd && job_cwd[0] == '/' ? job_cwd : spec->cwd};
    if (!chosen)
        values.cwd = cx_index_home(home) == 0 ? home : NULL;
    char *root = cx_pattern_expand(chosen ? chosen : CX_DEFAULT_ROOT, &values);
    if (!root || strlen(root) > CX_ROOT_LIMIT)
        REFUSE("cannot make an absolute path of at most %d bytes from %s. Give one with "
               "--clustrix-dir.",
               CX_ROOT_LIMIT, chosen ? chosen : "~/" CX_DEFAULT_ROOT);
    free(job_cwd);
    free(spec->dir);
    spec->dir = root;
}

static bool looks_node_local(const char *root)
{
    static const char *const local[] = {"/tmp/",   "/var/tmp/",       "/dev/shm/",     "/run/",
                                        "/local/", "/scratch/local/", "/localscratch/"};
    char real[PATH_MAX];
    char path[PATH_MAX];
    cx_path(path, "%s/", realpath(root, real) ? real : root);
    for (size_t i = 0; i < CX_COUNT(local); i++)
        if (cx_starts_with(path, local[i]))
            return true;
    return false;
}

/* Neither finding is a refusal: compute nodes may see other mounts than this host does. */
static void check_root(struct cx_spec *spec)
{
    if (cx_directory_make(spec->dir, 0700) < 0)
        cx_say("warning: cannot create %s: %m. The job will fail unless its node can.", spec->dir);
    else if (looks_node_local(spec->dir))
        cx_say("warning: %s looks node-local, so checkpoints and results would stay on whichever "
               "node runs the job. Choose a shared directory with --clustrix-dir.",
               spec->dir);
    else
        spec->root_seen = 1;
}

/* The node checks again, but the user is better told now. */
static void check_submission(const struct cx_spec *spec)
{
    char submission[PATH_MAX];
    struct cx_error error;
    cx_path(submission, "%s/%s", spec->dir, spec->token);
    if (cx_contents_check_submission(submission, &error) < 0)
        REFUSE("%s", error.message);
}

static void complete_spec(struct cx_spec *spec, const struct site *site)
{
    struct cx_token token;
    if (!spec->token && (cx_token_make(&token) < 0 || !(spec->token = strdup(token.text))))
        REFUSE("cannot make a name for the work directory: %m");
    if (site->max_restarts >= 0 && spec->max_restarts > site->max_restarts)
        cx_say("warning: this site allows at most %lld restarts.", (long long)site->max_restarts);
    keep_command_line(spec);
    spec->cwd = getcwd(NULL, 0);
    choose_root(spec, site);
    adjust_sbatch(spec, site);
}

static void hand_over(spank_t spank, const struct request *request)
{
    struct cx_buffer text = {0};
    cx_spec_encode(&request->spec, &text);
    if (text.failed || text.size > CX_SPEC_LIMIT)
        REFUSE("the options take %zu bytes, and at most %d can travel with a job. Move long ones "
               "to #SBATCH lines.",
               text.size, CX_SPEC_LIMIT);
    if (request->show) {
        fputs(text.data, stdout);
        cx_buffer_free(&text);
        exit(EXIT_SUCCESS);
    }
    cx_fields_pack(&text);
    if (spank_job_control_setenv(spank, CX_SPEC_CONTROL, text.data, 1) != ESPANK_SUCCESS)
        REFUSE("cannot attach its settings to the job");
    cx_buffer_free(&text);
    cx_buffer_printf(&text, "%lld", (long long)time_limit());
    spank_job_control_setenv(spank, CX_LIMIT_CONTROL, cx_buffer_text(&text), 1);
    cx_buffer_free(&text);
}

void submit_prepare(spank_t spank, int count, char **arguments)
{
    /* Called once for each component of a heterogeneous job; the script belongs to the first. */
    static int components;
    static bool first_wanted;
    struct request *request = options_request();
    if (components++ > 0) {
        if (request->wanted && !first_wanted)
            REFUSE("--clustrix belongs to the first component of a heterogeneous job.");
        return;
    }
    first_wanted = request->wanted;

    successor_watch();
    /* A job submitted from inside one of ours inherits nothing. */
    if (getenv(CX_STEP_VARIABLE))
        for (const char *const *name = cx_job_variables; *name; name++)
            unsetenv(*name);
    if (!request->wanted)
        return;
    if (!host_is_sbatch())
        REFUSE("--clustrix is an option of sbatch: only a batch job can be requeued. Put the "
               "commands in a script, and submit that with sbatch --clustrix.");

    const char *unfit = unfit_sbatch();
    if (unfit)
        REFUSE("%s", unfit);

    struct site site;
    struct cx_error error;
    if (site_parse(&site, count, arguments, &error) < 0)
        REFUSE("%s", error.message);
    bool is_named = request->spec.token != NULL;
    complete_spec(&request->spec, &site);
    if (!request->show && is_named)
        check_submission(&request->spec);
    if (!request->show)
        check_root(&request->spec);
    hand_over(spank, request);
}
