#include "plugin/plugin.h"

#include "node/say.h"

#include <stdio.h>
#include <stdlib.h>

/* The values that Slurm hands back; from 0 up they are the numbers of the spec's flags. */
enum {
    ENABLE = 1000,
    SHOW
};

static struct request request;

struct request *options_request(void)
{
    return &request;
}

static int on_option(int number, const char *value, int remote)
{
    request.wanted = true;
    if (remote) /* this is root, and the value is a user's */
        return 0;
    request.show |= number == SHOW;
    request.has_settings |= number != ENABLE;
    const struct cx_flag *flag = cx_spec_flag((size_t)number);
    struct cx_error error;
    if (flag && cx_spec_set(&request.spec, flag->name, value ? value : "", &error) < 0) {
        cx_say("%s", error.message);
        exit(EXIT_FAILURE); /* Slurm would add a line that prints the value raw */
    }
    return 0;
}

static int add(spank_t spank, const char *name, const char *argument, const char *help, int number)
{
    /* Slurm copies all of this. */
    struct spank_option option = {
        .name = (char *)name,
        .arginfo = (char *)argument,
        .usage = (char *)help,
        .has_arg = argument != NULL,
        .val = number,
        .cb = on_option,
    };
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
}

int options_register(spank_t spank)
{
    request = (struct request){0};
    cx_spec_init(&request.spec);
    int result = add(spank, "clustrix", NULL,
                     "Warn the program before the time limit, requeue the job, and leave a signed "
                     "result (sbatch only).",
                     ENABLE);
    const struct cx_flag *flag = NULL;
    for (int i = 0; result == 0 && (flag = cx_spec_flag((size_t)i)); i++) {
        char name[SPANK_OPTION_MAXLEN];
        snprintf(name, sizeof name, "clustrix-%s", flag->name);
        result = add(spank, name, flag->argument, flag->help, i);
    }
    return result < 0 ? -1
                      : add(spank, "clustrix-show", NULL,
                            "Print the settings that the job would get, and submit nothing.", SHOW);
}
