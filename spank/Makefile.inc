EXTRA_DIST += spank/plugin/plugin.map

if PLUGIN
SPANK_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/spank $(SLURM_CPPFLAGS)

dist_man_MANS += spank/spank_clustrix.8
slurmdir = $(libdir)/slurm
slurm_LTLIBRARIES = spank_clustrix.la
spank_clustrix_la_CPPFLAGS = $(SPANK_CPPFLAGS)
spank_clustrix_la_SOURCES = \
	lib/slurm/messages.c \
	spank/plugin/batch.c \
	spank/plugin/host.c \
	spank/plugin/inside.c \
	spank/plugin/key_trial.c \
	spank/plugin/options.c \
	spank/plugin/plugin.c spank/plugin/plugin.h \
	spank/plugin/site.c \
	spank/plugin/srun.c \
	spank/plugin/step.c \
	spank/plugin/submit.c \
	spank/plugin/successor.c \
	spank/plugin/unfit.c
spank_clustrix_la_LIBADD = libnode.la $(LAYOUT_LIBS) -ldl
# It stays loaded, since srun and sbatch call into it until they have exited.
spank_clustrix_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/spank/plugin/plugin.map
EXTRA_spank_clustrix_la_DEPENDENCIES = spank/plugin/plugin.map

pkglibexec_PROGRAMS += clustrix-notary clustrix-rpc

clustrix_notary_CPPFLAGS = $(SPANK_CPPFLAGS)
clustrix_notary_SOURCES = \
	spank/notary/controller.c \
	spank/notary/notary.c spank/notary/notary.h \
	spank/notary/privilege.c \
	spank/notary/secrets.c \
	spank/notary/writer.c
clustrix_notary_LDADD = libjobrecord.la libnode.la $(RECORD_LIBS)

clustrix_rpc_CPPFLAGS = $(SPANK_CPPFLAGS)
clustrix_rpc_SOURCES = spank/rpc/rpc.c
clustrix_rpc_LDADD = libnode.la $(LAYOUT_LIBS) $(SLURM_LIBS)
endif
