#include "node/launch.h"

#include "format/fields.h"
#include "node/watch.h"

const char *const cx_job_variables[] = {
    "CLUSTRIX_DIR",         "CLUSTRIX_ATTEMPT",
    "CLUSTRIX_CHECKPOINT",  "CLUSTRIX_RESUME",
    "CLUSTRIX_OUT",         "CLUSTRIX_RESULT",
    "CLUSTRIX_ERROR",       "CLUSTRIX_DONE",
    "CLUSTRIX_STOP",        "CLUSTRIX_KEEP",
    CX_STEP_VARIABLE,       CX_SRUN_VARIABLE,
    CX_WATCH_SRUN_VARIABLE, NULL,
};

static void swap(struct cx_buffer *text, char from, char to)
{
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] == from)
            text->data[i] = to;
}

void cx_launch_pack(struct cx_buffer *lines)
{
    swap(lines, '\n', '\t');
}

void cx_launch_unpack(const char *value, struct cx_buffer *lines)
{
    cx_buffer_puts(lines, value);
    swap(lines, '\t', '\n');
}

int cx_launch_parse(const char *value, struct cx_list *fields)
{
    struct cx_buffer lines = {0};
    cx_launch_unpack(value, &lines);
    int result = lines.failed ? -1 : cx_fields_parse(lines.data, fields);
    cx_buffer_free(&lines);
    return result;
}

void cx_launch_preload(const char *theirs, struct cx_buffer *out)
{
    if (theirs)
        cx_buffer_printf(out, "%s:", theirs);
    cx_buffer_puts(out, CX_WATCH);
}
