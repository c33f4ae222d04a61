#include "format/variables.h"

#include "base/file.h"
#include "format/fields.h"
#include "format/workdir.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    FILE_LIMIT = 64 << 20
};

/* The first row that matches decides. A name that ends in * stands for all that start so. */
static const struct {
    const char *name;
    enum cx_variable_kind kind;
} kinds[] = {
    /* Settings of srun that only a user gives. */
    {"SLURM_EXACT", CX_VARIABLE_OF_WORK},
    {"SLURM_KILL_BAD_EXIT", CX_VARIABLE_OF_WORK},
    {"SLURM_LABELIO", CX_VARIABLE_OF_WORK},
    {"SLURM_MPI_TYPE", CX_VARIABLE_OF_WORK},
    {"SLURM_OVERLAP", CX_VARIABLE_OF_WORK},
    {"SLURM_UNBUFFEREDIO", CX_VARIABLE_OF_WORK},
    {"SLURM_WAIT", CX_VARIABLE_OF_WORK},
    /* sbatch takes this in place of its own umask. */
    {"SLURM_UMASK", CX_VARIABLE_OF_WORK},

    /* What Slurm and a site's prolog set for one allocation; also SLURM_CONF and SLURM_JWT. */
    {"SLURM_*", CX_VARIABLE_OF_SESSION},
    {"SLURMD_*", CX_VARIABLE_OF_SESSION},
    {"SBATCH_CPU_BIND*", CX_VARIABLE_OF_SESSION},
    {"SBATCH_MEM_BIND*", CX_VARIABLE_OF_SESSION},
    {"SBATCH_WAIT", CX_VARIABLE_OF_SESSION},
    {"CUDA_MPS_*", CX_VARIABLE_OF_SESSION},
    {"CUDA_VISIBLE_DEVICES", CX_VARIABLE_OF_SESSION},
    {"GPU_DEVICE_ORDINAL", CX_VARIABLE_OF_SESSION},
    {"ROCR_VISIBLE_DEVICES", CX_VARIABLE_OF_SESSION},
    {"ZE_AFFINITY_MASK", CX_VARIABLE_OF_SESSION},
    {"HOSTNAME", CX_VARIABLE_OF_SESSION},
    {"TMPDIR", CX_VARIABLE_OF_SESSION},

    /* What ends with a login, or soon after it. */
    {"AWS_CREDENTIAL_EXPIRATION", CX_VARIABLE_OF_SESSION},
    {"AWS_SECURITY_TOKEN", CX_VARIABLE_OF_SESSION},
    {"AWS_SESSION_TOKEN", CX_VARIABLE_OF_SESSION},
    {"BEARER_TOKEN", CX_VARIABLE_OF_SESSION},
    {"DBUS_SESSION_BUS_ADDRESS", CX_VARIABLE_OF_SESSION},
    {"DISPLAY", CX_VARIABLE_OF_SESSION},
    {"KRB5CCNAME", CX_VARIABLE_OF_SESSION},
    {"SSH_*", CX_VARIABLE_OF_SESSION},
    {"XAUTHORITY", CX_VARIABLE_OF_SESSION},
    {"XDG_RUNTIME_DIR", CX_VARIABLE_OF_SESSION},
    {"XDG_SESSION_*", CX_VARIABLE_OF_SESSION},

    /* Credentials that may last, or may have been replaced. */
    {"AWS_ACCESS_KEY_ID", CX_VARIABLE_RENEWABLE},
    {"AWS_SECRET_ACCESS_KEY", CX_VARIABLE_RENEWABLE},
    {"AZURE_STORAGE_SAS_TOKEN", CX_VARIABLE_RENEWABLE},
    {"BEARER_TOKEN_FILE", CX_VARIABLE_RENEWABLE},
    {"CLOUDSDK_AUTH_ACCESS_TOKEN", CX_VARIABLE_RENEWABLE},
    {"GH_TOKEN", CX_VARIABLE_RENEWABLE},
    {"GITHUB_TOKEN", CX_VARIABLE_RENEWABLE},
    {"HF_TOKEN", CX_VARIABLE_RENEWABLE},
    {"OS_AUTH_TOKEN", CX_VARIABLE_RENEWABLE},
    {"VAULT_TOKEN", CX_VARIABLE_RENEWABLE},
    {"WANDB_API_KEY", CX_VARIABLE_RENEWABLE},
    {"X509_USER_PROXY", CX_VARIABLE_RENEWABLE},
};

static bool has_name(const char *variable, const char *name)
{
    while (*name && *name != '*' && *name == *variable) {
        name++;
        variable++;
    }
    if (*name)
        return *name == '*';
    return *variable == '=' || *variable == '\0';
}

enum cx_variable_kind cx_variable_kind(const char *variable)
{
    for (size_t i = 0; i < CX_COUNT(kinds); i++)
        if (has_name(variable, kinds[i].name))
            return kinds[i].kind;
    return CX_VARIABLE_OF_WORK;
}

void cx_variables_collect(struct cx_variables *variables, char *const *environment)
{
    for (char *const *at = environment; at && *at; at++)
        if (strchr(*at, '=') && cx_variable_kind(*at) != CX_VARIABLE_OF_SESSION)
            cx_list_add(&variables->common, *at);
}

void cx_variables_free(struct cx_variables *variables)
{
    cx_list_free(&variables->common);
    cx_list_free(&variables->of_tasks);
}

static void find(char path[PATH_MAX], const char *submission)
{
    cx_path(path, "%s/" CX_VARIABLES, submission);
}

/* The count comes last, so a file that a crash has cut short is not taken for the whole. */
static int take_fields(struct cx_variables *variables, const struct cx_list *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const char *common = cx_field_value(fields->items[i], "variable");
        const char *of_task = cx_field_value(fields->items[i], "task");
        if (common)
            cx_list_add(&variables->common, common);
        if (of_task)
            cx_list_add(&variables->of_tasks, of_task);
    }
    errno = ENOMEM;
    if (variables->common.failed || variables->of_tasks.failed)
        return -1;
    errno = EINVAL;
    return cx_fields_number(fields, "count") == (int64_t)variables->common.count ? 0 : -1;
}

int cx_variables_load(struct cx_variables *variables, const char *submission)
{
    char path[PATH_MAX];
    struct cx_list fields = {0};
    find(path, submission);
    int result = cx_fields_read(path, FILE_LIMIT, &fields);
    if (result == 0)
        result = take_fields(variables, &fields);
    if (result < 0)
        cx_variables_free(variables);
    cx_list_free(&fields);
    return result;
}

int cx_variables_store(const struct cx_variables *variables, const char *submission, int flags)
{
    char path[PATH_MAX];
    struct cx_buffer text = {0};
    cx_fields_put_list(&text, "variable", &variables->common);
    cx_fields_put_list(&text, "task", &variables->of_tasks);
    cx_fields_put_number(&text, "count", (int64_t)variables->common.count);
    find(path, submission);
    int result = -1;
    errno = ENOMEM;
    if (!text.failed && !variables->common.failed && !variables->of_tasks.failed)
        result = cx_file_publish(path, text.data, text.size, 0600, flags);
    cx_buffer_free(&text);
    return result;
}

bool cx_variables_are_saved(const char *submission)
{
    char path[PATH_MAX];
    find(path, submission);
    return cx_file_exists(path);
}

void cx_variables_remove(const char *submission)
{
    char path[PATH_MAX];
    find(path, submission);
    unlink(path);
}
