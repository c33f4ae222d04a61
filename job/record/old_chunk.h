/* In a Python map that an earlier release submitted, the calls of a chunk all save as the script.
 * Nothing says whose such a checkpoint is, and the runner that is stored with the job would hand it
 * to every call. */
#ifndef RECORD_OLD_CHUNK_H
#define RECORD_OLD_CHUNK_H

/* If `dir` is such a chunk's, gives its checkpoints an owner that never resumes, so that the calls
 * start over. */
int old_chunk_set_aside(const char *submission, const char *dir);

#endif
