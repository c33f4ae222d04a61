bin_PROGRAMS += clustrix
clustrix_SOURCES = \
	cli/arguments.c \
	cli/checkpoint.c \
	cli/cli.h \
	cli/keygen.c \
	cli/logs.c \
	cli/main.c \
	cli/manage.c \
	cli/print.c \
	cli/progress.c \
	cli/progress.h \
	cli/retry.c \
	cli/selection.c \
	cli/selection.h \
	cli/stage.c \
	cli/stage.h \
	cli/stage_files.c \
	cli/stage_output.c \
	cli/stage_relay.c \
	cli/stage_resume.c \
	cli/stage_stale.c \
	cli/stage_stretch.c \
	cli/stage_value.c \
	cli/status.c \
	cli/submit.c \
	cli/wait.c

# Of the static parts, the command uses text, time and JSON helpers, and what a stage needs.
clustrix_LDADD = libclustrix.la libnode.la $(RECORD_LIBS)

# Finds the library without ldconfig, also in a prefix that was moved. Packagers: CLI_RPATH=
CLI_RPATH = -Wl,-rpath,'$$ORIGIN/../lib' -Wl,-rpath,$(libdir)
clustrix_LDFLAGS = $(AM_LDFLAGS) $(CLI_RPATH)

dist_man_MANS += man/clustrix.1

# bash-completion loads a command's file by the command's name.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = cli/completion/clustrix
EXTRA_DIST += $(completion_DATA)
