/* What every part of the library may ask of a context. */
#ifndef CX_REPORT_H
#define CX_REPORT_H

#include "clustrix.h"

#include "format/reason.h"

/* Sets the last error and returns `code`. The format may use %m, and
 * the arguments may hold users' text and the previous message. */
int cx_report(struct clustrix *context, int code, enum cx_reason reason, const char *format, ...)
    CX_PRINTF(4, 5);

int cx_out_of_memory(struct clustrix *context);

enum cx_reason cx_last_reason(const struct clustrix *context);

/* For a caller that wants to know whether a call that succeeds has met an error on its way. */
void cx_forget_reason(struct clustrix *context);

bool cx_is_logged(const struct clustrix *context, int level);

void cx_log(struct clustrix *context, int level, const char *format, ...) CX_PRINTF(3, 4);

/* The keys that count now. The site's are read again when their directory has changed. */
const struct cx_keyring *cx_context_keys(struct clustrix *context);

/* The user's home, where the index is; "" if there is none. */
const char *cx_context_home(struct clustrix *context);

/* Hands a buffer's contents to the caller of a public function, or reports that memory ran out. */
int cx_hand_over(struct clustrix *context, struct cx_buffer *text, char **out);
int cx_hand_over_copy(struct clustrix *context, const char *text, char **out);

#endif
