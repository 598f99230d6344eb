// What a brick says of its own condition, and how it asks another for what it lacks.
// docs/healing.md tells how these fit together.
#pragma once

#include "base/units.h"
#include "wire/ids.h"

typedef struct Health {
    // It may have forgotten a promise: it is a copy, or its journal was damaged.
    bool doubted;
    // It is copying from another brick, and until it is done it does not hold the whole volume.
    bool healing;
    // It has asked each brick that it can reach for the wanted bytes, and none has them.
    bool forsaken;
    uint64_t wanted_bytes; // of file data that it knows it lacks
    uint64_t healed_bytes; // that have come to it by healing since it started
    Nanos stuck_for;       // its disk has had work for so long, and has finished none
} Health;

// A place in the list of all that has changed after `since`. That list is paged, and each page
// shows the store as it is then.
typedef struct ChangeCursor {
    Position since;
    uint64_t highest; // the asker has no id or cookie above this, so those need no removing
    uint32_t limit;   // a page ends once it holds this many bytes
    // These three are the store's own, and zero at the start of the list.
    uint8_t part;
    uint64_t id;
    uint64_t within;
} ChangeCursor;

#define MAX_CHANGES_PAGE_BYTES (8 * MIB)

// A place among the wanted chunks; zero at the start.
typedef struct ChunkCursor {
    ObjectId id;
    uint64_t number;
} ChunkCursor;

// One request names wanted chunks that hold about this much, and no reply is over twice as large.
#define WANTED_BATCH_BYTES MIB
