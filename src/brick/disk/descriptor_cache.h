// The few descriptors that were used last. It is small because one process may hold 16 bricks.
#pragma once

#include "brick/disk/files.h"

#define CACHED_DESCRIPTORS 8

// Zero is an empty one.
typedef struct DescriptorCache {
    unsigned count;
    struct CachedDescriptor {
        uint64_t key;
        Descriptor descriptor;
    } slots[CACHED_DESCRIPTORS]; // the most recent first
} DescriptorCache;

// -1 if it is not there. A descriptor outlives at least the next descriptor_cache_add.
Descriptor descriptor_cache_find(DescriptorCache *cache, uint64_t key);
// Takes `descriptor` and returns it. -1 passes through, with errno.
Descriptor descriptor_cache_add(DescriptorCache *cache, uint64_t key, Descriptor descriptor);
void descriptor_cache_drop(DescriptorCache *cache, uint64_t key);
void descriptor_cache_clear(DescriptorCache *cache);
