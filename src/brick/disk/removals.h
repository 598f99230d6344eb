// The log of what has been removed from the index, so that a brick which was away can be told.
#pragma once

#include "brick/disk/database.h"

// The values are stored, and travel.
typedef enum RemovalKind {
    REMOVAL_OF_OBJECT = 1,
    REMOVAL_OF_ENTRY = 2,  // of directory `id`, with the cookie `first`
    REMOVAL_OF_CHUNKS = 3, // of file `id`, from `first` up to `beyond`
} RemovalKind;

typedef struct Removal {
    RemovalKind kind;
    ObjectId id;
    uint64_t first;
    uint64_t beyond;
    Position position;
    uint64_t serial; // its place in this brick's log, from 1
} Removal;

bool removals_add(Database *index, const Removal *removal, GError **error);
// Forgets those up to `kept`, and all but the last `most`.
bool removals_purge(Database *index, Position kept, uint64_t most, GError **error);
// Forgets all, and is complete again only after `floor`.
bool removals_restart(Database *index, Position floor, GError **error);
// The log has every removal after this position.
bool removals_floor(Database *index, Position *floor, GError **error);

// The serial after which those at `position` or later begin.
bool removals_find(Database *index, Position position, uint64_t *serial, GError **error);
Rows removals_after(Database *index, uint64_t serial);
bool rows_next_removal(Rows *rows, Removal *removal);
