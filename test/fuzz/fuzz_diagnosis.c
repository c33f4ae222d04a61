/* What scontrol, sacct and sinfo say, and what a record says, on to the diagnosis made of it. The
 * input is up to four such texts, in that order, with a NUL between them. */
#include "fuzz.h"

#include "slurm/log_name.h"
#include "why/decide.h"

static char *next_part(char **at, const char *end)
{
    char *part = *at;
    if (part > end || !*part) {
        *at += part <= end;
        return NULL;
    }
    *at += strlen(part) + 1;
    return part;
}

static void require_printable(const cJSON *json)
{
    const cJSON *item = NULL;
    REQUIRE(!cJSON_IsString(json) || !strpbrk(json->valuestring, "\033\r\a\b"));
    cJSON_ArrayForEach (item, json)
        require_printable(item);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct cx_facts facts;
    facts = (struct cx_facts){.name = "41", .slurm_name = "41", .now = 1798175456};
    char *text = terminated(data, size);
    char *at = text;
    char *part = NULL;
    cJSON *record = NULL;
    if ((part = next_part(&at, text + size)))
        cx_parse_scontrol_job(&facts.slurm, &facts.strings, part);
    if ((part = next_part(&at, text + size)))
        cx_parse_sacct(&facts.slurm, &facts.strings, part);
    if ((part = next_part(&at, text + size)))
        facts.group_count = cx_parse_sinfo(facts.groups, CX_NODE_GROUPS, &facts.strings, part);
    if ((part = next_part(&at, text + size)))
        facts.record = record = cx_json_parse(part, strlen(part), NULL);

    char path[PATH_MAX];
    if (facts.slurm.out)
        cx_expand_log_name(&facts.slurm, facts.slurm.out, path);
    struct clustrix_diagnosis diagnosis;
    cx_why_decide(&facts, &diagnosis);
    REQUIRE(cx_json_string(diagnosis.json, "summary"));
    require_printable(diagnosis.json);

    cJSON_Delete(diagnosis.json);
    cJSON_Delete(record);
    cx_list_free(&facts.strings);
    free(text);
    return 0;
}
