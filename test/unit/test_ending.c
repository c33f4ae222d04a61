#include "unit.h"

#include "core/ending.h"

#include <signal.h>
#include <sys/wait.h>

#define EXIT(code) .script = SCRIPT_EXITED, .status = W_EXITCODE(code, 0)
#define KNOWN .tally_known = true, .work = WORK_SOUND
#define MARK(name) (1 << CX_MARK_##name)
#define WARNED .script = SCRIPT_ENDED, .marks = MARK(WARNED), KNOWN
#define PART(state) .tally.parts[PART_##state]
#define REST(state) .tally.rests[REST_##state]
#define LISTED .outputs = OUTPUTS_LISTED

static void each_attempt_has_its_ending(void **state)
{
    (void)state;
    static const struct {
        struct evidence evidence;
        enum cx_ending kind;
        enum reason reason;
        int code;
    } examples[] = {
        {{EXIT(0), KNOWN, LISTED}, CX_ENDING_FINISHED, REASON_NONE, 0},
        {{EXIT(0), KNOWN, LISTED, .marks = MARK(WARNED) | MARK(RELEASED)},
         CX_ENDING_FINISHED,
         REASON_NONE,
         0},
        {{EXIT(0), KNOWN, LISTED, .term = TERM_REQUEUE}, CX_ENDING_FINISHED, REASON_NONE, 0},
        /* What is unknown is not finished. */
        {{.script = SCRIPT_UNKNOWN}, CX_ENDING_FAILED, REASON_STATUS, 1},
        {{EXIT(0), KNOWN}, CX_ENDING_FAILED, REASON_UNHASHED, 1},
        {{EXIT(0), KNOWN, .marks = -1}, CX_ENDING_FAILED, REASON_UNKNOWN, 1},
        {{EXIT(0), .work = WORK_SOUND}, CX_ENDING_FAILED, REASON_UNKNOWN, 1},
        {{EXIT(0), .tally_known = true}, CX_ENDING_FAILED, REASON_UNKNOWN, 1},
        /* Failures. */
        {{EXIT(3), KNOWN}, CX_ENDING_FAILED, REASON_STATUS, 3},
        {{EXIT(3), .work = WORK_FAILED}, CX_ENDING_FAILED, REASON_STATUS, 3},
        {{EXIT(0), .work = WORK_FAILED}, CX_ENDING_FAILED, REASON_UNHANDLED, 1},
        {{EXIT(85), .work = WORK_FAILED}, CX_ENDING_FAILED, REASON_UNHANDLED, 1},
        {{.script = SCRIPT_ENDED, .work = WORK_FAILED, PART(SAVED) = 1},
         CX_ENDING_FAILED,
         REASON_UNHANDLED,
         1},
        {{.script = SCRIPT_ENDED, .work = WORK_RANK_FAILED, PART(SAVED) = 1},
         CX_ENDING_FAILED,
         REASON_RANK_FAILED,
         1},
        {{EXIT(0), KNOWN, .outputs = OUTPUTS_UNFIT}, CX_ENDING_FAILED, REASON_OUTPUTS, 1},
        {{EXIT(0), KNOWN, .outputs = OUTPUTS_STILL_WRITTEN}, CX_ENDING_FAILED, REASON_OUTPUTS, 1},
        {{WARNED, .stalled = true}, CX_ENDING_STALLED, REASON_STATUS, 1},
        /* TERM. */
        {{EXIT(0), KNOWN, .term = TERM_SIGNAL_ONLY}, CX_ENDING_FAILED, REASON_EXIT_AFTER_TERM, 143},
        {{EXIT(0), KNOWN, .term = TERM_TIMEOUT}, CX_ENDING_FAILED, REASON_EXIT_AFTER_TERM, 143},
        {{EXIT(0), KNOWN, LISTED, .term = TERM_CANCEL},
         CX_ENDING_FAILED,
         REASON_EXIT_AFTER_TERM,
         143},
        {{EXIT(85), KNOWN, .term = TERM_CANCEL}, CX_ENDING_FAILED, REASON_STATUS, 143},
        {{WARNED, .term = TERM_CANCEL}, CX_ENDING_FAILED, REASON_STATUS, 143},
        {{EXIT(0), KNOWN, .term = TERM_PREEMPT}, CX_ENDING_AGAIN, REASON_INTERRUPTED, 85},
        /* To run again. */
        {{WARNED}, CX_ENDING_AGAIN, REASON_WARNED, 85},
        {{EXIT(0), KNOWN, LISTED, .marks = MARK(WARNED)}, CX_ENDING_AGAIN, REASON_WARNED, 85},
        {{EXIT(0), KNOWN, LISTED, .marks = MARK(WARNED) | MARK(RELEASED), PART(EXITED) = 1},
         CX_ENDING_AGAIN,
         REASON_WARNED,
         85},
        {{.script = SCRIPT_ENDED, KNOWN}, CX_ENDING_AGAIN, REASON_INTERRUPTED, 85},
        {{EXIT(85), KNOWN}, CX_ENDING_AGAIN, REASON_EXIT_AGAIN, 85},
        {{EXIT(0), KNOWN, .done_missing = true}, CX_ENDING_AGAIN, REASON_NOT_DONE, 85},
        {{EXIT(0), KNOWN, .outputs = OUTPUTS_CUT_OFF}, CX_ENDING_AGAIN, REASON_HASHING_CUT_OFF, 85},
        {{EXIT(1), .work = WORK_FAILED, .marks = MARK(LOST_HOST)},
         CX_ENDING_AGAIN,
         REASON_LOST_HOST,
         85},
        {{EXIT(0), .work = WORK_FAILED, .marks = MARK(STEP_REFUSED)},
         CX_ENDING_AGAIN,
         REASON_STEP_REFUSED,
         85},
        /* A script that has submitted itself. */
        {{EXIT(0), KNOWN, .successor = CX_SUCCESSOR_ALWAYS}, CX_ENDING_HANDED_OVER, REASON_NONE, 0},
        {{WARNED, .successor = CX_SUCCESSOR_ALWAYS}, CX_ENDING_HANDED_OVER, REASON_NONE, 85},
        {{WARNED, .successor = CX_SUCCESSOR_AFTER_FAILURE}, CX_ENDING_HANDED_OVER, REASON_NONE, 85},
        {{WARNED, .successor = CX_SUCCESSOR_AFTER_SUCCESS},
         CX_ENDING_FAILED,
         REASON_SUCCESSOR_WAITS,
         1},
        {{EXIT(0), KNOWN, LISTED, .successor = CX_SUCCESSOR_AFTER_FAILURE},
         CX_ENDING_FINISHED,
         REASON_NONE,
         0},
        {{EXIT(0), .work = WORK_FAILED, .successor = CX_SUCCESSOR_AFTER_SUCCESS},
         CX_ENDING_FAILED,
         REASON_UNHANDLED,
         1},
        {{EXIT(2), KNOWN, .successor = CX_SUCCESSOR_ALWAYS}, CX_ENDING_FAILED, REASON_STATUS, 2},
        {{WARNED, .term = TERM_CANCEL, .successor = CX_SUCCESSOR_ALWAYS},
         CX_ENDING_FAILED,
         REASON_STATUS,
         143},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++) {
        struct ending ending = ending_decide(&examples[i].evidence);
        if (ending.kind != examples[i].kind || ending.reason != examples[i].reason ||
            ending.status != W_EXITCODE(examples[i].code, 0))
            fail_msg("row %zu: %s, reason %d, status %#x", i, cx_ending_name(ending.kind),
                     ending.reason, ending.status);
    }
}

#define RANKS(warned, bits)                                                                        \
    WARNED, PART(EXITED) = (warned), .traits = (bits), .before_term.last_at = 1
#define STARTING (TRAIT_ABSENT | TRAIT_YOUNG)

static void a_save_is_whole_only_when_every_writer_has_ended_well(void **state)
{
    (void)state;
    static const struct {
        struct evidence evidence;
        enum save save;
    } examples[] = {
        {{EXIT(0), KNOWN, LISTED}, SAVE_NONE},
        {{.script = SCRIPT_ENDED, KNOWN}, SAVE_NONE},
        {{EXIT(85), KNOWN}, SAVE_WHOLE},
        {{EXIT(85), KNOWN, .marks = -1}, SAVE_UNKNOWN},
        {{EXIT(85)}, SAVE_UNKNOWN},
        {{WARNED, PART(EXITED) = 1, PART(SAVED) = 1, REST(GONE) = 2}, SAVE_WHOLE},
        {{WARNED, PART(EXITED) = 1, PART(SAVING) = 1}, SAVE_UNDER_WAY},
        {{WARNED, PART(EXITED) = 1, PART(UNKNOWN) = 1}, SAVE_UNKNOWN},
        {{WARNED, PART(EXITED) = 1, PART(FAILED) = 1}, SAVE_FAILED},
        {{WARNED, PART(EXITED) = 1, REST(WRITING) = 1}, SAVE_UNDER_WAY},
        {{WARNED, PART(EXITED) = 1, REST(UNKNOWN) = 1}, SAVE_UNDER_WAY},
        {{WARNED, PART(EXITED) = 1, REST(TORN) = 1}, SAVE_FAILED},
        {{WARNED, PART(EXITED) = 1, .abandoned = true}, SAVE_UNDER_WAY},
        {{WARNED, PART(EXITED) = 1, .oom_in_save = true}, SAVE_FAILED},
        {{WARNED, PART(EXITED) = 1, .tasks_missing = true}, SAVE_UNKNOWN},
        {{WARNED, PART(EXITED) = 1, .tally.uneven = true}, SAVE_UNDER_WAY},
        {{WARNED, PART(SAVING) = 1, .tasks_lost = true}, SAVE_FAILED},
        {{RANKS(1, STARTING)}, SAVE_LACKS_RANK},
        {{RANKS(1, STARTING), .lacked_rank = true, .cause = CX_CAUSE_TIME_LIMIT}, SAVE_WHOLE},
        {{RANKS(1, STARTING), .lacked_rank = true, .cause = CX_CAUSE_PREEMPTED}, SAVE_LACKS_RANK},
        {{RANKS(1, STARTING | TRAIT_MIXED)}, SAVE_WHOLE},
        {{RANKS(1, STARTING | TRAIT_MIXED), .fewer_entries = 1}, SAVE_LACKS_RANK},
        {{RANKS(1, TRAIT_ABSENT), .fewer_entries = 1}, SAVE_WHOLE},
        {{RANKS(2, TRAIT_YOUNG), .fewer_entries = 1}, SAVE_LACKS_RANK},
        {{RANKS(1, TRAIT_YOUNG), .fewer_entries = 1}, SAVE_WHOLE},
        {{WARNED, PART(STOPPED) = 1, .cut_short = true, .before_term = {100, 200, 2200, false}},
         SAVE_WHOLE},
        {{WARNED, PART(STOPPED) = 1, .cut_short = true, .before_term = {100, 200, 60199, true}},
         SAVE_IN_DOUBT},
        {{WARNED, PART(STOPPED) = 1, .cut_short = true, .before_term = {100, 200, 60200, true}},
         SAVE_WHOLE},
        {{WARNED, PART(STOPPED) = 1, .cut_short = true, .before_term = {100, 200, 2199, false}},
         SAVE_UNDER_WAY},
        {{WARNED, PART(STOPPED) = 1, .cut_short = true, .before_term = {100, 9100, 15000, false}},
         SAVE_UNDER_WAY},
        {{.script = SCRIPT_ENDED, KNOWN, .changed_after_term = true, REST(OBEYED) = 1}, SAVE_WHOLE},
        {{.script = SCRIPT_ENDED, KNOWN, .changed_after_term = true, REST(CUT) = 1},
         SAVE_UNDER_WAY},
        {{EXIT(0), KNOWN, .term = TERM_REQUEUE, .undisturbed = true}, SAVE_WHOLE},
        {{EXIT(0), KNOWN, .term = TERM_REQUEUE}, SAVE_NONE},
    };
    for (size_t i = 0; i < CX_COUNT(examples); i++)
        if (ending_decide(&examples[i].evidence).save != examples[i].save)
            fail_msg("row %zu: %d", i, ending_decide(&examples[i].evidence).save);
}

static void only_parts_that_said_nothing_may_have_finished(void **state)
{
    (void)state;
    struct evidence evidence = {WARNED, PART(EXITED) = 1, PART(STOPPED) = 1};
    assert_true(ending_decide(&evidence).may_have_finished);
    evidence.tally.parts[PART_SAVED] = 1;
    assert_false(ending_decide(&evidence).may_have_finished);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_attempt_has_its_ending),
        cmocka_unit_test(a_save_is_whole_only_when_every_writer_has_ended_well),
        cmocka_unit_test(only_parts_that_said_nothing_may_have_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
