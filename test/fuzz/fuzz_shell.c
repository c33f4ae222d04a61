/* A shell script, and a failure in it. The input is the script; after a form feed come the lines of
 * a report of node/watch.h. Every file that the report or the script names has the same text. */
#include "fuzz.h"

#include "core/failure.h"
#include "core/shell/names.h"
#include "core/shell/script.h"
#include "core/shell/sequel.h"
#include "core/shell/syntax.h"
#include "core/source.h"

#include <signal.h>

enum {
    MAX_READS = 4
};

static const char *script_text;
static int reads;

static int read_script(const char *cwd, const char *name, struct cx_buffer *text)
{
    REQUIRE(cwd && name);
    if (reads++ >= MAX_READS)
        return -1;
    cx_buffer_puts(text, script_text);
    return 0;
}

static void try_syntax(const char *text)
{
    struct syntax syntax;
    syntax_parse(&syntax, text);
    REQUIRE(syntax.count > 0 && syntax.nodes[0].end == syntax.count);
    for (int i = 1; i < syntax.count; i++) {
        const struct node *node = &syntax.nodes[i];
        REQUIRE(node->parent >= 0 && node->parent < i);
        REQUIRE(node->end > i && node->end <= syntax.nodes[node->parent].end);
        REQUIRE(node->first_line >= 1 && node->first_line <= node->last_line);
    }
    syntax_free(&syntax);
    script_read(text, SIGTERM);
}

static void try_sequel(const char *text)
{
    struct sequel sequel;
    struct cx_list words = {.items = (char *[]){"sim", NULL}, .count = 1};
    struct syntax parsed;
    syntax_parse(&parsed, text);
    sequel_read(&sequel, &parsed, (struct wanted){.words = &words}, getenv);
    REQUIRE(sequel.scope != SEQUEL_UNKNOWN || sequel.written.count == 0);
    sequel_free(&sequel);
    syntax_free(&parsed);
    struct cx_buffer code = {0};
    cx_buffer_puts(&code, text);
    source_use_of(&code, &words);
    source_traits(&code);
    cx_buffer_free(&code);
}

static void try_names(const char *text)
{
    struct name_uses uses = names_find_uses(text, "in.123", "n1");
    struct pids pids = {1, 1000};
    REQUIRE(names_are_twins(text, "in.123", "in.45", pids) ==
            names_are_twins(text, "in.45", "in.123", pids));
    REQUIRE(names_may_change(text) || !(uses.is_read || uses.is_printed));
}

static void try_report(const char *lines)
{
    struct cx_list report = {0};
    struct failure failure;
    for (; *lines; lines += strspn(lines, "\n")) {
        size_t size = strcspn(lines, "\n");
        cx_list_printf(&report, "%.*s", (int)size, lines);
        lines += size;
    }
    reads = 0;
    if (failure_is_unhandled(&report, read_script, &failure))
        REQUIRE(failure.status != 0 && failure.line >= 0);
    cx_list_free(&report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = terminated(data, size);
    size_t script_size = strcspn(text, "\f");
    char *script = terminated(data, script_size);
    script_text = script;
    try_syntax(script);
    try_sequel(script);
    try_names(script);
    try_report("shell=/\nargument=sh\nargument=slurm_script\nword=sim\nstatus=256\nms=5000");
    if (text[script_size])
        try_report(text + script_size + 1);
    free(script);
    free(text);
    return 0;
}
