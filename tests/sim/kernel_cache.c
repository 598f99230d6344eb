#include "kernel_cache.h"

#include "tree.h"

#include <inttypes.h>

// What a mount that is alone lets its kernel keep, and cannot take back by id.
#define ANY_OBJECT 0

static const Span drop_time = {10 * MICROSECOND, 20 * MILLISECOND};
static const Span retry_time = {100 * MILLISECOND, 300 * MILLISECOND};

// A drop is sure to cover only what was there when it began.
typedef struct Kept {
    KernelCache *cache;
    ObjectId id;
    Nanos until; // by the mount's clock
    Nanos dropping_until;
    Timer drop;
} Kept;

struct KernelCache {
    Mount *mount;
    World *world;
    GTree *kept;
    unsigned percent_slow;
    bool is_stuck;
};

static void kept_free(void *pointer)
{
    Kept *kept = pointer;
    timer_clear(&kept->drop);
    g_free(kept);
}

static void finish_drop_after(Kept *kept, Span span)
{
    World *world = kept->cache->world;
    timer_set(world, &kept->drop, world->clock.steady + random_time(world, span));
}

static void finish_drop(void *context)
{
    Kept *kept = context;
    KernelCache *cache = kept->cache;
    // The kernel gets on with it while the mount is frozen.
    if (!cache->is_stuck)
        kept->dropping_until = 0;
    if (cache->is_stuck || cache->mount->frozen) {
        finish_drop_after(kept, retry_time);
        return;
    }
    TRACE(cache->world, "kernel %u has dropped 0x%" PRIx64, cache->mount->peer, kept->id);
    fs_kernel_has_dropped(cache->mount->fs, kept->id);
}

static Kept *kept_of(KernelCache *cache, ObjectId id)
{
    Kept *kept = number_tree_find(cache->kept, id);
    if (!kept) {
        kept = g_new(Kept, 1);
        *kept = (Kept){.cache = cache, .id = id, .drop = {.fire = finish_drop, .context = kept}};
        number_tree_put(cache->kept, id, kept);
    }
    return kept;
}

static bool drop(void *context, ObjectId id, G_GNUC_UNUSED uint32_t mode)
{
    KernelCache *cache = context;
    Kept *kept = kept_of(cache, id);
    bool is_slow =
        cache->is_stuck || kept->drop.place || random_chance(cache->world, cache->percent_slow);
    TRACE(cache->world, "kernel %u %s 0x%" PRIx64, cache->mount->peer,
          is_slow ? "begins to drop" : "drops", id);
    if (is_slow) {
        kept->dropping_until = MAX(kept->dropping_until, kept->until);
        finish_drop_after(kept, drop_time);
    }
    kept->until = 0;
    return !is_slow;
}

KernelCache *kernel_cache_new(Mount *mount)
{
    static const unsigned percents[] = {0, 20, 100};
    World *world = mount->cluster->world;
    KernelCache *cache = g_new(KernelCache, 1);
    *cache = (KernelCache){mount, world, number_tree_new(kept_free), RANDOM_ITEM(world, percents),
                           false};
    fs_set_kernel(mount->fs, (KernelCaches){drop, cache});
    return cache;
}

void kernel_cache_free(KernelCache *cache)
{
    g_tree_unref(cache->kept);
    g_free(cache);
}

void kernel_cache_keep(KernelCache *cache, ObjectId id)
{
    const Fs *fs = cache->mount->fs;
    kept_of(cache, id)->until = fs_lease_ends(fs);
    if (!fs_is_shared(fs))
        kept_of(cache, ANY_OBJECT)->until = fs_lease_ends(fs);
}

void kernel_cache_evict(KernelCache *cache, ObjectId id)
{
    Kept *kept = number_tree_find(cache->kept, id);
    if (kept)
        kept->until = kept->dropping_until = 0;
}

void kernel_cache_end(KernelCache *cache)
{
    g_tree_remove_all(cache->kept);
}

void kernel_cache_set_stuck(KernelCache *cache, bool is_stuck)
{
    cache->is_stuck = is_stuck;
}

static bool is_kept(const KernelCache *cache, ObjectId id)
{
    const Kept *kept = number_tree_find(cache->kept, id);
    return kept && cache->mount->clock.shown.steady < MAX(kept->until, kept->dropping_until);
}

bool kernel_cache_has(const KernelCache *cache, ObjectId id)
{
    return is_kept(cache, id) || is_kept(cache, ANY_OBJECT);
}
