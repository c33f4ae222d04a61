#include "shepherd/script.h"

#include "base/file.h"
#include "base/signame.h"
#include "base/text.h"

enum {
    MAX_WORDS = 24,
    WORD_SIZE = 96
};

/* One simple command. Long words and late words are cut, which none of the questions minds. */
struct command {
    char words[MAX_WORDS][WORD_SIZE];
    int count;
    bool piped;      /* into the next one */
    bool background; /* ends in & */
};

static bool is_one_of(const char *word, const char *const *choices)
{
    for (; *choices; choices++)
        if (strcmp(word, *choices) == 0)
            return true;
    return false;
}

static bool ends_word(const char *at, const char *start)
{
    bool redirection = *at == '&' && (at[1] == '>' || (at > start && strchr("<>", at[-1])));
    return !redirection && strchr(" \t\r\n;&|()", *at); /* also true of the NUL */
}

static const char *read_word(const char *at, char word[WORD_SIZE])
{
    const char *start = at;
    size_t size = 0;
    char quote = '\0';
    for (; *at && (quote || !ends_word(at, start)); at++) {
        if (*at == '\\' && quote != '\'' && at[1]) {
            if (*++at == '\n')
                continue;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? '\0' : *at;
            continue;
        }
        if (size < WORD_SIZE - 1)
            word[size++] = *at;
    }
    word[size] = '\0';
    return at;
}

/* The body of a here-document is not shell, and its apostrophes would swallow what follows. */
static const char *skip_here_document(const char *at, const char *delimiter)
{
    size_t size = strlen(delimiter);
    while ((at = strchr(at, '\n'))) {
        at += 1 + strspn(at + 1, "\t");
        if (strncmp(at, delimiter, size) == 0 && (at[size] == '\n' || at[size] == '\0'))
            return at + size;
    }
    return NULL;
}

static const char *read_command(const char *at, struct command *command, char delimiter[WORD_SIZE])
{
    static const char *const keywords[] = {"if", "then", "elif", "else", "while",   "until", "do",
                                           "!",  "{",    "time", "exec", "builtin", NULL};
    command->count = 0;
    for (;;) {
        at += strspn(at, " \t\r");
        if (cx_starts_with(at, "\\\n")) {
            at += 2;
        } else if (*at == '#') {
            at += strcspn(at, "\n");
        } else if (cx_starts_with(at, "<<") && at[2] != '<') {
            at = read_word(at + 2 + strspn(at + 2, "- \t"), delimiter);
        } else if (!ends_word(at, at)) {
            char *word = command->words[command->count];
            at = read_word(at, word);
            if (command->count < MAX_WORDS - 1 && (command->count || !is_one_of(word, keywords)))
                command->count++;
        } else {
            break;
        }
    }
    bool doubled = *at && strchr("&|", *at) && at[1] == at[0];
    command->piped = *at == '|' && !doubled;
    command->background = *at == '&' && !doubled;
    if (*at == '\n' && delimiter[0]) {
        const char *after = skip_here_document(at, delimiter);
        delimiter[0] = '\0';
        if (after) /* or else << was a shift */
            return after;
    }
    return *at ? at + 1 + (doubled || cx_starts_with(at, "|&")) : at;
}

static bool sets_trap(const struct command *command, int signal)
{
    int action = command->count > 1 && strcmp(command->words[1], "--") == 0 ? 2 : 1;
    if (strcmp(command->words[0], "trap") != 0 || command->count < action + 2 ||
        is_one_of(command->words[action], (const char *[]){"", "-", "-p", NULL}))
        return false;
    for (int i = action + 1; i < command->count; i++)
        if (cx_signal_parse(command->words[i]) == signal)
            return true;
    return false;
}

static bool tests_stop_file(const struct command *command)
{
    for (int i = 1; i < command->count; i++)
        if (strstr(command->words[i], "CLUSTRIX_STOP") &&
            is_one_of(command->words[i - 1], (const char *[]){"-e", "-f", "-r", NULL}))
            return true;
    return false;
}

static bool runs_srun(const struct command *command)
{
    for (int i = 0; i < command->count; i++)
        if (strcmp(cx_path_name(command->words[i]), "srun") == 0)
            return true;
    return false;
}

struct script script_read(const char *text, int signal)
{
    struct script script = {.requeues = strstr(text, "scontrol") && strstr(text, "requeue")};
    struct command command;
    char delimiter[WORD_SIZE] = "";
    bool srun_in_pipeline = false;
    bool srun_anywhere = false;
    bool srun_background = false;
    while (*text) {
        text = read_command(text, &command, delimiter);
        if (command.count > 0) {
            script.traps |= sets_trap(&command, signal);
            script.waits |= strcmp(command.words[0], "wait") == 0;
            script.polls |= tests_stop_file(&command);
            srun_in_pipeline |= runs_srun(&command);
        }
        srun_anywhere |= srun_in_pipeline;
        srun_background |= srun_in_pipeline && command.background;
        /* A parenthesis ends a command here, also that of $(...) in the middle of srun's line. */
        srun_in_pipeline &= command.piped || text[-1] == '(' || text[-1] == ')';
    }
    script.launches = srun_anywhere;
    script.srun_foreground = srun_anywhere && !srun_background;
    return script;
}
