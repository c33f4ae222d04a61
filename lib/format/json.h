/* cJSON, made strict on the way in and checked on the way out. */
#ifndef CX_JSON_H
#define CX_JSON_H

#include "base/buffer.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum {
    CX_JSON_DEPTH = 32
};

/* cJSON prints larger integers wrongly. */
#define CX_JSON_MAX_INTEGER INT64_C(999999999999999)

/* Parses one object. `text[size]` must be NUL. Refuses what other parsers would read differently:
 * bad UTF-8, \u0000, raw controls, odd numbers, repeated keys and trailing bytes. */
cJSON *cx_json_parse(const char *text, size_t size, struct cx_error *error);

/* Parses a regular file of at most `limit` bytes. The message says why not, without the path. */
cJSON *cx_json_read(const char *path, size_t limit, struct cx_error *error);

/* Appends `json` and a newline. */
void cx_json_print(const cJSON *json, bool indented, struct cx_buffer *out);

/* Readers take a path of keys, such as "job.id", and a NULL object. */
cJSON *cx_json_get(const cJSON *object, const char *path);
const char *cx_json_string(const cJSON *object, const char *path); /* or NULL */
int64_t cx_json_number(const cJSON *object, const char *path);     /* whole and >= 0, or else -1 */
bool cx_json_is_true(const cJSON *object, const char *path);
bool cx_json_equals(const cJSON *object, const char *path, const char *text);

/* The exact bytes that cx_json_put_name() stored, which the caller frees; or NULL. */
char *cx_json_name(const cJSON *object, const char *path);

/* Writers add to an object, replacing the key, or with a NULL key to an array. They add nothing
 * for a NULL text or a negative number. A failed allocation spoils the parent, so that
 * cx_json_print() fails rather than leave something out. */
cJSON *cx_json_put(cJSON *parent, const char *key, cJSON *item); /* owns and returns `item` */
cJSON *cx_json_put_object(cJSON *parent, const char *key);
cJSON *cx_json_put_array(cJSON *parent, const char *key);
void cx_json_put_copy(cJSON *parent, const char *key, const cJSON *item);
void cx_json_put_number(cJSON *parent, const char *key, int64_t value);
void cx_json_put_bool(cJSON *parent, const char *key, bool value);

/* For prose: what is not UTF-8 becomes U+FFFD. */
void cx_json_put_text(cJSON *parent, const char *key, const char *text);
void cx_json_put_bytes(cJSON *parent, const char *key, const char *bytes, size_t size);
void cx_json_printf(cJSON *parent, const char *key, const char *format, ...) CX_PRINTF(3, 4);

/* As cx_json_put_text(), but of more than `limit` bytes only the start and the end. */
void cx_json_put_abridged(cJSON *parent, const char *key, const char *text, int limit);

/* For file names and input lines: as above, but the exact bytes also survive, as KEY_hex. */
void cx_json_put_name(cJSON *parent, const char *key, const char *text);

#endif
