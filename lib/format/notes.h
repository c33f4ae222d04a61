/* The notes in carried/ on the programs that an attempt has interrupted. Their keys:
 *
 *   program.JOB.ATTEMPT.STEP.PID    a warned program, an srun whose tasks were, or its task=0
 *       job, attempt, stage, save (CX_SAVE_), ranks, srun (its name), node
 *       resumed=1  it may itself have gone on from a checkpoint
 *       started, warned    when, in nanoseconds
 *       command    each way to know it again: its own words, then those of what is above it
 *       source     the name of the script that has run them, if that is not the job's
 *       driven=1   a driver, and not a shell, decides whether it runs
 *       code       the file that a start of it opens, where its words may not show
 *       more=1     more were warned than have notes;  maybe=1: it is not known to save
 *       old=1      the script has been replaced since
 *       feeds=1    its stage prints to a program that may write anywhere
 *       downstream the name of each file that the reader of a pipe writes
 *       place      each directory that it works in, and then: its identity; some files it has made
 *                  and local=1 if only its node sees them
 *       done=1     some program had created $CLUSTRIX_DONE
 *       uneven=1   some of its ranks had finished, or have no part in the save
 *       ran=1      a later attempt has run it again
 *
 *   stream.KEY.JOB.ATTEMPT    a file or pipe that such a program was writing to
 *       job, attempt, stage, save, srun, node, driven, command (of the process that wrote the file)
 *       kind       CX_STREAM_ below
 *       file, fd, append=1, log=1, task;  program, reader (for messages)
 *       local=1    a task's, on its node's own disk; the note's name then ends in .TASK
 *       apart=1    and the batch script does not see it;  empty=1: it had no bytes
 *       large=1    it was too large to copy
 *       guessed=1  the program was not warned
 *       inherited=1  the commands above the writer print there too
 *       wrote=1    the program had written to it;  finished=1: and then ended by itself
 *       uneven=1   some of its ranks had finished, and others not
 *       shared=1   several programs print to it
 *       taken=1    it was opened or moved after the warning; print: a fingerprint of it
 *       whole=0    what is in a fed file is no first part of what will be
 *       size, written   of the file when that attempt had ended
 *       settled=1  a later attempt has put it back;  moved=1: under another name
 *       lines      that the file had when the program had then ended;  joined: when that was
 *
 *   local.JOB.ATTEMPT.STEP.TASK.PID    a rank that had made files on its node's own disk
 *       job, attempt, stage, save, srun, node, task, command, place, guessed    as above
 *
 *   cut.JOB.ATTEMPT.PID    a program outside the stages that was ended with no save
 *       command, source    as above
 *       dir                in which it ran
 *       file, written      one that it wrote, if that is known; and when that was last written
 *
 *   run.KEY       a command that is now writing to a kept file: see settle.c
 *   seek.PID      the files that another shell has settled for that command
 *   cursor.KEY    how far a file's earlier lines have been repeated: see repeats.c
 *   appends.KEY   a file that the script has opened with >>: see appends.c
 *   appended.PID  a program that is appending for the second time: see appended.c
 *   disputed.KEY  the job has stopped for that file's earlier rows
 *   beside.KEY    one that it had opened so beside an interrupted stage: see beside.c
 *   reopened.KEY  a file to which a resumed program may append by itself: see reopened.c
 *   input.KEY     a file that a command may edit for the second time: see inputs.c
 *   rewritten.KEY   a file that the same line has written again: see earlier.c
 *   listing.KEY   what a pattern has matched: see listings.c
 *   seed.HASH.N   what a command has printed for a seed: see seeds.c
 *   taken.KEY     a file that is kept only for having been removed: see taken.c
 *   emptied.KEY   this attempt has emptied the file of a stream
 *   part.KEY      the script has put a part of an output there: see parts.c
 *   lost.KEY      a file has lost its earlier part, and is to be put back before the next attempt
 *   job.NAME      CX_JOB_ in format/carried.h */
#ifndef CX_FORMAT_NOTES_H
#define CX_FORMAT_NOTES_H

#include "format/carried.h"

#define CX_STREAM_PRINTED "printed" /* the script or a driver opened the file for it */
#define CX_STREAM_OWN "own"         /* the program opened the file itself */
#define CX_STREAM_OF_SLURM "slurm"  /* of srun --output */
#define CX_STREAM_SPENT "spent"     /* a pipe, whose reader has made something of the first half */
#define CX_STREAM_FED "fed"         /* by a stage, through a pipe; so it will be written anew */

/* Appends a `command`. */
void cx_note_put_command(struct cx_buffer *text, const struct cx_list *words);

#endif
