/* The journal of an attempt that follows another: a file in the memory of clustrix-restore, which
 * hears of each line in order with the openings of the checkpoint. A line is fields joined by tabs:
 *
 *   start=PID depth=N encloses=0|1 cwd=... path=... script=... word=...
 *   end=PID status=N
 *   stage=NAME running=0|1
 *
 * The watch uses this too, so it calls nothing that a shell may define for itself. */
#ifndef CX_JOURNAL_H
#define CX_JOURNAL_H

enum {
    CX_JOURNAL_PATH_SIZE = 128
};

/* `fd` is the attempt's awaited/since, which holds "PATH NAME". Gives "" on another node. */
void cx_journal_find(int fd, char path[CX_JOURNAL_PATH_SIZE]);

void cx_journal_write(const char *path, const char *line);

#endif
