/* Whether a command is the one that an earlier attempt has interrupted. */
#include "words.h"

#include "core/same_run.h"

static void arguments_may_differ_where_the_script_has_one_run(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *saved;
        const char *words;
        enum likeness wanted;
    } rows[] = {
        {"", "./w|1", "./w|1|--resume|/j/checkpoints/ckpt.1.r0", LIKE_RUN},
        {"", "./w|1|--init", "timeout|5|/a/w|1", LIKE_RUN},
        {"", "python3|./t.py|a", "./t.py|a", LIKE_RUN},
        {"", "make|-sf|./driver", "./driver", LIKE_RUN},
        {"", "w|1", "clustrix|stage|w|--|w|1", LIKE_RUN},
        {"chmod +x w; ./w", "./w", "chmod|+x|w", LIKE_NOTHING},
        {"w --port $RANDOM", "w|--port|1", "w|--port|2", LIKE_RUN},
        {"until w --try $n; do :; done", "w|--try|1", "w|--try|2", LIKE_RUN},
        {"if a; then w --old; else w --new; fi", "w|--new", "w|--old", LIKE_RUN},
        {"if a; then go; else start; fi", "start", "go", LIKE_ALTERNATIVE},
        {"if a; then exec w --old; fi; w --new", "w|--new", "w|--old", LIKE_RUN},
        {"if a; then w --old; exit $?; fi; w --new", "w|--new", "w|--old", LIKE_RUN},
        {"a && exec w --old; w --new", "w|--new", "w|--old", LIKE_RUN},
        {"if a; then w 1; b || exit; fi; w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"(exec w 1); w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"x=$(exec w 1); w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"exec w 1 & w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"w 1; w 2; exit", "w|1", "w|2", LIKE_PROGRAM},
        {"w 1; w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"w 1 && w 2", "w|1", "w|2", LIKE_PROGRAM},
        {"if w 1; then w 2; fi", "w|1", "w|2", LIKE_PROGRAM},
        {"for k in 1 2; do w $k; done", "w|1", "w|2", LIKE_PROGRAM},
        {"f() { w $1; }; f 1; f 2", "w|1", "w|2", LIKE_PROGRAM},
        {"exec w \"$@\"", "w|1", "w|2", LIKE_PROGRAM},
        {"a; b", "a", "b", LIKE_NOTHING},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct syntax script;
        struct cx_list saved = words_of(rows[i].saved);
        struct cx_list words = words_of(rows[i].words);
        syntax_parse(&script, rows[i].script);
        if (run_likeness(&saved, &words, &script) != rows[i].wanted)
            fail_msg("row %zu", i);
        syntax_free(&script);
        cx_list_free(&saved);
        cx_list_free(&words);
    }
}

static void twins_are_earlier_runs_of_the_program_outside_stages(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        int twins; /* of its last command */
    } rows[] = {
        {"[ -s a ] || w 1 >a; A=1 w 2", 1},
        {"python3 w.py 1; python3 v.py; python3 w.py 2", 1},
        {"if a; then w 1; else w 2; fi", 0},
        {"clustrix stage a -- w 1; cc -o w w.c; w 2", 0},
        {"srun a; srun b", 0},
    };
    for (size_t i = 0; i < CX_COUNT(rows); i++) {
        struct syntax script;
        syntax_parse(&script, rows[i].script);
        if (run_count_twins(&script, script.count - 1) != rows[i].twins)
            fail_msg("row %zu", i);
        syntax_free(&script);
    }
}

static void a_line_for_the_script_is_quoted_and_has_no_path_of_an_attempt(void **state)
{
    (void)state;
    struct cx_buffer line = {0};
    struct cx_list words = words_of("python3|fit.py|a b|--to=/j/checkpoints/ckpt.1.r1|"
                                    "--resume|/j/checkpoints/ckpt.1.r0");
    run_put_stage(&line, &words, 2);
    assert_string_equal(line.data, "clustrix stage fit-2 -- python3 fit.py 'a b' "
                                   "--to=\"$CLUSTRIX_CHECKPOINT\" "
                                   "${CLUSTRIX_RESUME:+--resume \"$CLUSTRIX_RESUME\"}");
    cx_buffer_free(&line);
    cx_list_free(&words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_may_differ_where_the_script_has_one_run),
        cmocka_unit_test(twins_are_earlier_runs_of_the_program_outside_stages),
        cmocka_unit_test(a_line_for_the_script_is_quoted_and_has_no_path_of_an_attempt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
