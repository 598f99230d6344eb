#include "brick/disk/descriptor_cache.h"

#include <string.h>

static void put_first(DescriptorCache *cache, unsigned vacant, struct CachedDescriptor slot)
{
    memmove(&cache->slots[1], &cache->slots[0], vacant * sizeof slot);
    cache->slots[0] = slot;
}

Descriptor descriptor_cache_find(DescriptorCache *cache, uint64_t key)
{
    for (unsigned i = 0; i < cache->count; i++) {
        if (cache->slots[i].key == key) {
            put_first(cache, i, cache->slots[i]);
            return cache->slots[0].descriptor;
        }
    }
    return -1;
}

Descriptor descriptor_cache_add(DescriptorCache *cache, uint64_t key, Descriptor descriptor)
{
    if (descriptor < 0)
        return -1;
    if (cache->count == CACHED_DESCRIPTORS)
        descriptor_close(cache->slots[--cache->count].descriptor);
    put_first(cache, cache->count++, (struct CachedDescriptor){key, descriptor});
    return descriptor;
}

void descriptor_cache_drop(DescriptorCache *cache, uint64_t key)
{
    if (descriptor_cache_find(cache, key) < 0)
        return;
    descriptor_close(cache->slots[0].descriptor);
    memmove(&cache->slots[0], &cache->slots[1], --cache->count * sizeof cache->slots[0]);
}

void descriptor_cache_clear(DescriptorCache *cache)
{
    while (cache->count > 0)
        descriptor_close(cache->slots[--cache->count].descriptor);
}
