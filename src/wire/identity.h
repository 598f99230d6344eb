// Who a brick is, and who its fellow members are.
#pragma once

#include "wire/ids.h"

// A UUID in its text form.
typedef struct Uuid {
    char text[37];
} Uuid;

typedef struct Identity {
    Uuid volume;
    BrickNumber number;
    unsigned brick_count;
    Uuid members[MAX_BRICKS]; // brick k's id is members[k - 1]
} Identity;

// What is found where a brick should be.
typedef enum Finding {
    FOUND_BRICK,
    FOUND_EMPTY,
    FOUND_UNUSABLE, // missing, unwritable, damaged, too new, or holding other files
} Finding;
