/* Runs as root. Starting the notary just to try the key is a sixth of what the flag costs a short
 * job. So a trial that has passed is noted, and stands until the key or the notary changes. */
#include "plugin/plugin.h"

#include "format/sitekey.h"
#include "node/launch.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool describe(const char *path, char *text, size_t size)
{
    struct stat status;
    size_t used = strlen(text);
    return stat(path, &status) == 0 &&
           snprintf(text + used, size - used, "%llu %llu %lld %lld.%ld\n",
                    (unsigned long long)status.st_dev, (unsigned long long)status.st_ino,
                    (long long)status.st_size, (long long)status.st_ctim.tv_sec,
                    status.st_ctim.tv_nsec) > 0;
}

bool key_trial_is_due(struct key_trial *trial, const char *key, const char *script)
{
    char job[PATH_MAX];
    char spool[PATH_MAX];
    struct cx_error error;
    struct cx_buffer noted = {0};
    cx_path_parent(job, script);
    cx_path_parent(spool, job);
    *trial = (struct key_trial){0};
    cx_path(trial->note, "%s/clustrix-key-tried", spool);
    bool has_passed = describe(key, trial->files, sizeof trial->files) &&
                      describe(CX_NOTARY, trial->files, sizeof trial->files) &&
                      cx_file_read(trial->note, 0, sizeof trial->files, &noted) == 0 &&
                      strcmp(cx_buffer_text(&noted), trial->files) == 0;
    cx_buffer_free(&noted);
    return !has_passed || cx_site_key_check(key, geteuid(), &error) < 0;
}

void key_trial_note_pass(const struct key_trial *trial)
{
    cx_file_publish(trial->note, trial->files, strlen(trial->files), 0600, 0);
}
