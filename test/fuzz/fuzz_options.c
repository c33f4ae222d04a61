/* A job's settings, as flags and as they travel; and the names that a job gives its checkpoints. */
#include "fuzz.h"

#include "base/duration.h"
#include "base/proc.h"
#include "format/checkpoint.h"
#include "format/spec.h"

/* What sbatch accepts, the node must accept, and read the same way. */
static void require_round_trip(const struct cx_spec *spec)
{
    struct cx_spec decoded;
    struct cx_buffer first = {0};
    struct cx_buffer second = {0};
    cx_spec_init(&decoded);
    cx_spec_encode(spec, &first);
    REQUIRE(cx_spec_decode(&decoded, first.data, NULL) == 0);
    cx_spec_encode(&decoded, &second);
    REQUIRE(same_bytes(&first, &second));
    cx_buffer_free(&first);
    cx_buffer_free(&second);
    cx_spec_free(&decoded);
}

static void try_encoded(const char *text)
{
    struct cx_spec spec;
    struct cx_error error = {""};
    cx_spec_init(&spec);
    if (cx_spec_decode(&spec, text, &error) == 0)
        require_round_trip(&spec);
    else
        REQUIRE(error.message[0]);
    cx_spec_free(&spec);
}

static void try_as_every_flag(const char *text)
{
    struct cx_spec spec;
    cx_spec_init(&spec);
    for (size_t i = 0; cx_spec_flag(i); i++)
        cx_spec_set(&spec, cx_spec_flag(i)->name, text, NULL);
    require_round_trip(&spec);
    cx_spec_free(&spec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = terminated(data, size);
    try_encoded(text);
    if (size < 64) /* longer text finds nothing new, and is slow */
        try_as_every_flag(text);

    int64_t seconds = cx_duration_parse(text);
    REQUIRE(seconds < 0 || cx_duration_parse(cx_duration(seconds).text) == seconds);

    struct cx_checkpoint checkpoint;
    REQUIRE(!cx_checkpoint_parse(text, &checkpoint) || strcmp(checkpoint.name, text) == 0);

    struct cx_proc_stat process; /* a job chooses the name in it */
    cx_proc_parse_stat(text, &process);
    free(text);
    return 0;
}
