/* A job's log, as `clustrix why` reads it. */
#include "fuzz.h"

#include "why/log.h"

#define REQUIRE_STRING(array) REQUIRE(memchr(array, '\0', sizeof(array)))

static void check_hit(const struct cx_hit *hit)
{
    REQUIRE_STRING(hit->text);
    REQUIRE_STRING(hit->subject);
    REQUIRE_STRING(hit->node);
}

/* The sanitizer cannot see an overrun from one member of a structure into the next. */
static void check_findings(const struct cx_findings *findings)
{
    for (size_t i = 0; i < CX_COUNT(findings->hits); i++)
        check_hit(&findings->hits[i]);
    for (size_t i = 0; i < CX_COUNT(findings->last); i++)
        check_hit(&findings->last[i]);
    check_hit(&findings->survived);
    check_hit(&findings->failed_task);
    REQUIRE_STRING(findings->traceback);
    REQUIRE_STRING(findings->attempt_node);
}

/* Each line gets a block of its own, where the reader's large buffer would hide an overrun. */
static void try_line_by_line(const uint8_t *data, size_t size)
{
    static struct cx_scan scan;
    static struct cx_findings findings;
    cx_scan_begin(&scan, &findings, size & 1 ? "41" : "", size & 2);
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        const uint8_t *newline = memchr(data + at, '\n', size - at);
        length = newline ? (size_t)(newline - data) - at : size - at;
        if (length == 0) {
            cx_scan_skip(&scan);
            continue;
        }
        struct cx_line line = {.offset = (int64_t)at};
        char *bytes = terminated(data + at, length);
        cx_line_clean(&line, bytes, length);
        REQUIRE(strlen(line.text) == line.size);
        cx_scan_line(&scan, &line);
        free(bytes);
    }
    check_findings(&findings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_line_by_line(data, size);
    if (size % 16 == 0) { /* setting up that buffer is slow */
        struct cx_log log = {0};
        REQUIRE(cx_log_read_text(&log, (const char *)data, size) == 0);
        check_findings(&log.findings);
    }
    return 0;
}
