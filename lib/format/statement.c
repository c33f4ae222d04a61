#include "format/statement.h"

#include "base/number.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

#define MAGIC "clustrix"
#define NONE "-"

#define AT(member) offsetof(struct cx_statement, member)

static const struct field {
    const char *key;
    size_t offset;
    size_t text_size; /* 0 for a number */
} fields[] = {
    {"cluster", AT(cluster), CX_NAME_LIMIT + 1},
    {"job", AT(job), 0},
    {"array_id", AT(array_id), 0},
    {"array_task", AT(array_task), 0},
    {"attempt", AT(attempt), 0},
    {"uid", AT(uid), 0},
    {"node", AT(node), CX_NAME_LIMIT + 1},
    {"time", AT(time), 0},
    {"status", AT(status), 0},
    {"oom_kills", AT(oom_kills), 0},
    {"script", AT(script), CX_DIGEST_HEX + 1},
};

void cx_statement_format(const struct cx_statement *statement, char text[CX_COMMENT_SIZE])
{
    /* Three names of 128 bytes and eight numbers always fit. */
    char *end = stpcpy(text, MAGIC);
    for (const struct field *field = fields; field < fields + CX_COUNT(fields); field++) {
        const void *member = (const char *)statement + field->offset;
        size_t room = CX_COMMENT_SIZE - (size_t)(end - text);
        if (field->text_size > 0)
            end += snprintf(end, room, " %s=%s", field->key, (const char *)member);
        else if (*(const int64_t *)member < 0)
            end += snprintf(end, room, " %s=" NONE, field->key);
        else
            end += snprintf(end, room, " %s=%lld", field->key, (long long)*(const int64_t *)member);
    }
}

/* Returns the first byte after " KEY=VALUE", or NULL. */
static const char *parse_field(const char *at, const struct field *field, void *member)
{
    size_t key = strlen(field->key);
    if (*at != ' ' || strncmp(at + 1, field->key, key) != 0 || at[1 + key] != '=')
        return NULL;
    at += key + 2;
    size_t size = strcspn(at, " ");
    if (field->text_size > 0) {
        snprintf(member, field->text_size, "%.*s", (int)size, at);
        return size < field->text_size && cx_text_is_name(member, size) ? at + size : NULL;
    }
    const char *end = at;
    *(int64_t *)member = cx_number_scan(&end, INT64_MAX);
    bool none = size == 1 && *at == NONE[0];
    return none || (size > 0 && end == at + size) ? at + size : NULL;
}

int cx_statement_parse(const char *text, struct cx_statement *statement)
{
    *statement = (struct cx_statement){0};
    const char *at = cx_starts_with(text, MAGIC) ? text + strlen(MAGIC) : NULL;
    for (size_t i = 0; at && i < CX_COUNT(fields); i++)
        at = parse_field(at, &fields[i], (char *)statement + fields[i].offset);
    if (!at)
        errno = EBADMSG;
    return at ? 0 : -1;
}
