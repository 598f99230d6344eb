#include "faults.h"

#include "tally.h"

#define MOST_AT_ONCE 3
#define MOST_STRIKES 40

static const Span short_time = {100 * MICROSECOND, 2 * SECOND};
static const Span long_time = {SECOND, 12 * SECOND};

typedef struct FaultKind {
    void (*strike)(Cluster *cluster, BrickNumber brick);
    void (*heal)(Cluster *cluster, BrickNumber brick);
    bool needs_own_process; // a brick inside the mount is spared
    bool is_damage;         // the volume can bear this on one brick of three or more
} FaultKind;

typedef struct Trouble {
    Faults *faults;
    Timer timer;
    const FaultKind *present;
    BrickNumber brick;
} Trouble;

struct Faults {
    Cluster *cluster;
    Span calm;
    unsigned strikes_left;
    BrickSet troubled;
    Trouble troubles[MOST_AT_ONCE];
};

static void stop(Cluster *cluster, BrickNumber brick, bool loses_power)
{
    cluster_crash_brick(cluster, brick, loses_power);
    cluster->hosts[brick - 1].kept_down = true;
}

static void kill_brick(Cluster *cluster, BrickNumber brick)
{
    stop(cluster, brick, false);
}

static void cut_brick_power(Cluster *cluster, BrickNumber brick)
{
    stop(cluster, brick, true);
}

static void revive(Cluster *cluster, BrickNumber brick)
{
    const Mount *mount = cluster_newest_mount(cluster);
    cluster->hosts[brick - 1].kept_down = false;
    if (!(cluster->config.inside_mount & brick_bit(brick)) || (mount && mount->fs))
        cluster_start_brick(cluster, brick);
}

static void hold_links(Cluster *cluster, BrickNumber brick)
{
    network_hold(cluster->network, brick);
    cluster_silence(cluster, brick, true);
}

static void release_links(Cluster *cluster, BrickNumber brick)
{
    network_release(cluster->network, brick);
    cluster_silence(cluster, brick, false);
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
    cluster_silence(cluster, brick, true);
    fake_disk_freeze(cluster_disk(cluster, brick), RANDOM_ITEM(cluster->world, choices));
}

static void thaw_disk(Cluster *cluster, BrickNumber brick)
{
    cluster_silence(cluster, brick, false);
    fake_disk_freeze(cluster_disk(cluster, brick), LANES_NONE);
}

// What it sends is lost, or what it is sent; to or from about half of its peers.
static void mute_one_way(Cluster *cluster, BrickNumber brick)
{
    bool outwards = random_chance(cluster->world, 50);
    TRACE(cluster->world, "brick %u is partly %s", brick, outwards ? "mute" : "deaf");
    cluster_silence(cluster, brick, true);
    for (PeerId peer = 1; peer < MAX_PEERS; peer++) {
        if (random_chance(cluster->world, 60))
            network_mute(cluster->network, outwards ? brick : peer, outwards ? peer : brick, true);
    }
}

static void unmute(Cluster *cluster, BrickNumber brick)
{
    cluster_silence(cluster, brick, false);
    for (PeerId peer = 1; peer < MAX_PEERS; peer++) {
        network_mute(cluster->network, brick, peer, false);
        network_mute(cluster->network, peer, brick, false);
    }
}

static void freeze_mount(Cluster *cluster, G_GNUC_UNUSED BrickNumber brick)
{
    if (cluster->config.inside_mount == 0 && cluster_newest_mount(cluster))
        cluster_freeze_mount(cluster_newest_mount(cluster), true);
}

static void thaw_mounts(Cluster *cluster, G_GNUC_UNUSED BrickNumber brick)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++) {
        Mount *mount = cluster->mounts->pdata[i];
        if (mount->frozen)
            cluster_freeze_mount(mount, false);
    }
}

static void fail_disk(Cluster *cluster, BrickNumber brick)
{
    TRACE(cluster->world, "disk %u begins to fail", brick);
    cluster_silence(cluster, brick, true);
    for (JobType type = 0; type < JOB_TYPES; type++) {
        if (type != JOB_MEASURE && random_chance(cluster->world, 30))
            fake_disk_fail_next(cluster_disk(cluster, brick), type);
    }
}

// After a failed sync the kernel may have dropped what was written.
static void repair_disk(Cluster *cluster, BrickNumber brick)
{
    cluster_silence(cluster, brick, false);
    fake_disk_fail_none(cluster_disk(cluster, brick));
    cut_brick_power(cluster, brick);
    // A daemon may be back before its link is seen down; a mount knows what it has closed itself.
    const Mount *mount = cluster_newest_mount(cluster);
    if ((cluster->config.inside_mount & brick_bit(brick)) && mount && mount->fs)
        fs_links_changed(mount->fs);
    revive(cluster, brick);
}

static void back_up(Cluster *cluster, BrickNumber brick)
{
    fake_disk_back_up(cluster_disk(cluster, brick));
}

static void restore(Cluster *cluster, BrickNumber brick)
{
    kill_brick(cluster, brick);
    fake_disk_restore(cluster_disk(cluster, brick), false);
}

static void damage_journal(Cluster *cluster, BrickNumber brick)
{
    kill_brick(cluster, brick);
    fake_disk_damage_journal(cluster_disk(cluster, brick));
}

static void damage_index(Cluster *cluster, BrickNumber brick)
{
    monitor_lost(cluster->monitor, brick);
    fake_disk_damage_index(cluster_disk(cluster, brick));
}

// Damage that no job has met would stay unseen, so it is a restart that finds it at the latest.
static void restart(Cluster *cluster, BrickNumber brick)
{
    kill_brick(cluster, brick);
    revive(cluster, brick);
}

static void rot(Cluster *cluster, BrickNumber brick)
{
    fake_disk_rot(cluster_disk(cluster, brick));
}

static const FaultKind kinds[] = {
    {.strike = kill_brick, .heal = revive},
    {.strike = cut_brick_power, .heal = revive},
    {.strike = isolate, .heal = mend_links, .needs_own_process = true},
    {.strike = cut_from_mounts, .heal = mend_links, .needs_own_process = true},
    {.strike = cut_from_some_bricks, .heal = mend_links, .needs_own_process = true},
    {.strike = mute_one_way, .heal = unmute, .needs_own_process = true},
    {.strike = slow_down_links, .heal = speed_up_links, .needs_own_process = true},
    {.strike = hold_links, .heal = release_links},
    {.strike = freeze_disk, .heal = thaw_disk},
    {.strike = freeze_mount, .heal = thaw_mounts},
    {.strike = back_up},
    {.strike = fail_disk, .heal = repair_disk, .is_damage = true},
    {.strike = restore, .heal = revive, .is_damage = true},
    {.strike = damage_journal, .heal = revive, .is_damage = true},
    {.strike = damage_index, .heal = restart, .is_damage = true},
    {.strike = rot, .is_damage = true},
};

static void heal(Trouble *trouble)
{
    if (!trouble->present)
        return;
    if (trouble->present->heal)
        trouble->present->heal(trouble->faults->cluster, trouble->brick);
    trouble->faults->troubled &= ~brick_bit(trouble->brick);
    trouble->present = NULL;
}

static bool has_damage(const Faults *faults)
{
    const Cluster *cluster = faults->cluster;
    for (const Trouble *each = faults->troubles; each < faults->troubles + MOST_AT_ONCE; each++)
        if (each->present && each->present->is_damage)
            return true;
    return cluster->damaged && (monitor_members(cluster->monitor) & brick_bit(cluster->damaged)) &&
           !fake_disk_is_sound(cluster_disk(cluster, cluster->damaged));
}

static bool may_strike(const Faults *faults, const FaultKind *kind, BrickNumber brick)
{
    const Cluster *cluster = faults->cluster;
    BrickSet members = monitor_members(cluster->monitor);
    if ((faults->troubled & brick_bit(brick)) || cluster->hosts[brick - 1].kept_down ||
        (kind->needs_own_process && (cluster->config.inside_mount & brick_bit(brick))))
        return false;
    return !kind->is_damage ||
           (cluster->config.may_damage && monitor_fewest_members(cluster->monitor) >= 3 &&
            (members & brick_bit(brick)) && !has_damage(faults));
}

static void strike(Trouble *trouble)
{
    Faults *faults = trouble->faults;
    Cluster *cluster = faults->cluster;
    const FaultKind *kind = &RANDOM_ITEM(cluster->world, kinds);
    BrickNumber brick = (BrickNumber)random_between(cluster->world, 1, cluster->host_count);
    if (!may_strike(faults, kind, brick))
        return;
    faults->strikes_left--;
    faults->troubled |= brick_bit(brick);
    trouble->present = kind;
    trouble->brick = brick;
    tally(kind->is_damage ? TALLY_DAMAGE : TALLY_FAULT);
    if (kind->is_damage) {
        cluster->damaged = brick;
        cluster->damaged_until = NEVER;
    }
    kind->strike(cluster, brick);
}

static void strike_or_heal(void *context)
{
    Trouble *trouble = context;
    Faults *faults = trouble->faults;
    Cluster *cluster = faults->cluster;
    World *world = cluster->world;
    if (cluster->damaged_until == NEVER && !has_damage(faults))
        cluster->damaged_until = world->clock.steady;
    if (trouble->present)
        heal(trouble);
    else if (faults->strikes_left > 0)
        strike(trouble);
    Span span = faults->calm;
    if (trouble->present)
        span = random_chance(world, 25) ? long_time : short_time;
    timer_set(world, &trouble->timer, world->clock.steady + random_time(world, span));
}

Faults *faults_start(Cluster *cluster)
{
    World *world = cluster->world;
    Faults *faults = g_new0(Faults, 1);
    faults->cluster = cluster;
    faults->calm =
        (Span){5 * MILLISECOND, random_time(world, (Span){50 * MILLISECOND, 2 * SECOND})};
    faults->strikes_left = MOST_STRIKES;
    for (uint64_t i = random_between(world, 1, MOST_AT_ONCE); i-- > 0;) {
        Trouble *trouble = &faults->troubles[i];
        *trouble =
            (Trouble){.faults = faults, .timer = {.fire = strike_or_heal, .context = trouble}};
        timer_set(world, &trouble->timer, world->clock.steady + random_time(world, faults->calm));
    }
    return faults;
}

void faults_stop(Faults *faults)
{
    for (Trouble *trouble = faults->troubles; trouble < faults->troubles + MOST_AT_ONCE;
         trouble++) {
        heal(trouble);
        timer_clear(&trouble->timer);
    }
    g_free(faults);
}
