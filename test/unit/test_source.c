/* What a program's code does with the directory in the variable OUT, and with its ranks. */
#include "unit.h"

#include "core/parts.h"
#include "core/source.h"

#include <string.h>

static enum source_use use_of(const char *bytes, size_t size)
{
    struct cx_buffer code = {0};
    struct cx_list names = {0};
    cx_buffer_add(&code, bytes, size);
    cx_list_add(&names, "OUT");
    enum source_use use = source_use_of(&code, &names);
    cx_list_free(&names);
    cx_buffer_free(&code);
    return use;
}

static void a_write_is_followed_through_variables(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        enum source_use use;
    } examples[] = {
        {"", SOURCE_IGNORES},
        {"open(TIMEOUT, 'w')\nopen(OUTER, 'w')", SOURCE_IGNORES},
        {"  # open(env['OUT'], 'w')", SOURCE_IGNORES},
        {"open(env['OUT'] + '/x', 'w')", SOURCE_WRITES},
        {"d = Path(env['OUT'])\r\np = d / 'x'\r\np.write_text('1')\r\n", SOURCE_WRITES},
        {"def put():\n    np.save(path, x)\npath = env['OUT']", SOURCE_WRITES},
        {"out: str = env['OUT']\ntable.to_csv(f'{out}/x')", SOURCE_WRITES},
        {"out <- Sys.getenv('OUT')\nwrite.csv(x, file.path(out, 'x'))", SOURCE_WRITES},
        {"write(joinpath(ENV[\"OUT\"], \"x\"), \"1\")", SOURCE_WRITES},
        {"my $d = $ENV{OUT}; open my $f, '>', \"$d/x\";", SOURCE_WRITES},
        {"fs.writeFileSync(process.env.OUT + '/x', '1')", SOURCE_WRITES},
        {"x=$OUT/x\nsort rows >\"$x\"", SOURCE_WRITES},
        {"p = parser();d = env['OUT']\nopen(d, 'w')", SOURCE_WRITES},
        {"all:\n\tcp x $(OUT)/\n", SOURCE_WRITES},
        {"cp $OUT/x backup", SOURCE_NAMES},
        {"while True:\n    open(env['OUT'], 'w')\n    break", SOURCE_WRITES},
        {"def a():\n  while True:\n    if b(): return\nopen(env['OUT'], 'w')", SOURCE_WRITES},
        {"while True:\n  a()\nopen(env['OUT'], 'w')\nexit()", SOURCE_NAMES},
        {"shutil.copy('x', env['OUT'])", SOURCE_WRITES},
        {"shutil.copy(join(env['OUT'], 'x'), backup)", SOURCE_NAMES},
        {"du \"$OUT\" >>\"$log\"", SOURCE_NAMES},
        {"log.write(str(size(env['OUT'])))", SOURCE_NAMES},
        {"sys.stdout.write(env['OUT'])", SOURCE_NAMES},
        {"model = load(env['OUT'])\njson.dump(score(model), f)", SOURCE_NAMES},
        {"d = env['OUT']\nopen(join(d, 'x')).read()", SOURCE_NAMES},
        {"while True:\n    open(env['OUT'] + '/log', 'a')", SOURCE_NAMES},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++)
        if (use_of(examples[i].code, strlen(examples[i].code)) != examples[i].use)
            fail_msg("%s", examples[i].code);
}

static void a_compiled_program_that_has_the_name_writes(void **state)
{
    (void)state;
    static const char asks[] = "ELF\0getenv\0OUT\0";
    static const char other[] = "ELF\0getenv\0TIMEOUT\0";
    assert_int_equal(use_of(asks, sizeof asks), SOURCE_WRITES);
    assert_int_equal(use_of(other, sizeof other), SOURCE_IGNORES);
}

#define CLAIM "touch(env['CLUSTRIX_DONE'])"

static void one_rank_speaks_where_the_code_says_so(void **state)
{
    (void)state;
    static const struct {
        const char *code;
        unsigned traits;
    } examples[] = {
        {"", 0},
        {"start(env['CLUSTRIX_DONE'])", 0},
        {"if finished:\n    " CLAIM, TRAIT_APART},
        {"if rank == 0:\n    say()\n" CLAIM, TRAIT_APART},
        {"n = sizes[rank]\nif i == n:\n    " CLAIM, TRAIT_APART},
        {"if k == steps[rank]:\n    " CLAIM, TRAIT_APART},
        {"if k == count(rank, n) or k == 2 + rank or k == n-rank:\n    " CLAIM, TRAIT_APART},
        {"over = k == len(all[2 - rank::3])\nif over:\n    " CLAIM, TRAIT_APART},
        {"if k == steps[rank] and int(rank) == 0:\n    " CLAIM, TRAIT_UNITED},
        {"if not self.is_main: return\n" CLAIM, 0},
        {"# comm.Barrier()\nprint(rank); " CLAIM, TRAIT_APART},
        {"def end():\n    " CLAIM "\ndef main():\n    end()\nmain()", TRAIT_APART},
        {"def main():\n    end()\ndef end():\n    " CLAIM "\nmain()", TRAIT_APART},
        {": >\"$CLUSTRIX_DONE\"", TRAIT_APART},
        {"def say():\n    if rank != 0:\n        return\n    print()\n" CLAIM, TRAIT_APART},
        {"n = load(own)\ncomm.Barrier()\n" CLAIM, TRAIT_APART},
        {"comm.Barrier()\n" CLAIM, 0},
        {"if rank == 0:\n    " CLAIM "\nelse:\n    keep()", 0},
        {"if rank == 0:\n    " CLAIM "\n    exit()\ndump(x)", 0},
        {"if rank != 0:\n    keep()\nif rank == 0:\n    " CLAIM, 0},
        {"if rank != 0:\n    keep()\nelse:\n    " CLAIM, 0},
        {"if rank:\n    sys.exit()\n" CLAIM, 0},
        {"n = load(own)\ncomm.allreduce(n)\nif rank == 0:\n    " CLAIM, 0},
        {"c = env['CLUSTRIX_CHECKPOINT']\nload(c if rank == 0 else own)\nif rank == 0: " CLAIM, 0},
        {"if rank != 0:\n    put(x)\ncomm.Barrier()\nif rank == 0: " CLAIM, TRAIT_UNITED},
        {"load(env['CLUSTRIX_RESUME'])\nif rank == 0: " CLAIM,
         TRAIT_UNITED | TRAIT_KNOWS_CHECKPOINT},
        {"if rank == 0:\n\n    if finished:\n        " CLAIM, TRAIT_UNITED},
        {"first = comm.rank == 0\nif first:\n    " CLAIM, TRAIT_UNITED},
        {"def end():\n    " CLAIM "\nif rank == 0:\n    end()", TRAIT_UNITED},
        {"r = int(env['SLURM_PROCID'])\nfile = env['CLUSTRIX_DONE']\nif not r: touch(file)",
         TRAIT_UNITED},
        {"[ $SLURM_PROCID = 0 ] && touch \"$CLUSTRIX_DONE\"", TRAIT_UNITED},
        {"if [ $SLURM_PROCID = 0 ]; then\ntouch \"$CLUSTRIX_DONE\"\nfi", TRAIT_UNITED},
        {"if trainer.is_world_process_zero():\n    " CLAIM, TRAIT_UNITED},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct cx_buffer code = {0};
        cx_buffer_puts(&code, examples[i].code);
        unsigned traits = source_traits(&code);
        cx_buffer_free(&code);
        if (traits != examples[i].traits)
            fail_msg("%u for %s", traits, examples[i].code);
    }
}

static void a_compiled_program_is_judged_by_its_symbols(void **state)
{
    (void)state;
    static const struct {
        const char *symbols;
        unsigned traits;
    } examples[] = {
        {"fopen", 0},
        {"CLUSTRIX_DONE", TRAIT_APART},
        {"CLUSTRIX_DONE CLUSTRIX_CHECKPOINT", TRAIT_KNOWS_CHECKPOINT},
        {"CLUSTRIX_DONE MPI_Init", 0},
        {"CLUSTRIX_DONE MPI_Init fgets", TRAIT_APART},
        {"CLUSTRIX_DONE MPI_Reduce fopen ready", TRAIT_UNITED},
        {"CLUSTRIX_DONE MPI_Reduce fgets", 0},
        {"CLUSTRIX_CHECKPOINT MPI_Reduce fgets", TRAIT_UNITED | TRAIT_KNOWS_CHECKPOINT},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct cx_buffer code = {0};
        cx_buffer_add(&code, "ELF", sizeof "ELF");
        cx_buffer_puts(&code, examples[i].symbols);
        unsigned traits = source_traits(&code);
        cx_buffer_free(&code);
        if (traits != examples[i].traits)
            fail_msg("%u for %s", traits, examples[i].symbols);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_is_followed_through_variables),
        cmocka_unit_test(a_compiled_program_that_has_the_name_writes),
        cmocka_unit_test(one_rank_speaks_where_the_code_says_so),
        cmocka_unit_test(a_compiled_program_is_judged_by_its_symbols),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
