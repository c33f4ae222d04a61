#include "plugin/plugin.h"

#include "base/duration.h"
#include "base/number.h"
#include "format/fields.h"

static bool take(struct site *site, const char *argument)
{
    const char *value = NULL;
    if ((value = cx_field_value(argument, "key"))) {
        site->key = value;
        return value[0] == '/';
    }
    if ((value = cx_field_value(argument, "root"))) {
        struct cx_spec trial;
        cx_spec_init(&trial);
        bool valid = cx_spec_set(&trial, "dir", value, NULL) == 0;
        cx_spec_free(&trial);
        site->root = value;
        return valid && (value[0] == '/' || value[0] == '~');
    }
    if ((value = cx_field_value(argument, "warn")))
        return (site->warn = cx_duration_parse(value)) > 0;
    if ((value = cx_field_value(argument, "max_restarts")))
        return (site->max_restarts = cx_number(value, UINT32_MAX)) >= 0;
    return false;
}

int site_parse(struct site *site, int count, char **arguments, struct cx_error *error)
{
    *site = (struct site){.key = CX_CONFIG_DIR "/site.key", .warn = -1, .max_restarts = -1};
    for (int i = 0; i < count; i++)
        if (!take(site, arguments[i]))
            return cx_fail(error,
                           "plugstack.conf gives clustrix the bad argument %s. It takes key=/PATH, "
                           "root=/PATH (with %%u), warn=TIME (such as 5m) and max_restarts=N. Tell "
                           "an admin.",
                           arguments[i]);
    return 0;
}
