// Who a brick is, and who its fellow members are.
#pragma once

#include "wire/ids.h"

#include <string.h>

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

typedef struct Probe {
    Finding finding;
    Identity identity; // of FOUND_BRICK
    uint64_t device;   // these two tell one directory under two names; 0 if it is missing
    uint64_t inode;
} Probe;

static inline bool uuid_equal(const Uuid *a, const Uuid *b)
{
    return strcmp(a->text, b->text) == 0;
}

// Whether the brick that says it is `id`, number `number` of `volume`, is a member beside `self`.
static inline bool is_fellow_member(const Identity *self, const Uuid *volume, BrickNumber number,
                                    const Uuid *id)
{
    return uuid_equal(&self->volume, volume) && number >= 1 && number <= self->brick_count &&
           uuid_equal(&self->members[number - 1], id);
}

static inline bool is_same_volume(const Identity *self, const Identity *other)
{
    return is_fellow_member(self, &other->volume, other->number,
                            &other->members[other->number - 1]);
}
