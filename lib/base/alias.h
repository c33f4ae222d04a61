/* Further names for files, also on a file system that has no links. */
#ifndef CX_BASE_ALIAS_H
#define CX_BASE_ALIAS_H

#include "base/file.h"

/* Gives a file that never changes the name `to` as well: as a hard link, which costs no inode; or
 * else as a symbolic link to `relative`; or else as a copy. Fails with EEXIST if the name is taken.
 */
int cx_alias_make(const char *from, const char *relative, const char *to);

/* A pointer holds a short text: it is a symbolic link, or else a file. Making one fails with EEXIST
 * if the name is taken. */
int cx_pointer_make(const char *text, const char *path);
int cx_pointer_read(char text[PATH_MAX], const char *path);

#endif
