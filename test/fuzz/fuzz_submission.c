/* What is submitted: a script's #SBATCH lines and traps, a map's inputs, and the file in which the
 * library keeps track of it all. */
#include "fuzz.h"

#include "core/shell/script.h"
#include "follow/ledger.h"
#include "slurm/options.h"
#include "submit/lines.h"

#include <signal.h>

static void try_ledger(const char *text)
{
    struct cx_ledger ledger;
    struct cx_ledger again;
    struct cx_error error;
    struct cx_buffer first = {0};
    struct cx_buffer second = {0};
    cx_ledger_init(&ledger);
    cx_ledger_init(&again);
    if (cx_ledger_decode(&ledger, text, 1, &error) == 0) {
        cx_ledger_encode(&ledger, &first);
        REQUIRE(cx_ledger_decode(&again, first.data, 1, &error) == 0);
        cx_ledger_encode(&again, &second);
        REQUIRE(same_bytes(&first, &second));
    }
    cx_ledger_free(&ledger);
    cx_ledger_free(&again);
    cx_buffer_free(&first);
    cx_buffer_free(&second);
}

static void try_script(const char *text)
{
    struct cx_list options = {0};
    struct cx_list merged = {0};
    script_read(text, SIGUSR1);
    cx_options_add_directives(&options, text);
    for (size_t i = 0; i < options.count; i++) {
        cx_options_override(&merged, options.items[i]);
        REQUIRE(cx_list_has(&merged, options.items[i]));
    }
    cx_options_get(&merged, "time");
    cx_list_free(&options);
    cx_list_free(&merged);
}

static void try_inputs(const uint8_t *data, size_t size)
{
    struct cx_list lines = {0};
    struct cx_error error;
    if (cx_lines_split((const char *)data, size, &lines, &error) == 0)
        for (size_t i = 0; i < lines.count; i++)
            REQUIRE(lines.items[i][0] && !strchr(lines.items[i], '\n'));
    cx_list_free(&lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = terminated(data, size);
    if (!has_long_range(text))
        try_ledger(text);
    try_script(text);
    try_inputs(data, size);
    free(text);
    return 0;
}
