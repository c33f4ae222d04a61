#include "format/workdir.h"

#include "base/alias.h"
#include "base/directory.h"
#include "base/number.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define OF_A_RUN (CX_IN_DIR | CX_IN_RETRIED)

static const struct cx_entry entries[] = {
    {CX_SUBMISSION, CX_IN_SUBMISSION, CX_ENTRY_FILE},
    {CX_CLAIM, CX_IN_SUBMISSION, CX_ENTRY_FILE},
    {CX_REQUEST, CX_IN_SUBMISSION, CX_ENTRY_FILE},
    {CX_VARIABLES, CX_IN_SUBMISSION, CX_ENTRY_SETTING},
    {CX_INPUTS, CX_IN_MAP, CX_ENTRY_FILE},
    {CX_FILES, CX_IN_SUBMISSION, CX_ENTRY_FILES},
    {CX_SCRIPT, CX_IN_SUBMISSION | OF_A_RUN | CX_IN_WAITING_TASK, CX_ENTRY_SETTING},
    {CX_SCRIPT ".", CX_IN_SUBMISSION, CX_ENTRY_SETTING},
    {CX_TASK_SCRIPT, CX_IN_SUBMISSION, CX_ENTRY_SETTING},
    {CX_REPLACED, CX_IN_RETRIED, CX_ENTRY_FILE},
    {CX_SKIPPED, CX_IN_RETRIED, CX_ENTRY_TREE},
    {CX_RETRIED, CX_IN_DIR, CX_ENTRY_RETRIED},
    {CX_ATTEMPTS, OF_A_RUN, CX_ENTRY_TREE},
    {CX_CHECKPOINTS, OF_A_RUN, CX_ENTRY_TREE},
    {CX_OUT, OF_A_RUN, CX_ENTRY_TREE},
    {CX_STAGES, OF_A_RUN, CX_ENTRY_TREE},
    {CX_CARRIED, OF_A_RUN, CX_ENTRY_TREE},
    {CX_RESULT, OF_A_RUN, CX_ENTRY_FILE},
    {CX_RESULT CX_SIGNATURE_SUFFIX, OF_A_RUN, CX_ENTRY_FILE},
    {CX_ERROR, OF_A_RUN, CX_ENTRY_FILE},
    {CX_ERROR CX_SIGNATURE_SUFFIX, OF_A_RUN, CX_ENTRY_FILE},
};

static bool is_named(const struct cx_entry *entry, const char *name)
{
    size_t size = strlen(entry->name);
    if (entry->name[size - 1] != '.')
        return strcmp(name, entry->name) == 0;
    return cx_starts_with(name, entry->name) && cx_number(name + size, INT64_MAX) >= 0;
}

const struct cx_entry *cx_workdir_entry(const char *name, unsigned places)
{
    for (size_t i = 0; i < CX_COUNT(entries); i++)
        if (entries[i].places & places && is_named(&entries[i], name))
            return &entries[i];
    return NULL;
}

int cx_token_make(struct cx_token *token)
{
    uint64_t unique = 0;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return -1;
    snprintf(token->text, sizeof token->text, "job_%lld_%016" PRIx64, (long long)time(NULL),
             unique);
    return 0;
}

bool cx_token_is_valid(const char *text)
{
    return cx_text_is_name(text, CX_TOKEN_LIMIT) && !strchr("0123456789_", text[0]);
}

int cx_attempt_path(char path[PATH_MAX], const char *dir, int attempt)
{
    return cx_path(path, "%s/" CX_ATTEMPTS "/%d", dir, attempt);
}

int cx_attempt_before(const char *dir, int limit)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    cx_path(path, "%s/" CX_ATTEMPTS, dir);
    int latest = -1;
    if (cx_directory_list(path, &names) == 0) {
        for (size_t i = 0; i < names.count; i++) {
            int attempt = (int)cx_number(names.items[i], CX_MAX_ATTEMPT);
            if (attempt < limit && attempt > latest)
                latest = attempt;
        }
        errno = ENOENT;
    }
    cx_list_free(&names);
    return latest;
}

static int by_number(const void *a, const void *b)
{
    return ((const struct cx_retried *)a)->number - ((const struct cx_retried *)b)->number;
}

int cx_retried_list(const char *dir, struct cx_retried **list)
{
    char path[PATH_MAX];
    struct cx_list names = {0};
    int count = -1;
    cx_path(path, "%s/" CX_RETRIED, dir);
    *list = NULL;
    if (cx_directory_list(path, &names) == 0 || errno == ENOENT)
        *list = calloc(names.count + 1, sizeof **list);
    if (*list) {
        count = 0;
        for (size_t i = 0; i < names.count; i++) {
            const char *at = names.items[i];
            int number = (int)cx_number_scan(&at, INT32_MAX - 1);
            int64_t job = number > 0 && *at == '.' ? cx_number(at + 1, UINT32_MAX) : -1;
            if (job >= 0)
                (*list)[count++] = (struct cx_retried){number, job};
        }
        qsort(*list, (size_t)count, sizeof **list, by_number);
    }
    cx_list_free(&names);
    return count;
}

int cx_retried_path(char path[PATH_MAX], const char *dir, const struct cx_retried *retried)
{
    return cx_path(path, "%s/" CX_RETRIED "/%d.%" PRId64, dir, retried->number, retried->job);
}

bool cx_workdir_may_have_result(const char *dir)
{
    struct cx_list found = {0};
    bool may = cx_directory_list(dir, &found) < 0 || cx_list_has(&found, CX_RESULT);
    cx_list_free(&found);
    return may;
}

int cx_workdir_withdraw(const char *dir)
{
    /* A record goes before its signature, so that no reader finds it unsigned. */
    static const char *const names[] = {CX_RESULT, CX_ERROR, CX_RESULT CX_SIGNATURE_SUFFIX,
                                        CX_ERROR CX_SIGNATURE_SUFFIX};
    struct cx_list found = {0};
    int result = cx_directory_list(dir, &found) < 0 ? -1 : 0;
    for (size_t i = 0; i < CX_COUNT(names) && result == 0; i++) {
        char path[PATH_MAX];
        cx_path(path, "%s/%s", dir, names[i]);
        if (cx_list_has(&found, names[i]) && unlink(path) < 0 && errno != ENOENT)
            result = -1;
    }
    cx_list_free(&found);
    return result;
}

static int link_up(const char *dir, int attempt, const char *name, const char *suffix)
{
    char relative[PATH_MAX];
    char from[PATH_MAX];
    char to[PATH_MAX];
    cx_path(relative, CX_ATTEMPTS "/%d/" CX_RECORD "%s", attempt, suffix);
    cx_path(from, "%s/%s", dir, relative);
    cx_path(to, "%s/%s%s", dir, name, suffix);
    /* On NFS, EEXIST says that the first reply was lost. */
    return cx_alias_make(from, relative, to) < 0 && errno != EEXIST ? -1 : 0;
}

int cx_workdir_conclude(const char *dir, int attempt, bool success)
{
    const char *name = success ? CX_RESULT : CX_ERROR;
    if (cx_workdir_withdraw(dir) < 0 || link_up(dir, attempt, name, CX_SIGNATURE_SUFFIX) < 0 ||
        link_up(dir, attempt, name, "") < 0)
        return -1;
    cx_file_sync(dir);
    return 0;
}
