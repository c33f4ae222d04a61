/* Whole numbers in decimal digits: no sign, no space, no other base, no overflow. */
#ifndef CX_NUMBER_H
#define CX_NUMBER_H

#include <stdint.h>

/* Reads the digits at *cursor and moves past them. -1 if there are none or they exceed `max`. */
int64_t cx_number_scan(const char **cursor, int64_t max);

/* The number that is all of `text`, or -1. `text` may be NULL. */
int64_t cx_number(const char *text, int64_t max);

#endif
