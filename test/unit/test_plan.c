#include "unit.h"

#include "format/spec.h"
#include "shepherd/plan.h"

#include <signal.h>
#include <stdio.h>

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

/* Masks as /proc shows them. */
#define BASH_PLAIN UINT64_C(0x10002)
#define BASH_USR1_TRAP UINT64_C(0x10202)
#define BASH_EXIT_TRAP UINT64_C(0x43817efb)
#define GO_RUNTIME UINT64_C(0xffffffff7fc1feff)

static void give_trait(struct process *process, char trait)
{
    switch (trait) {
    case 'c':
        process->caught |= BIT(SIGUSR1) | BIT(SIGTERM);
        break;
    case 'b':
        process->blocked |= BIT(SIGUSR1);
        break;
    case 'B':
        process->blocked = ~UINT64_C(0);
        break;
    case 'G':
        process->caught = GO_RUNTIME;
        break;
    case 'E':
        process->caught = BASH_EXIT_TRAP;
        break;
    case 'U':
        process->caught |= BASH_USR1_TRAP;
        break;
    case '&':
        process->ignored = BIT(SIGINT) | BIT(SIGQUIT);
        break;
    default:
        process->script.traps |= trait == 't';
        process->script.waits |= trait == 'w';
        process->script.srun_foreground |= trait == 'f';
        process->script.polls |= trait == 'p';
        process->listens |= trait == 'l';
    }
}

/* Each word is a process: a dot for each level below the top, PROGRAM[/SCRIPT], and :TRAITS. */
static struct tree parse_tree(const char *text, struct process *items)
{
    struct tree tree = {.items = items};
    int last_at_depth[8] = {-1};
    for (; *text; text += strspn(text, " "), tree.count++) {
        size_t depth = strspn(text, ".");
        struct process *process = &items[tree.count];
        *process = (struct process){.pid = 100 + tree.count, .parent = last_at_depth[depth]};
        last_at_depth[depth + 1] = tree.count;
        text += depth;
        for (enum name name = NAME_FILE; name == NAME_FILE || *text == '/'; name = NAME_SCRIPT) {
            text += *text == '/';
            int size = (int)strcspn(text, "/: ");
            snprintf(process->names[name], NAME_SIZE, "%.*s", size, text);
            text += size;
        }
        process->caught = strcmp(process->names[NAME_FILE], "bash") == 0 ? BASH_PLAIN : 0;
        for (; *text && *text != ' '; text++)
            give_trait(process, *text);
    }
    return tree;
}

struct example {
    const char *tree;
    const char *actions; /* - none, Z stop, S signal, T trap, W watch, C carry, F follow */
};

static void check(const struct example *examples, size_t count, struct policy policy,
                  enum resort resort)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct process items[8];
        enum action actions[8];
        char found[9] = "";
        struct tree tree = parse_tree(example->tree, items);
        struct plan plan = plan_make(&tree, &policy, resort, actions);
        for (int i = 0; i < tree.count; i++) {
            found[i] = "-ZSTWCF"[actions[i]];
            plan.takers -= strchr("STW", found[i]) != NULL;
            plan.carriers -= found[i] == 'C';
        }
        if (strcmp(found, example->actions) != 0 || plan.takers != 0 || plan.carriers != 0)
            fail_msg("%s: %s, not %s", example->tree, found, example->actions);
    }
}

static void the_topmost_process_that_takes_the_signal_gets_it(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"sim:c", "S"},
        {"bash .sim:c", "ZS"},
        {"bash .sim:b", "ZS"},
        {"bash .sim", "--"},
        {"bash .:b", "--"}, /* exiting */
        {"bash .sim:c ..sim:c ..sleep", "ZS--"},
        {"bash .sim:c .tee .bash ..sleep", "ZS---"},
        {"bash .python3 ..bash ...sim:c ..sim:c", "Z-ZSS"},
        {"bash:E .sim:c", "ZS"},
        {"bash .runtime:G ..sim:c", "Z-S"},
        {"bash .init:B ..sim:c", "Z-S"},
        {"bash .sim:cB ..sim:c", "ZS-"},
        {"bash .xargs:c ..sim:c", "Z-S"},
        {"bash .make:c ..dd:c", "---"},
        {"bash .python3/torchrun:c ..python3/train.py:c", "Z-S"},
        {"bash .orterun:c ..sim:c ..srun:b ...srun", "Z-SC-"},
        {"bash .clustrix ..sim:c", "ZZS"},
        {"bash .python3:l", "ZW"},
        {"sim:c bash .sim:c", "SZS"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = SIGUSR1}, RESORT_ALWAYS);
}

static void a_trap_gets_the_signal_only_where_it_would_run(void **state)
{
    (void)state;
    static const struct example eager[] = {
        {"bash:Utw .sim:c&", "TF"}, {"bash:Etw .sim:c&", "TF"},  {"bash:Uw .sim:c&", "TF"},
        {"bash:Utw .srun:b", "T-"}, {"bash:Utwf .srun:b", "ZC"}, {"bash:Ew .sim:c&", "ZS"},
        {"bash:Ut .sim:c", "ZS"},   {"bash:Utw .sim:c", "ZS"},   {"bash:tw .sim:c&", "ZS"},
        {"bash:Ut .sleep", "T-"},   {"bash:Ut .step", "--"},     {"bash .bash:Ut .tee", "ZT-"},
    };
    static const struct example patient[] = {{"bash:Ut .step", "T-"}, {"bash:E .step", "--"}};
    check(eager, CX_COUNT(eager), (struct policy){.signal = SIGUSR1}, RESORT_IF_SLEEPING);
    check(patient, CX_COUNT(patient), (struct policy){.signal = SIGUSR1}, RESORT_ALWAYS);
}

static void term_never_goes_to_srun_or_a_wrapper(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"bash .srun:c", "ZC"},
        {"bash:E .timeout:c ..sim:c", "Z-S"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = SIGTERM}, RESORT_ALWAYS);
}

static void by_file_all_that_runs_below_the_shells_is_warned(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"bash .lmp .tee", "ZW-"},
        {"bash:Utw .bash ..lmp ...helper .srun", "ZZW-C"},
        {"bash:p .sleep", "W-"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = CX_SIGNAL_FILE}, RESORT_ALWAYS);
}

static void a_target_overrides_the_rule(void **state)
{
    (void)state;
    static const struct example named[] = {
        {"bash .driver:c ..node:c ...node:c", "Z-S-"},
        {"bash .python3/node:G .sim:c", "ZS-"},
        {"bash:Ut .node", "--"},
        {"bash .srun", "ZC"},
    };
    static const struct example script[] = {{"bash:U .sim:c", "TF"}, {"bash .sim:c .srun", "---"}};
    check(named, CX_COUNT(named), (struct policy){SIGUSR1, "node", 0}, RESORT_ALWAYS);
    check(script, CX_COUNT(script), (struct policy){SIGUSR1, NULL, 100}, RESORT_ALWAYS);
}

static void a_scripts_text_shows_its_traps(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        const char *facts; /* traps, waits, srun in the foreground, polls */
    } examples[] = {
        {"trap save USR1\nsim &\nwait $!", "tw"},
        {"trap 'a; b' INT SIGUSR1 # why", "t"},
        {"if x; then trap -- \"echo \\\"; wait\" 10; fi", "t"},
        {"trap '\n  save\n' \\\n usr1", "t"},
        {"trap 'kill -USR1 $pid' EXIT", ""},
        {"trap '' USR1; trap - USR1; trap USR1", ""},
        {"# trap save USR1\necho trap save USR1; echo wait", ""},
        {"cat <<'END'\nit's\ntrap x USR1\nEND\nwait", "w"},
        {"x=$((1 << 2))\ntrap x USR1", "t"},
        {"srun sim 2>&1 && x &> log", "f"},
        {"srun -n $(nproc) sim 2>&1 | tee log &", ""},
        {"until [ -e \"$CLUSTRIX_STOP\" ]; do :; done", "p"},
        {"lmp -var stop $CLUSTRIX_STOP", ""},
        {"'unclosed \\", ""},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        char found[8];
        struct script script = script_read(examples[i].text, SIGUSR1);
        snprintf(found, sizeof found, "%s%s%s%s", script.traps ? "t" : "", script.waits ? "w" : "",
                 script.srun_foreground ? "f" : "", script.polls ? "p" : "");
        if (strcmp(found, examples[i].facts) != 0)
            fail_msg("%s: '%s', not '%s'", examples[i].text, found, examples[i].facts);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_topmost_process_that_takes_the_signal_gets_it),
        cmocka_unit_test(a_trap_gets_the_signal_only_where_it_would_run),
        cmocka_unit_test(term_never_goes_to_srun_or_a_wrapper),
        cmocka_unit_test(by_file_all_that_runs_below_the_shells_is_warned),
        cmocka_unit_test(a_target_overrides_the_rule),
        cmocka_unit_test(a_scripts_text_shows_its_traps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
