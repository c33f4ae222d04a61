/* Reading a finished diagnosis. */
#include "why/diagnosis.h"

#include "clustrix.h"

#include <limits.h>
#include <stdlib.h>

void clustrix_diagnosis_free(struct clustrix_diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    cJSON_Delete(diagnosis->json);
    free(diagnosis->printed);
    free(diagnosis);
}

const char *clustrix_diagnosis_cause(const struct clustrix_diagnosis *diagnosis)
{
    return cx_why_info(diagnosis->cause)->name;
}

const char *clustrix_diagnosis_summary(const struct clustrix_diagnosis *diagnosis)
{
    return cx_json_string(diagnosis->json, "summary");
}

static cJSON *item(const struct clustrix_diagnosis *diagnosis, const char *list, size_t position)
{
    const cJSON *items = cx_json_get(diagnosis->json, list);
    return position < INT_MAX ? cJSON_GetArrayItem(items, (int)position) : NULL;
}

const char *clustrix_diagnosis_next(const struct clustrix_diagnosis *diagnosis, size_t position)
{
    return cJSON_GetStringValue(item(diagnosis, "next", position));
}

const char *clustrix_diagnosis_advice(const struct clustrix_diagnosis *diagnosis, size_t position)
{
    return cJSON_GetStringValue(item(diagnosis, "advice", position));
}

const char *clustrix_diagnosis_evidence(const struct clustrix_diagnosis *diagnosis, size_t position)
{
    return cx_json_string(item(diagnosis, "evidence", position), "text");
}

const char *clustrix_diagnosis_source(const struct clustrix_diagnosis *diagnosis, size_t position)
{
    return cx_json_string(item(diagnosis, "evidence", position), "source");
}

const char *clustrix_diagnosis_must_change(const struct clustrix_diagnosis *diagnosis,
                                           size_t position)
{
    return cJSON_GetStringValue(item(diagnosis, "must_change", position));
}

const char *clustrix_diagnosis_json(const struct clustrix_diagnosis *diagnosis)
{
    return diagnosis->printed;
}
