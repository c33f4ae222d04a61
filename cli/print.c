/* Everything that the command prints goes through here, so that users' text cannot act on a
 * terminal. */
#include "cli.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static CX_PRINTF(3, 0) void print_line(FILE *stream, const char *prefix, const char *format,
                                       va_list args)
{
    char *text = NULL;
    struct cx_buffer line = {0};
    int size = vasprintf(&text, format, args);
    if (size < 0)
        return;
    cx_text_printable(&line, text, (size_t)size);
    if (stream == stderr)
        fflush(stdout);
    fprintf(stream, "%s%s\n", prefix, cx_buffer_text(&line));
    cx_buffer_free(&line);
    free(text);
}

void cli_line(FILE *stream, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stream, "", format, args);
    va_end(args);
}

void cli_complain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stderr, "clustrix: ", format, args);
    va_end(args);
}

int cli_usage_error(const struct cli *cli, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stderr, "clustrix: ", format, args);
    va_end(args);
    fprintf(stderr, "usage: clustrix %s %s\n", cli->command->name, cli->command->usage);
    return CLUSTRIX_INVALID;
}

void cli_out_of_memory(void)
{
    fputs("clustrix: out of memory\n", stderr);
    exit(CLUSTRIX_SYSTEM);
}

int cli_check(const struct cli *cli, int code)
{
    if (code != CLUSTRIX_OK)
        cli_complain("%s", clustrix_message(cli->context));
    return code;
}

/* The code point of a character that JSON allows but that a terminal acts on, or 0. */
static unsigned hazard_at(const unsigned char *at, size_t *size)
{
    *size = at[0] == 0xc2 ? 2 : at[0] == 0xe2 ? 3 : 1;
    if (at[0] == 0x7f)
        return at[0];
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
        return at[1];
    unsigned point = at[0] == 0xe2 && at[1] ? 0x2000 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU) : 0;
    return (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069) ? point : 0;
}

void cli_print_json(const cJSON *json)
{
    struct cx_buffer text = {0};
    cx_json_print(json, false, &text);
    if (text.failed)
        cli_out_of_memory();
    for (size_t i = 0, size = 0; i < text.size; i += size) {
        unsigned point = hazard_at((unsigned char *)text.data + i, &size);
        if (point)
            printf("\\u%04x", point);
        else
            fwrite(text.data + i, 1, size = 1, stdout);
    }
    cx_buffer_free(&text);
}

void cli_print_bytes(const char *bytes, size_t size)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(bytes, 1, size, stdout);
        return;
    }
    struct cx_buffer text = {0};
    for (size_t start = 0, end = 0; start < size; start = ++end) {
        while (end < size && bytes[end] != '\n' && bytes[end] != '\t' && bytes[end] != '\r')
            end++;
        cx_text_printable(&text, bytes + start, end - start);
        cx_buffer_add(&text, bytes + end, end < size);
    }
    fputs(cx_buffer_text(&text), stdout);
    cx_buffer_free(&text);
}
