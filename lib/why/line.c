#include "why/line.h"

#include "base/number.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define WORD LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static size_t strip_escapes(char *bytes, size_t size)
{
    size_t kept = 0;
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == '\033' && at + 1 < size && bytes[at + 1] == '[') {
            for (at += 2; at < size && bytes[at] >= 0x20 && bytes[at] < 0x40;)
                at++;
        } else if (bytes[at] != '\0') {
            bytes[kept++] = bytes[at];
        }
    }
    return kept;
}

/* A rank stands between these. PyTorch's prefix may follow srun's, and then counts. */
static const struct {
    const char *before;
    const char *after;
} prefixes[] = {
    {"", ": "},            /* srun --label */
    {"[1,", "]<stderr>:"}, /* Open MPI */
    {"[1,", "]<stdout>:"},
    {"[default", "]:"}, /* torchrun --tee */
    {"[rank", "]: "},   /* PyTorch */
    {"[rank", "]:"},
};

static void strip_prefixes(struct cx_line *line)
{
    for (size_t i = 0; i < CX_COUNT(prefixes); i++) {
        const char *at = line->text;
        if (i > 0 && (*at != '[' || !cx_starts_with(at, prefixes[i].before)))
            continue;
        at += i > 0 ? strlen(prefixes[i].before) : strspn(at, " ");
        int64_t rank = cx_number_scan(&at, INT32_MAX);
        if (rank < 0 || !cx_starts_with(at, prefixes[i].after))
            continue;
        at += strlen(prefixes[i].after);
        line->size -= (size_t)(at - line->text);
        line->text = at;
        line->rank = rank;
    }
}

void cx_line_clean(struct cx_line *line, char *bytes, size_t size)
{
    if (memchr(bytes, '\0', size) || memchr(bytes, '\033', size))
        size = strip_escapes(bytes, size);
    bytes[size] = '\0';
    line->text = bytes;
    line->size = size;
    line->rank = -1;
    strip_prefixes(line);
}

bool cx_line_is_noise(const struct cx_line *line)
{
    static const char *const starts[] = {"srun: ", "slurmstepd", "clustrix: ", "frame #", "make: "};
    for (size_t i = 0; i < CX_COUNT(starts); i++) {
        if (line->text[0] == starts[i][0] && cx_starts_with(line->text, starts[i]))
            return true;
    }
    /* Since 25.05 a time stands in place of slurmstepd's name. */
    return line->text[strspn(line->text, " \t")] == '\0' ||
           (line->text[0] == '[' && strstr(line->text, "] error: "));
}

bool cx_line_is_exception(const struct cx_line *line)
{
    size_t size = strspn(line->text, WORD ".<>");
    if (size == 0 || (line->text[size] != ':' && line->text[size] != '\0'))
        return false;
    /* Neither "INFO: ..." nor "loss: ...", which other processes may write in between. */
    bool named_like_a_class =
        isupper((unsigned char)line->text[0]) || memchr(line->text, '.', size);
    return named_like_a_class && strcspn(line->text, LOWER) < size;
}

static void copy_node(char node[CX_NODE_SIZE], const char *name)
{
    size_t size = strspn(name, WORD ".-");
    if (size > 0 && size < CX_NODE_SIZE)
        snprintf(node, CX_NODE_SIZE, "%.*s", (int)size, name);
}

void cx_line_place(const struct cx_line *line, char node[CX_NODE_SIZE], int64_t *rank)
{
    static const char *const before_rank[] = {": task ", ": tasks ", "[Rank ", " on rank "};
    const char *text = line->text;
    const char *at = NULL;
    if (cx_starts_with(text, "srun: error: ") && strstr(text, ": task"))
        copy_node(node, text + strlen("srun: error: "));
    else if (strstr(text, "DUE TO NODE FAILURE"))
        node[0] = '\0'; /* the node that says so is one that survived */
    else if (strstr(text, "*** ") && (at = strstr(text, " ON ")))
        copy_node(node, at + strlen(" ON "));
    else if ((at = strstr(text, " on node ")))
        copy_node(node, at + strlen(" on node "));
    else if (cx_starts_with(text, "slurmstepd-"))
        copy_node(node, text + strlen("slurmstepd-"));
    *rank = line->rank;
    for (size_t i = 0; *rank < 0 && i < CX_COUNT(before_rank); i++) {
        if ((at = strstr(text, before_rank[i]))) {
            at += strlen(before_rank[i]);
            *rank = cx_number_scan(&at, INT32_MAX);
        }
    }
}

/* Copies what stands in quotes between `from` and `to`, where the quote starts a word. */
static bool copy_quoted(const char *from, const char *to, char subject[CX_SUBJECT_SIZE])
{
    static const char *const quotes[][2] = {
        {" '", "'"}, {" \"", "\""}, {" `", "'"}, {" \xe2\x80\x98", "\xe2\x80\x99"}};
    for (size_t i = 0; i < CX_COUNT(quotes); i++) {
        const char *open = strstr(from, quotes[i][0]);
        const char *start = open ? open + strlen(quotes[i][0]) : NULL;
        const char *end = start ? strstr(start, quotes[i][1]) : NULL;
        if (end && end < to && end - start < CX_SUBJECT_SIZE) {
            snprintf(subject, CX_SUBJECT_SIZE, "%.*s", (int)(end - start), start);
            return true;
        }
    }
    return false;
}

static void copy_field_before(const char *text, const char *end, char subject[CX_SUBJECT_SIZE])
{
    if (*end != ':' && (end - text < 2 || strncmp(end -= 2, ": ", 2) != 0))
        return;
    const char *start = end;
    while (start > text && !(start - text >= 2 && strncmp(start - 2, ": ", 2) == 0))
        start--;
    /* Words, as in "write error: No space left on device", name no file. */
    size_t size = (size_t)(end - start);
    if (!copy_quoted(start > text ? start - 1 : start, end, subject) && size < CX_SUBJECT_SIZE &&
        (!memchr(start, ' ', size) || strchr("/.", *start)))
        snprintf(subject, CX_SUBJECT_SIZE, "%.*s", (int)size, start);
}

void cx_line_subject(const struct cx_line *line, const struct cx_message *message,
                     const char *where, char subject[CX_SUBJECT_SIZE])
{
    subject[0] = '\0';
    const char *first_colon = strstr(line->text, ": ");
    if (message->subject == CX_FIRST_FIELD && first_colon)
        copy_field_before(line->text, first_colon, subject);
    else if (message->subject == CX_NEARBY &&
             !copy_quoted(where + strlen(message->text) - 1, line->text + line->size, subject))
        copy_field_before(line->text, where, subject);
}
