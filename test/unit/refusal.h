/* Assertions on how a call fails. */
#ifndef TEST_REFUSAL_H
#define TEST_REFUSAL_H

#include "unit.h"

#include <errno.h>

#define assert_fails(call, number)                                                                 \
    do {                                                                                           \
        errno = 0;                                                                                 \
        assert_true((call) == -1);                                                                 \
        assert_int_equal(errno, number);                                                           \
    } while (0)

#define assert_says(error, words)                                                                  \
    do {                                                                                           \
        if (!strstr((error).message, words))                                                       \
            fail_msg("\"%s\" does not say \"%s\"", (error).message, words);                        \
    } while (0)

#endif
