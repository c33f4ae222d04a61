/* Scripts in which one command has failed, and whether that is the job's failure. Each is tried as
 * bash reports it, with its frames, and as dash does, without. */
#ifndef CX_TEST_FAILURES_H
#define CX_TEST_FAILURES_H

#include "unit.h"

#include "base/text.h"
#include "core/failure.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define BATCH_SCRIPT "/spool/job7/slurm_script"

struct example {
    const char *script;
    const char *frames;  /* from the innermost outward, as "2:f 4"; a + for a line of lib.sh */
    const char *words;   /* what ran; by default `sim` */
    const char *library; /* the text of lib.sh */
    const char *shell;   /* the words, between commas, that started an inner shell */
    const char *shell_frames;
    int status; /* by default, exit 1 */
    int ms;     /* by default, long */
    int run;
    int line;         /* that the failure names, where the row checks it */
    const char *more; /* further lines of the report, between commas */
    bool killed;
    bool needs_frames;
};

static const struct example *current;

static int read_script(const char *cwd, const char *name, struct cx_buffer *text)
{
    (void)cwd;
    const char *found = strcmp(name, BATCH_SCRIPT) == 0 ? current->script : NULL;
    if (strcmp(cx_path_name(name), "lib.sh") == 0)
        found = current->library;
    if (!found)
        return -1;
    cx_buffer_puts(text, found);
    return 0;
}

static void put_each(struct cx_list *report, const char *key, const char *text, const char *between)
{
    for (size_t size = 0; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, between);
        cx_list_printf(report, "%s=%.*s", key, (int)size, text);
    }
}

static void put_frames(struct cx_list *report, const char *frames, const char *main_source)
{
    while (*frames) {
        char *rest = NULL;
        const char *source = frames[0] == '+' ? "./lib.sh" : main_source;
        cx_list_printf(report, "line=%ld", strtol(frames, &rest, 10));
        if (source)
            cx_list_printf(report, "source=%s", source);
        size_t size = strcspn(rest, " ");
        if (size > 0)
            cx_list_printf(report, "function=%.*s", (int)size - 1, rest + 1);
        frames = rest + size + strspn(rest + size, " ");
    }
}

/* As lib/node/watch.h describes it. */
static struct cx_list make_report(const struct example *example, bool has_frames)
{
    struct cx_list report = {0};
    put_each(&report, "shell", "/home/ann", " ");
    put_each(&report, "argument", "/bin/sh " BATCH_SCRIPT, " ");
    if (has_frames)
        put_frames(&report, example->frames ? example->frames : "1", BATCH_SCRIPT);
    if (example->shell) {
        put_each(&report, "word", example->shell, ",");
        put_each(&report, "run", "1", " ");
        put_each(&report, "shell", "/home/ann", " ");
        put_each(&report, "argument", strstr(example->shell, "bash,"), ",");
        if (has_frames)
            put_frames(&report, example->shell_frames ? example->shell_frames : "1", NULL);
    }
    put_each(&report, "word", example->words ? example->words : "sim", " ");
    cx_list_printf(&report, "run=%d", example->run ? example->run : 1);
    cx_list_printf(&report, "status=%d", example->status ? example->status : W_EXITCODE(1, 0));
    cx_list_printf(&report, "ms=%d", example->ms ? example->ms : 60000);
    cx_list_printf(&report, "killed=%d", example->killed);
    cx_list_add(&report, "pid=42");
    for (const char *at = example->more; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
        cx_list_printf(&report, "%.*s", (int)strcspn(at, ","), at);
    return report;
}

static bool agrees(const struct example *example, bool has_frames, bool is_unhandled)
{
    struct failure failure;
    struct cx_list report = make_report(example, has_frames);
    current = example;
    bool found = failure_is_unhandled(&report, read_script, &failure);
    cx_list_free(&report);
    if (found == is_unhandled && (!example->line || failure.line == example->line))
        return true;
    print_error("--- %s in line %d, %s frames: %s\n%s\n", found ? "unhandled" : "handled",
                failure.line, has_frames ? "with" : "without", example->words ? example->words : "",
                example->script);
    return false;
}

static int count_wrong(const struct example *examples, size_t count, bool is_unhandled)
{
    int wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong += !agrees(&examples[i], true, is_unhandled);
        if (!examples[i].needs_frames)
            wrong += !agrees(&examples[i], false, is_unhandled);
    }
    return wrong;
}

#define assert_table(handled, unhandled)                                                           \
    assert_int_equal(count_wrong(handled, CX_COUNT(handled), false) +                              \
                         count_wrong(unhandled, CX_COUNT(unhandled), true),                        \
                     0)
#define EXIT(code) .status = W_EXITCODE(code, 0)

#endif
