/* Which of a script's patterns choose the inputs of its work. */
#include "unit.h"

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
        {"for d in */; do for f in $d/*.dat; do ./w $f; done; done", 1, "*.dat"},
        {"a $?\n./merge *.csv", 0, "*.csv"},
        {"rm *.tmp\n./merge *.csv", 0, NULL},
        {"./merge *.csv\nb", 2, NULL},
        {"for c in save*; do last=$c; done", 1, NULL},
        {"saves=(save*)\n./w ${saves[-1]}", 1, NULL},
        {"last=$(./newest save*)", 1, NULL},
        {"if ./has_ended *.log; then exit; fi", 1, NULL},
        {"grep -q Done *.log && exit", 1, NULL},
        {"cp *.dat $SCRATCH", 1, NULL},
        {"srun rsync *.dat $SCRATCH", 1, NULL},
        {"ls save* | tail -n 1", 1, NULL},
        {"for c in save*; do if gzip -t $c; then last=$c; fi; done", 1, NULL},
        {"for c in *.dat; do cp $c $SCRATCH; done", 1, NULL},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct syntax script;
        struct patterns patterns;
        syntax_parse(&script, rows[i].script);
        bool has = patterns_find(&script, rows[i].line, &patterns);
        if (has != (rows[i].pattern != NULL) ||
            (has && !cx_list_has(&patterns.inputs, rows[i].pattern)))
            fail_msg("row %zu", i);
        syntax_free(&script);
        patterns_free(&patterns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_that_may_look_for_a_save_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
