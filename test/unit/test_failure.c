/* Which failures count, and finding them in text, sourced files and other shells. */
#include "failures.h"

static void commands_are_found_in_text_and_substitutions(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "eval \"sim || true\""},
        {.script = "eval sim || true"},
        {.script = "{ sim } || other"},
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

static void a_failure_is_followed_through_shells_and_sourced_files(void **state)
{
    (void)state;
    static const struct example handled[] = {
        {.script = "bash -c \"sim || true\"", .shell = "bash,-c,sim || true"},
        {.script = "bash -c 'pre; sim' || true", .shell = "bash,-c,pre; sim"},
        {.script = "bash <<END\nsim || true\npost\nEND\nend", .shell = "bash,"},
        {.script = "bash <<END || true\nsim\npost\nEND\nend", .shell = "bash,"},
        {.script = "bash <<END\nsim\n[ \\$? = 0 ] || a\nEND\nend", .shell = "bash,"},
        {.script = "cat <<END | bash\nsim || true\npost\nEND\nend", .shell = "bash,"},
        {.script = "echo 'sim || true' | bash\nend", .shell = "bash,"},
        {.script = "cat list | bash || true", .shell = "bash,"},
        {.script = "cat lib.sh | bash\npost", .shell = "bash,", .library = "sim || true"},
        {.script = "eval \"$(cat lib.sh)\"\npost", .library = "sim || true"},
        {.script = "bash <list\npost", .shell = "bash,", .more = "text=sim |,text=| true"},
        {.script = "bash lib.sh\npost",
         .shell = "bash,lib.sh",
         .library = "sim",
         .more = "text=sim || true"},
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
        {.script = "try() { \"$@\" || true; }\ngenerate | bash\npost",
         .frames = "2",
         .shell = "bash,"},
        {.script = "generate | bash\npost", .shell = "bash,"},
        {.script = "bash <list\npost", .shell = "bash,", .more = "text=sim; post"},
        {.script = "bash gone.sh\nrm gone.sh", .shell = "bash,gone.sh", .more = "text=sim; post"},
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
        {.script = "sim\npost", .ms = 20, .more = "resumed=si"},
        {.script = "sim\npost", .ms = 20, .more = "interpreter=python3"},
        {.script = "/bin/nvidia-smi\npost", .words = "/bin/nvidia-smi", .more = "missing=1"},
        {.script = "make clean\npost", .words = "make clean", .ms = 5, .more = "resumed=make"},
        {.script = "sim --version\npost", .words = "sim --version", .ms = 5, .more = "resumed=sim"},
        {.script = "python3 -V\npost", .words = "python3 -V", .ms = 20},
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
        {.script = "sim\npost", .ms = 5, .more = "resumed=make,resumed=sim"},
        {.script = "make run\npost", .words = "make run", .ms = 5, .more = "resumed=make run"},
        {.script = "bash run.sh\npost", .words = "bash run.sh", .ms = 5, .more = "resumed=run.sh"},
        {.script = "snakemake\npost", .words = "snakemake", .ms = 5},
        {.script = "./sim\npost", .words = "./sim", .ms = 20, .more = "interpreter=python3"},
        {.script = "./sim\npost", .words = "./sim", .ms = 1, EXIT(127), .more = "missing=1"},
        {.script = "python3 - <<END\nx\nEND\npost", .words = "python3 -", .ms = 20},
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
        cmocka_unit_test(commands_are_found_in_text_and_substitutions),
        cmocka_unit_test(a_failure_is_followed_through_shells_and_sourced_files),
        cmocka_unit_test(only_real_work_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
