/* What a program in a pipeline does with two halves of an output. Pure. */
#ifndef CX_FILTERS_H
#define CX_FILTERS_H

#include "core/shell/syntax.h"

enum filter {
    FILTER_NONE,       /* it may do anything with what it reads */
    FILTER_SUMMARY,    /* it only prints, but needs all of its input for that */
    FILTER_COMPRESSOR, /* its outputs may be appended to each other */
    FILTER_LINES,      /* it passes each line on by itself */
};

enum filter filter_of_command(const struct cx_list *words);

/* By a script's text: the name of what uses up the output of one of its commands; or NULL. */
const char *filter_in_script(const struct syntax *script, int command);

/* Whether the lines that read a command's output only print each line that they get. */
bool filter_only_echoes(const struct syntax *script, int command);

/* The same of all that a script reads from pipes. False if it reads none. */
bool filter_all_loops_echo(const struct syntax *script);

#endif
