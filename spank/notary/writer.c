/* The notary's child. It ends with _exit() a moment after it starts, so it frees nothing. Its exit
 * status is 0 whenever it has told the user all there is to tell. */
#include "notary/notary.h"

#include "base/directory.h"
#include "format/carried.h"
#include "format/fields.h"
#include "format/marks.h"
#include "node/say.h"
#include "node/usage.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static int exchange(int parent, const void *question, size_t size, void *answer, size_t answer_size)
{
    if (send(parent, question, size, MSG_NOSIGNAL) != (ssize_t)size)
        return -1;
    return answer_size == 0 || recv(parent, answer, answer_size, 0) == (ssize_t)answer_size ? 0
                                                                                            : -1;
}

static bool was_launched(const struct cx_list *facts)
{
    return cx_fields_number(facts, "launched") == 1;
}

/* No shepherd ran, so nobody has made a place for the record yet. */
static bool stand_in_for_shepherd(struct cx_attempt_dir *directory, int64_t started)
{
    char result[PATH_MAX];
    cx_path(result, "%s/" CX_RESULT, directory->work);
    if (cx_file_exists(result) || cx_attempt_dir_prepare(directory, NULL, NULL, NULL) < 0)
        return false;
    cx_attempt_dir_index(directory);
    return cx_attempt_dir_claim(directory, cx_attempt_dir_start_note(directory, started), NULL) ==
           0;
}

static bool has_a_place(const struct cx_attempt_dir *directory)
{
    char result[PATH_MAX];
    int64_t owner = cx_attempt_dir_owner(directory);
    if (cx_attempt_dir_is_fenced(directory) || (owner >= 0 && owner != directory->job))
        return false;
    if (access(directory->path, R_OK | W_OK | X_OK) == 0)
        return true;
    int failure = errno;
    cx_path(result, "%s/" CX_RESULT, directory->work);
    bool had_succeeded_before = failure == ENOENT && cx_file_exists(result);
    errno = failure;
    if (!had_succeeded_before)
        cx_say("this attempt has no record: cannot use %s on node %s: %m.", directory->path,
               directory->node);
    return false;
}

/* The caller syncs the directory, once for both files. */
static int store(const struct cx_attempt_dir *directory, const char *name,
                 const struct cx_buffer *bytes)
{
    char path[PATH_MAX];
    cx_path(path, "%s/%s", directory->path, name);
    errno = ENOMEM;
    return bytes->failed ? -1
                         : cx_file_publish(path, bytes->data, bytes->size, 0600, CX_FILE_SYNCED);
}

static int publish(const struct cx_attempt_dir *directory, enum cx_outcome outcome,
                   const struct cx_buffer *record, const struct cx_signature *signature)
{
    struct cx_buffer text = {0};
    cx_signature_format(signature, &text);
    if (cx_attempt_dir_is_fenced(directory))
        return 0;
    if (store(directory, CX_RECORD CX_SIGNATURE_SUFFIX, &text) < 0 ||
        store(directory, CX_RECORD, record) < 0)
        return -1;
    cx_file_sync(directory->path);
    if (outcome == CX_OUTCOME_REQUEUED || cx_attempt_dir_is_fenced(directory))
        return 0;
    return cx_workdir_conclude(directory->work, directory->attempt, outcome == CX_OUTCOME_SUCCESS);
}

/* The record holds all that they said, and a sweep should not cost more inodes than it must. */
static void remove_notes(const struct cx_attempt_dir *directory)
{
    static const char *const notes[] = {CX_START_NOTE, CX_END_NOTE, CX_USAGE, CX_FAILURES};
    for (size_t i = 0; i < CX_COUNT(notes); i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", directory->path, notes[i]);
        cx_tree_remove(path);
    }
    cx_mark_clear(directory->path, CX_MARK_STEPS);
}

static int write_record(int parent, const struct cx_attempt_dir *directory,
                        const struct cx_list *facts, const struct cx_statement *statement,
                        const struct cx_answer *slurm)
{
    struct record_evidence evidence = {
        .facts = {.status = statement->status,
                  .unlaunched = !was_launched(facts),
                  .oom_kills = statement->oom_kills,
                  .slurm = *slurm},
    };
    evidence_gather(&evidence, directory, cx_fields_number(facts, "site_max_restarts"));
    struct hearing hearing;
    char wish = outcome_decide(&evidence.facts).wants_requeue ? WISH_REQUEUE : WISH_SIGN;
    if (evidence.facts.unconfirmed && slurm->state == CX_SLURM_UNASKED)
        wish = WISH_CONFIRM;
    if (exchange(parent, &wish, sizeof wish, &hearing, sizeof hearing) < 0)
        return EXIT_FAILURE;
    evidence.facts.slurm = hearing.slurm;
    evidence.facts.requeue_tried = hearing.asked;
    struct decision decision = outcome_decide(&evidence.facts);

    struct cx_buffer record = {0};
    struct cx_buffer message = {0};
    struct cx_signature signature;
    compose_record(&evidence, &decision, &hearing, statement, cx_fields_number(facts, "started"),
                   &record, &message);
    struct cx_digest digest = cx_digest(record.data, record.size);
    if (exchange(parent, &digest, sizeof digest, &signature, sizeof signature) < 0)
        return EXIT_FAILURE;

    if (publish(directory, decision.outcome, &record, &signature) < 0) {
        cx_say("this attempt has no record: cannot write to %s on node %s: %m.", directory->work,
               directory->node);
        return EXIT_SUCCESS;
    }
    if (decision.outcome == CX_OUTCOME_SUCCESS)
        remove_notes(directory);
    cx_say("%s", cx_buffer_text(&message));
    if (decision.outcome == CX_OUTCOME_SUCCESS)
        secrets_remove(directory);
    if (decision.outcome == CX_OUTCOME_SUCCESS && evidence.facts.unconfirmed)
        cx_carried_clear(directory->work);
    return EXIT_SUCCESS;
}

int writer_run(int parent, const struct cx_list *facts, const struct cx_statement *statement,
               const struct cx_answer *slurm)
{
    struct cx_buffer spec = {0};
    struct cx_attempt_dir directory;
    struct cx_error error;
    cx_fd_read(STDIN_FILENO, CX_SPEC_LIMIT + 1, &spec);
    /* Of a bad spec, the shepherd has already told the user. */
    if (cx_attempt_dir_find(&directory, facts, (int)statement->attempt, spec.data, &error) == 0 &&
        (was_launched(facts)
             ? has_a_place(&directory)
             : stand_in_for_shepherd(&directory, cx_fields_number(facts, "started")))) {
        cx_spec_apply_defaults(&directory.spec);
        return write_record(parent, &directory, facts, statement, slurm);
    }
    char wish = WISH_NOTHING;
    return exchange(parent, &wish, sizeof wish, NULL, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
