/* How often $CLUSTRIX_DONE has been created since the warning. Each program has to create it for
 * itself, and all have the same path, so their creations are counted. Those on other nodes may go
 * uncounted, which can only cost a requeue. */
#ifndef CX_DONE_FILE_H
#define CX_DONE_FILE_H

#include "base/file.h"

struct done_file {
    char path[PATH_MAX];
    struct stat before; /* a file that was there already says nothing about the warned programs */
    int events;         /* an inotify descriptor; 0 if there is none */
    bool is_open;
    int count;
};

void done_file_begin(struct done_file *done);
int done_file_count(struct done_file *done);
bool done_file_exists(const struct done_file *done);

#endif
