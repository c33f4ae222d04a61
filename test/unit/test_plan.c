#include "unit.h"

#include "core/plan.h"
#include "format/spec.h"
#include "trees.h"

struct example {
    const char *tree;
    const char *duties; /* - none, A above, S signal, T trap, P poll, R srun, F follow */
};

static void check(const struct example *examples, size_t count, struct policy policy,
                  enum trap_fallback fallback)
{
    for (const struct example *example = examples; example && example < examples + count;
         example++) {
        struct tree_room room;
        enum duty duties[MAX_PROCESSES];
        char found[MAX_PROCESSES + 1] = "";
        struct tree tree = parse_tree(example->tree, &room);
        struct plan plan = plan_make(&tree, &policy, fallback, duties);
        for (int i = 0; i < tree.count; i++) {
            found[i] = "-ASTPRF"[duties[i]];
            plan.receivers -= strchr("STP", found[i]) != NULL;
            plan.sruns -= found[i] == 'R';
        }
        if (strcmp(found, example->duties) != 0 || plan.receivers != 0 || plan.sruns != 0)
            fail_msg("%s: %s, not %s", example->tree, found, example->duties);
    }
}

static void the_topmost_process_that_takes_the_signal_gets_it(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"sim:c", "S"},
        {"bash .sim:c", "AS"},
        {"bash .sim:b", "AS"},
        {"bash .sim", "--"},
        {"bash .:b", "--"}, /* exiting */
        {"bash .sim:c ..sim:c ..sleep", "AS--"},
        {"bash .sim:c .tee .bash ..sleep", "AS---"},
        {"bash .python3 ..bash ...sim:c ..sim:c", "AAASS"},
        {"bash:E .sim:c", "AS"},
        {"bash .runtime:G ..sim:c", "AAS"},
        {"bash .init:B ..sim:c", "AAS"},
        {"bash .sim:cB ..sim:c", "AS-"},
        {"bash .xargs:c ..sim:c", "AAS"},
        {"bash .make:c ..dd:c", "---"},
        {"bash .python3/torchrun:c ..python3/train.py:c", "AAS"},
        {"bash .orterun:c ..sim:c ..srun:b ...srun", "AASR-"},
        {"bash .clustrix ..sim:c", "AAS"},
        {"bash .python3:l", "AP"},
        {"sim:c bash .sim:c", "SAS"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = SIGUSR1}, FALLBACK_ALWAYS);
}

static void a_trap_gets_the_signal_only_where_it_would_run(void **state)
{
    (void)state;
    static const struct example eager[] = {
        {"bash:Utw .sim:c&", "TF"}, {"bash:Etw .sim:c&", "TF"},  {"bash:Uw .sim:c&", "TF"},
        {"bash:Utw .srun:b", "T-"}, {"bash:Utwf .srun:b", "AR"}, {"bash:Ew .sim:c&", "AS"},
        {"bash:Ut .sim:c", "AS"},   {"bash:Utw .sim:c", "AS"},   {"bash:tw .sim:c&", "AS"},
        {"bash:Ut .sleep", "T-"},   {"bash:Ut .step", "--"},     {"bash .bash:Ut .tee", "AT-"},
    };
    static const struct example patient[] = {{"bash:Ut .step", "T-"}, {"bash:E .step", "--"}};
    check(eager, CX_COUNT(eager), (struct policy){.signal = SIGUSR1}, FALLBACK_IF_SLEEPING);
    check(patient, CX_COUNT(patient), (struct policy){.signal = SIGUSR1}, FALLBACK_ALWAYS);
}

static void term_never_goes_to_srun_or_a_wrapper(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"bash .srun:c", "AR"},
        {"bash:E .timeout:c ..sim:c", "AAS"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = SIGTERM}, FALLBACK_ALWAYS);
}

static void by_file_all_that_runs_below_the_shells_is_warned(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"bash .lmp .tee", "AP-"},
        {"bash .lmp .awk:d .awk", "AP-P"},
        {"bash:Utw .bash ..lmp ...helper .srun", "AAP-R"},
        {"bash:p .sleep", "P-"},
        /* A driver leaves the polling to its program; workers of its own kind do not make it one.
         */
        {"bash .python3/run.py:d ..lmp", "AAP"},
        {"bash .python3/run.py:d ..bash ...lmp", "AAAP"},
        {"bash .python3/run.py:d ..sleep", "AP-"},
        {"bash .python3/run.py:d ..python3/run.py:d", "AP-"},
        {"bash .python3/polls.py ..lmp", "AP-"},
        {"bash .make ..lmp", "AAP"},
        {"bash .mpirun ..lmp ..lmp", "AAPP"},
    };
    check(examples, CX_COUNT(examples), (struct policy){.signal = CX_SIGNAL_FILE}, FALLBACK_ALWAYS);
}

static void known_programs_get_only_the_signal_that_they_save_on(void **state)
{
    (void)state;
    static const struct example usr1[] = {
        {"bash .R:c", "--"},          {"bash .julia:cb", "--"},
        {"bash .R:c ..sim:c", "AAS"}, {"bash .R:cl", "AP"},
        {"bash .node:c", "--"},       {"bash .gmx:c", "AS"},
        {"bash .gmx:b", "--"},        {"bash .mpirun:c ..gmx_mpi:c ..gmx_mpi:c", "AASS"},
    };
    static const struct example asked[] = {{"bash .R:c", "AS"}};
    check(usr1, CX_COUNT(usr1), (struct policy){.signal = SIGUSR1}, FALLBACK_ALWAYS);
    check(asked, CX_COUNT(asked), (struct policy){SIGUSR1, "R", 0}, FALLBACK_ALWAYS);
}

static void a_target_overrides_the_rule(void **state)
{
    (void)state;
    static const struct example named[] = {
        {"bash .driver:c ..node:c ...node:c", "AAS-"},
        {"bash .python3/node:G .sim:c", "AS-"},
        {"bash:Ut .node", "--"},
        {"bash .srun", "AR"},
    };
    static const struct example script[] = {{"bash:U .sim:c", "TF"}, {"bash .sim:c .srun", "---"}};
    check(named, CX_COUNT(named), (struct policy){SIGUSR1, "node", 0}, FALLBACK_ALWAYS);
    check(script, CX_COUNT(script), (struct policy){SIGUSR1, NULL, 100}, FALLBACK_ALWAYS);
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
        cmocka_unit_test(known_programs_get_only_the_signal_that_they_save_on),
        cmocka_unit_test(a_target_overrides_the_rule),
        cmocka_unit_test(a_scripts_text_shows_its_traps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
