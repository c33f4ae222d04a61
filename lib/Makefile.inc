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
