# One Makefile for the whole tree; each directory adds its part from a Makefile.inc.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -include config.h -I$(srcdir)/lib -I$(srcdir)/job $(SODIUM_CFLAGS) $(CJSON_CFLAGS) \
	-DCX_CONFIG_DIR='"$(sysconfdir)/clustrix"' -DCX_LIBEXEC_DIR='"$(pkglibexecdir)"' \
	-DCX_PLUGIN_DIR='"$(libdir)/slurm"'
AM_CFLAGS = -std=c11 -pthread -fstack-protector-strong -ffunction-sections \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat-security $(WERROR)
AM_LDFLAGS = -Wl,--as-needed -Wl,--gc-sections -Wl,-z,relro

bin_PROGRAMS =
pkglibexec_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_PROGRAMS =
EXTRA_PROGRAMS =
dist_man_MANS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md README.md clustrix.spec debian docs examples scripts setup.cfg \
	test/bench test/chaos test/cluster test/equivalence test/frozen test/harness test/programs \
	test/sanitize

dist-hook:
	find $(distdir) \( -name __pycache__ -o -name '*~' \) -prune -exec rm -rf {} +

include lib/base/Makefile.inc
include lib/format/Makefile.inc
include lib/Makefile.inc
include cli/Makefile.inc
include lib/why/Makefile.inc
include lib/probe/Makefile.inc
include lib/node/Makefile.inc
include job/Makefile.inc
include spank/Makefile.inc
include python/Makefile.inc
include test/fuzz/Makefile.inc
include test/unit/Makefile.inc
include test/simulator/Makefile.inc
