pkglibexec_PROGRAMS += clustrix-probe
clustrix_probe_SOURCES = \
	lib/probe/gather.c \
	lib/probe/gpus.c \
	lib/probe/judge.c \
	lib/probe/main.c \
	lib/probe/probe.h \
	lib/probe/processes.c \
	lib/probe/processes.h \
	lib/probe/sample.c
clustrix_probe_LDADD = libwhy.la libclient.la $(RECORD_LIBS)

if HAVE_CMOCKA
check_PROGRAMS += test/unit/test_probe
test_unit_test_probe_SOURCES = test/unit/test_probe.c lib/probe/judge.c
test_unit_test_probe_LDADD = libwhy.la libclient.la $(LDADD)
endif
