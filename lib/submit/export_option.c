#include "submit/export_option.h"

#include "format/exports.h"
#include "format/fields.h"

#include <string.h>
#include <strings.h>

static bool is_all(const char *item)
{
    return strcasecmp(item, "ALL") == 0;
}

static bool is_none(const char *item)
{
    return strcasecmp(item, "NONE") == 0 || strcasecmp(item, "NIL") == 0;
}

bool cx_export_is_name(const char *item)
{
    return !is_all(item) && !is_none(item) && !strchr(item, '=');
}

static bool has_all(const struct cx_list *items)
{
    for (size_t i = 0; i < items->count; i++)
        if (is_all(items->items[i]))
            return true;
    return false;
}

static void append(struct cx_buffer *out, const char *item)
{
    if (out->size > 0)
        cx_buffer_puts(out, ",");
    cx_buffer_puts(out, item);
}

/* In Slurm a later item wins over an earlier one, and ALL is such an item, so the order is kept. */
static void merge(const struct cx_list *old, const struct cx_list *new, struct cx_buffer *out)
{
    bool exports_all = has_all(old) || has_all(new);
    if (exports_all && !has_all(old))
        append(out, "ALL");
    for (size_t i = 0; i < old->count; i++) {
        const char *item = old->items[i];
        if (is_all(item) || (!is_none(item) && !cx_fields_have_key_of(new, 0, item)))
            append(out, item);
    }
    for (size_t i = 0; i < new->count; i++) {
        const char *item = new->items[i];
        bool is_covered = is_all(item) || (exports_all && cx_export_is_name(item));
        if (!is_covered)
            append(out, item);
    }
}

void cx_export_merge(const char *before, const char *change, struct cx_buffer *out)
{
    struct cx_list old = {0};
    struct cx_list new = {0};
    cx_exports_split(before ? before : "ALL", &old);
    cx_exports_split(change, &new);
    if (is_none(change))
        cx_buffer_puts(out, change);
    else
        merge(&old, &new, out);
    out->failed |= old.failed || new.failed;
    cx_list_free(&old);
    cx_list_free(&new);
}
