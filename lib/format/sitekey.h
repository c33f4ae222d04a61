/* The site's secret key as a file, and the rules for where it may lie. */
#ifndef CX_SITEKEY_H
#define CX_SITEKEY_H

#include "format/minisign.h"

#include <sys/types.h>

/* Fails unless nobody but `owner` and root can read or replace the file. It needs no right to read
 * it. The message says how to mend what is wrong. */
int cx_site_key_check(const char *path, uid_t owner, struct cx_error *error);

/* Checks the file for the calling user and loads it into guarded memory; sodium_free() wipes it. */
struct cx_secret_key *cx_site_key_load(const char *path, struct cx_error *error);

#endif
