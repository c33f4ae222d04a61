/* `find` and `ls` choose inputs too. A copy of the command is run to see what it lists, and where
 * some of that has to be left out, the rest is printed in its place. */
#include "resume/listings.h"

#include "base/text.h"
#include "core/shell/locate.h"
#include "format/marks.h"
#include "node/say.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_SECONDS = 2,
    OUTPUT_LIMIT = 1 << 20,
};

/* Appends the words up to one that runs a command. False if others would change a file. */
static bool take_harmless(const struct cx_list *words, struct cx_list *harmless)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (cx_starts_with(word, "-exec"))
            break;
        if (cx_starts_with(word, "-fprint") || cx_starts_with(word, "-files0") ||
            word_is_one_of(word, (const char *[]){"-delete", "-fls", "-ok", "-okdir", NULL}))
            return false;
        cx_list_add(harmless, word);
    }
    return words->count < CX_WATCH_WORDS && !harmless->failed;
}

int listers_run_copy(const char *path, const struct cx_list *words, struct cx_buffer *output)
{
    char file[PATH_MAX];
    int status = -1;
    /* Another program of that name may do anything. */
    bool is_known =
        words->items && (cx_starts_with(path, "/usr/bin/") || cx_starts_with(path, "/bin/"));
    int fd = is_known ? memfd_create("listing", MFD_CLOEXEC) : -1;
    pid_t pid = fd < 0 ? -1 : fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){OUTPUT_LIMIT, OUTPUT_LIMIT});
        alarm(COPY_SECONDS);
        dup2(fd, STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        execv(path, words->items);
        _exit(1);
    }
    if (pid > 0)
        waitpid(pid, &status, 0);
    cx_path(file, "/proc/self/fd/%d", fd);
    int result = status == 0 ? cx_file_read(file, CX_FILE_FOLLOW, OUTPUT_LIMIT, output) : -1;
    cx_fd_close(fd);
    return result;
}

/* Where the names are to be found. */
static void find_directory(const struct cx_list *words, char directory[PATH_MAX])
{
    struct stat status;
    const char *last = words->items[words->count - 1];
    bool lists_inside = !cx_is_find(words->items[0]) && words->count > 1 &&
                        !cx_list_has(words, "-d") && stat(last, &status) == 0 &&
                        S_ISDIR(status.st_mode);
    if (!realpath(lists_inside ? last : ".", directory))
        directory[0] = '\0';
}

static void print_rest(const struct listing *listing, const struct cx_list *lines, char separator)
{
    struct cx_buffer rest = {0};
    for (size_t i = 0; i < lines->count; i++) {
        if (listing_hides(listing, lines->items[i]))
            continue;
        cx_buffer_puts(&rest, lines->items[i]);
        cx_buffer_add(&rest, &separator, 1);
    }
    cx_fd_write(STDOUT_FILENO, cx_buffer_text(&rest), rest.size);
    cx_buffer_free(&rest);
}

static bool leave_out(const struct rerun *rerun, struct listing *listing, const char *path,
                      const struct cx_list *words)
{
    struct cx_list harmless = {0};
    struct cx_list lines = {0};
    struct cx_buffer output = {0};
    bool is_listed =
        take_harmless(words, &harmless) && listers_run_copy(path, &harmless, &output) == 0;
    const char *text = cx_buffer_text(&output);
    const char *separator = strlen(text) < output.size ? "" : "\n";
    for (size_t at = 0, size = 0; is_listed && at < output.size; at += size + 1) {
        size = strcspn(text + at, separator);
        cx_list_printf(&lines, "%.*s", (int)size, text + at);
        cx_list_printf(&listing->names, "%.*s", (int)size, text + at);
    }
    bool is_hiding = is_listed && listing_judge(rerun, listing);
    bool only_prints = harmless.count == words->count;
    if (is_hiding && only_prints) {
        listing_tell(listing);
        print_rest(listing, &lines, separator[0]);
    } else if (is_hiding) {
        listing_object(rerun, listing);
    }
    cx_buffer_free(&output);
    cx_list_free(&harmless);
    cx_list_free(&lines);
    return is_hiding && only_prints;
}

bool listers_begin(const struct rerun *rerun, const char *path, const char *place,
                   const struct cx_list *words)
{
    struct listing listing = {0};
    bool is_done = false;
    find_directory(words, listing.dir);
    if (listing_open(rerun, &listing, place, words)) {
        int index =
            locate_command(listing.script, &(struct wanted){.words = words, .line = listing.line});
        is_done = index >= 0 && patterns_of_lister(listing.script, index, &listing.patterns) &&
                  leave_out(rerun, &listing, path, words);
    }
    listing_free(&listing);
    return is_done;
}

void listers_find_doomed(const char *path, const struct cx_list *words, struct cx_list *files)
{
    struct cx_list printing = {0};
    struct cx_list harmless = {0};
    struct cx_buffer output = {0};
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], "-print") != 0)
            cx_list_add(&printing,
                        strcmp(words->items[i], "-delete") == 0 ? "-print0" : words->items[i]);
    if (take_harmless(&printing, &harmless))
        listers_run_copy(path, &harmless, &output);
    for (size_t at = 0; at < output.size; at += strlen(cx_buffer_text(&output) + at) + 1) {
        struct stat status;
        const char *file = cx_buffer_text(&output) + at;
        /* A directory goes only if it is empty by then. */
        if (lstat(file, &status) == 0 && !S_ISDIR(status.st_mode))
            cx_list_add(files, file);
    }
    cx_buffer_free(&output);
    cx_list_free(&harmless);
    cx_list_free(&printing);
}
