#include "unit.h"

#include "core/programs.h"
#include "core/reports.h"

#include <signal.h>
#include <sys/wait.h>

#define EXIT(code) .status = W_EXITCODE(code, 0)

static void a_part_is_judged_by_its_status(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        struct part_end end;
        enum part part;
    } examples[] = {
        {"sim", {.status = -1}, PART_UNKNOWN},
        {"sim", {.status = -1, .told = true}, PART_UNKNOWN},
        {"sim", {EXIT(0)}, PART_EXITED},
        {"sim", {EXIT(85)}, PART_SAVED},
        {"sim", {EXIT(1)}, PART_FAILED},
        {"sim", {EXIT(128 + SIGUSR1)}, PART_FAILED},
        {"sim", {.status = SIGTERM}, PART_FAILED},
        {"sim", {EXIT(0), .told = true}, PART_STOPPED},
        {"sim", {EXIT(143), .told = true}, PART_STOPPED},
        {"sim", {.status = SIGTERM, .told = true}, PART_STOPPED},
        {"sim", {.status = SIGKILL, .told = true}, PART_FAILED},
        {"sim", {EXIT(1), .told = true}, PART_FAILED},
        {"gmx", {EXIT(1)}, PART_SAVED},
        {"gmx", {EXIT(2)}, PART_FAILED},
        {"gmx", {.status = SIGHUP}, PART_FAILED},
        {"bash", {DUTY_TRAP, EXIT(128 + SIGUSR1)}, PART_SAVED},
        {"bash", {DUTY_TRAP, .status = SIGUSR1}, PART_FAILED},
        {"bash", {DUTY_TRAP, .status = SIGTERM}, PART_FAILED},
        {"bash", {DUTY_TRAP, .status = SIGTERM, .requeues = true}, PART_SAVED},
        {"bash", {DUTY_TRAP, .status = SIGVTALRM, .told = true}, PART_STOPPED},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct part_end end = examples[i].end;
        end.program = program_named(examples[i].name);
        end.signal = SIGUSR1;
        if (part_judge(&end) != examples[i].part)
            fail_msg("row %zu: %d", i, part_judge(&end));
    }
}

static const char letters[] = "?-wesxF"; /* as enum part */

/* Each word is a program, with a letter for each rank. */
static struct tally tally_of(const char *text)
{
    struct tally tally = {0};
    for (; *text; text += strspn(text, " ")) {
        struct tally program = {0};
        int ranks[PART_STATES] = {0};
        for (; *text && *text != ' '; text++)
            ranks[strchr(letters, *text) - letters]++;
        tally_add_program(&program, ranks);
        tally_add(&tally, &program);
    }
    return tally;
}

static void a_summary_is_never_better_than_its_worst_part(void **state)
{
    (void)state;
    static const struct {
        const char *parts;
        enum part summary;
        int warned;
        int programs;
    } examples[] = {
        {"", PART_NONE, 0, 0},      {"--", PART_NONE, 0, 0},   {"ee-", PART_EXITED, 2, 1},
        {"e -", PART_EXITED, 1, 1}, {"e e", PART_SAVED, 2, 2}, {"es", PART_SAVED, 2, 1},
        {"e x", PART_SAVED, 2, 2},  {"ex", PART_FAILED, 2, 1}, {"xx", PART_STOPPED, 2, 1},
        {"e?", PART_UNKNOWN, 2, 1}, {"?F", PART_FAILED, 2, 1}, {"F w", PART_SAVING, 2, 2},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct tally tally = tally_of(examples[i].parts);
        if (tally_summary(&tally) != examples[i].summary ||
            tally_warned(&tally) != examples[i].warned || tally.programs != examples[i].programs)
            fail_msg("%s: %d", examples[i].parts, tally_summary(&tally));
    }
    for (enum rest rest = 0; rest < REST_STATES; rest++) {
        struct tally tally = {.rests[REST_GONE] = 1};
        tally.rests[rest]++;
        assert_int_equal(tally_is_final(&tally), rest >= REST_GONE);
    }
}

static void a_reports_name_reads_back(void **state)
{
    (void)state;
    static const char *const strays[] = {"",
                                         ".tmp.1",
                                         "7-1.failed",
                                         "7-1.0.2.saved",
                                         "7-1.0.0.saved.gone.0.0.0",
                                         "7-1.0.2.later.gone.0.0.0",
                                         "7-1.0.2.saved.gone.0.0.tmp",
                                         "7-1.-1.2.saved.gone.0.0.0",
                                         ".0.2.saved.gone.0.0.0"};
    struct report read;
    for (int i = 0; i < PART_STATES * REST_STATES; i++) {
        struct report report = {"71-9", 3, 12, i % PART_STATES, i / PART_STATES, i % 2, i % 8, i};
        struct cx_buffer name = {0};
        report_format(&report, &name);
        assert_true(report_parse(name.data, &read));
        assert_string_equal(read.srun, report.srun);
        assert_true(read.task == 3 && read.tasks == 12 && read.progressed == report.progressed);
        assert_int_equal(read.traits, report.traits);
        assert_true(read.part == report.part && read.rest == report.rest);
        cx_buffer_free(&name);
    }
    for (size_t i = 0; i < CX_COUNT(strays); i++)
        assert_false(report_parse(strays[i], &read));
}

static struct cx_list split(const char *text)
{
    struct cx_list words = {0};
    for (; *text; text += strspn(text, " ")) {
        size_t size = strcspn(text, " ");
        cx_list_printf(&words, "%.*s", (int)size, text);
        text += size;
    }
    return words;
}

static void reports_count_each_task_once_and_miss_none(void **state)
{
    (void)state;
    static const struct {
        const char *names;
        const char *sruns;
        const char *parts;
        int steps, tasks, short_of;
        const char *failed;
    } examples[] = {
        {"", "", "", 0, 0, 0, ""},
        {"", "1-1", "", 0, 0, 1, ""},
        {"1-1.1.2.saving.idle.0.0.0 .tmp.1 1-1.0.2.saved.gone.0.0.0", "1-1", "sw", 1, 2, 0, ""},
        {"1-1.0.2.saved.gone.0.0.0", "", "s", 1, 2, 1, ""},
        /* Seen under both names of a rename. */
        {"1-1.1.2.none.idle.0.0.0 1-1.1.2.saving.idle.0.0.0", "1-1", "-w", 1, 2, 1, ""},
        {"1-1.0.1.exited.gone.0.0.0 1-10.0.1.failed.gone.0.0.0 3-1.0.1.later.gone.0.0.0",
         "1-1 1-10 3-1", "e F", 2, 2, 1, ""},
        /* The components of a heterogeneous step have one name, and number their tasks through. */
        {"1-1.0.3.exited.gone.0.0.0 1-1.1.3.exited.gone.0.0.0", "1-1", "ee", 1, 3, 1, ""},
        {"1-1.0.3.exited.gone.0.0.0 1-1.1.3.exited.gone.0.0.0 1-1.2.3.saved.gone.0.0.0", "1-1",
         "ees", 1, 3, 0, ""},
        {"1-1.1.11.saved.gone.0.0.0 1-1.10.11.saved.gone.0.0.0", "1-1", "ss", 1, 11, 1, ""},
        /* A rank that failed matters only while its step runs. */
        {"1-1.0.2.saving.idle.0.0.0 1-1.failed", "1-1", "w", 1, 2, 1, "1-1"},
        {"1-1.failed", "1-1", "", 0, 0, 1, "1-1"},
        {"1-1.failed 2-1.0.1.saved.gone.0.0.0", "2-1", "s", 1, 1, 0, ""},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct cx_list names = split(examples[i].names);
        struct cx_list sruns = split(examples[i].sruns);
        struct reports reports = reports_count(&names, &sruns);
        struct tally tally = tally_of(examples[i].parts);
        cx_list_free(&names);
        cx_list_free(&sruns);
        if (memcmp(reports.tally.parts, tally.parts, sizeof tally.parts) != 0 ||
            reports.tally.programs != tally.programs || reports.steps != examples[i].steps ||
            reports.tasks != examples[i].tasks || reports.short_of != examples[i].short_of ||
            strcmp(reports.failed, examples[i].failed) != 0)
            fail_msg("%s: %d steps, %d tasks, short of %d, failed '%s'", examples[i].names,
                     reports.steps, reports.tasks, reports.short_of, reports.failed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_part_is_judged_by_its_status),
        cmocka_unit_test(a_summary_is_never_better_than_its_worst_part),
        cmocka_unit_test(a_reports_name_reads_back),
        cmocka_unit_test(reports_count_each_task_once_and_miss_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
