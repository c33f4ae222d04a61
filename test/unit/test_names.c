/* The names that a script makes anew in each attempt, and the parts that it joins. */
#include "unit.h"

#include "core/shell/joins.h"
#include "core/shell/names.h"

static void twins_differ_in_what_changes(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *one;
        const char *other;
        bool are_twins;
    } rows[] = {
        {"seq 5 >in.$$", "in.98", "in.1024", true},
        {"seq 5 >in.$$", "in.98", "in.98", false},
        {"seq 5 >in.$$", "in.98", "in.a", false},
        {"seq 5 >in.$$", "main.98", "main.99", false},
        {"seq 5 >in.$i; echo $$", "in.1", "in.2", false},
        {"seq 5 >\"r$i.${BASHPID}.dat\"", "r1.200.dat", "r1.300.dat", true},
        {"seq 5 >\"r$i.${BASHPID}.dat\"", "r1.200.dat", "r2.300.dat", false},
        {"id=$$; tag=\"$id\"\nmkdir run$tag", "./run77/a", "./run78/a", true},
        {"pid=$$; id=3; mkdir run$id", "run77", "run78", false},
        {"seq 5 >$name.$$", "in.100", "in.200", true},
        {"seq 5 >$name.$$", "in.1", "in.2", false},
        {"f=$(mktemp in.XXXXXX.txt)", "in.a8Zk2q.txt", "in.Qq01bb.txt", true},
        {"f=`mktemp -p .`", "tmp.a8Zk2qRRRR", "tmp.Qq01bbRRRR", true},
        {"sed s/XXX/1/ in.XXX", "in.abc", "in.def", false},
        {"srun bash -c 'prep >part.$(hostname -s)'", "part.gpu-9", "part.cpu-10", true},
        {"prep >$(hostname).$$.dat", "n1.700.dat", "n2.900.dat", true},
        {"prep >in_$$-$HOSTNAME", "in_700-n1", "in_900-n2", true},
        {"prep >$(hostname).$$.dat", "a.1.dat", "b.2.dat", false},
        {"prep >$out.$HOSTNAME", "in.abc", "in.def", false},
        {"prep >in-$(uuidgen).csv", "in-0a-1b.csv", "in-2c-3d.csv", true},
        {"seq 5 >$name.$$", "in.100", "in.300", false},
        {"python3 -c 'open(f\"in_{os.getpid()}\", \"w\")'", "in_100", "in_200", true},
        {"a=$b; b=$a; echo in.$a ${", "in.100", "in.200", false},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (names_are_twins(rows[i].script, rows[i].one, rows[i].other, (struct pids){150, 250}) !=
            rows[i].are_twins)
            fail_msg("row %zu", i);
}

static void a_name_is_followed_through_variables(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *name;
        const char *left_node;
        struct name_uses uses;
    } rows[] = {
        {"export LOG=o.$$.log; ./sim", "o.7.log", NULL, {false, false}},
        {"export LOG=o.$$.log; ./sim; rm -f \"$LOG\"", "o.7.log", NULL, {false, false}},
        {"export LOG=o.$$.log; ./sim\n# see $LOG", "o.7.log", NULL, {false, false}},
        {"export LOG=o.$$.log; ./sim; grep E ${LOG}", "o.7.log", NULL, {true, false}},
        {"export LOG=o.$$.log; ./sim; grep E $LOG", "o.log", NULL, {false, false}},
        {"L=$PWD/gpu.$$; smi > \"$L\" & ./sim; wc <$L", "gpu.7", NULL, {true, true}},
        {"mpirun bash -c './sim >o.$$ 2>&1'; cat o.*", "o.7", NULL, {false, true}},
        {"mpirun bash -c './sim | tee o.$$'", "o.7", NULL, {false, true}},
        {"export F=$(mktemp -p . o.XXXX); ./sim", "o.ab12", NULL, {false, false}},
        {"export F=$(mktemp); ./sim; cp $F a", "tmp.ab12", NULL, {true, false}},
        {"cat >in <<E\nlog = o.$$\nE\n./sim in", "o.7", NULL, {true, false}},
        {"cp $name.$$ a", "frame.1000", NULL, {false, false}},
        {"export F=o.$HOSTNAME; ./sim; cat $F", "o.n1", NULL, {false, false}},
        {"export F=o.$HOSTNAME; ./sim; cat $F", "o.n1", "n1", {true, false}},
        {"export F=o.$HOSTNAME; ./sim; cat $F", "o.n12", "n1", {false, false}},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct name_uses uses = names_find_uses(rows[i].script, rows[i].name, rows[i].left_node);
        if (uses.is_read != rows[i].uses.is_read || uses.is_printed != rows[i].uses.is_printed)
            fail_msg("row %zu: read %d, printed %d", i, uses.is_read, uses.is_printed);
    }
}

static void only_parts_that_are_read_later_count_as_joined(void **state)
{
    (void)state;
    static const struct {
        const char *script;
        const char *target;
        bool appends;
        bool is_joined;
    } rows[] = {
        {"mv out p.$n\n./sim\ncat p.* >all", "/d/p.1", false, true},
        {"mv out p.$n\n./sim\nrm p.*", "/d/p.1", false, false},
        {"mv out p.$n\n./sim\ntar czf all.tgz p.*", "/d/p.1", false, false},
        {"mv out p.$n\n./sim p.*", "/d/p.1", false, false},
        {"mv out p.$n\n./sim\nwc -l *", "/d/p.1", false, false},
        {"mv out $d\n./sim\ngrep E run*/out", "/d/run2/out", false, true},
        {"mv out $d\n./sim\ngrep E run$i/out", "/d/run2/out", false, true},
        {"mv out $d\n./sim\ngrep E other*/out", "/d/run2/out", false, false},
        {"cp out in.dat\n./sim\nwc -l *.dat", "/d/in.dat", false, false},
        {"mv out first\n./sim\ncat first out", "/d/first", false, true},
        {"cat out >>all\n./sim\ncat out >>all", "/d/all", true, true},
        {"cat out >>all\n./sim\ncat out >>other", "/d/all", true, false},
        {"tail -1 out >start\n./sim\ntail -1 out >start", "/d/start", false, false},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct syntax script;
        syntax_parse(&script, rows[i].script);
        struct aside aside = {joins_find_naming(&script, 0, "out"),
                              joins_find_naming(&script, 0, "sim"), "/d/out", rows[i].target,
                              rows[i].appends};
        if (joins_part(&script, rows[i].script, &aside) != rows[i].is_joined)
            fail_msg("row %zu", i);
        syntax_free(&script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(twins_differ_in_what_changes),
        cmocka_unit_test(a_name_is_followed_through_variables),
        cmocka_unit_test(only_parts_that_are_read_later_count_as_joined),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
