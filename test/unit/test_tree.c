#include "unit.h"

#include "os/tree.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 300,
    SHELLS = 3
};

/* Processes that wait, each the child of the one before. */
static void start_chain(pid_t *pids, int count)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (int depth = 0; depth < count; depth++) {
        if (fork() != 0) {
            if (depth == 0)
                break;
            pause();
        }
        pid_t self = getpid();
        if (write(ends[1], &self, sizeof self) != sizeof self)
            _exit(EXIT_FAILURE);
        if (depth == count - 1)
            pause();
    }
    close(ends[1]);
    for (int i = 0; i < count; i++)
        assert_int_equal(read(ends[0], &pids[i], sizeof *pids), sizeof *pids);
    close(ends[0]);
}

static int times_listed(const struct tree *tree, pid_t pid)
{
    int times = 0;
    for (int i = 0; i < tree->count; i++)
        times += tree->items[i].pid == pid;
    return times;
}

static void a_program_is_listed_while_the_shells_above_it_die(void **state)
{
    (void)state;
    int wrong = 0;
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    for (int round = 0; round < ROUNDS; round++) {
        pid_t pids[SHELLS + 1];
        start_chain(pids, SHELLS + 1);
        for (int i = 0; i < SHELLS; i++)
            kill(pids[i], SIGKILL);
        for (int shells = SHELLS; shells > 0;) {
            struct tree tree;
            tree_list(&tree, NULL, 0);
            int times = times_listed(&tree, pids[SHELLS]);
            wrong += times != 1;
            shells = tree.count - times;
            tree_free(&tree);
        }
        kill(pids[SHELLS], SIGKILL);
        while (wait(NULL) > 0)
            continue;
    }
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_is_listed_while_the_shells_above_it_die),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
