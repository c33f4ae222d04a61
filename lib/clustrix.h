/* libclustrix: submit Slurm jobs that survive interruption, wait for them, and verify their signed
 * results. Build with `pkg-config --cflags --libs clustrix`.
 *
 * Errors    A call that can fail returns an enum clustrix_code. Unless that is CLUSTRIX_OK,
 *           clustrix_message() and clustrix_reason() of the context then say more.
 * Memory    A `const char *` belongs to the object that it came from, and lasts until the next call
 *           that changes the object. A `char *` is the caller's, to give to clustrix_free().
 *           Arguments are copied. Every _free call takes NULL. Free a context last.
 * Threads   A context, with all that was made from it, serves one thread at a time. Separate
 *           contexts share nothing.
 * The host  The library prints nothing, never exits, and leaves signal handlers and the environment
 *           alone. It runs Slurm's commands from $PATH, with no shell, and works in a process that
 *           reaps all children or ignores SIGCHLD.
 * Times     Spans are milliseconds, and a negative timeout means for ever. Dates are seconds since
 *           1970. A number that is not known is -1, and such a string is NULL. */
#ifndef CLUSTRIX_H
#define CLUSTRIX_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct clustrix;         /* settings, trusted keys and the last error */
struct clustrix_request; /* what to submit */
struct clustrix_job;     /* a job, an array or map, or one task of those */
struct clustrix_waiter;  /* jobs that are watched together */
struct clustrix_record;  /* a verified result.json or error.json */
struct clustrix_self;    /* the job that this process is part of */

/* These are also the exit statuses of the clustrix command. */
enum clustrix_code {
    CLUSTRIX_OK = 0,        /* done; of a job: a verified success */
    CLUSTRIX_FAILED = 1,    /* a verified failure */
    CLUSTRIX_INVALID = 2,   /* the arguments make no sense */
    CLUSTRIX_UNTRUSTED = 3, /* a record, value or output does not verify */
    CLUSTRIX_NOT_ENDED = 4, /* not yet; also a timeout */
    CLUSTRIX_SYSTEM = 5,    /* Slurm or the system failed, or refused */
    CLUSTRIX_MISSING = 6    /* it ended with no record, or there is no such job */
};

/* The library's version, such as "0.1.0". */
const char *clustrix_version(void);

/* Frees what a call handed over as a `char *` or `char **`. */
void clustrix_free(void *memory);

/* Of two verdicts, the one that speaks for both: CLUSTRIX_UNTRUSTED, or else the higher. */
int clustrix_worse(int code, int other);

/*
 * Contexts
 */

/* NULL if memory is short. Touches neither Slurm nor any file. */
struct clustrix *clustrix_context_new(void);
void clustrix_context_free(struct clustrix *context);

/* The last error, for people: one line that is safe to print on a terminal. */
const char *clustrix_message(const struct clustrix *context);

/* The last error, for programs: a word such as "bad_signature" or "queue_full". libclustrix(3)
 * lists them. Later versions may add words, so fall back on the code. */
const char *clustrix_reason(const struct clustrix *context);

enum clustrix_level {
    CLUSTRIX_LOG_WARNING = 1, /* sbatch's warnings; a controller that does not answer */
    CLUSTRIX_LOG_INFO = 2,    /* job ids and directories */
    CLUSTRIX_LOG_DEBUG = 3    /* every Slurm command */
};

/* Runs in the caller's thread, and must not call the library. `line` is safe to print. */
typedef void clustrix_logger(void *data, int level, const char *line);

/* Sends lines up to `level` to `logger`, or nowhere if that is NULL, as at first. */
void clustrix_set_logger(struct clustrix *context, int level, clustrix_logger *logger, void *data);

/* Trusts a public key file, or every *.pub in a directory. From the first call on, the site's keys
 * count only if they are named too. */
int clustrix_trust_key(struct clustrix *context, const char *path);

/* How long after a job's end a shared file system may take to show its record. At first 70 s. */
void clustrix_set_grace(struct clustrix *context, int64_t ms);

/*
 * Submitting
 */

/* NULL if memory is short. A request can be changed and submitted any number of times. */
struct clustrix_request *clustrix_request_new(struct clustrix *context);
void clustrix_request_free(struct clustrix_request *request);

/* What to run: a script file, which is read now; the text of a script; or a program, which the node
 * looks up in $PATH. The last call counts. #SBATCH lines apply as they do for sbatch. */
int clustrix_request_set_script(struct clustrix_request *request, const char *path);
int clustrix_request_set_script_text(struct clustrix_request *request, const char *text);
int clustrix_request_set_program(struct clustrix_request *request, const char *program);

/* Appends an argument for the script or program. */
int clustrix_request_add_argument(struct clustrix_request *request, const char *argument);

/* Appends any option of sbatch, --clustrix-* included: ("--time", "5"), ("--time=5", NULL) and
 * ("-t5", NULL) are the same. Only those that submit nothing or block are refused. */
int clustrix_request_add_option(struct clustrix_request *request, const char *option,
                                const char *value);

/* For reading a command line: 1 if sbatch takes the word `next` as the value of `option`, or 0. */
int clustrix_option_takes_next(const char *option, const char *next);

/* Names the job: up to 100 letters, digits and . _ -, starting with a letter. As long as its
 * directory exists a name runs only once, so submitting it again, as after a crash, gives the first
 * job. It is refused ("exists") for another script, arguments, array, inputs, files or directory,
 * and for other values of the variables that --export or this request names. Other options and
 * inherited variables are not compared. It is also refused if its directory holds something else.
 * NULL goes back to a fresh name for each submission. */
int clustrix_request_set_token(struct clustrix_request *request, const char *token);

/* Where to submit from, in place of the current directory. */
int clustrix_request_set_cwd(struct clustrix_request *request, const char *path);

/* Changes the environment that the job inherits; a NULL value removes the variable. Variables are
 * not written to disk, so a retry has to set them again. */
int clustrix_request_set_variable(struct clustrix_request *request, const char *name,
                                  const char *value);

/* Puts bytes, or a copy of a file, in place before the job can start: as $CLUSTRIX_DIR/files/NAME,
 * or for the tasks of an array or map as $CLUSTRIX_DIR/../files/NAME. NAME is made of letters,
 * digits and . _ -, and starts with neither . nor -. A file is read at submission. */
int clustrix_request_add_bytes(struct clustrix_request *request, const char *name,
                               const void *bytes, size_t size);
int clustrix_request_add_file(struct clustrix_request *request, const char *name, const char *path);

/* Makes the request a map, with one more task. A script gets `input` as its first argument, and a
 * program as its last. At most 1,000,000 inputs, of 100,000 bytes each and with no newline. */
int clustrix_request_add_input(struct clustrix_request *request, const char *input);

/* Adds each line of a text file or pipe that is not blank. UTF-16, a BOM and CRLF are understood.
 * A file that is empty, binary or over 256 MiB adds nothing and is refused. */
int clustrix_request_read_inputs(struct clustrix_request *request, const char *path);

/* Lets at most `count` tasks of a map run at once; 0 means no limit. */
int clustrix_request_set_max_running(struct clustrix_request *request, int64_t count);

/* For clustrix_job_retry() of one job or task: goes on from this whole checkpoint, given by its
 * name or path. Newer ones of the same stage, call or script are set aside. NULL means the newest.
 */
int clustrix_request_set_checkpoint(struct clustrix_request *request, const char *name);

/* Sets *text to the sbatch commands that submitting would run, one on each line and quoted for a
 * shell. Submits nothing. */
int clustrix_request_preview(struct clustrix_request *request, char **text);

/* Submits, and sets *job, which the caller frees. A refusal comes back in Slurm's words. *job is
 * also set on an error that leaves something to follow: a map that did not fit in the queue
 * ("queue_full"), or an sbatch whose fate could not be learned ("in_doubt"). Submitting the same
 * token again, or clustrix_job_retry(), then submits just what is missing. */
int clustrix_submit(struct clustrix_request *request, struct clustrix_job **job);

/*
 * Jobs
 */

/* Finds a job by Slurm id ("41", "41_7"), token, "TOKEN:INDEX" or directory, and sets *job, which
 * the caller frees. Its state is not known before the first update, wait or verification. */
int clustrix_attach(struct clustrix *context, const char *name, struct clustrix_job **job);

/* Sets *names to what clustrix_attach() takes, for each of this user's jobs, oldest first. The
 * array ends in NULL, and one clustrix_free() frees it all. */
int clustrix_list(struct clustrix *context, char ***names);

/* Forgets the handle, and takes it out of its waiter. The job and its files stay. */
void clustrix_job_free(struct clustrix_job *job);

enum clustrix_state {
    CLUSTRIX_STATE_PENDING = 0,   /* also between attempts */
    CLUSTRIX_STATE_RUNNING = 1,   /* also while its record is awaited */
    CLUSTRIX_STATE_SUCCEEDED = 2, /* by a verified record */
    CLUSTRIX_STATE_FAILED = 3,    /* by a verified record */
    CLUSTRIX_STATE_LOST = 4       /* ended or never submitted, and no record verifies */
};

/* "pending", "running", "succeeded", "failed" or "lost". */
const char *clustrix_state_name(int state);

/* Looks at the job's files and, unless they show a success, asks Slurm. CLUSTRIX_OK says only that
 * the look worked. For several jobs use a waiter, which asks once for all. */
int clustrix_job_update(struct clustrix_job *job);

/* The calls from here to clustrix_job_count() report the last look, and do no I/O.
 *
 * An array or map is pending until a task starts, and running until all have ended. Then it is lost
 * if any task is, or else failed if any is. */
int clustrix_job_state(const struct clustrix_job *job);

/* The state as a code, from CLUSTRIX_OK for a success to CLUSTRIX_MISSING. Sets the context's
 * message and reason. For an array or map, that of its worst task. */
int clustrix_job_verdict(const struct clustrix_job *job);

/* Slurm's id, such as "41" or "41_7"; after a retry the new one. For a map, its latest array's. */
const char *clustrix_job_id(struct clustrix_job *job);

/* The name that stays the same across retries, and the work directory. A job that plain sbatch
 * submitted has no directory until it starts. */
const char *clustrix_job_token(const struct clustrix_job *job);
const char *clustrix_job_directory(struct clustrix_job *job);

/* Slurm's own word, such as "NODE_FAIL", if it was asked and knew. Nobody has signed this. */
const char *clustrix_job_slurm_state(const struct clustrix_job *job);

/* A task's number: its array index, or its place among a map's inputs, from 0. */
int64_t clustrix_job_index(const struct clustrix_job *job);

/* The tasks of an array or map, in the order of their numbers; any other job has none. A task
 * belongs to `job`, lasts as long, and serves in every call that takes a job. */
size_t clustrix_job_task_count(const struct clustrix_job *job);
struct clustrix_job *clustrix_job_task(const struct clustrix_job *job, size_t position);

/* How many tasks are in `state`. A job without tasks counts as one. */
size_t clustrix_job_count(const struct clustrix_job *job, int state);

enum clustrix_describe_flags {
    CLUSTRIX_DESCRIBE_ATTEMPTS = 1 /* also read where each attempt ran, and why it ended */
};

/* Sets *json to the last look, as the object that `clustrix status --json` prints. For an array or
 * map that has the counts of its tasks, and their failures in groups. */
int clustrix_job_describe(struct clustrix_job *job, unsigned flags, char **json);

/* Waits until the job has ended, across requeues and a silent controller, and returns its verdict.
 * Checks records, but not outputs. */
int clustrix_job_wait(struct clustrix_job *job, int64_t timeout_ms);

/* Checks record, value and outputs afresh, of every task if there are tasks, and returns the
 * verdict. Works on a copy of the directory, and with no Slurm. */
int clustrix_job_verify(struct clustrix_job *job);

/* Verifies the record of a job or task and sets *record, which the caller frees. CLUSTRIX_OK means
 * that there is one: it may be the record of a failure. */
int clustrix_job_read_record(struct clustrix_job *job, struct clustrix_record **record);

/* Hands over the very bytes that were verified as the value of a job or task that succeeded, with
 * a NUL after them. A job that set none gives a size of 0. Otherwise returns the verdict. */
int clustrix_job_read_value(struct clustrix_job *job, char **value, size_t *size);

enum clustrix_cleanup {
    CLUSTRIX_CLEANUP_NEVER = 0,
    CLUSTRIX_CLEANUP_IF_EMPTY = 1, /* unless it holds outputs, checkpoints or the user's files */
    CLUSTRIX_CLEANUP_ALWAYS = 2
};

/* Has clustrix_job_read_value() remove the directory of a job that succeeded; that of an array or
 * map once every task's value was read. If they have been read already, it goes at once. A failed
 * job's is always kept. At first, never. */
int clustrix_job_set_cleanup_on_success(struct clustrix_job *job, int cleanup);

enum clustrix_stream {
    CLUSTRIX_STDOUT = 1,
    CLUSTRIX_STDERR = 2
};

/* Sets *path to the log of a job or task, and *start and *end to the bytes that `attempt` wrote;
 * *end is -1 for the end of the file. An `attempt` of -1 means the whole log. */
int clustrix_job_find_log(struct clustrix_job *job, int stream, int attempt, char **path,
                          int64_t *start, int64_t *end);

/* Cancels what has not ended, without waiting for the end. An ended job is no error. */
int clustrix_job_cancel(struct clustrix_job *job);

enum clustrix_retry_flags {
    CLUSTRIX_RETRY_FRESH = 1 /* set checkpoints, stages and outputs aside, and start over */
};

/* Submits again what has ended without success, in the same directory, with the first run's
 * variables, and from its newest checkpoint. With CLUSTRIX_RETRY_FRESH, that includes a success
 * whose outputs no longer verify. `changes` may be NULL, or hold options, variables, a script, a
 * checkpoint and a limit on running tasks, which win over the saved ones; for one task, all but the
 * limit stay with that task. The handle follows the new job. *count, unless NULL, is set to how
 * many tasks were submitted, also on an error. */
int clustrix_job_retry(struct clustrix_job *job, const struct clustrix_request *changes,
                       unsigned flags, size_t *count);

/* Removes the directory of a job, array or map that has ended. Follows no link out of it, and
 * leaves logs alone. Files that clustrix did not make stay where they are, except in out/,
 * checkpoints/ and its other directories. Makes sure with Slurm that nothing is alive, at once for
 * all in its waiter. */
int clustrix_job_remove(struct clustrix_job *job);

/*
 * Waiting for many jobs
 */

/* NULL if memory is short. However many jobs a waiter has, it asks Slurm once for all of them, and
 * ever less often. It does not own them. */
struct clustrix_waiter *clustrix_waiter_new(struct clustrix *context);
void clustrix_waiter_free(struct clustrix_waiter *waiter);

/* A job is in one waiter at most. Add an array or map to hear of its end, or its tasks to hear of
 * each. Removing a job that is not there does nothing. */
int clustrix_waiter_add(struct clustrix_waiter *waiter, struct clustrix_job *job);
void clustrix_waiter_remove(struct clustrix_waiter *waiter, struct clustrix_job *job);
size_t clustrix_waiter_count(const struct clustrix_waiter *waiter);

/* clustrix_job_update() and clustrix_job_verify() for all. Each job then has its own verdict. */
int clustrix_waiter_update(struct clustrix_waiter *waiter);
int clustrix_waiter_verify(struct clustrix_waiter *waiter);

/* Waits until any job has ended, in whatever way, takes it out and sets *job. Returns
 * CLUSTRIX_NOT_ENDED at the timeout, and CLUSTRIX_INVALID if the waiter is empty. With a timeout of
 * 0 it never waits, not even for Slurm's answer. */
int clustrix_waiter_next(struct clustrix_waiter *waiter, int64_t timeout_ms,
                         struct clustrix_job **job);

/* For event loops: in how many milliseconds to call clustrix_waiter_next() with a timeout of 0
 * again; -1 if the waiter is empty. Calling sooner does no harm. */
int64_t clustrix_waiter_delay(const struct clustrix_waiter *waiter);

/* Waits until all have ended, and returns the worst verdict. The jobs stay in the waiter. */
int clustrix_waiter_all(struct clustrix_waiter *waiter, int64_t timeout_ms);

/*
 * Records
 */

void clustrix_record_free(struct clustrix_record *record);

/* The very bytes that were verified: JSON, followed by a NUL. `size` may be NULL. */
const char *clustrix_record_json(const struct clustrix_record *record, size_t *size);

/* The id of the key that signed it. */
const char *clustrix_record_key(const struct clustrix_record *record);

/* A field by its path of keys and positions, such as "outcome", "exit.code", "error.traceback" or
 * "history.0.cause". Text comes as the job wrote it, and is not safe for a terminal. true and false
 * are the numbers 1 and 0. The count of what is not an array is 0. */
const char *clustrix_record_text(const struct clustrix_record *record, const char *path);
int64_t clustrix_record_number(const struct clustrix_record *record, const char *path);
size_t clustrix_record_count(const struct clustrix_record *record, const char *path);

/*
 * Inside a job
 */

/* Sets *self, which the caller frees. Outside a clustrix job, returns CLUSTRIX_MISSING. */
int clustrix_self_open(struct clustrix *context, struct clustrix_self **self);
void clustrix_self_free(struct clustrix_self *self);

/* 1 once the program should save and exit, or else 0; also 0 for a NULL `self`. Cheap enough for an
 * inner loop. From the first call on, this process is warned this way and needs no signal handler.
 * The job is then requeued whatever the exit status, unless clustrix_self_done() is called. */
int clustrix_self_stop_requested(struct clustrix_self *self);

/* Says that the work is complete although a stop was requested, so that the script goes on. */
int clustrix_self_done(struct clustrix_self *self);

/* The checkpoint that this attempt should start from, as in $CLUSTRIX_RESUME; or NULL. */
const char *clustrix_self_resume_path(const struct clustrix_self *self);

/* Sets *path to the newest whole checkpoint, this attempt's included, or returns
 * CLUSTRIX_MISSING. */
int clustrix_self_latest_checkpoint(struct clustrix_self *self, char **path);

/* Sets *path to an unused name beside the checkpoints, to write a file or directory at. */
int clustrix_self_draft_checkpoint(struct clustrix_self *self, char **path);

/* Flushes the file or directory `draft`, renames it to be the newest whole checkpoint, and removes
 * those beyond --clustrix-keep. Sets *path to the new name, unless `path` is NULL. */
int clustrix_self_commit_checkpoint(struct clustrix_self *self, const char *draft, char **path);

/* Sets or replaces the job's value. */
int clustrix_self_set_value(struct clustrix_self *self, const void *bytes, size_t size);

/* Leaves an error for error.json; `traceback` may be NULL. The first of all the job's processes to
 * report wins, and for the others this does nothing. The job fails only by its exit status. */
int clustrix_self_report_error(struct clustrix_self *self, const char *type, const char *message,
                               const char *traceback);

/* Sets *finished to 1 if some attempt has finished the stage `name`, and puts back the value that
 * it had set. Otherwise sets it to 0, and from now until the stage has finished, the checkpoints of
 * this handle are the stage's own. */
int clustrix_self_stage_finished(struct clustrix_self *self, const char *name, int *finished);

/* Reports how a stage's work ended, as a status of waitpid(). Returns CLUSTRIX_OK if the stage now
 * counts as finished, CLUSTRIX_FAILED for a status other than 0, and CLUSTRIX_NOT_ENDED if the job
 * was warned meanwhile, so that a status of 0 proves nothing. */
int clustrix_self_end_stage(struct clustrix_self *self, const char *name, int wait_status);

/*
 * Asking why
 */

struct clustrix_diagnosis; /* why a job failed, hangs or waits; all its text is safe to print */

enum clustrix_why_flags {
    CLUSTRIX_WHY_NO_PROBE = 1, /* start no step in a running job, which takes a few seconds */
    CLUSTRIX_WHY_REPORT = 2    /* add "report" to the JSON: what a bug report needs */
};

/* Explains any job, clustrix's or not, and sets *diagnosis, which the caller frees. CLUSTRIX_OK
 * means that there is one, whatever it says. Of an array or map it explains one task: the first
 * that failed, or else one that runs or waits. `name` is as for clustrix_attach(). */
int clustrix_why(struct clustrix *context, const char *name, unsigned flags,
                 struct clustrix_diagnosis **diagnosis);
int clustrix_job_why(struct clustrix_job *job, unsigned flags,
                     struct clustrix_diagnosis **diagnosis);

/* The same from a log alone, which may be a pipe. Asks Slurm nothing. */
int clustrix_why_log(struct clustrix *context, const char *path, unsigned flags,
                     struct clustrix_diagnosis **diagnosis);

void clustrix_diagnosis_free(struct clustrix_diagnosis *diagnosis);

/* A word such as "oom_cpu" or "unknown", to which later versions may add; and one sentence. */
const char *clustrix_diagnosis_cause(const struct clustrix_diagnosis *diagnosis);
const char *clustrix_diagnosis_summary(const struct clustrix_diagnosis *diagnosis);

/* Three lists, from position 0 until NULL: commands to paste into a shell, sentences of advice, and
 * evidence. The source of a piece of evidence is "record", "slurm", "log", "files" or "probe"; its
 * text has several lines if it is a traceback. */
const char *clustrix_diagnosis_next(const struct clustrix_diagnosis *diagnosis, size_t position);
const char *clustrix_diagnosis_advice(const struct clustrix_diagnosis *diagnosis, size_t position);
const char *clustrix_diagnosis_evidence(const struct clustrix_diagnosis *diagnosis,
                                        size_t position);
const char *clustrix_diagnosis_source(const struct clustrix_diagnosis *diagnosis, size_t position);

/* All of it, as the object that `clustrix why --json` prints. */
const char *clustrix_diagnosis_json(const struct clustrix_diagnosis *diagnosis);

/* The options of sbatch, such as "--mem" and "--mem-per-cpu", of which a retry has to change one
 * unless the program or its script has changed; from position 0 until NULL. None where the same
 * request may well succeed. */
const char *clustrix_diagnosis_must_change(const struct clustrix_diagnosis *diagnosis,
                                           size_t position);

/* Sets *json to the object that `clustrix nodes --json` prints: the nodes on which this user's jobs
 * have failed since the date `since`, while like jobs succeeded elsewhere. */
int clustrix_suspect_nodes(struct clustrix *context, int64_t since, char **json);

enum clustrix_doctor_flags {
    CLUSTRIX_DOCTOR_NO_JOB = 1, /* check only what can be seen from this machine */
    CLUSTRIX_DOCTOR_DRILL = 2   /* also have a job warned, requeued, resumed and verified */
};

/* Checks the site, and sets *json to the object that `clustrix doctor --json` prints. Returns
 * CLUSTRIX_FAILED, with *json set, if a check failed. Its jobs get the options of `like`, which may
 * be NULL, and `timeout_ms` each to end in. */
int clustrix_doctor(struct clustrix *context, const struct clustrix_request *like, unsigned flags,
                    int64_t timeout_ms, char **json);

/*
 * Administration
 */

enum clustrix_keygen_flags {
    CLUSTRIX_KEYGEN_ROTATE = 1 /* replace site.key; records of the old key still verify */
};

/* Writes site.key and trusted/KEYID.pub in `directory`, or in the site's own if that is NULL. Sets
 * *public_key to the path of the latter. Refuses to replace a key ("exists") unless asked to. */
int clustrix_keygen(struct clustrix *context, const char *directory, unsigned flags,
                    char **public_key);

#ifdef __cplusplus
}
#endif

#endif
