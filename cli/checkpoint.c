/* clustrix checkpoint */
#include "cli.h"

#include <string.h>

int cli_checkpoint(struct cli *cli)
{
    struct cx_list words = {0};
    struct clustrix_self *self = NULL;
    char *path = NULL;
    int status = cli_parse(cli, NULL, &words, 1, 2);
    bool commit = status == 0 && words.count == 2 && strcmp(words.items[0], "commit") == 0;
    if (status == 0 && !commit && (words.count != 1 || strcmp(words.items[0], "latest") != 0))
        status = cli_usage_error(cli, "say commit PATH, or latest");
    if (status == 0 && cli_check(cli, clustrix_self_open(cli->context, &self)) != 0)
        status = CLUSTRIX_INVALID;
    if (status == 0 && commit) {
        status = cli_check(cli, clustrix_self_commit_checkpoint(self, words.items[1], NULL));
    } else if (status == 0) {
        /* That there is none is an answer, and no news for the log. */
        status = clustrix_self_latest_checkpoint(self, &path);
        if (status == CLUSTRIX_OK) {
            cli_print_bytes(path, strlen(path));
            putchar('\n');
        } else if (status != CLUSTRIX_MISSING) {
            cli_check(cli, status);
        }
    }
    clustrix_free(path);
    clustrix_self_free(self);
    cx_list_free(&words);
    return status;
}
