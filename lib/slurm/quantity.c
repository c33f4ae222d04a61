#include "slurm/quantity.h"

#include "base/number.h"
#include "base/text.h"

#include <stdio.h>
#include <time.h>

static const char units[] = "KMGTP";

int64_t cx_size_parse(const char *text, int64_t unit)
{
    int64_t whole = text ? cx_number_scan(&text, INT64_MAX) : -1;
    if (whole < 0)
        return 0;
    double value = (double)whole;
    if (*text == '.') {
        double place = 1;
        for (text++; *text >= '0' && *text <= '9'; text++)
            value += (*text - '0') * (place /= 10);
    }
    const char *letter = *text ? strchr(units, *text) : NULL;
    value *= (double)(letter ? INT64_C(1) << 10 * (letter - units + 1) : unit);
    return value < 0x1p56 ? (int64_t)value : 0;
}

int64_t cx_span_parse_ms(const char *text)
{
    int64_t days = 0;
    int64_t seconds = 0;
    if (!text || !strchr(text, ':'))
        return 0;
    if (strchr(text, '-') && ((days = cx_number_scan(&text, INT32_MAX)) < 0 || *text++ != '-'))
        return 0;
    for (int part = 0; part < 3; part++) {
        int64_t number = cx_number_scan(&text, INT32_MAX);
        if (number < 0)
            return 0;
        seconds = seconds * 60 + number;
        if (*text != ':')
            break;
        text++;
    }
    return (days * 86400 + seconds) * 1000 + (*text == '.' ? cx_count_parse(text + 1) % 1000 : 0);
}

int64_t cx_count_parse(const char *text)
{
    int64_t number = text ? cx_number_scan(&text, INT64_C(1) << 40) : -1;
    return number < 0 ? 0 : number;
}

struct cx_quantity cx_resource_find(const char *list, const char *name)
{
    struct cx_quantity entry = {""};
    size_t size = strlen(name);
    for (const char *at = list; at && *at; at += strcspn(at, ","), at += *at == ',') {
        if (cx_starts_with(at, name) && (at[size] == '=' || name[size - 1] == '/')) {
            snprintf(entry.text, sizeof entry.text, "%.*s", (int)strcspn(at, ","), at);
            break;
        }
    }
    return entry;
}

int64_t cx_resource_value(const char *entry)
{
    const char *equals = strchr(entry, '=');
    return equals ? cx_size_parse(equals + 1, cx_starts_with(entry, "mem=") ? CX_MIB : 1) : 0;
}

struct cx_quantity cx_size_text(int64_t bytes)
{
    struct cx_quantity out;
    int unit = 0;
    while (units[unit + 1] && bytes >> 10 * (unit + 2) > 0)
        unit++;
    int64_t tenths = (bytes * 10 + (INT64_C(1) << (10 * unit + 9))) >> 10 * (unit + 1);
    if (bytes < 1024)
        snprintf(out.text, sizeof out.text, "%lld bytes", (long long)bytes);
    else if (tenths < 100 && tenths % 10)
        snprintf(out.text, sizeof out.text, "%d.%d%c", (int)tenths / 10, (int)tenths % 10,
                 units[unit]);
    else
        snprintf(out.text, sizeof out.text, "%lld%c",
                 (long long)((bytes >> (10 * unit + 9)) + 1) / 2, units[unit]);
    return out;
}

struct cx_quantity cx_size_option(int64_t bytes)
{
    struct cx_quantity out;
    int64_t mib = (bytes + CX_MIB - 1) / CX_MIB;
    bool in_gib = mib > 0 && mib % 1024 == 0;
    snprintf(out.text, sizeof out.text, "%lld%c", (long long)(in_gib ? mib / 1024 : mib),
             in_gib ? 'G' : 'M');
    return out;
}

struct cx_quantity cx_span_option(int64_t seconds)
{
    struct cx_quantity out;
    int used = 0;
    if (seconds >= 86400)
        used = snprintf(out.text, sizeof out.text, "%lld-", (long long)(seconds / 86400));
    snprintf(out.text + used, sizeof out.text - (size_t)used, "%02d:%02d:%02d",
             (int)(seconds / 3600 % 24), (int)(seconds / 60 % 60), (int)(seconds % 60));
    return out;
}

struct cx_quantity cx_date_text(int64_t date)
{
    struct cx_quantity out = {"?"};
    struct tm local;
    if (localtime_r(&(time_t){(time_t)date}, &local))
        strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M", &local);
    return out;
}
