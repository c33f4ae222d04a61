/* Forms of sbatch and srun that clustrix cannot serve. Each refusal names the form that works. */
#include "plugin/plugin.h"

#include "base/proc.h"
#include "format/workdir.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IN_CONTAINER "--clustrix cannot run the batch script itself in a container. Give "
#define TO_SRUN " to the srun commands in the script."
#define ASYNC                                                                                      \
    "srun --async does not work in a --clustrix job: nobody learns whether such a step has "       \
    "finished, failed or saved. Start it with `srun ... &`, and `wait` for it."

/* A command that starts with srun, and has --async before any word that could be its program. */
#define ASYNC_LINE "^[ \t]*srun([ \t]+-[^ \t]+([ \t]+[0-9][^ \t]*)?)*[ \t]+--async([ \t]|$)"

/* sbatch has just parsed its command line, so getopt's index still points at the script. */
static void read_script(struct cx_buffer *text)
{
    struct cx_list words = {0};
    cx_proc_arguments(getpid(), &words);
    if ((size_t)optind < words.count)
        cx_file_read(words.items[optind], CX_FILE_FOLLOW, CX_PARSED_SCRIPT_LIMIT, text);
    cx_list_free(&words);
}

/* Where the text does not show it, the srun itself is refused. */
static bool starts_async_step(void)
{
    regex_t pattern;
    struct cx_buffer text = {0};
    bool found = false;
    read_script(&text);
    if (text.size > 0 && strstr(text.data, "--async") &&
        regcomp(&pattern, ASYNC_LINE, REG_EXTENDED | REG_NOSUB | REG_NEWLINE) == 0) {
        found = regexec(&pattern, text.data, 0, NULL, 0) == 0;
        regfree(&pattern);
    }
    cx_buffer_free(&text);
    return found;
}

const char *unfit_sbatch(void)
{
    if (host_option_is_set("container"))
        return IN_CONTAINER "--container" TO_SRUN;
    /* Slurm sets such a variable for each option of a plugin. */
    if (getenv("_SLURM_SPANK_OPTION_pyxis_container_image") ||
        getenv("_SLURM_SPANK_OPTION_pyxis_container_name"))
        return IN_CONTAINER "--container-image or --container-name" TO_SRUN;
    return starts_async_step() ? ASYNC : NULL;
}

const char *unfit_srun(void)
{
    return host_option_is_set("async") ? ASYNC : NULL;
}
