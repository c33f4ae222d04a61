lib_LTLIBRARIES += libclustrix.la
include_HEADERS = lib/clustrix.h
pkgconfig_DATA = lib/clustrix.pc
EXTRA_DIST += lib/libclustrix.map

LIBRARY_PARTS = libclient.la

libclustrix_la_SOURCES =
libclustrix_la_LIBADD = $(LIBRARY_PARTS) $(RECORD_LIBS)
libclustrix_la_LDFLAGS = $(AM_LDFLAGS) -pthread -version-info 0:0:0 \
	-Wl,--version-script=$(srcdir)/lib/libclustrix.map
EXTRA_libclustrix_la_DEPENDENCIES = lib/libclustrix.map
dist_man_MANS += man/libclustrix.3

# The library's insides, which unit tests link too.
noinst_LTLIBRARIES += libclient.la
libclient_la_SOURCES = \
	lib/context.c \
	lib/context.h \
	lib/report.h \
	lib/slurm/ask.c \
	lib/slurm/ask.h \
	lib/slurm/command.c \
	lib/slurm/command.h \
	lib/slurm/environment.c \
	lib/slurm/environment.h \
	lib/slurm/hostlist.c \
	lib/slurm/hostlist.h \
	lib/slurm/indices.c \
	lib/slurm/indices.h \
	lib/slurm/job_info.c \
	lib/slurm/job_info.h \
	lib/slurm/log_name.c \
	lib/slurm/log_name.h \
	lib/slurm/messages.c \
	lib/slurm/messages.h \
	lib/slurm/options.c \
	lib/slurm/options.h \
	lib/slurm/pending.c \
	lib/slurm/pending.h \
	lib/slurm/quantity.c \
	lib/slurm/quantity.h \
	lib/slurm/queue.c \
	lib/slurm/queue.h \
	lib/slurm/site.c \
	lib/slurm/site.h \
	lib/slurm/spawn.c \
	lib/slurm/spawn.h \
	lib/slurm/states.c \
	lib/slurm/states.h \
	lib/submit/amendments.c \
	lib/submit/amendments.h \
	lib/submit/archive.c \
	lib/submit/archive.h \
	lib/submit/export_option.c \
	lib/submit/export_option.h \
	lib/submit/inspect.h \
	lib/submit/launch.c \
	lib/submit/launch.h \
	lib/submit/lines.c \
	lib/submit/lines.h \
	lib/submit/request.c \
	lib/submit/request.h \
	lib/submit/revision.c \
	lib/submit/revision.h \
	lib/submit/sbatch.c \
	lib/submit/sbatch.h \
	lib/submit/submit.c \
	lib/submit/token.c \
	lib/submit/token.h \
	lib/follow/attach.c \
	lib/follow/attach.h \
	lib/follow/claim.c \
	lib/follow/claim.h \
	lib/follow/describe.c \
	lib/follow/explain.c \
	lib/follow/inspect.h \
	lib/follow/job.c \
	lib/follow/job.h \
	lib/follow/ledger.c \
	lib/follow/ledger.h \
	lib/follow/list.c \
	lib/follow/logs.c \
	lib/follow/notes.c \
	lib/follow/notes.h \
	lib/follow/pace.h \
	lib/follow/poll.c \
	lib/follow/poll.h \
	lib/follow/scan.c \
	lib/follow/scan.h \
	lib/follow/status.c \
	lib/follow/status.h \
	lib/follow/submission.c \
	lib/follow/waiter.c \
	lib/manage/cancel.c \
	lib/manage/cancel.h \
	lib/manage/keygen.c \
	lib/manage/reading.c \
	lib/manage/relaunch.c \
	lib/manage/relaunch.h \
	lib/manage/removal.c \
	lib/manage/removal.h \
	lib/manage/retry.c \
	lib/manage/undo.c \
	lib/manage/undo.h \
	lib/inside/self.c \
	lib/inside/self.h \
	lib/inside/self_stage.c \
	lib/inside/self_value.c

EXTRA_DIST += test/unit/words.h
if HAVE_CMOCKA
check_PROGRAMS += test/unit/test_command test/unit/test_lines test/unit/test_revision \
	test/unit/test_sbatch test/unit/test_waiting
test_unit_test_command_LDADD = libclient.la $(LDADD)
test_unit_test_lines_LDADD = libclient.la $(LDADD)
test_unit_test_revision_LDADD = libclient.la $(LDADD)
test_unit_test_sbatch_LDADD = libclient.la $(LDADD)
test_unit_test_waiting_LDADD = libclient.la $(LDADD)
endif
