// Applies blocks to the index, the objects and the plain tree.
#pragma once

#include "brick/disk/batch.h"
#include "wire/block.h"

// What has been applied since the last checkpoint.
typedef struct Backlog {
    uint64_t bytes;
    uint64_t records;
    uint64_t destroyed_bytes;
    uint64_t destroyed_objects;
} Backlog;

// A record that makes no sense fails with EINVAL.
bool apply_blocks(Parts parts, Block *const *blocks, unsigned count, Backlog *backlog,
                  GError **error);
