/* Reading a command's words. getopt cannot pass on options that it does not know, with their
 * values, as sbatch's have to be. */
#include "cli.h"

#include "base/duration.h"
#include "base/text.h"

#include <stdlib.h>

static void log_line(void *data, int level, const char *line)
{
    (void)data;
    cli_complain("%s%s", level == CLUSTRIX_LOG_WARNING ? "warning: " : "", line);
}

static bool take_common(struct cli *cli, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        cli_print_help(cli->command);
        clustrix_context_free(cli->context);
        exit(0);
    }
    if (strcmp(word, "--verbose") == 0)
        cli->verbosity++;
    else if (word[1] == 'v' && !word[1 + strspn(word + 1, "v")])
        cli->verbosity += (int)strlen(word + 1);
    else
        return false;
    return true;
}

static const struct cli_option *find_option(const struct cli_option *options, const char *word)
{
    size_t size = strcspn(word, "=");
    for (const struct cli_option *option = options; option && option->name; option++)
        if (strlen(option->name) == size && strncmp(option->name, word, size) == 0)
            return option;
    return NULL;
}

static int take_own(struct cli *cli, const struct cli_option *option, const char *word)
{
    const char *value = strchr(word, '=');
    if (option->flag) {
        *option->flag = true;
        return value ? cli_usage_error(cli, "%s takes no value", option->name) : 0;
    }
    if (!value && !cli->words[0])
        return cli_usage_error(cli, "%s needs a value", option->name);
    value = value ? value + 1 : *cli->words++;
    if (option->values)
        cx_list_add(option->values, value);
    else
        *option->value = value;
    return 0;
}

static int take_for_sbatch(struct cli *cli, struct clustrix_request *request, const char *word)
{
    const char *value = clustrix_option_takes_next(word, cli->words[0]) ? *cli->words++ : NULL;
    cli->wrapped |= cx_starts_with(word, "--wr");
    return cli_check(cli, clustrix_request_add_option(request, word, value));
}

static bool is_option(const char *word)
{
    return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

int cli_parse_options(struct cli *cli, const struct cli_option *options,
                      struct clustrix_request *request)
{
    int status = 0;
    while (status == 0 && is_option(cli->words[0])) {
        const char *word = *cli->words++;
        const struct cli_option *option = find_option(options, word);
        if (option)
            status = take_own(cli, option, word);
        else if (take_common(cli, word))
            continue;
        else if (!request)
            status = cli_usage_error(cli, "%s has no option %s", cli->command->name, word);
        else
            status = take_for_sbatch(cli, request, word);
    }
    clustrix_set_logger(cli->context, CLUSTRIX_LOG_WARNING + cli->verbosity, log_line, NULL);
    return status;
}

int cli_parse(struct cli *cli, const struct cli_option *options, struct cx_list *operands,
              size_t least, size_t most)
{
    bool only_operands = false;
    for (;;) {
        int status = only_operands ? 0 : cli_parse_options(cli, options, NULL);
        if (status != 0)
            return status;
        if (!cli->words[0])
            break;
        const char *word = *cli->words++;
        if (!only_operands && strcmp(word, "--") == 0)
            only_operands = true;
        else if (!operands || operands->count == most)
            return cli_usage_error(cli, "one argument too many: %s", word);
        else
            cx_list_add(operands, word);
    }
    return operands && operands->count < least ? cli_usage_error(cli, "an argument is missing") : 0;
}

int cli_parse_time(struct cli *cli, const char *option, const char *text, int64_t *ms)
{
    if (!text)
        return 0;
    int64_t seconds = strcmp(text, "0") == 0 ? 0 : cx_duration_parse(text);
    if (seconds < 0)
        return cli_usage_error(
            cli, "%s=%s is not valid. It takes a time with a unit, such as 90s, 5m, 1h30m or 7d.",
            option, text);
    *ms = seconds * 1000;
    return 0;
}
