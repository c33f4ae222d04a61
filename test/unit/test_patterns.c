/* Where a script chooses the inputs of its work, and where it builds on what it has done. */
#include "unit.h"

#include "core/shell/feedback.h"
#include "core/shell/patterns.h"

static void a_pattern_that_may_look_for_a_save_is_left_alone(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        int line;
        const char *pattern; /* NULL: none */
    } rows[] = {
        {"cat *.txt >all.txt", 1, "*.txt"},
        {"a\nfor f in \"$d\"/*.dat; do\n./w $f\nrm *.tmp\ndone", 2, "*.dat"},
        {"for d in run?/; do (cd $d; ./w); done", 1, "*"},
        {"grep -h E *.out >all.out", 1, "*.out"},
        {"main() {\n./merge *.csv\n}\nmain", 2, "*.csv"},
        {"./merge */out.csv", 1, "*"},
        {"./merge a${name}_*.csv", 1, "a*.csv"},
        {"./merge *.{a,b}", 1, "*.*"},
        {"for f in *.dat; do awk '{print 2*$1}' $f >${f%.*}; done", 1, "*.dat"},
        {"for f in *.dat; do name=$f; ./w $name; mv $f done; done", 1, "*.dat"},
        {"for f in $pattern; do n=$((n + 1)); done", 1, "*"},
        {"files=(*.dat)\n./w ${files[$SLURM_ARRAY_TASK_ID]}", 1, "*"},
        {"f=$(ls *.dat | sed -n 3p)", 1, "*.dat"},
        {"n=$(ls *.dat | wc -l)", 1, "*.dat"},
        {"[ $(ls *.dat | wc -l) = 9 ] && exit", 1, NULL},
        {"for d in */; do for f in $d/*.dat; do ./w $f; done; done", 1, "*.dat"},
        {"a $?\n./merge *.csv", 0, "*.csv"},
        {"rm *.tmp\n./merge *.csv", 0, NULL},
        {"./merge *.csv\nb", 2, NULL},
        {"for c in save*; do last=$c; done", 1, NULL},
        {"saves=(save*)\n./w ${saves[-1]}", 1, NULL},
        {"last=$(./newest save*)", 1, NULL},
        {"if ./has_ended *.log; then exit; fi", 1, NULL},
        {"grep -q Done *.log && exit", 1, NULL},
        {"cp *.dat work/", 1, "*.dat"},
        {"cp *.dat $SCRATCH", 1, NULL},
        {"cp *.dat ../keep", 1, NULL},
        {"srun rsync *.dat $SCRATCH", 1, NULL},
        {"ls save* | tail -n 1", 1, NULL},
        {"for c in save*; do if gzip -t $c; then last=$c; fi; done", 1, NULL},
        {"for c in *.dat; do cp $c $SCRATCH; done", 1, NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct syntax script;
        struct patterns patterns;
        syntax_parse(&script, rows[i].script);
        bool has = patterns_find(&script, rows[i].line, &patterns) && !patterns.takes_saves;
        if (has != (rows[i].pattern != NULL) ||
            (has && !cx_list_has(&patterns.inputs, rows[i].pattern)))
            fail_msg("row %zu", i);
        syntax_free(&script);
        patterns_free(&patterns);
    }
}

static int find_command(const struct syntax *script, const char *name)
{
    int index = script->count - 1;
    while (index > 0 && strcmp(syntax_name(&script->nodes[index]), name) != 0)
        index--;
    assert_true(index > 0);
    return index;
}

static bool lists_inputs(const struct syntax *script)
{
    struct patterns patterns;
    bool lists = patterns_of_lister(script, find_command(script, "find"), &patterns);
    patterns_free(&patterns);
    return lists;
}

static bool edits_by_contents(const struct syntax *script)
{
    return feedback_edits(script, find_command(script, "sed"));
}

static bool has_counter(const struct syntax *script)
{
    return feedback_has_counter(script, "n.txt");
}

static bool counts_turns(const struct syntax *script)
{
    return feedback_counts_turns(script, script->nodes[find_command(script, "./w")].words.items[1]);
}

static bool sums_turns(const struct syntax *script)
{
    return feedback_sums_turns(script, 1);
}

static void what_a_rerun_would_change_is_told_from_what_it_is_meant_to(void **state)
{
    (void)state;
    static const struct {
        bool (*ask)(const struct syntax *);
        const char *script;
        bool answer;
    } rows[] = {
        {lists_inputs, "for f in $(find . -name '*.dat'); do ./w $f; done", true},
        {lists_inputs, "find in | sort | while read f; do ./w $f; done", true},
        {lists_inputs, "find in >list", true},
        {lists_inputs, "find in -exec ./w {} +", true},
        {lists_inputs, "find in", false},
        {lists_inputs, "last=$(find saves | sort | tail -n 1)", false},
        {lists_inputs, "for c in $(find saves); do last=$c; done", false},
        {lists_inputs, "if [ -n \"$(find saves)\" ]; then a; fi", false},
        {lists_inputs, "find . -name '*.tmp' | xargs rm", false},
        {lists_inputs, "cp $(find saves) $SCRATCH", false},
        {edits_by_contents, "a=$(head -n 1 q); sed -i /$a/d q", true},
        {edits_by_contents, "read -r a <$F; b=$((a + 1)); sed -i s/$a/${b}/ $F", true},
        {edits_by_contents, "sed -i \"s/x/$(wc -l <q)/\" q", true},
        {edits_by_contents, "a=$(head -n 1 save); sed -i s/x/$a/ q", false},
        {edits_by_contents, "a=$(cat q); sed -i s/x/$ab/ q", false},
        {edits_by_contents, "a=$(cat q); sed -i s/$a/${CLUSTRIX_RESUME:+on}/ q", false},
        {has_counter, "n=$(cat n.txt); echo $((n + 1)) >n.txt; ./w --seed=$n", true},
        {has_counter, "F=n.txt; n=$(cat $F); echo $((n + 1)) >$F; export SEED=$n", true},
        {has_counter, "read n <n.txt; ./w >out.$n", true},
        {has_counter, "F=n.txt; n=$(cat $F); echo $((n + 1)) >$F; ./w >run.$n.log", false},
        {has_counter, "n=$(cat n.txt); if [ $n -gt 0 ]; then mv out out.$n; fi", false},
        {has_counter, "n=$(cat n.txt); ((n > 9)) && exit; ./w $n", false},
        {counts_turns, "for f in *; do i=$((i + 1)); ./w $i; done", true},
        {counts_turns, "for f in *; do ((i++)); s=$((i * 7)); ./w --seed=${s}; done", true},
        {counts_turns, "for f in *; do let i=i+1; ./w $i; done", true},
        {counts_turns, "for f in *; do i=$((i + 1)); ./w $RANDOM; done", false},
        {counts_turns, "for f in *; do left=$((end + 9)); ./w $left; done", false},
        {sums_turns, "for f in *; do n=$((n + 1)); done\necho $n >report", true},
        {sums_turns, "for f in *; do ((n++)); done\nm=$((n * 2)); ./plot $m", true},
        {sums_turns, "for f in *; do n=$((n + 1)); done\necho $n; echo $n >run.log", false},
        {sums_turns, "for f in *; do ./w; done\nfor g in a; do ((n++)); done; ./w $n", false},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct syntax script;
        syntax_parse(&script, rows[i].script);
        if (rows[i].ask(&script) != rows[i].answer)
            fail_msg("row %zu", i);
        syntax_free(&script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_that_may_look_for_a_save_is_left_alone),
        cmocka_unit_test(what_a_rerun_would_change_is_told_from_what_it_is_meant_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
