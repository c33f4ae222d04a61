#include "base/number.h"

int64_t cx_number_scan(const char **cursor, int64_t max)
{
    const char *at = *cursor;
    int64_t value = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        int digit = *at - '0';
        if (digit > max || value > (max - digit) / 10)
            return -1;
        value = value * 10 + digit;
    }
    if (at == *cursor)
        return -1;
    *cursor = at;
    return value;
}

int64_t cx_number(const char *text, int64_t max)
{
    if (!text)
        return -1;
    int64_t value = cx_number_scan(&text, max);
    return *text == '\0' ? value : -1;
}
