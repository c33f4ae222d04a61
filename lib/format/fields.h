/* Lines of KEY=VALUE, for what must be read without cJSON and must carry any bytes but NUL.
 * In a value, % and every byte outside printable ASCII are written as %XX. Keys may repeat. */
#ifndef CX_FIELDS_H
#define CX_FIELDS_H

#include "base/buffer.h"
#include "base/list.h"

#include <stdint.h>

/* Appends one line; none for a NULL value or a negative number. */
void cx_fields_put(struct cx_buffer *out, const char *key, const char *value);
void cx_fields_put_number(struct cx_buffer *out, const char *key, int64_t value);
void cx_fields_put_list(struct cx_buffer *out, const char *key, const struct cx_list *values);

/* Appends decoded lines. */
void cx_fields_put_all(struct cx_buffer *out, const struct cx_list *fields);

/* Appends each line, decoded, as "KEY=VALUE". Fails with EINVAL on anything else. */
int cx_fields_parse(const char *text, struct cx_list *fields);

/* Fails with EINVAL if a file's bytes hold a NUL, as they can after a crash. */
int cx_fields_check_whole(const struct cx_buffer *text);

/* Reads and parses a regular file of at most `limit` bytes. */
int cx_fields_read(const char *path, size_t limit, struct cx_list *fields);

/* The value of a decoded line if it has this key, or else NULL. */
const char *cx_field_value(const char *field, const char *key);

/* The last value of a key, or NULL; and as a number, or -1. */
const char *cx_fields_get(const struct cx_list *fields, const char *key);
int64_t cx_fields_number(const struct cx_list *fields, const char *key);

/* Appends every value of a key. */
void cx_fields_get_all(const struct cx_list *fields, const char *key, struct cx_list *values);

/* Whether one of them, from this index on, has the same key as `field`. `fields` may be NULL. */
bool cx_fields_have_key_of(const struct cx_list *fields, size_t from, const char *field);

/* Turns lines into one, in place, by joining them with tabs. */
void cx_fields_pack(struct cx_buffer *lines);

/* Appends such a line as the lines that it was. */
void cx_fields_unpack(const char *value, struct cx_buffer *lines);

/* Appends its decoded fields. */
int cx_fields_parse_packed(const char *value, struct cx_list *fields);

#endif
