/* What only bash can tell or do. It exports these functions for its loadable builtins; in another
 * shell they are NULL. */
#include "watch/watch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

extern char *expand_string_to_string(char *string, int quoted) __attribute__((weak));
extern int signal_is_trapped(int signal) __attribute__((weak));
extern void set_signal(int signal, const char *action) __attribute__((weak));
extern void *bind_variable(const char *name, char *value, int flags) __attribute__((weak));
extern void xfree(void *memory) __attribute__((weak));
extern char return_catch[] __attribute__((weak)); /* where `return` jumps to */
extern int running_trap __attribute__((weak));    /* its signal, plus 1 */
extern int subshell_environment __attribute__((weak));
extern int return_catch_value __attribute__((weak));

typedef void jumper(void *place, int value);
extern jumper plain_jump __asm__("_longjmp");

static struct {
    const struct shell *shell;
    jumper *jump;
    char *seed; /* until it is used */
} bash;

enum {
    EXIT_TRAP = 0,
    IN_DOUBLE_QUOTES = 1,
    IN_PROCESS_SUBSTITUTION = 0x20, /* a bit of subshell_environment */
};

/* Puts one element of an array, and returns whether there is one. */
static bool put_element(struct text *text, const char *key, const char *array, int index)
{
    char buffer[64] = "";
    struct text expression = {buffer, 0, sizeof buffer};
    text_add(&expression, "${");
    text_add(&expression, array);
    text_add(&expression, "[");
    text_add_number(&expression, index);
    text_add(&expression, "]-}");
    char *value = expand_string_to_string(buffer, IN_DOUBLE_QUOTES);
    bool exists = value && value[0];
    if (exists)
        text_put(text, key, value, PATH_MAX);
    if (xfree)
        xfree(value);
    return exists;
}

void bash_begin(const struct shell *shell)
{
    bash.shell = shell;
    *(void **)&bash.jump = next_function("__longjmp_chk");
}

void bash_take_seed(char *seed)
{
    bash.seed = seed;
}

void bash_sow(void)
{
    char *seed = bash.seed;
    bash.seed = NULL;
    if (seed && bind_variable && expand_string_to_string)
        bind_variable("RANDOM", seed, 0);
}

bool bash_is_here(void)
{
    return expand_string_to_string != NULL;
}

bool bash_runs_exit_trap(void)
{
    return &running_trap && running_trap == EXIT_TRAP + 1;
}

/* bash makes this call before it runs the first command of a trap or a substitution. */
EXPORT int sigemptyset(sigset_t *set)
{
    static bool has_noted;
    static bool has_marked;
    if (!has_marked && &subshell_environment && subshell_environment & IN_PROCESS_SUBSTITUTION) {
        has_marked = true;
        sigaction(CX_SUBSTITUTION_SIGNAL, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    }
    if (!has_noted && bash_runs_exit_trap()) {
        int saved = errno;
        has_noted = true;
        rerun_note_exit_trap();
        errno = saved;
    }
    *set = (sigset_t){0};
    return 0;
}

void bash_put_frames(struct text *text)
{
    if (!expand_string_to_string || !put_element(text, "line", "LINENO", 0))
        return;
    for (int frame = 0; put_element(text, "source", "BASH_SOURCE", frame); frame++) {
        bool is_call = put_element(text, "function", "FUNCNAME", frame);
        size_t size = text->size;
        if (!is_call || frame + 1 == CX_WATCH_FRAMES ||
            !put_element(text, "line", "BASH_LINENO", frame))
            return;
        /* The script itself is a frame called main, from line 0. */
        if (strcmp(text->data + size, "line=0\t") == 0) {
            text->data[text->size = size] = '\0';
            return;
        }
    }
}

/* Reports the failure again if this call is one that it happened in. */
static void note_return(const struct command *failed)
{
    char buffers[2][COMMAND_TEXT_SIZE] = {"", ""};
    struct text frames = {buffers[0], 0, sizeof buffers[0]};
    struct text more = {buffers[1], 0, sizeof buffers[1]};
    bash_put_frames(&frames);
    text_add(&frames, "word=");
    char *call = strchr(frames.data, '\t');
    const char *found = call ? strstr(failed->text, call) : NULL;
    if (found && return_catch_value == 0)
        last_failure_forget();
    if (!found || return_catch_value == 0)
        return;
    int calls = 1;
    for (const char *at = failed->text; (at = strstr(at, "\tfunction=")) && at < found; at++)
        calls++;
    *call = '\0';
    text_put_number(&more, "returned", calls);
    text_put(&more, "return_line", frames.data + strlen("line="), COMMAND_TEXT_SIZE);
    command_report(bash.shell, failed, more.data);
}

EXPORT _Noreturn jumper __longjmp_chk;
void __longjmp_chk(void *place, int value)
{
    const struct command *failed = place == return_catch ? last_failure() : NULL;
    if (failed)
        note_return(failed);
    (bash.jump ? bash.jump : plain_jump)(place, value);
    __builtin_unreachable();
}

/* A trap that is set for both TERM and EXIT runs once. */
#define RUN_TRAPS                                                                                  \
    "{ eval \"clustrix_term=($(trap -p TERM)) clustrix_exit=($(trap -p EXIT))\"; } 2>/dev/null\n"  \
    "[ \"${clustrix_term[2]-}\" = \"${clustrix_exit[2]-}\" ] || eval \"${clustrix_term[2]-}\"\n"   \
    "exit 143"

void bash_set_trap(void)
{
    if (!signal_is_trapped || !set_signal || signal_is_trapped(CX_RUN_TRAPS_SIGNAL))
        return;
    if (signal_is_trapped(SIGTERM) || signal_is_trapped(EXIT_TRAP))
        set_signal(CX_RUN_TRAPS_SIGNAL, RUN_TRAPS);
}
