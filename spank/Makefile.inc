EXTRA_DIST += spank/plugin/plugin.map

if PLUGIN
SPANK_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/spank $(SLURM_CPPFLAGS)

# Needs only the C library.
noinst_LTLIBRARIES += libsupport.la
libsupport_la_CPPFLAGS = $(SPANK_CPPFLAGS)
libsupport_la_SOURCES = \
	spank/support/answer.c spank/support/answer.h \
	spank/support/helper.c spank/support/helper.h \
	spank/support/launch.c spank/support/launch.h \
	spank/support/oom.c spank/support/oom.h \
	spank/support/pattern.c spank/support/pattern.h \
	spank/support/say.c spank/support/say.h \
	spank/support/usage.h
PLACE = spank/support/place.c spank/support/place.h

# What the unit tests cover without a cluster.
noinst_LTLIBRARIES += libdecisions.la
libdecisions_la_CPPFLAGS = $(SPANK_CPPFLAGS)
libdecisions_la_SOURCES = \
	spank/notary/verdict.c spank/notary/verdict.h \
	spank/shepherd/plan.c spank/shepherd/plan.h \
	spank/shepherd/programs.c spank/shepherd/programs.h \
	spank/shepherd/roll.c spank/shepherd/roll.h \
	spank/shepherd/schedule.c spank/shepherd/schedule.h \
	spank/shepherd/script.c spank/shepherd/script.h \
	spank/shepherd/steps.c spank/shepherd/steps.h

dist_man_MANS += spank/spank_clustrix.8
slurmdir = $(libdir)/slurm
slurm_LTLIBRARIES = spank_clustrix.la
spank_clustrix_la_CPPFLAGS = $(SPANK_CPPFLAGS)
spank_clustrix_la_SOURCES = \
	spank/plugin/batch.c \
	spank/plugin/host.c \
	spank/plugin/options.c \
	spank/plugin/plugin.c spank/plugin/plugin.h \
	spank/plugin/site.c \
	spank/plugin/step.c \
	spank/plugin/submit.c
spank_clustrix_la_LIBADD = libsupport.la $(LAYOUT_LIBS) -ldl
spank_clustrix_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-Wl,--version-script=$(srcdir)/spank/plugin/plugin.map
EXTRA_spank_clustrix_la_DEPENDENCIES = spank/plugin/plugin.map

pkglibexec_PROGRAMS += clustrix-notary clustrix-rpc clustrix-shepherd clustrix-shepherd-task

clustrix_notary_CPPFLAGS = $(SPANK_CPPFLAGS)
clustrix_notary_SOURCES = $(PLACE) \
	spank/notary/clerk.c \
	spank/notary/compose.c \
	spank/notary/controller.c \
	spank/notary/dossier.c spank/notary/dossier.h \
	spank/notary/history.c \
	spank/notary/notary.c spank/notary/notary.h \
	spank/notary/privilege.c
clustrix_notary_LDADD = libdecisions.la libsupport.la $(RECORD_LIBS)

clustrix_rpc_CPPFLAGS = $(SPANK_CPPFLAGS)
clustrix_rpc_SOURCES = spank/rpc/rpc.c
clustrix_rpc_LDADD = libsupport.la $(LAYOUT_LIBS) $(SLURM_LIBS)

# Both shepherds warn by the same rule.
WARNING = \
	spank/shepherd/describe.c \
	spank/shepherd/family.c spank/shepherd/family.h \
	spank/shepherd/tree.c spank/shepherd/tree.h \
	spank/shepherd/warning.c spank/shepherd/warning.h

clustrix_shepherd_CPPFLAGS = $(SPANK_CPPFLAGS)
clustrix_shepherd_SOURCES = $(WARNING) $(PLACE) \
	spank/shepherd/attempt.h \
	spank/shepherd/environment.c \
	spank/shepherd/finish.c \
	spank/shepherd/limit.c spank/shepherd/limit.h \
	spank/shepherd/notes.c \
	spank/shepherd/progress.c \
	spank/shepherd/save.c \
	spank/shepherd/setup.c \
	spank/shepherd/shepherd.c \
	spank/shepherd/stall.c \
	spank/shepherd/supervise.c
clustrix_shepherd_LDADD = libdecisions.la libsupport.la $(RECORD_LIBS)

# It may run inside a container, so it reaches /proc and /sys through its directory.
clustrix_shepherd_task_CPPFLAGS = $(SPANK_CPPFLAGS) -DCX_HOST_ROOT='"."'
clustrix_shepherd_task_SOURCES = $(WARNING) lib/base/proc.c spank/support/oom.c \
	spank/shepherd/board.c spank/shepherd/board.h \
	spank/shepherd/task.c
clustrix_shepherd_task_LDADD = libdecisions.la libsupport.la $(LAYOUT_LIBS)
endif
