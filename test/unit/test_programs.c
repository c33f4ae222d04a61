#include "unit.h"

#include "trees.h"

static void a_process_is_known_by_its_file_or_its_script(void **state)
{
    (void)state;
    static const struct {
        const char *process;
        enum kind kind;
    } examples[] = {
        {"sim", KIND_PROGRAM},
        {"dash", KIND_SHELL},
        {"shuffle", KIND_PROGRAM},
        {"srun", KIND_SRUN},
        {"python3.11", KIND_PROGRAM},
        {"python3/torchrun", KIND_LAUNCHER},
        {"python3/snakemake", KIND_BYSTANDER},
        {"perl/parallel", KIND_BYSTANDER},
        {"python3/test", KIND_PROGRAM},
        {"bash/make", KIND_SHELL},
        {"mpirun.openmpi", KIND_LAUNCHER},
        {"make", KIND_WRAPPER},
        {"makeblastdb", KIND_PROGRAM},
        {"gzip", KIND_READER},
        {"nvidia-smi", KIND_CHORE},
        {"R", KIND_PROGRAM},
        {"node", KIND_BYSTANDER},
        {":b", KIND_BYSTANDER}, /* exiting */
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tree_room room;
        struct tree tree = parse_tree(examples[i].process, &room);
        if (kind_of(&tree.items[0]) != examples[i].kind)
            fail_msg("%s: %d", examples[i].process, kind_of(&tree.items[0]));
    }
}

static void known_programs_keep_their_own_signals(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        bool owns_usr1;
        bool owns_usr2;
        int save_signal;
    } examples[] = {
        {"R", true, true, 0},         {"Rscript", true, true, 0},
        {"julia", true, true, 0},     {"java", false, true, 0},
        {"gmx", true, true, SIGTERM}, {"gmx_mpi_d", true, true, SIGTERM},
        {"python3", false, false, 0}, {"RAxML", false, false, 0},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        const struct program *program = program_named(examples[i].name);
        assert_int_equal((program->own_signals & SIGNAL_BIT(SIGUSR1)) != 0, examples[i].owns_usr1);
        assert_int_equal((program->own_signals & SIGNAL_BIT(SIGUSR2)) != 0, examples[i].owns_usr2);
        assert_int_equal(program->save_signal, examples[i].save_signal);
    }
}

static struct cx_list list_of(const char *const *words)
{
    struct cx_list list = {0};
    for (; *words; words++)
        cx_list_add(&list, *words);
    return list;
}

static void mdrun_resumes_only_from_what_cpi_names(void **state)
{
    (void)state;
    static const struct {
        const char *arguments[8];
        const char *path;
    } examples[] = {
        {{"gmx", "mdrun", "-deffnm", "md"}, ""},
        {{"gmx", "mdrun", "-cpi"}, "state.cpt"},
        {{"gmx", "mdrun", "-cpi", "-v"}, "state.cpt"},
        {{"gmx", "mdrun", "-cpi", "-deffnm", "md"}, "md.cpt"},
        {{"gmx", "mdrun", "-deffnm", "md", "-cpi", "md.cpt"}, "md.cpt"},
        {{"gmx", "mdrun", "-cpi", "/runs/a", "-cpo", "/runs/a"}, "/runs/a.cpt"},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct cx_list arguments = list_of(examples[i].arguments);
        struct cx_buffer path = {0};
        program_named("gmx")->find_state(&arguments, &path);
        assert_string_equal(cx_buffer_text(&path), examples[i].path);
        cx_buffer_free(&path);
        cx_list_free(&arguments);
    }
}

static void an_interpreters_operand_comes_after_its_options(void **state)
{
    (void)state;
    static const struct {
        const char *arguments[8];
        const char *operand;
        bool is_command;
    } examples[] = {
        {{"python3", "-u"}, "", false},
        {{"python3", "-u", "-W", "ignore", "a.py", "-c"}, "a.py", false},
        {{"python3", "-m", "train"}, "train", false},
        {{"bash", "-o", "pipefail", "-ec", "sim"}, "sim", true},
        {{"bash", "--norc", "run.sh"}, "run.sh", false},
        {{"java", "-cp", "lib", "Main"}, "Main", false},
        {{"bash", "-o"}, "", false},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct cx_list arguments = list_of(examples[i].arguments);
        bool is_command = false;
        const char *operand = program_operand(&arguments, &is_command);
        assert_string_equal(operand ? operand : "", examples[i].operand);
        assert_int_equal(is_command, examples[i].is_command);
        cx_list_free(&arguments);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_known_by_its_file_or_its_script),
        cmocka_unit_test(known_programs_keep_their_own_signals),
        cmocka_unit_test(mdrun_resumes_only_from_what_cpi_names),
        cmocka_unit_test(an_interpreters_operand_comes_after_its_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
