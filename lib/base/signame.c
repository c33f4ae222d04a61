#include "base/signame.h"

#include "base/error.h"
#include "base/number.h"

#include <signal.h>
#include <stdio.h>
#include <strings.h>

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT",     [SIGILL] = "ILL",
    [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",       [SIGFPE] = "FPE",
    [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV",     [SIGUSR2] = "USR2",
    [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",     [SIGCHLD] = "CHLD",
    [SIGCONT] = "CONT", [SIGSTOP] = "STOP", [SIGTSTP] = "TSTP",     [SIGTTIN] = "TTIN",
    [SIGTTOU] = "TTOU", [SIGURG] = "URG",   [SIGXCPU] = "XCPU",     [SIGXFSZ] = "XFSZ",
    [SIGPROF] = "PROF", [SIGIO] = "IO",     [SIGVTALRM] = "VTALRM", [SIGWINCH] = "WINCH",
    [SIGPWR] = "PWR",   [SIGSYS] = "SYS",
};

int cx_signal_parse(const char *text)
{
    int number = (int)cx_number(text, SIGRTMAX);
    if (number > 0)
        return number;
    if (strncasecmp(text, "SIG", 3) == 0)
        text += 3;
    for (size_t i = 1; i < CX_COUNT(names); i++)
        if (names[i] && strcasecmp(text, names[i]) == 0)
            return (int)i;
    return -1;
}

struct cx_signal_name cx_signal_name(int signal)
{
    struct cx_signal_name name;
    if (signal > 0 && (size_t)signal < CX_COUNT(names) && names[signal])
        snprintf(name.text, sizeof name.text, "%s", names[signal]);
    else
        snprintf(name.text, sizeof name.text, "%d", signal);
    return name;
}
