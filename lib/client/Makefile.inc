# The library's insides, which unit tests link too.
noinst_LTLIBRARIES += libclient.la
libclient_la_SOURCES = \
	lib/client/amendments.c \
	lib/client/amendments.h \
	lib/client/attach.c \
	lib/client/attach.h \
	lib/client/cancel.c \
	lib/client/claim.c \
	lib/client/claim.h \
	lib/client/command.c \
	lib/client/command.h \
	lib/client/context.c \
	lib/client/context.h \
	lib/client/describe.c \
	lib/client/environment.c \
	lib/client/environment.h \
	lib/client/export_option.c \
	lib/client/export_option.h \
	lib/client/indices.c \
	lib/client/indices.h \
	lib/client/job.c \
	lib/client/job.h \
	lib/client/keeper.c \
	lib/client/keeper.h \
	lib/client/keygen.c \
	lib/client/launch.c \
	lib/client/launch.h \
	lib/client/ledger.c \
	lib/client/ledger.h \
	lib/client/lines.c \
	lib/client/lines.h \
	lib/client/list.c \
	lib/client/logs.c \
	lib/client/look.c \
	lib/client/look.h \
	lib/client/notes.c \
	lib/client/notes.h \
	lib/client/options.c \
	lib/client/options.h \
	lib/client/pace.h \
	lib/client/queue.c \
	lib/client/queue.h \
	lib/client/reading.c \
	lib/client/relaunch.c \
	lib/client/relaunch.h \
	lib/client/removal.c \
	lib/client/removal.h \
	lib/client/request.c \
	lib/client/request.h \
	lib/client/retry.c \
	lib/client/revision.c \
	lib/client/revision.h \
	lib/client/sbatch.c \
	lib/client/sbatch.h \
	lib/client/self.c \
	lib/client/self.h \
	lib/client/self_stage.c \
	lib/client/self_value.c \
	lib/client/shelf.c \
	lib/client/shelf.h \
	lib/client/site.c \
	lib/client/site.h \
	lib/client/status.c \
	lib/client/status.h \
	lib/client/submit.c \
	lib/client/survey.c \
	lib/client/survey.h \
	lib/client/token.c \
	lib/client/token.h \
	lib/client/top.c \
	lib/client/undo.c \
	lib/client/undo.h \
	lib/client/verdict.c \
	lib/client/waiter.c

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
