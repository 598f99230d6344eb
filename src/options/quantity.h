// Sizes, times, counts and switches, as people type and read them.
#pragma once

#include "base/units.h"

#include <stdbool.h>

// Each is false if the text is not such a value. One too large for 64 bits reads as UINT64_MAX,
// so that the caller's own limit refuses it. A fraction of the smallest unit rounds up.
bool parse_size(const char *text, uint64_t *bytes);
bool parse_time(const char *text, uint64_t *nanoseconds); // a bare number is seconds
bool parse_count(const char *text, uint64_t *count);
// These two read only what fits: 16 digits of hex, and 0 or 1 for a switch.
bool parse_hex(const char *text, uint64_t *value);
bool parse_switch(const char *text, uint64_t *on);

// Returned by value, so that `format_size(n).text` can be an argument of printf.
typedef struct Quantity {
    char text[32];
} Quantity;

// Exact, in the largest unit that divides the value: parsing the text gives the value back.
Quantity format_size(uint64_t bytes);
Quantity format_time(uint64_t nanoseconds);
// To one decimal, for measurements.
Quantity format_rough_size(uint64_t bytes);
Quantity format_rough_time(uint64_t nanoseconds);
