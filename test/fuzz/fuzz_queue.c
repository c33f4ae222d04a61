/* What squeue and sacct say of jobs, and Slurm's lists of tasks and of nodes. */
#include "fuzz.h"

#include "slurm/hostlist.h"
#include "slurm/indices.h"
#include "slurm/queue.h"

static void try_queue(const uint8_t *data, size_t size, bool accounts)
{
    struct cx_queue queue;
    if (cx_queue_parse(&queue, terminated(data, size), accounts) == 0) {
        for (size_t i = 0; i < queue.count; i++) {
            const struct cx_row *row = &queue.rows[i];
            const struct cx_row *found = cx_queue_find(&queue, row->id, row->task);
            REQUIRE(found && found->id == row->id && found->task == row->task);
            cx_row_has_ended(row);
            cx_row_is_of(row, "job_1", 1000, 1798175456);
        }
    }
    cx_queue_free(&queue);
}

static void try_indices(const char *text)
{
    struct cx_indices indices = {0};
    struct cx_indices again = {0};
    struct cx_buffer written = {0};
    cx_indices_throttle(text);
    if (cx_indices_parse(&indices, text) == 0) {
        REQUIRE(cx_indices_format(&written, indices.items, indices.count, 0, SIZE_MAX / 2) ==
                indices.count);
        REQUIRE(cx_indices_parse(&again, written.data) == 0 && again.count == indices.count);
        REQUIRE(memcmp(again.items, indices.items, again.count * sizeof *again.items) == 0);
    }
    cx_indices_free(&indices);
    cx_indices_free(&again);
    cx_buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = terminated(data, size);
    if (!has_long_range(text)) {
        struct cx_list nodes = {0};
        try_queue(data, size, false);
        try_queue(data, size, true);
        try_indices(text);
        if (size < 32)
            cx_hostlist_expand(text, &nodes);
        REQUIRE(nodes.count <= CX_HOSTLIST_MOST);
        cx_list_free(&nodes);
    }
    free(text);
    return 0;
}
