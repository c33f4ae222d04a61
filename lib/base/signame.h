/* Signals by name. */
#ifndef CX_SIGNAME_H
#define CX_SIGNAME_H

/* The signal that "USR1", "sigusr1" or "10" means, or -1. */
int cx_signal_parse(const char *text);

struct cx_signal_name {
    char text[16];
};

/* "USR1", or the number of a signal that has no name. */
struct cx_signal_name cx_signal_name(int signal);

#endif
