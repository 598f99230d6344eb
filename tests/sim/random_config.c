#include "random_config.h"

#include <inttypes.h>

static unsigned random_count(World *world, unsigned least, unsigned most)
{
    return (unsigned)random_between(world, least, most);
}

// Few bricks have the least to spare.
static unsigned random_bricks(World *world)
{
    return random_chance(world, 40) ? random_count(world, 2, 3)
                                    : random_count(world, 1, MOST_BRICKS);
}

static ReplicaConfig random_replica_config(World *world, unsigned bricks)
{
    ReplicaConfig config = {.bricks = bricks};
    config.sequences = random_count(world, 0, config.bricks);
    config.redundancy = random_count(world, 1, (config.sequences + 2) / 2);
    config.confirms = random_count(world, 1, config.bricks);
    config.min_confirms =
        random_chance(world, 50) ? config.confirms : random_count(world, 1, config.confirms);
    config.chain = random_chance(world, 60);
    if (random_chance(world, 30))
        config.map = random_between(world, 0, (UINT64_C(1) << (4 * config.bricks)) - 1);
    config.lease_timeout = random_time(world, (Span){SECOND, 10 * SECOND});
    config.brick_timeout = random_time(world, (Span){200 * MILLISECOND, 3 * SECOND});
    config.timeout = random_chance(world, 20) ? 0 : 300 * SECOND;
    config.heal_rate = random_chance(world, 80) ? 0 : random_scale(world, 256 * KIB, 64 * MIB);
    return config;
}

static WbConfig random_wb_config(World *world)
{
    WbConfig config = {0};
    config.window_bytes = random_chance(world, 15) ? 0 : random_scale(world, 100, MIB);
    config.block_bytes = random_chance(world, 30) ? MIN_BLOCK_BYTES
                                                  : random_scale(world, MIN_BLOCK_BYTES, 128 * KIB);
    config.commit_buffer_bytes =
        random_chance(world, 20) ? 64 * MIB : config.block_bytes * random_scale(world, 1, 32);
    config.commit_interval = random_time(world, (Span){5 * MILLISECOND, SECOND});
    config.flush_behind = random_chance(world, 75);
    return config;
}

static unsigned random_cache_items(World *world)
{
    return random_chance(world, 80) ? 32 : (unsigned)random_scale(world, 32, 4096);
}

static Span random_span(World *world, Span most)
{
    return (Span){5 * MICROSECOND, random_time(world, most)};
}

static DiskConfig random_disk_config(World *world)
{
    DiskConfig config = {0};
    config.capacity_bytes =
        random_chance(world, 85) ? AMPLE_BYTES : random_scale(world, 256 * KIB, 2 * MIB);
    config.sync_time = random_span(world, (Span){100 * MICROSECOND, 50 * MILLISECOND});
    config.other_time = random_span(world, (Span){10 * MICROSECOND, 5 * MILLISECOND});
    config.retained_blocks =
        random_chance(world, 30) ? RETAINS_ALL : (unsigned)random_scale(world, 0, 200);
    config.heal_batch = (unsigned)random_scale(world, 4, 256);
    config.block_weight = random_chance(world, 50) ? 1 : (unsigned)random_scale(world, 1, 4096);
    config.checkpoint_blocks = (unsigned)random_scale(world, 1, 500);
    config.max_file_bytes = random_chance(world, 50) ? MAX_FILE_BYTES : 16 * GIB;
    return config;
}

static void trace_options(World *world, const ReplicaConfig *replica, const WbConfig *wb,
                          unsigned cache_items)
{
    TRACE(world,
          "N=%u S=%u R=%u W=%u K=%u chain=%d map=%" PRIx64 " brick-timeout=%.3f lease-timeout=%.3f",
          replica->bricks, replica->sequences, replica->redundancy, replica->confirms,
          replica->min_confirms, replica->chain, replica->map,
          (double)replica->brick_timeout / SECOND, (double)replica->lease_timeout / SECOND);
    TRACE(world,
          "window=%" PRIu64 " block-size=%" PRIu64 " commit-buffer=%" PRIu64
          " flush-behind=%d cache-items=%u",
          wb->window_bytes, wb->block_bytes, wb->commit_buffer_bytes, wb->flush_behind,
          cache_items);
}

// Each draw is a statement of its own: C leaves the order within an initializer open.
ClusterConfig random_config(World *world)
{
    ClusterConfig config = {0};
    config.replica = random_replica_config(world, random_bricks(world));
    config.wb = random_wb_config(world);
    config.cache_items = random_cache_items(world);
    BrickSet all = brick_set_all(MAX_BRICKS);
    BrickSet placings[] = {0, 0, 0, all, (BrickSet)random_between(world, 0, all)};
    config.inside_mount = RANDOM_ITEM(world, placings);
    config.latency = random_span(world, (Span){20 * MICROSECOND, 20 * MILLISECOND});
    config.may_damage = random_chance(world, 60);
    config.disk = random_disk_config(world);
    TRACE(world, "inside-mount=0x%x", config.inside_mount);
    trace_options(world, &config.replica, &config.wb, config.cache_items);
    return config;
}

ClusterConfig random_shared_config(World *world)
{
    static const unsigned bricks[] = {1, 2, 2, 3, 3, 3, 3, 3, 4, 5};
    ClusterConfig config = {0};
    config.replica.bricks = RANDOM_ITEM(world, bricks);
    config.latency = random_span(world, (Span){20 * MICROSECOND, 20 * MILLISECOND});
    config.may_damage = random_chance(world, 60);
    config.disk = random_disk_config(world);
    return config;
}

MountConfig random_mount_config(World *world, const ClusterConfig *cluster)
{
    static const int64_t year = 365L * 24 * 3600;
    MountConfig config = {0};
    config.replica = random_replica_config(world, cluster->replica.bricks);
    config.replica.lease_timeout = random_time(world, (Span){SECOND, 4 * SECOND});
    config.wb = random_wb_config(world);
    config.cache_items = random_cache_items(world);
    if (random_chance(world, 40))
        config.clock.steady_ahead = random_time(world, (Span){0, 100000 * SECOND}) - 999 * SECOND;
    if (random_chance(world, 40))
        config.clock.wall_seconds_ahead = (int64_t)random_between(world, 0, 40 * year) - 20 * year;
    trace_options(world, &config.replica, &config.wb, config.cache_items);
    return config;
}

LinkFaults random_link_faults(World *world)
{
    LinkFaults faults = {0};
    faults.lost = random_count(world, 0, 5);
    faults.repeated = random_count(world, 0, 5);
    faults.late = random_count(world, 0, 5);
    return faults;
}
