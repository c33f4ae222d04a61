/* Sizes, spans and lists of resources, as Slurm writes and reads them. */
#ifndef CX_SLURM_QUANTITY_H
#define CX_SLURM_QUANTITY_H

#include <stdint.h>

#define CX_MIB (INT64_C(1) << 20)
#define CX_GIB (INT64_C(1) << 30)

struct cx_quantity {
    char text[64];
};

/* The parsers take NULL, and give 0 for what has no value, such as "UNLIMITED". */

/* The bytes in "16G" or "1.5T". A bare number counts in `unit`. */
int64_t cx_size_parse(const char *text, int64_t unit);

/* The milliseconds in "[D-]HH:MM:SS" or "MM:SS[.mmm]". */
int64_t cx_span_parse_ms(const char *text);

/* The whole number that a text starts with. */
int64_t cx_count_parse(const char *text);

/* The first "NAME=VALUE" of a list such as "cpu=8,mem=16G" that has this name, or "". A name that
 * ends in a slash matches all that start with it. */
struct cx_quantity cx_resource_find(const char *list, const char *name);

/* Its value, in bytes if it is memory. */
int64_t cx_resource_value(const char *entry);

/* For people: "1.4G". */
struct cx_quantity cx_size_text(int64_t bytes);

/* For --mem, rounded up: "1500M", "24G". */
struct cx_quantity cx_size_option(int64_t bytes);

/* For --time: "1-02:00:00". */
struct cx_quantity cx_span_option(int64_t seconds);

/* Local time: "2026-03-01 14:05". */
struct cx_quantity cx_date_text(int64_t date);

#endif
