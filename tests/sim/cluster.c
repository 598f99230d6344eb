#include "cluster.h"

#include "brick/brick.h"
#include "cluster_links.h"

#include <inttypes.h>

BrickSet cluster_bricks(const Cluster *cluster)
{
    return brick_set_all(cluster->host_count);
}

FakeDisk *cluster_disk(const Cluster *cluster, BrickNumber brick)
{
    return cluster->hosts[brick - 1].disk;
}

static void tell_mount_of_links(void *context)
{
    Mount *mount = context;
    if (mount->fs && !mount->frozen)
        fs_links_changed(mount->fs);
}

static void tell_brick_of_links(void *context)
{
    Host *host = context;
    if (host->brick)
        brick_links_changed(host->brick);
}

static void submit_job(void *context, Job *job)
{
    fake_disk_submit(((Host *)context)->disk, job);
}

static void return_job(void *context, Job *job)
{
    brick_job_done(((Host *)context)->brick, job);
}

static void tick_brick(void *context)
{
    Host *host = context;
    host->cluster->world->actor = host->id;
    brick_tick(host->brick);
}

static void tick_mount(void *context)
{
    Mount *mount = context;
    mount->cluster->world->actor = mount->peer;
    fs_tick(mount->fs);
}

static void on_brick_members(void *context, const Identity *identity)
{
    Host *host = context;
    host->identity = *identity;
    timer_set(host->cluster->world, &host->link_news, 0);
}

static void on_mount_members(void *context, const Members *members)
{
    Mount *mount = context;
    mount->members = *members;
    timer_set(mount->cluster->world, &mount->link_news, 0);
}

void cluster_start_brick(Cluster *cluster, BrickNumber number)
{
    Host *host = &cluster->hosts[number - 1];
    if (host->brick)
        return;
    TRACE(cluster->world, "brick %u starts", number);
    BrickConfig config = {
        .identity = host->identity,
        .members_changed = on_brick_members,
        .context = host,
        .inside_mount = cluster->config.inside_mount & brick_bit(number),
        .random_bits = g_rand_int(cluster->world->random),
        .clock = &cluster->world->clock,
        .links = links_of_host(host),
        .disk = {submit_job, host},
    };
    DiskImage image = fake_disk_open(host->disk);
    host->brick = brick_new(&config, &image);
    g_array_unref(image.blocks);
    reset_all_links(cluster, number);
}

static void stop_brick(Host *host)
{
    if (!host->brick)
        return;
    TRACE(host->cluster->world, "brick %u dies", host->id);
    fake_disk_crash(host->disk);
    timer_clear(&host->timer);
    g_clear_pointer(&host->brick, brick_free);
    reset_all_links(host->cluster, host->id);
}

void cluster_crash_brick(Cluster *cluster, BrickNumber number, bool loses_power)
{
    stop_brick(&cluster->hosts[number - 1]);
    if (loses_power)
        fake_disk_lose_power(cluster_disk(cluster, number));
    monitor_lost(cluster->monitor, number);
}

void cluster_silence(Cluster *cluster, BrickNumber number, bool silent)
{
    cluster->hosts[number - 1].is_silent = silent;
    if (silent)
        monitor_lost(cluster->monitor, number);
}

Mount *cluster_newest_mount(const Cluster *cluster)
{
    return cluster->mounts->len ? cluster->mounts->pdata[cluster->mounts->len - 1] : NULL;
}

// A mount may be given bricks that know only older members.
static Members members_to_begin_with(const Cluster *cluster)
{
    return cluster->hosts[random_between(cluster->world, 0, cluster->host_count - 1)]
        .identity.members;
}

Mount *cluster_start_mount(Cluster *cluster, BrickSet reachable)
{
    const ClusterConfig *config = &cluster->config;
    return cluster_add_mount(
        cluster, reachable,
        &(MountConfig){config->wb, config->replica, .cache_items = config->cache_items});
}

Mount *cluster_add_mount(Cluster *cluster, BrickSet reachable, const MountConfig *config)
{
    monitor_seal_begins(cluster->monitor, UINT64_MAX);
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        const Host *host = &cluster->hosts[brick - 1];
        bool starts = (reachable & brick_bit(brick)) && !host->kept_down;
        if (starts)
            cluster_start_brick(cluster, brick);
        if (!starts || host->cut_from_mounts || host->is_silent || !fake_disk_is_sound(host->disk))
            monitor_lost(cluster->monitor, brick);
    }

    Mount *mount = g_new(Mount, 1);
    *mount = (Mount){
        .cluster = cluster,
        .peer = FIRST_MOUNT_PEER + cluster->mounts->len,
        .config = *config,
        .clock = config->clock,
        .reachable = reachable,
        .members = members_to_begin_with(cluster),
        .timer = {.fire = tick_mount, .context = mount},
        .link_news = {.fire = tell_mount_of_links, .context = mount},
    };
    g_ptr_array_add(cluster->mounts, mount);
    world_add_clock(cluster->world, &mount->clock);
    mount->token = random_between(cluster->world, 1, UINT64_MAX);
    TRACE(cluster->world, "mount %u starts as 0x%" PRIx64 ", and reaches 0x%x", mount->peer,
          mount->token & UINT16_MAX, reachable);
    mount->fs = fs_new(&(FsConfig){
        .wb = config->wb,
        .replica = config->replica,
        .members = mount->members,
        .members_changed = on_mount_members,
        .context = mount,
        .uid = MOUNT_UID,
        .gid = MOUNT_GID,
        .cache_items = config->cache_items,
        .token = mount->token,
        .clock = &mount->clock.shown,
        .links = links_of_mount(mount),
    });
    return mount;
}

void cluster_disown_mount(Mount *mount)
{
    Cluster *cluster = mount->cluster;
    mount->is_disowned = true;
    FOR_EACH_BRICK (brick, cluster_bricks(cluster) & mount->reachable & ~mount->cut_from) {
        const Host *host = &cluster->hosts[brick - 1];
        if (host->brick && !host->cut_from_mounts)
            brick_note_hang_up(host->brick, mount->peer);
    }
}

void cluster_kill_mount(Mount *mount)
{
    if (!mount->fs)
        return;
    Cluster *cluster = mount->cluster;
    TRACE(cluster->world, "mount %u dies", mount->peer);
    timer_clear(&mount->timer);
    timer_clear(&mount->link_news);
    mount->killed = true;
    if (!mount->dies_unheard)
        cluster_disown_mount(mount);
    g_clear_pointer(&mount->fs, fs_free);
    world_remove_clock(cluster->world, &mount->clock);
    FOR_EACH_BRICK (brick, cluster->config.inside_mount & cluster_bricks(cluster))
        stop_brick(&cluster->hosts[brick - 1]);
}

void cluster_freeze_mount(Mount *mount, bool frozen)
{
    Cluster *cluster = mount->cluster;
    mount->frozen = frozen;
    (frozen ? network_hold : network_release)(cluster->network, mount->peer);
    if (mount->fs)
        timer_set(cluster->world, &mount->link_news, 0);
}

BrickSet mount_bricks_in_service(const Mount *mount)
{
    FsStatus status = fs_status(mount->fs);
    BrickSet bricks = 0;
    FOR_EACH_BRICK (brick, status.replica.numbers) {
        if (status.replica.members[brick - 1].state == MEMBER_IN_SERVICE)
            bricks |= brick_bit(host_of_uuid(&mount->members.ids[brick - 1]));
    }
    return bricks;
}

bool mount_is_well(const Mount *mount)
{
    const ReplicaStatus *status = &mount->status.replica;
    FOR_EACH_BRICK (brick, status->numbers) {
        const MemberStatus *member = &status->members[brick - 1];
        HostId host = host_of_uuid(&mount->members.ids[brick - 1]);
        if (member->state != MEMBER_IN_SERVICE || member->sole || member->health.doubted ||
            !fake_disk_is_sound(cluster_disk(mount->cluster, host)))
            return false;
    }
    return true;
}

static HostId add_host(Cluster *cluster, const Members *members)
{
    HostId id = ++cluster->host_count;
    Host *host = &cluster->hosts[id - 1];
    *host = (Host){
        .cluster = cluster,
        .id = id,
        .identity = {.id = uuid_of_host(id), .members = *members},
        .disk = fake_disk_new(cluster->world, cluster->monitor, id, &cluster->config.disk,
                              return_job, host),
        .timer = {.fire = tick_brick, .context = host},
        .link_news = {.fire = tell_brick_of_links, .context = host},
    };
    BrickNumber number = members_find(members, &host->identity.id);
    host->identity.number = number ? number : RECRUIT;
    return id;
}

HostId cluster_recruit(Mount *mount)
{
    mount->recruit = add_host(mount->cluster, &mount->members);
    cluster_connect_mount(mount, mount->recruit);
    return mount->recruit;
}

Cluster *cluster_new(World *world, const ClusterConfig *config)
{
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->world = world;
    cluster->config = *config;
    cluster->network = network_new(world, config->latency, deliver_in_cluster, cluster);
    cluster->monitor = monitor_new(config->replica.bricks);
    cluster->mounts = g_ptr_array_new_with_free_func(g_free);
    Members members = first_members(config->replica.bricks);
    while (cluster->host_count < config->replica.bricks)
        add_host(cluster, &members);
    return cluster;
}

void cluster_free(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++)
        cluster_kill_mount(cluster->mounts->pdata[i]);
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        stop_brick(&cluster->hosts[brick - 1]);
        fake_disk_free(cluster_disk(cluster, brick));
    }
    FOR_EACH_BRICK (brick, cluster_bricks(cluster))
        timer_clear(&cluster->hosts[brick - 1].link_news);
    network_free(cluster->network);
    monitor_free(cluster->monitor);
    g_ptr_array_unref(cluster->mounts);
    g_free(cluster);
}

void cluster_after_event(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++) {
        Mount *mount = cluster->mounts->pdata[i];
        if (mount->fs && world_concerns(cluster->world, mount->peer)) {
            FsStatus status = fs_status(mount->fs);
            monitor_check_no_retreat(&mount->status.replica, &status.replica);
            monitor_check_status(cluster->monitor, mount->peer, &mount->config.replica,
                                 &status.replica);
            mount->status = status;
            Nanos deadline = mount->frozen ? NEVER : fs_deadline(mount->fs);
            timer_set(cluster->world, &mount->timer,
                      deadline == NEVER ? NEVER : deadline - mount->clock.steady_ahead);
        }
    }
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        Host *host = &cluster->hosts[brick - 1];
        if (host->brick && world_concerns(cluster->world, brick))
            timer_set(cluster->world, &host->timer, brick_deadline(host->brick));
    }
}
