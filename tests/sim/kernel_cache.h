// What a mount's kernel may be keeping. It keeps all that it is allowed to, for as long as it is.
#pragma once

#include "cluster.h"

typedef struct KernelCache KernelCache;

// Makes itself the mount's kernel.
KernelCache *kernel_cache_new(Mount *mount);
void kernel_cache_free(KernelCache *cache);

// The mount has just answered with something of the object.
void kernel_cache_keep(KernelCache *cache, ObjectId id);
void kernel_cache_evict(KernelCache *cache, ObjectId id);
// The mount is over: nothing is kept, and no drop will end.
void kernel_cache_end(KernelCache *cache);
// While it is stuck, no drop ends.
void kernel_cache_set_stuck(KernelCache *cache, bool is_stuck);

bool kernel_cache_has(const KernelCache *cache, ObjectId id);
