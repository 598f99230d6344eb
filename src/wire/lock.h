// An advisory lock on a file.
#pragma once

#include "wire/codec.h"

// The values travel.
typedef enum LockType {
    LOCK_NONE,
    LOCK_SHARED,
    LOCK_EXCLUSIVE,
} LockType;

typedef struct Lock {
    LockType type;
    bool is_flock; // it covers the whole file, and is no concern of the other kind
    uint64_t first;
    uint64_t last;  // inclusive
    uint64_t owner; // these two do not travel, and are 0 in another mount's lock
    uint32_t pid;
} Lock;

void lock_list_add(GByteArray *list, Lock lock);
bool lock_list_next(Codec *reader, Lock *lock);
