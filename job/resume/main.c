/* clustrix-restore VERB ATTEMPT-DIRECTORY NUMBER SUBJECT [WORD...]
 *
 *   follow   JOB TOP          from the batch shepherd, before the script
 *   conclude JOB finished|no  and after it
 *   keep     PID FILE         from the watch: a shell is about to empty the file
 *   append   PID FILE         or to open it with >>
 *   use      PID "" "" WORD...         or to run these words after a stage, in any attempt
 *   read     PID "" "" < FILE          or to open a file with <
 *   beside   PID FILE "" < FILE        the same, where stages run side by side
 *   begin    PID PATH SCRIPT WORD...   or to become this command
 *   remove   PID PATH "" WORD...      or rm or find in a teardown, or rm with these further words
 *   end      PID ENDED-PID    and has reaped one
 *   local    PID ""           from a task's shepherd: that task has ended
 *   list     PID DIRECTORY PLACE STAND-IN   a shell is about to expand a pattern, in any attempt
 *   lister   PID PATH PLACE WORD...         or to become find or ls
 *   seed     PID PATH PLACE WORD...         or a command that may print a seed
 *   check    PID "" "" WORD...         from `clustrix stage`, which a driver may have started
 *   void     PID WHEN "" WORD...       from one that had finished then, and has a new command
 */
#include "resume/restore.h"

#include "base/number.h"
#include "node/say.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void open_rerun(struct rerun *rerun, const char *attempt_dir)
{
    char attempts[PATH_MAX];
    const char *resume = getenv("CLUSTRIX_RESUME");
    *rerun = (struct rerun){.attempt_dir = attempt_dir,
                            .attempt = (int)cx_number(cx_path_name(attempt_dir), INT32_MAX)};
    cx_path_parent(attempts, attempt_dir);
    cx_path_parent(rerun->dir, attempts);
    if (resume && cx_checkpoint_parse(cx_path_name(resume), &rerun->resume))
        rerun->resume_path = resume;
    cx_journal_find(&rerun->journal, attempt_dir);
    notes_read(&rerun->programs, rerun->dir, CX_CARRIED_PROGRAM);
    notes_read(&rerun->streams, rerun->dir, CX_CARRIED_STREAM);
    notes_read_script(rerun->dir, &rerun->script, &rerun->text);
}

static void end_command(struct rerun *rerun, pid_t pid)
{
    settle_runs(rerun, pid);
    printers_end(rerun, pid);
    appended_end(rerun, pid);
    reopened_end(rerun, pid);
    second_answers_end(rerun, pid);
    grown_end(rerun, pid);
    inputs_end(rerun, pid);
    unended_end(rerun, pid);
    parts_end(rerun);
    if (!rerun_is_repeating(rerun))
        appends_settle_spools(rerun);
}

static void end_script(struct rerun *rerun, bool has_finished)
{
    conclude(rerun, has_finished);
    if (!has_finished)
        local_files_keep(rerun);
}

static void begin_reading(const struct rerun *rerun, const struct cx_list *words)
{
    int lock = await_lock(rerun);
    first_answers_settle(rerun, words, false);
    if (used_is_repeating(rerun) || lines_lead_to_work(rerun))
        appends_settle_named(rerun, words);
    cx_fd_close(lock);
}

static void begin_reading_beside(const struct rerun *rerun, const struct cx_list *words)
{
    int lock = await_lock(rerun);
    beside_settle(rerun, words);
    cx_fd_close(lock);
}

/* Another job may shorten a file that is mapped here. What is gone of it then reads as zeros. */
static void fill_hole(int number, siginfo_t *fault, void *context)
{
    (void)context;
    size_t page = (size_t)getpagesize();
    char *start = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page;
    if (mmap(start, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

static void survive_shortening(void)
{
    sigset_t bus;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = fill_hole, .sa_flags = SA_SIGINFO}, NULL);
    sigprocmask(SIG_UNBLOCK, &bus, NULL);
}

int main(int argc, char **argv)
{
    static struct rerun rerun;
    int64_t number = argc > 4 ? cx_number(argv[3], UINT32_MAX) : -1;
    if (number < 0) {
        cx_say("clustrix-restore is run by the shepherd of a job.");
        return EXIT_FAILURE;
    }
    const char *verb = argv[1];
    const char *subject = argv[4];
    struct cx_list words = {.items = argv + 6, .count = argc > 6 ? (size_t)argc - 6 : 0};
    survive_shortening();
    open_rerun(&rerun, argv[2]);
    rerun.job = number;
    if (strcmp(verb, "follow") == 0)
        return follow(&rerun, prepare(&rerun, subject)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    notes_drop_late(&rerun.programs);
    notes_drop_late(&rerun.streams);
    if (strcmp(verb, "conclude") == 0)
        end_script(&rerun, strcmp(subject, "finished") == 0);
    else if (strcmp(verb, "keep") == 0)
        begin_writing_anew(&rerun, (pid_t)number, subject);
    else if (strcmp(verb, "append") == 0)
        appends_begin(&rerun, subject);
    else if (strcmp(verb, "use") == 0 && words.count > 0)
        used_note(&rerun, &words);
    else if (strcmp(verb, "read") == 0 && words.count > 0)
        begin_reading(&rerun, &words);
    else if (strcmp(verb, "beside") == 0 && words.count > 0)
        begin_reading_beside(&rerun, &words);
    else if (strcmp(verb, "remove") == 0 && words.count > 0)
        begin_removing_tool(&rerun, subject, &words);
    else if (strcmp(verb, "begin") == 0 && words.count > 0)
        return begin_command(&rerun, (pid_t)number, subject, argv[5], &words);
    else if (strcmp(verb, "end") == 0 && cx_number(subject, INT32_MAX) > 0)
        end_command(&rerun, (pid_t)cx_number(subject, INT32_MAX));
    else if (strcmp(verb, "local") == 0)
        settle_local_runs(&rerun, (pid_t)number);
    else if (strcmp(verb, "check") == 0 && words.count > 0)
        inputs_check(&rerun, subject, argv[5], &words);
    else if (strcmp(verb, "void") == 0)
        voided_take_back(&rerun, cx_number(subject, INT64_MAX), -1);
    else if (strcmp(verb, "lister") == 0 && words.count > 0)
        return listers_begin(&rerun, subject, argv[5], &words) ? CX_RESTORE_DONE : EXIT_SUCCESS;
    else if (strcmp(verb, "seed") == 0 && words.count > 0)
        return seeds_begin(&rerun, subject, argv[5], &words) ? CX_RESTORE_DONE : EXIT_SUCCESS;
    else if (strcmp(verb, "list") == 0 && words.count > 0)
        return listings_begin(&rerun, subject, argv[5], words.items[0]) ? CX_RESTORE_DONE
                                                                        : EXIT_SUCCESS;
    return EXIT_SUCCESS;
}
