#include "slurm/site.h"

#include "base/number.h"
#include "base/text.h"
#include "context.h"
#include "slurm/ask.h"
#include "slurm/command.h"

#include <stdio.h>
#include <stdlib.h>

/* What follows "KEY=" or "KEY = " at the start of a line, in slurm.conf or from scontrol. */
static const char *find_setting(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        if (strncasecmp(line, key, strlen(key)) != 0)
            continue;
        const char *at = line + strlen(key);
        at += strspn(at, " \t");
        if (*at == '=')
            return at + 1 + strspn(at + 1, " \t\"");
    }
    return NULL;
}

static void take_cluster(struct clustrix *context, const char *text)
{
    const char *name = find_setting(text, "ClusterName");
    size_t size = name ? strcspn(name, " \t\r\n#\"") : 0;
    if (size == 0 || size > CX_NAME_LIMIT)
        return;
    for (size_t i = 0; i < size; i++) /* as Slurm does */
        context->cluster[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] | 0x20 : name[i]);
    context->cluster[size] = '\0';
}

static int64_t number_at(const char *text, int64_t otherwise)
{
    int64_t number = text ? cx_number_scan(&text, INT32_MAX) : -1;
    return number < 0 ? otherwise : number;
}

static int ask_controller(struct clustrix *context)
{
    struct cx_command command = {.argv = (const char *[]){"scontrol", "show", "config", NULL}};
    int code = cx_command_run(context, &command);
    if (code == CLUSTRIX_OK) {
        const char *text = cx_buffer_text(&command.out);
        const char *tasks = strstr(text, "max_array_tasks=");
        take_cluster(context, text);
        context->array_size = number_at(find_setting(text, "MaxArraySize"), 1001);
        context->array_tasks = number_at(tasks ? strchr(tasks, '=') + 1 : NULL, INT32_MAX);
    }
    cx_command_free(&command);
    return code;
}

/* The file comes first: it spares the controller, and answers while that is down. */
const char *cx_site_cluster(struct clustrix *context)
{
    if (!context->cluster[0] && !context->cluster_sought) {
        const char *chosen = getenv("SLURM_CONF");
        const char *paths[] = {chosen ? chosen : "/etc/slurm/slurm.conf",
                               chosen ? chosen : "/run/slurm/conf/slurm.conf"};
        for (size_t i = 0; i < CX_COUNT(paths) && !context->cluster[0]; i++) {
            struct cx_buffer text = {0};
            if (cx_file_read(paths[i], CX_FILE_FOLLOW, 16 << 20, &text) == 0)
                take_cluster(context, text.data);
            cx_buffer_free(&text);
        }
        if (!context->cluster[0])
            ask_controller(context);
        context->cluster_sought = true;
    }
    return context->cluster[0] ? context->cluster : NULL;
}

static bool is_sibling(struct clustrix *context, const char *cluster)
{
    char word[CX_NAME_LIMIT + 3];
    if (context->is_federated && !context->siblings)
        context->siblings = CX_ASK(context, "scontrol", "show", "federation");
    /* Its lines are "Sibling:  NAME:HOST:PORT ...". */
    snprintf(word, sizeof word, " %s:", cluster);
    return context->siblings && strstr(context->siblings, word);
}

bool cx_site_is_elsewhere(struct clustrix *context, const char *cluster)
{
    const char *local = cluster && cluster[0] ? cx_site_cluster(context) : NULL;
    return local && strcmp(local, cluster) != 0 && !is_sibling(context, cluster);
}

void cx_site_note_id(struct clustrix *context, int64_t id)
{
    context->is_federated |= cx_id_is_federated(id);
}

int cx_site_array_limits(struct clustrix *context)
{
    if (context->array_size == 0 && ask_controller(context) != CLUSTRIX_OK)
        return cx_report(context, CLUSTRIX_SYSTEM, context->reason,
                         "cannot learn how large a job array may be: %s",
                         clustrix_message(context));
    if (context->array_size == 0 || context->array_tasks == 0)
        return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_REFUSED,
                         "this cluster allows no job arrays (MaxArraySize=0), which a map needs");
    return CLUSTRIX_OK;
}
