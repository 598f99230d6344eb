#include "options/quantity.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define DIGITS "0123456789"
#define MAX_SPELLINGS 5
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

typedef struct Unit {
    uint64_t scale;
    const char *spellings[MAX_SPELLINGS]; // the first is printed
} Unit;

// Each list goes from the largest to a scale of 1, and then an empty row.
static const Unit size_units[] = {
    {1024 * GIB, {"T", "TB", "TiB"}}, {GIB, {"G", "GB", "GiB"}},       {MIB, {"M", "MB", "MiB"}},
    {KIB, {"K", "KB", "KiB"}},        {1, {"", "B", "byte", "bytes"}}, {0},
};

static const Unit time_units[] = {
    {24 * HOUR, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hour", "hours"}},
    {MINUTE, {"min", "m", "minute", "minutes"}},
    {SECOND, {"s", "", "sec", "second", "seconds"}},
    {MILLISECOND, {"ms", "msec"}},
    {MICROSECOND, {"us", "usec", "\u00b5s"}},
    {1, {"ns", "nsec"}},
    {0},
};

// 0 if there is no such unit.
static uint64_t scale_of(const Unit *units, const char *spelling)
{
    for (const Unit *unit = units; unit->scale; unit++) {
        for (unsigned i = 0; i < MAX_SPELLINGS && unit->spellings[i]; i++) {
            if (g_ascii_strcasecmp(spelling, unit->spellings[i]) == 0)
                return unit->scale;
        }
    }
    return 0;
}

// 0.DIGITS times `scale`, rounded up. Whole numbers throughout, so that 0.1s is exactly 100ms.
static uint64_t scale_fraction(const char *digits, size_t count, uint64_t scale)
{
    uint64_t value = 0;
    while (count > 0)
        value = ((uint64_t)(digits[--count] - '0') * scale + value + 9) / 10;
    return value;
}

static bool parse_scaled(const char *text, const Unit *units, uint64_t *value)
{
    size_t whole_digits = strspn(text, DIGITS);
    const char *fraction = text + whole_digits + (text[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, DIGITS);
    const char *suffix = fraction + fraction_digits;
    uint64_t scale = scale_of(units, suffix + strspn(suffix, " "));
    if (whole_digits + fraction_digits == 0 || scale == 0)
        return false;
    // "1.5" bytes is a forgotten unit.
    if (scale == 1 && strspn(fraction, "0") < fraction_digits)
        return false;

    uint64_t whole = g_ascii_strtoull(text, NULL, 10);
    if (!g_uint64_checked_mul(value, whole, scale) ||
        !g_uint64_checked_add(value, *value, scale_fraction(fraction, fraction_digits, scale)))
        *value = UINT64_MAX;
    return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_scaled(text, size_units, bytes);
}

bool parse_time(const char *text, uint64_t *nanoseconds)
{
    return parse_scaled(text, time_units, nanoseconds);
}

bool parse_count(const char *text, uint64_t *count)
{
    if (!*text || text[strspn(text, DIGITS)])
        return false;
    *count = g_ascii_strtoull(text, NULL, 10);
    return true;
}

bool parse_hex(const char *text, uint64_t *value)
{
    if (g_ascii_strncasecmp(text, "0x", 2) == 0)
        text += 2;
    return g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, value, NULL);
}

bool parse_switch(const char *text, uint64_t *on)
{
    static const char *const words[][2] = {
        {"off", "on"}, {"no", "yes"}, {"false", "true"}, {"0", "1"}, {"disable", "enable"}};
    for (size_t pair = 0; pair < G_N_ELEMENTS(words); pair++) {
        for (unsigned value = 0; value <= 1; value++) {
            if (g_ascii_strcasecmp(text, words[pair][value]) == 0) {
                *on = value;
                return true;
            }
        }
    }
    return false;
}

static Quantity format_exact(uint64_t value, const Unit *unit)
{
    if (value == 0)
        return (Quantity){"0"};
    while (unit->scale > 1 && value % unit->scale != 0)
        unit++;
    Quantity quantity;
    g_snprintf(quantity.text, sizeof quantity.text, "%" PRIu64 "%s", value / MAX(unit->scale, 1),
               unit->spellings[0]);
    return quantity;
}

static Quantity format_rough(uint64_t value, const Unit *units)
{
    const Unit *unit = units;
    while (unit->scale > 1 && value < unit->scale)
        unit++;
    if (unit->scale <= 1 || value % unit->scale == 0)
        return format_exact(value, unit);
    Quantity quantity;
    g_snprintf(quantity.text, sizeof quantity.text, "%.1f%s", (double)value / (double)unit->scale,
               unit->spellings[0]);
    return quantity;
}

Quantity format_size(uint64_t bytes)
{
    return format_exact(bytes, size_units);
}

Quantity format_time(uint64_t nanoseconds)
{
    return format_exact(nanoseconds, time_units);
}

Quantity format_rough_size(uint64_t bytes)
{
    return format_rough(bytes, size_units);
}

Quantity format_rough_time(uint64_t nanoseconds)
{
    return format_rough(nanoseconds, time_units);
}
