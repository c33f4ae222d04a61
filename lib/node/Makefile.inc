# What the plugin, the notary and the shepherds share on a node. Needs only the C library.
noinst_LTLIBRARIES += libnode.la
libnode_la_SOURCES = \
	lib/node/answer.c \
	lib/node/answer.h \
	lib/node/handing.c \
	lib/node/handing.h \
	lib/node/helper.c \
	lib/node/helper.h \
	lib/node/journal.c \
	lib/node/journal.h \
	lib/node/launch.c \
	lib/node/launch.h \
	lib/node/made.c \
	lib/node/made.h \
	lib/node/oom.c \
	lib/node/oom.h \
	lib/node/pattern.c \
	lib/node/pattern.h \
	lib/node/say.c \
	lib/node/say.h \
	lib/node/rows.c \
	lib/node/rows.h \
	lib/node/seam.c \
	lib/node/seam.h \
	lib/node/seam_fault.c \
	lib/node/seam_late.c \
	lib/node/seam_numbered.c \
	lib/node/sieve.c \
	lib/node/sieve.h \
	lib/node/usage.h \
	lib/node/watch.c \
	lib/node/watch.h
