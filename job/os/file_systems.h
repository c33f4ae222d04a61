/* Where the kernel adds what a process writes to its write_bytes. It does not for tmpfs, nor for a
 * file system with a cache of its own, such as GPFS. */
#ifndef CX_OS_FILE_SYSTEMS_H
#define CX_OS_FILE_SYSTEMS_H

#include "base/list.h"

bool file_system_counts_writes(const char *directory);

/* Appends the node's directories for temporary files and its disks in memory, where it does not.
 * Returns whether that is all: not if a shared disk is mounted that is too large to search. */
bool file_systems_list_uncounted(struct cx_list *directories);

/* Whether an open file is on a disk that only this node sees. All nodes see the path `shared`. */
bool file_system_is_local(int fd, const char *shared);

#endif
