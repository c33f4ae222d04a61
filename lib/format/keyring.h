/* The public keys whose signatures count. Start from {0}. Once loaded, threads may share it. */
#ifndef CX_KEYRING_H
#define CX_KEYRING_H

#include "format/minisign.h"

#define CX_SITE_KEY CX_CONFIG_DIR "/site.key"
#define CX_TRUSTED_DIR CX_CONFIG_DIR "/trusted"

struct cx_keyring {
    struct cx_public_key *keys;
    size_t count;
};

int cx_keyring_add_file(struct cx_keyring *ring, const char *path, struct cx_error *error);

/* Adds every *.pub. One that is damaged is skipped, so that it cannot disable the others. */
int cx_keyring_add_directory(struct cx_keyring *ring, const char *path, struct cx_error *error);

const struct cx_public_key *cx_keyring_find(const struct cx_keyring *ring,
                                            const struct cx_key_id *id);

void cx_keyring_free(struct cx_keyring *ring);

#endif
