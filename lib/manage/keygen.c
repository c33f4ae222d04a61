/* Making the site's key. */
#include "context.h"

#include "base/directory.h"
#include "format/sitekey.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

/* Everybody verifies, so everybody must get to the public keys, whatever the umask. */
static int make_public_directory(const char *path)
{
    char parent[PATH_MAX];
    if (cx_file_exists(path))
        return 0;
    cx_path_parent(parent, path);
    if (!path[0] || strcmp(parent, path) == 0 || make_public_directory(parent) < 0 ||
        cx_directory_make(path, 0755) < 0)
        return -1;
    return chmod(path, 0755);
}

static int write_public(const char *path, const struct cx_public_key *key)
{
    struct cx_buffer text = {0};
    cx_public_key_format(key, &text);
    int result = text.failed ? -1
                             : cx_file_publish(path, text.data, text.size, 0644,
                                               CX_FILE_DURABLE | CX_FILE_ONCE);
    cx_buffer_free(&text);
    return result < 0 ? -1 : chmod(path, 0644);
}

static int write_secret(const char *path, const struct cx_secret_key *key, bool replace)
{
    char text[CX_SECRET_KEY_TEXT];
    cx_secret_key_format(key, text);
    int result = cx_file_publish(path, text, strlen(text), 0600,
                                 CX_FILE_DURABLE | (replace ? 0 : CX_FILE_ONCE));
    sodium_memzero(text, sizeof text);
    return result;
}

static int refuse(struct clustrix *context, const char *path)
{
    if (errno == EEXIST)
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_EXISTS,
                         "%s exists, and was left as it is. To replace it, while its records still "
                         "verify: clustrix keygen --rotate",
                         path);
    return cx_report(context, CLUSTRIX_SYSTEM, CX_REASON_SYSTEM, "cannot create %s: %m%s", path,
                     errno == EACCES ? ". The site key is made by root." : "");
}

int clustrix_keygen(struct clustrix *context, const char *directory, unsigned flags,
                    char **public_key)
{
    char secret_path[PATH_MAX];
    char public_path[PATH_MAX];
    char trusted[PATH_MAX];
    *public_key = NULL;
    if (flags & ~(unsigned)CLUSTRIX_KEYGEN_ROTATE || (directory && !directory[0]))
        return cx_report(context, CLUSTRIX_INVALID, CX_REASON_INVALID,
                         "unknown flags or empty directory");
    cx_path(secret_path, "%s/site.key", directory ? directory : CX_CONFIG_DIR);
    cx_path(trusted, "%s/trusted", directory ? directory : CX_CONFIG_DIR);
    if (!flags && cx_file_exists(secret_path)) {
        errno = EEXIST;
        return refuse(context, secret_path);
    }
    if (make_public_directory(trusted) < 0)
        return refuse(context, trusted);

    struct cx_public_key public;
    struct cx_secret_key *secret = sodium_malloc(sizeof *secret);
    if (!secret)
        return cx_out_of_memory(context);
    cx_key_generate(secret, &public);
    cx_path(public_path, "%s/%s.pub", trusted, cx_key_name(&public.id).text);
    /* The public half goes first, so that no record is ever signed with an unknown key. */
    int code = write_public(public_path, &public) < 0 ? refuse(context, public_path) : CLUSTRIX_OK;
    if (code == CLUSTRIX_OK && write_secret(secret_path, secret, flags) < 0) {
        code = refuse(context, secret_path);
        unlink(public_path);
    }
    sodium_free(secret);
    if (code != CLUSTRIX_OK)
        return code;
    struct cx_error error;
    if (cx_site_key_check(secret_path, geteuid(), &error) < 0)
        cx_log(context, CLUSTRIX_LOG_WARNING, "nodes will refuse this key: %s", error.message);
    return cx_hand_over_copy(context, public_path, public_key);
}
