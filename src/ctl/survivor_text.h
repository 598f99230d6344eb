// Phrases that `inspect` and `recover` share.
#pragma once

#include "rescue/survivor.h"

// Returned by value, so that `.text` can be an argument of printf.
typedef struct Phrase {
    char text[128];
} Phrase;

// "1 file", "2 files".
Phrase count_of(uint64_t count, const char *noun);
// The time and the position.
Phrase last_commit_of(const Survivor *survivor);
