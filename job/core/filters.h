/* What a program in a pipeline does with two halves of an output. Pure. */
#ifndef CX_FILTERS_H
#define CX_FILTERS_H

#include "core/process.h"

enum filter {
    FILTER_NONE,       /* it may do anything with what it reads */
    FILTER_SUMMARY,    /* it only prints, but needs all of its input for that */
    FILTER_COMPRESSOR, /* its outputs may be appended to each other */
    FILTER_LINES,      /* it passes each line on by itself */
};

enum filter filter_named(const char *name);

#endif
