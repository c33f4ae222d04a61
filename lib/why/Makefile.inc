# Explaining jobs, and checking a site.
noinst_LTLIBRARIES += libwhy.la
LIBRARY_PARTS += libwhy.la
libwhy_la_SOURCES = \
	lib/doctor/doctor.c \
	lib/doctor/doctor.h \
	lib/doctor/examine.c \
	lib/doctor/judge.c \
	lib/doctor/quirks.c \
	lib/doctor/trial.c \
	lib/why/accessors.c \
	lib/why/cause.c \
	lib/why/cause.h \
	lib/why/cite.c \
	lib/why/cite_logs.c \
	lib/why/decide.c \
	lib/why/decide.h \
	lib/why/decide_ended.c \
	lib/why/decide_failure.c \
	lib/why/decide_pending.c \
	lib/why/decide_running.c \
	lib/why/diagnosis.c \
	lib/why/diagnosis.h \
	lib/why/facts.c \
	lib/why/facts.h \
	lib/why/findings.c \
	lib/why/findings.h \
	lib/why/gather.h \
	lib/why/gather_activity.c \
	lib/why/gather_files.c \
	lib/why/gather_limits.c \
	lib/why/gather_logs.c \
	lib/why/gather_slurm.c \
	lib/why/lead.c \
	lib/why/line.c \
	lib/why/line.h \
	lib/why/log.c \
	lib/why/log.h \
	lib/why/messages.c \
	lib/why/messages.h \
	lib/why/nodes.c \
	lib/why/remedy.c \
	lib/why/report.c \
	lib/why/resources.c \
	lib/why/suspects.c \
	lib/why/suspects.h \
	lib/why/why.c

clustrix_SOURCES += cli/doctor.c cli/nodes.c cli/why.c

EXTRA_DIST += test/unit/diagnose.h
if HAVE_CMOCKA
check_PROGRAMS += test/unit/test_doctor test/unit/test_why_decide test/unit/test_why_logs \
	test/unit/test_why_pending
test_unit_test_doctor_LDADD = libwhy.la libclient.la $(LDADD)
test_unit_test_why_decide_LDADD = libwhy.la libclient.la $(LDADD)
test_unit_test_why_logs_LDADD = libwhy.la libclient.la $(LDADD)
test_unit_test_why_pending_LDADD = libwhy.la libclient.la $(LDADD)
endif
