#include "format/record.h"

#include "base/directory.h"

#include <errno.h>

/* `missing` and `unfit` are the answers for no file, and for one that cannot be what it claims. */
static enum cx_trust read_part(const char *path, size_t limit, struct cx_buffer *out,
                               enum cx_trust missing, enum cx_trust unfit)
{
    if (cx_file_read(path, CX_FILE_FOLLOW, limit, out) == 0)
        return CX_TRUSTED;
    if (errno == ENOENT || errno == ESTALE)
        return missing;
    bool wrong_kind = errno == EFBIG || errno == EINVAL || errno == EISDIR || errno == ELOOP;
    return wrong_kind ? unfit : CX_UNREADABLE;
}

static enum cx_trust read_and_verify(struct cx_record *record, const char *path,
                                     const struct cx_keyring *ring,
                                     const struct cx_identity *wanted, struct cx_error *why)
{
    enum cx_trust trust = read_part(path, CX_RECORD_LIMIT, &record->bytes, CX_ABSENT, CX_MALFORMED);
    if (trust != CX_TRUSTED) {
        cx_fail(why, "%s", cx_file_strerror(errno));
        return trust;
    }
    char beside[PATH_MAX];
    struct cx_buffer signature = {0};
    cx_path(beside, "%s" CX_SIGNATURE_SUFFIX, path);
    trust =
        read_part(beside, CX_SIGNATURE_FILE_LIMIT, &signature, CX_UNSIGNED, CX_MALFORMED_SIGNATURE);
    if (trust == CX_TRUSTED)
        trust = cx_record_verify(record, &signature, ring, wanted, why);
    else if (trust == CX_UNSIGNED)
        cx_fail(why, "it has no signature: %s is missing", cx_path_name(beside));
    else
        cx_fail(why, "its signature file cannot be read: %s", cx_file_strerror(errno));
    cx_buffer_free(&signature);
    return trust;
}

static enum cx_trust refuse(struct cx_record *record, enum cx_trust trust, const char *path,
                            const char *why, struct cx_error *error)
{
    bool unread = trust == CX_ABSENT || trust == CX_UNREADABLE;
    cx_fail(error, "cannot %s %s: %s", unread ? "read" : "trust", path, why);
    cx_record_free(record);
    return trust;
}

enum cx_trust cx_record_open(struct cx_record *record, const char *path,
                             const struct cx_keyring *ring, const struct cx_identity *wanted,
                             struct cx_error *error)
{
    struct cx_error why;
    *record = (struct cx_record){0};
    enum cx_trust trust = read_and_verify(record, path, ring, wanted, &why);
    return trust == CX_TRUSTED ? trust : refuse(record, trust, path, why.message, error);
}

enum cx_trust cx_record_open_deciding(struct cx_record *record, const char *dir,
                                      const struct cx_keyring *ring,
                                      const struct cx_identity *wanted, struct cx_error *error)
{
    char path[PATH_MAX];
    cx_directory_refresh(dir);
    cx_path(path, "%s/" CX_RESULT, dir);
    enum cx_trust trust = cx_record_open(record, path, ring, wanted, error);
    bool named_result = trust != CX_ABSENT;
    if (!named_result) {
        cx_path(path, "%s/" CX_ERROR, dir);
        trust = cx_record_open(record, path, ring, wanted, error);
    }
    if (trust == CX_ABSENT)
        cx_fail(error, "there is no " CX_RESULT " or " CX_ERROR " in %s", dir);
    if (trust != CX_TRUSTED)
        return trust;
    if (named_result != (record->outcome == CX_OUTCOME_SUCCESS))
        return refuse(record, CX_MALFORMED, path, "its outcome does not fit its name", error);
    if (record->outcome == CX_OUTCOME_REQUEUED ||
        cx_attempt_latest(dir) > record->statement.attempt)
        return refuse(record, CX_STALE, path, "it is not the record of the last attempt", error);
    return CX_TRUSTED;
}
