/* undumpable LEVELS COMMAND...: runs the command below that many processes which, like setuid ones,
 * cannot be dumped. With hidepid, /proc hides those from their own user. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return 2;
    for (long levels = strtol(argv[1], NULL, 10); levels > 0; levels--) {
        int status = 0;
        pid_t child = fork();
        if (child == 0)
            continue;
        waitpid(child, &status, 0);
        fputs("the wrapper has gone on\n", stderr);
        return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
    }
    execvp(argv[2], argv + 2);
    return 127;
}
