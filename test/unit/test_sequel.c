/* What a background subshell that is running `sleep 9` is still to write. */
#include "unit.h"

#include "base/buffer.h"
#include "core/shell/sequel.h"

#include <string.h>

static char *read_variable(const char *name)
{
    return strcmp(name, "OUT") == 0 ? "/out" : NULL;
}

static void it_is_what_follows_up_to_the_ampersand(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *paths; /* written, after a ? named, and after a ! run */
    } examples[] = {
        {"(sleep 9; echo 1 >$OUT/x) &", "/out/x "},
        {"sleep 9 && echo 1 >>\"${OUT}/x\" &", "/out/x "},
        {"(echo 1 >a; sleep 9) &\necho 1 >b", ""},
        {"while :; do date >>a; sleep 9; done &", "a "},
        {"while sleep 9; do date >&2; date 2>&1; done &", ""},
        {"d=$OUT/run\nx=$d/x\n{ sleep 9; cp a \"$x\"; } &", "/out/run/x "},
        {"(sleep 9; date | tee -a $OUT/$i.txt) &", "/out/* "},
        {"d=${OUT:-.}\n(sleep 9; date >\"$d/x\") &", "/out/x "},
        {"d=${d:-${OUT:?}/run}\n(sleep 9; date >$d/x) &", "/out/run/x "},
        {"(sleep 9; sim --to=$OUT/x) &", "?--to=/out/x "},
        {"(sleep 9; ls $OUT/x; cat $OUT/y) &", ""},
        {"put() { date >a; }\nlate() { sleep 9; put; }\nlate &\ndate >b", "a "},
        {"late() { sleep 9; }\n(late; date >a) &", "a "},
        {"x=$x/a\n(sleep 9; date >$x) &", "* "},
        {"date >a; sleep 9; date >b", "b "},
        {"(sleep 9; ./post; sh a; python3 b.py) &", "?a ?b.py !./post !a !b.py "},
        {"sleep 8; date >a", ""},
    };
    struct cx_list words = {0};
    cx_list_add(&words, "sleep");
    cx_list_add(&words, "9");
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct sequel sequel;
        struct cx_buffer paths = {0};
        struct syntax syntax;
        syntax_parse(&syntax, examples[i].script);
        sequel_read(&sequel, &syntax, (struct wanted){.words = &words}, read_variable);
        for (size_t k = 0; k < sequel.written.count; k++)
            cx_buffer_printf(&paths, "%s ", sequel.written.items[k]);
        for (size_t k = 0; k < sequel.named.count; k++)
            cx_buffer_printf(&paths, "?%s ", sequel.named.items[k]);
        for (size_t k = 0; k < sequel.run.count; k++)
            cx_buffer_printf(&paths, "!%s ", sequel.run.items[k]);
        assert_string_equal(cx_buffer_text(&paths), examples[i].paths);
        cx_buffer_free(&paths);
        sequel_free(&sequel);
        syntax_free(&syntax);
    }
    cx_list_free(&words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_is_what_follows_up_to_the_ampersand)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
