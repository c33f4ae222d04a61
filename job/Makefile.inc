# Nothing here needs Slurm's headers.

# The decisions, which are pure.
noinst_LTLIBRARIES += libcore.la
libcore_la_SOURCES = \
	job/core/batch_step.c \
	job/core/batch.h \
	job/core/batch_end.c \
	job/core/batch_term.c \
	job/core/batch_turn.h \
	job/core/batch_warning.c \
	job/core/ending.c \
	job/core/ending.h \
	job/core/failure.c \
	job/core/failure.h \
	job/core/farewell.c \
	job/core/farewell.h \
	job/core/filters.c \
	job/core/filters.h \
	job/core/levels.c \
	job/core/levels.h \
	job/core/parts.c \
	job/core/parts.h \
	job/core/plan.c \
	job/core/plan.h \
	job/core/process.h \
	job/core/programs.c \
	job/core/programs.h \
	job/core/questions.c \
	job/core/questions.h \
	job/core/readers.c \
	job/core/readers.h \
	job/core/real_work.c \
	job/core/real_work.h \
	job/core/release.c \
	job/core/release.h \
	job/core/reports.c \
	job/core/reports.h \
	job/core/roles.c \
	job/core/roles.h \
	job/core/same_run.c \
	job/core/same_run.h \
	job/core/schedule.c \
	job/core/schedule.h \
	job/core/shell/feedback.c \
	job/core/shell/feedback.h \
	job/core/shell/joins.c \
	job/core/shell/joins.h \
	job/core/shell/locate.c \
	job/core/shell/locate.h \
	job/core/shell/names.c \
	job/core/shell/names.h \
	job/core/shell/patterns.c \
	job/core/shell/patterns.h \
	job/core/shell/parse.c \
	job/core/shell/parser.h \
	job/core/shell/script.c \
	job/core/shell/script.h \
	job/core/shell/sequel.c \
	job/core/shell/sequel.h \
	job/core/shell/status.c \
	job/core/shell/status.h \
	job/core/shell/syntax.c \
	job/core/shell/syntax.h \
	job/core/shell/texts.c \
	job/core/shell/uses.c \
	job/core/shell/uses.h \
	job/core/shell/waits.c \
	job/core/shell/waits.h \
	job/core/shell/words.c \
	job/core/source.c \
	job/core/source.h \
	job/core/source_paths.c \
	job/core/source_ranks.c \
	job/core/task.c \
	job/core/task.h \
	job/core/writers.c \
	job/core/writers.h

noinst_LTLIBRARIES += libjobrecord.la
libjobrecord_la_SOURCES = \
	job/record/compose.c \
	job/record/evidence.c \
	job/record/evidence.h \
	job/record/history.c \
	job/record/old_chunk.c \
	job/record/old_chunk.h \
	job/record/outcome.c \
	job/record/outcome.h \
	job/record/attempt_dir.c \
	job/record/attempt_dir.h

# Both shepherds warn and tear down in the same way.
SHEPHERD = \
	job/os/children.c \
	job/os/children.h \
	job/os/code.c \
	job/os/code.h \
	job/os/describe.c \
	job/os/driver.c \
	job/os/driver.h \
	job/os/foresight.c \
	job/os/foresight.h \
	job/os/hold.c \
	job/os/hold.h \
	job/os/hold_state.h \
	job/os/hold_notes.c \
	job/os/members.c \
	job/os/members.h \
	job/os/open_files.c \
	job/os/report_files.c \
	job/os/report_files.h \
	job/os/savers.c \
	job/os/savers.h \
	job/os/savers_leave.c \
	job/os/savers_places.c \
	job/os/streams.c \
	job/os/tally.c \
	job/os/teardown.c \
	job/os/trace.c \
	job/os/trace.h \
	job/os/traits.c \
	job/os/tree.c \
	job/os/tree.h \
	job/resume/notes.c \
	job/resume/notes.h \
	job/os/file_systems.c \
	job/os/file_systems.h \
	job/os/own_state.c \
	job/os/own_state.h \
	job/save/signal.c \
	job/save/signal.h \
	job/watch/text.c

if PLUGIN
pkglibexec_PROGRAMS += clustrix-restore clustrix-shepherd clustrix-shepherd-task clustrix-watch.so

clustrix_shepherd_SOURCES = $(SHEPHERD) \
	job/batch/act.c \
	job/batch/attempt.h \
	job/batch/commands.c \
	job/batch/conclude.c \
	job/batch/cut_off.c \
	job/batch/environment.c \
	job/batch/first_run.c \
	job/batch/inherit.c \
	job/batch/leftovers.c \
	job/batch/main.c \
	job/batch/marks.c \
	job/batch/notes.c \
	job/batch/observe.c \
	job/batch/outputs.c \
	job/batch/promised.c \
	job/batch/replaced.c \
	job/batch/rerun.c \
	job/batch/say.c \
	job/batch/setup.c \
	job/batch/stall.c \
	job/batch/unwarned.c \
	job/batch/work.c \
	job/os/controller.c \
	job/os/controller.h \
	job/save/checkpoint.c \
	job/save/checkpoint.h \
	job/save/done_file.c \
	job/save/done_file.h \
	job/save/done_owner.c \
	job/save/done_owner.h \
	job/save/own_names.c \
	job/save/own_names.h \
	job/save/progress.c \
	job/save/progress.h \
	job/watch/commands.c \
	job/watch/last_failure.c \
	job/watch/report.c
clustrix_shepherd_LDADD = libcore.la libjobrecord.la libnode.la $(RECORD_LIBS)

clustrix_restore_SOURCES = \
	job/os/tree.c \
	job/resume/accesses.c \
	job/resume/nearby.c \
	job/resume/neighbours.c \
	job/resume/sift.c \
	job/resume/diverted.c \
	job/resume/direct.c \
	job/resume/skipping.c \
	job/resume/openings.c \
	job/resume/amended.c \
	job/resume/answers.h \
	job/resume/appended.c \
	job/resume/appends.c \
	job/resume/arguments.c \
	job/resume/awaited.c \
	job/resume/awaited.h \
	job/resume/backups.c \
	job/resume/begin.c \
	job/resume/begin.h \
	job/resume/beside.c \
	job/resume/collected.c \
	job/resume/conclude.c \
	job/resume/driven.c \
	job/resume/earlier.c \
	job/resume/emptying.c \
	job/resume/finished_ranks.c \
	job/resume/first_answers.c \
	job/resume/first_pass.c \
	job/resume/first_pass.h \
	job/resume/follow.c \
	job/resume/gromacs.c \
	job/resume/grown.c \
	job/resume/half_done.c \
	job/resume/inputs.c \
	job/resume/inputs.h \
	job/resume/interest.c \
	job/resume/join.c \
	job/resume/launched.c \
	job/resume/likeness.c \
	job/resume/lines.c \
	job/resume/listers.c \
	job/resume/listings.c \
	job/resume/listings.h \
	job/resume/local_files.c \
	job/resume/losses.c \
	job/resume/made.c \
	job/resume/main.c \
	job/resume/new_names.c \
	job/resume/notes.c \
	job/resume/notes.h \
	job/resume/numbered.c \
	job/resume/originals.c \
	job/resume/other_ways.c \
	job/resume/outdated.c \
	job/resume/outputs.c \
	job/resume/own_files.c \
	job/resume/owner.c \
	job/resume/owner.h \
	job/resume/parts.c \
	job/resume/places.c \
	job/resume/prepare.c \
	job/resume/printers.c \
	job/resume/put_back.c \
	job/resume/read_back.c \
	job/resume/removed.c \
	job/resume/reopened.c \
	job/resume/repeats.c \
	job/resume/rerun.c \
	job/resume/restarted.c \
	job/resume/restore.h \
	job/resume/second_answers.c \
	job/resume/script_names.c \
	job/resume/secure.c \
	job/resume/seeds.c \
	job/resume/settle.c \
	job/resume/settle.h \
	job/resume/start.c \
	job/resume/state.h \
	job/resume/taken.c \
	job/resume/task_files.c \
	job/resume/transfers.c \
	job/resume/trap_commands.c \
	job/resume/traps.c \
	job/resume/unended.c \
	job/resume/unnamed.c \
	job/resume/used.c \
	job/resume/voided.c \
	job/watch/text.c
clustrix_restore_LDADD = libcore.la libnode.la $(LAYOUT_LIBS)

# It may run inside a container, so it reaches /proc and /sys through its directory.
clustrix_shepherd_task_CPPFLAGS = $(AM_CPPFLAGS) -DCX_HOST_ROOT='"."'
clustrix_shepherd_task_SOURCES = $(SHEPHERD) lib/base/proc.c lib/node/oom.c \
	job/task/local_runs.c \
	job/task/local_runs.h \
	job/task/main.c
clustrix_shepherd_task_LDADD = libcore.la libnode.la $(LAYOUT_LIBS)

# It is loaded into other people's shells: no sanitizer's runtime, and no version of the C library.
clustrix_watch_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden -fno-sanitize=all
clustrix_watch_so_LINK = $(CC) -shared -nostdlib -fno-sanitize=all -Wl,-z,relro,-z,now $(LDFLAGS) -o $@
clustrix_watch_so_LDADD =
clustrix_watch_so_SOURCES = lib/node/journal.c lib/node/watch.c \
	job/watch/bash.c \
	job/watch/commands.c \
	job/watch/divert.c \
	job/watch/first_pass.c \
	job/watch/last_failure.c \
	job/watch/pipes.c \
	job/watch/prelude.c \
	job/watch/report.c \
	job/watch/rerun.c \
	job/watch/text.c \
	job/watch/used.c \
	job/watch/variables.c \
	job/watch/watch.c \
	job/watch/watch.h
endif
