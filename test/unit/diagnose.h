/* Deciding on facts that a test has made up. */
#ifndef TEST_DIAGNOSE_H
#define TEST_DIAGNOSE_H

#include "unit.h"

#include "why/decide.h"

#include <stdio.h>

/* JSON with ' in the place of ", or NULL for NULL. */
static inline cJSON *loose_json(const char *text)
{
    if (!text)
        return NULL;
    char *copy = strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    cJSON *json = cJSON_Parse(copy);
    if (!json)
        fail_msg("not JSON: %s", copy);
    free(copy);
    return json;
}

/* Fails unless the cause is this one, and the whole diagnosis, as JSON, has `words` in it; or, if
 * they start with !, has not. `log` and `words` may be NULL. */
static inline void expect(struct cx_facts *facts, const char *log, const char *cause,
                          const char *words)
{
    struct clustrix_diagnosis diagnosis;
    struct cx_buffer text = {0};
    if (log)
        assert_int_equal(cx_log_read_text(&facts->logs[0], log, strlen(log)), 0);
    cx_why_decide(facts, &diagnosis);
    cx_json_print(diagnosis.json, false, &text);
    bool unwanted = words && words[0] == '!';
    if (!cx_json_equals(diagnosis.json, "cause", cause) ||
        (words && !strstr(text.data, words + unwanted) != unwanted))
        fail_msg("wanted %s and \"%s\" from\n%.600s\nbut got %s", cause, words ? words : "",
                 log ? log : "", text.data);
    cx_buffer_free(&text);
    cJSON_Delete(diagnosis.json);
}

#endif
