/* Directories and the trees below them. Nothing here follows a link inside a tree. */
#ifndef CX_DIRECTORY_H
#define CX_DIRECTORY_H

#include "base/file.h"
#include "base/list.h"

/* Creates a directory and those above it. An existing one is left as it is. */
int cx_directory_make(const char *path, mode_t mode);

/* Appends the names in a directory, unsorted. Opening it by name also makes an NFS client ask the
 * server again, so do this before believing that a file is absent. */
int cx_directory_list(const char *path, struct cx_list *names);

/* Makes an NFS client forget what it remembers as absent from this directory. */
void cx_directory_refresh(const char *path);

/* The same for each directory on the way from `from` down to `path`, any of which may be new. */
void cx_directory_refresh_all(const char *path, const char *from);

/* Sees each entry, a directory before its contents, names in bytewise order. `status` is NULL,
 * with errno set, for what cannot be examined or listed. A non-zero result ends the walk. */
typedef int cx_tree_visitor(const char *path, const struct stat *status, void *data);

/* Returns 0, or what the visitor ended the walk with. `path` may be a single file. */
int cx_tree_walk(const char *path, cx_tree_visitor *visit, void *data);

/* Flushes every file and directory of a tree to storage. */
int cx_tree_sync(const char *path);

/* Removes a file, a link or a tree, but enters no other file system. A missing one is no error. */
int cx_tree_remove(const char *path);

#endif
