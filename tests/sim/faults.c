#include "faults.h"

static const Span fault_time = {100 * MICROSECOND, 2 * SECOND};

typedef struct FaultKind {
    void (*strike)(Cluster *cluster, BrickNumber brick);
    void (*heal)(Cluster *cluster, BrickNumber brick);
    bool needs_own_process; // a brick inside the mount is spared
} FaultKind;

struct Faults {
    Cluster *cluster;
    Span calm;
    Timer timer;
    const FaultKind *present;
    BrickNumber brick;
};

static void kill_brick(Cluster *cluster, BrickNumber brick)
{
    cluster_crash_brick(cluster, brick, false);
}

static void cut_brick_power(Cluster *cluster, BrickNumber brick)
{
    cluster_crash_brick(cluster, brick, true);
}

static void hold_links(Cluster *cluster, BrickNumber brick)
{
    network_hold(cluster->network, brick);
}

static void release_links(Cluster *cluster, BrickNumber brick)
{
    network_release(cluster->network, brick);
}

static void isolate(Cluster *cluster, BrickNumber brick)
{
    cluster_isolate_brick(cluster, brick, true);
}

static void cut_from_mounts(Cluster *cluster, BrickNumber brick)
{
    cluster_cut_link(cluster, brick, EVERY_MOUNT, true);
}

static void cut_from_some_bricks(Cluster *cluster, BrickNumber brick)
{
    FOR_EACH_BRICK (other, cluster_bricks(cluster) & ~brick_bit(brick)) {
        if (random_chance(cluster->world, 50))
            cluster_cut_link(cluster, brick, other, true);
    }
}

static void mend_links(Cluster *cluster, BrickNumber brick)
{
    const Host *host = &cluster->hosts[brick - 1];
    if (host->cut_from_mounts)
        cluster_cut_link(cluster, brick, EVERY_MOUNT, false);
    FOR_EACH_BRICK (other, host->cut_from)
        cluster_cut_link(cluster, brick, other, false);
}

// A link is slow only beside others whose speed is known.
static void speed_up_links(Cluster *cluster, G_GNUC_UNUSED BrickNumber brick)
{
    FOR_EACH_BRICK (each, cluster_bricks(cluster) & ~cluster->config.inside_mount)
        cluster_shape_links(cluster, each, (LinkShape){.bytes_per_second = GIB});
}

static void slow_down_links(Cluster *cluster, BrickNumber brick)
{
    LinkShape shape = {.bytes_per_second = random_scale(cluster->world, 256 * KIB, 16 * MIB)};
    speed_up_links(cluster, brick);
    cluster_shape_links(cluster, brick, shape);
}

static void freeze_disk(Cluster *cluster, BrickNumber brick)
{
    static const Lanes choices[] = {LANE_JOURNAL, LANE_STORE, LANES_BOTH};
    fake_disk_freeze(cluster_disk(cluster, brick), RANDOM_ITEM(cluster->world, choices));
}

static void thaw_disk(Cluster *cluster, BrickNumber brick)
{
    fake_disk_freeze(cluster_disk(cluster, brick), LANES_NONE);
}

static const FaultKind kinds[] = {
    {kill_brick, cluster_start_brick, true},
    {cut_brick_power, cluster_start_brick, true},
    {isolate, mend_links, true},
    {cut_from_mounts, mend_links, true},
    {cut_from_some_bricks, mend_links, true},
    {slow_down_links, speed_up_links, true},
    {hold_links, release_links, false},
    {freeze_disk, thaw_disk, false},
};

static void heal(Faults *faults)
{
    if (faults->present)
        faults->present->heal(faults->cluster, faults->brick);
    faults->present = NULL;
}

static void strike(Faults *faults)
{
    Cluster *cluster = faults->cluster;
    const FaultKind *kind = &RANDOM_ITEM(cluster->world, kinds);
    faults->brick = (BrickNumber)random_between(cluster->world, 1, cluster->config.replica.bricks);
    if (kind->needs_own_process && (cluster->config.inside_mount & brick_bit(faults->brick)))
        return;
    faults->present = kind;
    kind->strike(cluster, faults->brick);
}

static void schedule(Faults *faults)
{
    World *world = faults->cluster->world;
    Nanos delay = random_time(world, faults->present ? fault_time : faults->calm);
    timer_set(world, &faults->timer, world->clock.steady + delay);
}

static void strike_or_heal(void *context)
{
    Faults *faults = context;
    if (faults->present)
        heal(faults);
    else
        strike(faults);
    schedule(faults);
}

Faults *faults_start(Cluster *cluster)
{
    Faults *faults = g_new(Faults, 1);
    *faults = (Faults){
        .cluster = cluster,
        .calm = {MILLISECOND, random_time(cluster->world, (Span){SECOND, 10 * SECOND})},
        .timer = {.fire = strike_or_heal, .context = faults},
    };
    schedule(faults);
    return faults;
}

void faults_stop(Faults *faults)
{
    heal(faults);
    timer_clear(&faults->timer);
    g_free(faults);
}
