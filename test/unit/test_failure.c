/* Scripts in which one command has failed, and whether that is the job's failure. Each is tried as
 * bash reports it, with its frames, and as dash does, without. */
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
    int line; /* that the failure names, where the row checks it */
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

static void an_operator_or_a_condition_handles_a_failure(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "sim || true"},
        {.script = "sim || :\npost"},
        {.script = "sim ||\n  echo failed\npost"},
        {.script = "sim || exit 1\npost"},
        {.script = "sim || { echo no >&2; exit 3; }\npost"},
        {.script = "sim && post\necho end"},
        {.script = "pre && sim || true"},
        {.script = "pre && sim && post"},
        {.script = "sim > log 2>&1 || true"},
        {.script = "X=1 sim || true"},
        {.script = "time sim || true"},
        {.script = "! sim\npost"},
        {.script = "if sim; then a; fi"},
        {.script = "if ! sim; then a; fi"},
        {.script = "if a; then b\nelif sim; then c; fi", .frames = "2"},
        {.script = "if a && sim; then b; fi"},
        {.script = "until sim; do sleep 1; done"},
        {.script = "while sim; do :; done"},
        {.script = "while ! sim; do :; done"},
        {.script = "for i in 1 2 3; do sim && break; done"},
        {.script = "{ pre; sim; } || true"},
        {.script = "(cd d; sim) || true"},
        {.script = "(sim; post) || true"},
        {.script = "sim \\\n  -n 3 \\\n  || true", .words = "sim -n 3"},
        {.script = "(sim || exit 1; post) || true"},
        {.script = "(sim || exit 0; post)\nend"},
        {.script = "sim || exit 85"},
        {.script = "for i in 0; do sim $i; done; for i in 1; do sim $i || :; done",
         .words = "sim 1"},
        {.script = "head <(sim)\npost"},
        {.script = "pre\nsim", .frames = "2", EXIT(85)},
        {.script = "A=a; B=b\nsim $A\nuntil sim \"$B\"; do :; done",
         .frames = "3",
         .words = "sim b"},
        {.script = "sim || rc=$?\npost"},
    };
    static const struct example unhandled[] = {
        {.script = "sim\npost", .line = 1},
        {.script = "#!/bin/sh\n# sim || true\n\nsim\npost", .frames = "4", .line = 4},
        {.script = "(sim || exit 1; post)\nend"},
        {.script = "{ sim || exit 1; post; } | tee log"},
        {.script = "(sim || { echo no; exit 1; }) &\nwait"},
        {.script = "sim\npost", EXIT(85)},
        {.script = "A=a; B=b\nsim $A || true\nsim \"${B}\"\npost",
         .frames = "3",
         .words = "sim b",
         .line = 3},
        {.script = "sim; true"},
        {.script = "pre && sim\npost"},
        {.script = "pre || sim\npost"},
        {.script = "cd d && sim\npost"},
        {.script = "sim # || true\npost"},
        {.script = "sim \"||\"\npost", .words = "sim ||"},
        {.script = "sim\npost || true"},
        {.script = "if a; then sim; fi\npost"},
        {.script = "if a; then b; else sim; fi\npost"},
        {.script = "while a; do sim; done\npost"},
        {.script = "for i in 1 2; do\n  sim $i\ndone", .frames = "2", .words = "sim 1", .line = 2},
        {.script = "for ((i = 0; i < 2; i++)); do sim; done"},
        {.script = "(sim; post) || exit 1"},
        {.script = "{ sim; post; } && echo ok"},
        {.script = "set +e\nsim\npost", .frames = "2"},
        {.script = "sim a || true\nsim b\npost", .frames = "2", .words = "sim b", .line = 2},
        {.script = "sim || true\nsim\npost", .frames = "2", .needs_frames = true},
        {.script = "sim || true\nsim\npost", .frames = "2", .run = 2, .line = 2},
        {.script = "if a; then sim || true; else\nsim; fi\npost",
         .frames = "2",
         .needs_frames = true},
    };
    assert_table(handled, unhandled);
}

static void a_test_of_the_status_handles_it_and_printing_does_not(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "sim\nif [ $? -ne 0 ]; then a; fi"},
        {.script = "sim\n[ \"$?\" = 0 ] || a"},
        {.script = "sim; test $? -eq 0 && a"},
        {.script = "sim\n\n# why\n[[ $? -ne 0 ]] && a"},
        {.script = "sim\nif (( $? )); then a; fi"},
        {.script = "sim\ncase $? in 0) a;; *) b;; esac"},
        {.script = "sim\nrc=$?\necho $rc\nif [ $rc -ne 0 ]; then a; fi"},
        {.script = "sim\nrc=$?\n(( rc == 0 )) || a"},
        {.script = "sim\nrc=${?}\ncode=$rc\n[ \"${code}\" = 0 ] || a"},
        {.script = "sim\nexport RC=$?\n[ $RC = 0 ] || a"},
        {.script = "check() { if [ $1 -ne 0 ]; then a; fi; }\nsim\ncheck $?", .frames = "2"},
        {.script = "check() { local rc=$2; ((rc)) && a; }\nsim\ncheck x $?", .frames = "2"},
        {.script = "sim\nrc=$?\n[[ rc -ne 0 ]] && a"},
        {.script = "check() { [ $? -eq 0 ] || a; }\nsim\ncheck", .frames = "2"},
        {.script = "rc=1\nwhile [ $rc -ne 0 ]; do\n sim\n rc=$?\ndone", .frames = "3"},
        {.script = "sim\nif ($? != 0) echo no\npost"},
        {.script = "sim\nset rc = $status\nif ($rc) then\na\nendif"},
        {.script = "sim\na=$?\nfor r in $a $b; do [ $r = 0 ] || a; done"},
        {.script = "rc=$(sim >log; echo $?)\n[ $rc = 0 ] || a"},
        {.script = "sim\nfrom_elsewhere $? sim"},
        {.script = ". ./lib.sh\nsim\ncheck",
         .frames = "2",
         .library = "check() { [ $? = 0 ] || a; }"},
        {.script = ". ./lib.sh\nf\n[ $rc = 0 ] || a",
         .frames = "+1:f 2",
         .library = "f() { sim; rc=$?; }"},
        {.script = "sim\nwhile [ $? -ne 0 ]; do sim; done"},
        {.script = "sim\nfails=$((fails + $?))\n[ $fails = 0 ] || a"},
        {.script = "sim\ncodes+=($?)\n[ \"${codes[0]}\" = 0 ] || a"},
        {.script = "if a; then sim; else b; fi\n[ $? = 0 ] || c"},
        {.script = "sim\nrc=$? end=$SECONDS\n[ $rc = 0 ] || a"},
        {.script = "sim\n[ $? -le 1 ] || exit\n", .frames = "1"},
    };
    static const struct example unhandled[] = {
        {.script = "sim\necho \"exit status $?\"\npost"},
        {.script = "sim\nprintf \"%d\" $? > rc.txt"},
        {.script = "sim\nrc=$?\necho $rc\npost"},
        {.script = "if ($a) echo no\nsim\npost", .frames = "2"},
        {.script = "sim\nrc=$?\npost"},
        {.script = "sim\necho done\n[ $? = 0 ] || a"},
        {.script = "sim\nrc=$?\npost\nrc=$?\n[ $rc = 0 ] || a"},
        {.script = "sim\nrc=$?\n[ $src = 0 ] || a"},
        {.script = "sim\n[ -f out ] && post"},
        {.frames = "2", .script = "status=new\nsim\n[ \"$status\" = new ] && post"},
        {.script = "sim\nrc=$?\n[ -f rc.txt ] && post"},
        {.script = "sim\nstatus=$?\necho $status\nif [ -d status ]; then a; fi"},
        {.script = "log() { echo \"$1\"; }\nsim\nlog $?", .frames = "2"},
        {.script = "log() { [ -n \"$QUIET\" ] || echo \"$1\"; }\nsim\nlog \"ended with $?\"",

         .frames = "2"},
        {.script = "sim\nrc=$?\npost\nexit $rc"},
    };
    assert_table(handled, unhandled);
}

static void a_pipeline_hides_a_failure_unless_it_is_looked_for(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "pre | sim || true"},
        {.script = "set -o pipefail\nsim | tee log || true", .frames = "2"},
        {.script = "set -euo pipefail\nif sim | tee log; then a; fi", .frames = "2"},
        {.script = "sim | tee log || true"},
        {.script = "sim | tee log\n[ ${PIPESTATUS[0]} -eq 0 ] || a"},
        {.script = "sim |& tee log\nrc=${PIPESTATUS[0]}\n[ $rc = 0 ] || a"},
        {.script = "sim | tee log\ncodes=(\"${PIPESTATUS[@]}\")\n(( codes[0] == 0 )) || a"},
        {.script = "sim | head -1"},
        {.script = "sim | grep -q x"},
        {.script = "sim | cat", .status = SIGPIPE},
        {.script = "if sim | grep x; then a; fi"},
        {.script = "{ sim || true; } | tee log"},
    };
    static const struct example unhandled[] = {
        {.script = "sim | tee log\npost"},
        {.script = "pre | sim\npost"},
        {.script = "sim 2>&1 |\n  tee log"},
        {.script = "sim | tee log || exit 1\npost"},
        {.script = "if sim | tee log; then a; fi"},
        {.script = "if ! sim | tee log; then a; fi"},
        {.script = "sim | tee log || bad=1\npost"},
        {.script = "sim | head -100", EXIT(3)},
        {.script = "sim | tee log && post"},
        {.script = "sim | tee log\n[ $? = 0 ] || a"},
        {.script = "sim | tee log\necho ${PIPESTATUS[0]}"},
        {.script = "set -o pipefail\nsim | tee log\npost", .frames = "2"},
        {.script = "set +o pipefail\nsim | tee log || exit 1\npost", .frames = "2"},
        {.script = "sim | head -1", .status = SIGSEGV},
        {.script = "sim | grep -v --line-buffered DEBUG > log\npost"},
        {.script = "sim | grep --color=never loss\npost"},
        {.script = "sim | while read -r x; do a; done"},
    };
    assert_table(handled, unhandled);
}

static void a_function_is_judged_where_it_is_called(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "f() { sim; }\nf || true", .frames = "1:f 2"},
        {.script = "function f {\n sim\n}\nif f; then a; fi", .frames = "2:f 4"},
        {.script = "f() { sim || return 1; post; }\nf || a", .frames = "1:f 2"},
        {.script = "f() { sim || return 0; post; }\nf\npost", .frames = "1:f 2"},
        {.script = "f() { sim || exit 1; post; }\nf\npost", .frames = "1:f 2"},
        {.script = "warn() { echo; return 1; }\nsim || warn\npost", .frames = "2"},
        {.script = "f() { sim; return $?; }\nf || a", .frames = "1:f 2"},
        {.script = "f() { sim; return; }\nif f; then a; fi", .frames = "1:f 2"},
        {.script = "f() { sim; local rc=$?; tidy; return $rc; }\nf && a", .frames = "1:f 2"},
        {.script = "f() { sim; }\ng() { f; }\ng || true", .frames = "1:f 2:g 3"},
        {.script = "f() { sim; }\nf\n[ $? = 0 ] || a", .frames = "1:f 2"},
        {.script = "main() { sim; post; }\nmain || true", .frames = "1:main 2"},
        {.script = "ready() { sim; test -f x; }\nif ready; then a; fi", .frames = "1:ready 2"},
        {.script = "retry() { until \"$@\"; do sleep 1; done; }\nretry sim", .frames = "1:retry 2"},
        {.script = "try() { \"$@\" || true; }\ntry sim", .frames = "1:try 2"},
        {.script = "run() { echo \"$*\"; \"$@\"; }\nrun sim || true\nrun post",
         .frames = "1:run 2"},
        {.script = "f() { sim; }\nf || true\nf", .frames = "1:f 2"},
        {.script = "f() { $SIM -n 3; }\nf || true", .frames = "1:f 2", .words = "sim -n 3"},
        {.script = "$PROGRAM -n 3 || true", .words = "sim -n 3"},
        {.script = "\"$bin/sim\" || true", .words = "/opt/sim"},
    };
    static const struct example unhandled[] = {
        {.script = "f() { sim; }\nf\npost", .frames = "1:f 2", .line = 1},
        {.script = "f() {\n sim\n post\n}\nf || exit 1", .frames = "2:f 5", .line = 2},
        {.script = "f() { sim || return 1; post; }\nf\nend", .frames = "1:f 2"},
        {.script = "die() { echo; exit 1; }\nf() { sim || die; }\nf &\nwait", .frames = "2:f 3"},
        {.script = "f() { sim; return 0; }\nf || exit 1", .frames = "1:f 2"},
        {.script = "f() { sim; }\ng() { f; }\ng\npost", .frames = "1:f 2:g 3"},
        {.script = "run() { \"$@\"; }\nrun pre || true\nrun sim\npost", .frames = "1:run 3"},
        {.script = "f() { sim; }\nf || true\nf\npost", .frames = "1:f 3", .needs_frames = true},
        {.script = "main() { sim; post; }\nmain \"$@\"", .frames = "1:main 2"},
        {.script = "$PROGRAM -n 3\npost", .words = "sim -n 3"},
        {.script = "cmd=(sim -n 3)\n\"${cmd[@]}\"\npost",
         .frames = "2",
         .words = "sim -n 3",
         .line = 2},
        {.script = "try() { \"$@\" || true; }\ntry pre\nsim\npost", .frames = "3", .line = 3},
    };
    assert_table(handled, unhandled);
}

static void commands_are_found_in_text_and_substitutions(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "eval \"sim || true\""},
        {.script = "eval sim || true"},
        {.script = "cmd=\"sim -n 3\"\neval \"$cmd\" || true", .frames = "2", .words = "sim -n 3"},
        {.script = "a=($(sim)) || true"},
        {.script = "trap 'sim || true' EXIT\npost", .frames = "1"},
        {.script = "x=$(sim) || true"},
        {.script = "x=$(sim || true)"},
        {.script = "x=`sim` || x=0"},
        {.script = "if x=$(sim); then a; fi"},
        {.script = "x=\"$(sim)\"\n[ $? = 0 ] || a"},
        {.script = "if [ \"$(sim)\" = ok ]; then a; fi"},
        {.script = "sim <<END || true\nx\nEND\npost"},
        {.script = "sim <<END\nx\nEND\n[ $? = 0 ] || a"},
        {.script = "cat <<'END'\nit's\nsim\nEND\nsim || true", .frames = "5"},
        {.script = "cat <<-END\n\tsim\n\tEND\nsim <<< \"$x\" || true", .frames = "4"},
        {.script = "case $x in\n a|b) sim || true ;;\n *) post ;;\nesac", .frames = "2"},
        {.script = "case $x in (a) sim;; esac || true"},
        {.script = "a=(x \"y z\" ')')\nsim || true", .frames = "2"},
        {.script = "a=(sim -n 3)\n\"${a[@]}\" || true", .frames = "2", .words = "sim -n 3"},
        {.script = "echo \"${x:-\"}\"}\" ${#x} $#\nsim || true", .frames = "2"},
        {.script = "a=(\n x # it's (one\n)\nsim || true", .frames = "4"},
    };
    static const struct example unhandled[] = {
        {.script = "eval sim\npost"},
        {.script = "cmd=\"sim -n 3\"\neval \"$cmd\"\npost",
         .frames = "2",
         .words = "sim -n 3",
         .line = 2},
        {.script = "trap 'sim' EXIT\npost"},
        {.script = "trap 'echo failed' ERR\nsim\npost", .frames = "2"},
        {.script = "x=$(sim)\npost"},
        {.script = "x=`sim`\npost"},
        {.script = "echo \"$(sim)\" > out || exit 1"},
        {.script = "export x=$(sim)\n[ $? = 0 ] || a"},
        {.script = "post <(sim)"},
        {.script = "a=($(sim))\npost"},
        {.script = "echo ${x:-$(sim)}\npost"},
        {.script = "cat <<END\n$(sim)\nEND\npost"},
        {.script = "cat <<END\nsim || true\nEND\nsim\npost", .frames = "4", .line = 4},
        {.script = "sim <<END\nif [ $? = 0 ]\nEND\npost"},
        {.script = "case $x in\n a) sim ;;\n *) [ $? = 0 ] ;;\nesac", .frames = "2", .line = 2},
        {.script = "echo \"sim || true\"\nsim\npost", .frames = "2", .line = 2},
    };
    assert_table(handled, unhandled);
}

static void a_background_failure_needs_a_wait_that_is_tested(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "sim &\nwait $! || true"},
        {.script = "sim & pid=$!\nif ! wait $pid; then a; fi"},
        {.script = "sim &\npids+=($!)\nfor p in \"${pids[@]}\"; do wait $p || bad=1; done"},
        {.script = "sim &\nwait -n\n[ $? = 0 ] || a"},
        {.script = "sim & p=$!\npre & q=$!\nwait $q\nwait $p || exit 1\npost"},
        {.script = "while :; do sim; sleep 5; done &\npost"},
        {.script = "timeout 9 sim &\npost", .words = "timeout 9 sim", EXIT(124)},
        {.script = "sim || true &\nwait"},
        {.script = "(sim || true) &\nwait"},
        {.script = "sim &\nwait || true"},
        {.script = "f() { sim; }\nf &\nwait $! || a", .frames = "1:f 2"},
        {.script = "sim &\npost\nkill $!", .status = SIGTERM, .killed = true},
        {.script = "sim &\npost\nkill %1", EXIT(143)},
        {.script = "sim &\npost\npkill -9 sim", .status = SIGKILL},
    };
    static const struct example unhandled[] = {
        {.script = "sim &\nwait\npost"},
        {.script = "sim &\nwait $!\npost"},
        {.script = "pre & m=$!\nsim &\nwait $!\nkill $m; wait $m || true", .frames = "2"},
        {.script = "sim &\nwait\npre & p=$!\nwait $p || exit 1"},
        {.script = "sim & all+=($!)\nwait \"${all[@]}\" || exit 1"},
        {.script = "while read -r x; do sim; done &\nwait"},
        {.script = "sim &\npost"},
        {.script = "sim &\nwait || exit 1"},
        {.script = "sim &\n[ $? = 0 ] || a\nwait"},
        {.script = "sim &\nwait $!\necho $?"},
        {.script = "for i in 1 2; do sim & done\nwait"},
        {.script = "(sim; post) &\nwait $! || exit 1"},
        {.script = "sim &\nwait", .status = SIGKILL},
        {.script = "sim &\nwait", .status = SIGSEGV},
        {.script = "monitor & m=$!\nsim &\nwait $!\nkill $m",

         .frames = "2",
         .status = SIGKILL},
        {.script = "pre & p=$!\nwait $p || true\nsim &\nwait\npost",

         .frames = "3"},
    };
    assert_table(handled, unhandled);
}

static void a_failure_is_followed_through_shells_and_sourced_files(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "bash -c \"sim || true\"", .shell = "bash,-c,sim || true"},
        {.script = "bash -c 'pre; sim' || true", .shell = "bash,-c,pre; sim"},
        {.script = "bash <<END\nsim || true\npost\nEND\nend", .shell = "bash,"},
        {.script = "bash <<END || true\nsim\npost\nEND\nend", .shell = "bash,"},
        {.script = "bash <<END\nsim\n[ \\$? = 0 ] || a\nEND\nend", .shell = "bash,"},
        {.script = "cat list | bash", .shell = "bash,"},
        {.script = "bash -ec 'sim; post' || a", .shell = "bash,-ec,sim; post"},
        {.script = "bash ./lib.sh || true",
         .shell = "bash,./lib.sh",
         .shell_frames = "+1",
         .library = "sim\npost"},
        {.script = "if bash ./lib.sh; then a; fi",
         .shell = "bash,./lib.sh",
         .shell_frames = "+2",
         .library = "set -e\nsim\npost"},
        {.script = "bash ./lib.sh\npost",
         .shell = "bash,./lib.sh",
         .shell_frames = "+1",
         .library = "sim || true"},
        {.script = ". ./lib.sh\npost", .frames = "+1:source 1", .library = "sim || true"},
        {.script = "source ./lib.sh || true",
         .needs_frames = true,
         .frames = "+1:source 1",
         .library = "sim"},
        {.script = ". ./lib.sh\nf || true", .frames = "+1:f 2", .library = "f() { sim; }"},
        {.script = ". \"$HOME/lib.sh\"\nf", .frames = "+1:f 2", .library = "f() { sim || true; }"},
        {.script = "d=/opt\n. $d/lib.sh\nf\npost",
         .frames = "+1:f 3",
         .library = "f() { if sim; then a; fi; }"},
    };
    static const struct example unhandled[] = {
        {.script = "bash -c 'sim; post'\npost", .shell = "bash,-c,sim; post", .line = 1},
        {.script = "bash -c 'sim; post' || exit 1", .shell = "bash,-c,sim; post"},
        {.script = "pre\nbash ./lib.sh\npost",
         .frames = "2",
         .shell = "bash,./lib.sh",
         .shell_frames = "+1",
         .library = "sim\npost",
         .line = 2},
        {.script = "bash ./lib.sh && post",
         .shell = "bash,./lib.sh",
         .shell_frames = "+1",
         .library = "sim\necho done"},
        {.script = "bash <<END\npre\nsim\npost\nEND\nend", .shell = "bash,", .line = 3},
        {.script = "timeout 9 bash ./lib.sh\npost",
         .shell = "timeout,9,bash,./lib.sh",
         .shell_frames = "+1",
         .library = "sim\npost"},
        {.script = "srun bash -c 'sim; post'", .shell = "srun,bash,-c,sim; post"},
        {.script = ". ./lib.sh\npost", .frames = "+1:source 1", .library = "sim"},
        {.script = ". ./lib.sh\nf\npost", .frames = "+1:f 2", .library = "f() { sim; }", .line = 2},
    };
    assert_table(handled, unhandled);
}

static void only_real_work_counts(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "sim\npost", .ms = 20},
        {.script = "grep x big\npost", .words = "grep x big"},
        {.script = "/usr/bin/diff a b\npost", .words = "/usr/bin/diff a b"},
        {.script = "nvidia-smi\npost", .words = "nvidia-smi"},
        {.script = "timeout 5 tail -f log\npost", .words = "timeout 5 tail -f log", EXIT(124)},
        {.script = "timeout -s INT 5 tail -f log\npost",
         .words = "timeout -s INT 5 tail -f log",
         EXIT(124)},
        {.script = "env LC_ALL=C grep x big\npost", .words = "env LC_ALL=C grep x big"},
        {.script = "python3 -c \"import_x\"\npost", .words = "python3 -c import_x", .ms = 50},
        {.script = "python3 -m pip show x\npost", .words = "python3 -m pip show x", .ms = 300},
        {.script = "python3 -m pip show x\npost", .words = "python3 -m pip show x"},
        {.script = "module() { sim; }\nmodule load x\npost", .frames = "1:module 2"},
    };
    static const struct example unhandled[] = {
        {.script = "sim\npost", .ms = 1000},
        {.script = "sim\npost", .ms = 5, .status = SIGSEGV},
        {.script = "sim\npost", .ms = 5, .status = SIGKILL},
        {.script = "sim\npost", .ms = 5, EXIT(134)},
        {.script = "srun sim\npost", .words = "srun sim", .ms = 5},
        {.script = "mpirun sim\npost", .words = "mpirun sim", .ms = 5},
        {.script = "clustrix stage a sim\npost", .words = "clustrix stage a sim", .ms = 5},
        {.script = "python3 -u a.py\npost", .words = "python3 -u a.py", .ms = 5},
        {.script = "python3 -m train\npost", .words = "python3 -m train", .ms = 5},
        {.script = "./a.py\npost", .words = "./a.py", .ms = 5},
        {.script = "Rscript a.R\npost", .words = "Rscript a.R", .ms = 5},
        {.script = "julia -t 4 a.jl\npost", .words = "julia -t 4 a.jl", .ms = 5},
        {.script = "timeout 1h sim\npost", .words = "timeout 1h sim", EXIT(124)},
        {.script = "nice -n 5 srun sim\npost", .words = "nice -n 5 srun sim", .ms = 5},
        {.script = "python3 train\npost", .words = "python3 train", .ms = 5},
        {.script = "gmx mdrun\npost", .words = "gmx mdrun", .ms = 5},
        {.script = "xargs sim\npost", .words = "xargs sim", .ms = 5, EXIT(125)},
        {.script = "rsync -a a b\npost", .words = "rsync -a a b"},
    };
    assert_table(handled, unhandled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operator_or_a_condition_handles_a_failure),
        cmocka_unit_test(a_test_of_the_status_handles_it_and_printing_does_not),
        cmocka_unit_test(a_pipeline_hides_a_failure_unless_it_is_looked_for),
        cmocka_unit_test(a_function_is_judged_where_it_is_called),
        cmocka_unit_test(commands_are_found_in_text_and_substitutions),
        cmocka_unit_test(a_background_failure_needs_a_wait_that_is_tested),
        cmocka_unit_test(a_failure_is_followed_through_shells_and_sourced_files),
        cmocka_unit_test(only_real_work_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
