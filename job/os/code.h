/* The code that a process runs, and what it is still to do with the job's outputs. */
#ifndef CX_CODE_H
#define CX_CODE_H

#include "core/source.h"
#include "core/writers.h"
#include "os/tree.h"

/* Its script or executable; or "" where an interpreter has no file. */
void code_find(const struct process *process, const struct cx_list *arguments, char path[PATH_MAX]);

/* Appends that file, and the sources beside it that it names. */
void code_read(const char *path, struct cx_buffer *code);

/* foresight.c: where a process's paths are looked up, and the last output that was found. */
struct foresight {
    const struct cx_list *outputs;
    bool judges_shells; /* by all their text, wherever in it they are */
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

/* LEFTOVERS_WRITING or _FORKED if the process is still to write an output that it has not opened,
 * _DOUBTFUL if it may be, or else _IDLE. */
enum leftovers foresight_judge(struct foresight *sight, const struct tree *tree, int index);

#endif
