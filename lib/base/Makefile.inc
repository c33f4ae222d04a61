# Needs only the C library.
noinst_LTLIBRARIES += libbase.la
libbase_la_SOURCES = \
	lib/base/alias.c \
	lib/base/alias.h \
	lib/base/buffer.c \
	lib/base/buffer.h \
	lib/base/directory.c \
	lib/base/directory.h \
	lib/base/duration.c \
	lib/base/duration.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/file.c \
	lib/base/file.h \
	lib/base/list.c \
	lib/base/list.h \
	lib/base/number.c \
	lib/base/number.h \
	lib/base/parallel.c \
	lib/base/parallel.h \
	lib/base/proc.c \
	lib/base/proc.h \
	lib/base/signame.c \
	lib/base/signame.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/view.c \
	lib/base/view.h
