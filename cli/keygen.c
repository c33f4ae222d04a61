/* clustrix keygen */
#include "cli.h"

int cli_keygen(struct cli *cli)
{
    bool rotate = false;
    const char *directory = NULL;
    const struct cli_option options[] = {
        {"--rotate", .flag = &rotate}, {"--directory", .value = &directory}, {0}};
    char *public_key = NULL;
    int status = cli_parse(cli, options, NULL, 0, 0);
    if (status == 0)
        status = cli_check(cli, clustrix_keygen(cli->context, directory,
                                                rotate ? CLUSTRIX_KEYGEN_ROTATE : 0, &public_key));
    if (status == 0) {
        cli_line(stdout, "%s", public_key);
        cli_complain("made a site key. Compute nodes need site.key, on a local disk; every machine "
                     "that verifies needs trusted/.");
    }
    clustrix_free(public_key);
    return status;
}
