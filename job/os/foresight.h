/* Whether a program that was left running is still to write an output that it has not opened. */
#ifndef CX_FORESIGHT_H
#define CX_FORESIGHT_H

#include "os/tree.h"

/* Where a process's paths are looked up, and the last output that was found. */
struct foresight {
    const struct cx_list *outputs;
    bool judges_shells; /* by all their text, wherever in it they are */
    const char *input;  /* the here-documents that it may have been given; or NULL */
    pid_t pid;
    char cwd[PATH_MAX];
    char path[PATH_MAX];
};

/* False if the process has gone. */
bool foresight_begin(struct foresight *sight, pid_t pid, const struct cx_list *outputs);

/* Its file need not exist. */
bool foresight_names_output(struct foresight *sight, const char *word);

/* A word that names an output may be an input. But not if there is no such file yet. */
bool foresight_names_new_output(struct foresight *sight, const struct cx_list *words, size_t first);

/* Whether the program in a file would write an output, if the process were to start it. */
bool foresight_file_writes(struct foresight *sight, const char *file);

enum prospect {
    PROSPECT_NONE,
    PROSPECT_DOUBT, /* it knows of an output, but looks like a monitor */
    PROSPECT_WRITE,
};

enum prospect foresight_judge(struct foresight *sight, const struct tree *tree, int index);

#endif
