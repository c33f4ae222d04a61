#include "format/notes.h"

#include "format/fields.h"

void cx_note_put_command(struct cx_buffer *text, const struct cx_list *words)
{
    struct cx_buffer packed = {0};
    cx_fields_put_list(&packed, "word", words);
    cx_fields_pack(&packed);
    cx_fields_put(text, "command", packed.data);
    cx_buffer_free(&packed);
}
