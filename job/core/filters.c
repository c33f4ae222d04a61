#include "core/filters.h"

#include "core/programs.h"
#include "core/shell/syntax.h"

enum filter filter_named(const char *name)
{
    static const char *const lines[] = {"cat", "tee", "grep",   "egrep", "sed", "cut",
                                        "tr",  "ts",  "logger", "pv",    NULL};
    static const char *const compressors[] = {"gzip", "pigz", "bzip2", "xz", "zstd", NULL};
    static const char *const summaries[] = {"sort", "uniq", "wc",   "head",   "tail",
                                            "awk",  "gawk", "mawk", "column", NULL};
    enum kind kind = program_named(name)->kind;
    if (word_is_one_of(name, lines) || kind == KIND_SRUN || kind_passes_status_on(kind))
        return FILTER_LINES;
    if (word_is_one_of(name, compressors))
        return FILTER_COMPRESSOR;
    return word_is_one_of(name, summaries) ? FILTER_SUMMARY : FILTER_NONE;
}
