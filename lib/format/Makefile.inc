# What lies in a work directory. Needs only the C library, so the plugin can link it.
noinst_LTLIBRARIES += liblayout.la
liblayout_la_SOURCES = \
	lib/format/carried.c \
	lib/format/carried.h \
	lib/format/checkpoint.c \
	lib/format/checkpoint.h \
	lib/format/contents.c \
	lib/format/contents.h \
	lib/format/checkpoint_commit.c \
	lib/format/checkpoint_prune.c \
	lib/format/checkpoint_ranks.c \
	lib/format/ending.c \
	lib/format/ending.h \
	lib/format/fields.c \
	lib/format/fields.h \
	lib/format/index.c \
	lib/format/index.h \
	lib/format/inputs.c \
	lib/format/inputs.h \
	lib/format/kept.c \
	lib/format/kept.h \
	lib/format/lent.c \
	lib/format/lent.h \
	lib/format/marks.c \
	lib/format/marks.h \
	lib/format/shape.c \
	lib/format/shape.h \
	lib/format/sitekey_check.c \
	lib/format/mark_cache.c \
	lib/format/mark_cache.h \
	lib/format/notes.c \
	lib/format/notes.h \
	lib/format/spec.c \
	lib/format/spec.h \
	lib/format/variables.c \
	lib/format/variables.h \
	lib/format/stage.c \
	lib/format/stage.h \
	lib/format/stage_resume.c \
	lib/format/stage_void.c \
	lib/format/watched.h \
	lib/format/workdir.c \
	lib/format/workdir.h

# Records, signatures and digests.
noinst_LTLIBRARIES += librecord.la
librecord_la_SOURCES = \
	lib/format/digest.c \
	lib/format/digest.h \
	lib/format/exports.c \
	lib/format/exports.h \
	lib/format/json.c \
	lib/format/json.h \
	lib/format/json_parse.c \
	lib/format/keyring.c \
	lib/format/keyring.h \
	lib/format/minisign.c \
	lib/format/minisign.h \
	lib/format/outputs.h \
	lib/format/outputs_check.c \
	lib/format/outputs_list.c \
	lib/format/reason.c \
	lib/format/reason.h \
	lib/format/record.c \
	lib/format/record.h \
	lib/format/record_file.c \
	lib/format/sitekey.c \
	lib/format/sitekey.h \
	lib/format/statement.c \
	lib/format/statement.h

LAYOUT_LIBS = liblayout.la libbase.la
RECORD_LIBS = librecord.la $(LAYOUT_LIBS) $(SODIUM_LIBS) $(CJSON_LIBS)
