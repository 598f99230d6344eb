#include "cluster.h"

#include "brick/brick.h"

BrickSet cluster_bricks(const Cluster *cluster)
{
    return brick_set_all(cluster->config.replica.bricks);
}

FakeDisk *cluster_disk(const Cluster *cluster, BrickNumber brick)
{
    return cluster->hosts[brick - 1].disk;
}

static void deliver(void *context, Envelope envelope)
{
    Cluster *cluster = context;
    const Message *message = envelope.message;
    if (envelope.to >= FIRST_MOUNT_PEER) {
        Mount *mount = cluster->mounts->pdata[envelope.to - FIRST_MOUNT_PEER];
        if (mount->fs && (mount->reachable & brick_bit(envelope.from)))
            fs_receive(mount->fs, envelope.from, message);
        return;
    }
    Brick *brick = cluster->hosts[envelope.to - 1].brick;
    if (!brick)
        return;
    // A brick inside the mount holds a block only once its disk has it.
    if (message->block && !(cluster->config.inside_mount & brick_bit(envelope.to)))
        monitor_held(cluster->monitor, envelope.to, message->block->position);
    brick_receive(brick, envelope.from, message);
}

static void send_from_mount(void *context, PeerId to, const Message *message)
{
    Mount *mount = context;
    if (mount->killed)
        return;
    REQUIRE(to > 0 && to <= MAX_BRICKS && (mount->reachable & brick_bit(to)),
            "a mount sends to peer %u, which it has no link to", to);
    if (message->block)
        monitor_sent(mount->cluster->monitor, message->block);
    network_send(mount->cluster->network, (Envelope){mount->peer, to, message});
}

static void send_from_brick(void *context, PeerId to, const Message *message)
{
    Host *host = context;
    monitor_check_reply(host->cluster->monitor, host->number, message);
    network_send(host->cluster->network, (Envelope){host->number, to, message});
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
    brick_tick(((Host *)context)->brick);
}

static void tick_mount(void *context)
{
    fs_tick(((Mount *)context)->fs);
}

void cluster_start_brick(Cluster *cluster, BrickNumber number)
{
    Host *host = &cluster->hosts[number - 1];
    if (host->brick)
        return;
    TRACE(cluster->world, "brick %u starts", number);
    BrickConfig config = {
        .number = number,
        .brick_count = cluster->config.replica.bricks,
        .inside_mount = cluster->config.inside_mount & brick_bit(number),
        .random_bits = g_rand_int(cluster->world->random),
        .clock = &cluster->world->clock,
        .links = {.send = send_from_brick, .context = host},
        .disk = {submit_job, host},
    };
    DiskImage image = fake_disk_open(host->disk);
    host->brick = brick_new(&config, &image);
    g_array_unref(image.blocks);
}

static void stop_brick(Host *host)
{
    if (!host->brick)
        return;
    TRACE(host->cluster->world, "brick %u dies", host->number);
    fake_disk_crash(host->disk);
    timer_clear(&host->timer);
    g_clear_pointer(&host->brick, brick_free);
}

void cluster_crash_brick(Cluster *cluster, BrickNumber number, bool loses_power)
{
    stop_brick(&cluster->hosts[number - 1]);
    if (loses_power)
        fake_disk_lose_power(cluster_disk(cluster, number));
    monitor_lost(cluster->monitor, number);
}

Mount *cluster_start_mount(Cluster *cluster, BrickSet reachable)
{
    monitor_seal_begins(cluster->monitor);
    FOR_EACH_BRICK (brick, cluster_bricks(cluster) & ~reachable)
        monitor_lost(cluster->monitor, brick);
    FOR_EACH_BRICK (brick, reachable)
        cluster_start_brick(cluster, brick);

    Mount *mount = g_new(Mount, 1);
    *mount = (Mount){
        .cluster = cluster,
        .peer = FIRST_MOUNT_PEER + cluster->mounts->len,
        .reachable = reachable,
        .timer = {.fire = tick_mount, .context = mount},
    };
    g_ptr_array_add(cluster->mounts, mount);
    TRACE(cluster->world, "mount %u starts, and reaches 0x%x", mount->peer, reachable);
    mount->fs = fs_new(&(FsConfig){
        .wb = cluster->config.wb,
        .replica = cluster->config.replica,
        .reachable = reachable,
        .uid = MOUNT_UID,
        .gid = MOUNT_GID,
        .cache_items = cluster->config.cache_items,
        .token = random_between(cluster->world, 1, UINT64_MAX),
        .clock = &cluster->world->clock,
        .links = {.send = send_from_mount, .context = mount},
    });
    return mount;
}

void cluster_kill_mount(Mount *mount)
{
    if (!mount->fs)
        return;
    Cluster *cluster = mount->cluster;
    TRACE(cluster->world, "mount %u dies", mount->peer);
    timer_clear(&mount->timer);
    mount->killed = true;
    g_clear_pointer(&mount->fs, fs_free);
    FOR_EACH_BRICK (brick, cluster->config.inside_mount)
        stop_brick(&cluster->hosts[brick - 1]);
}

BrickSet mount_bricks_in_service(const Mount *mount)
{
    FsStatus status = fs_status(mount->fs);
    BrickSet bricks = 0;
    FOR_EACH_BRICK (brick, cluster_bricks(mount->cluster)) {
        if (status.replica.members[brick - 1].state == MEMBER_IN_SERVICE)
            bricks |= brick_bit(brick);
    }
    return bricks;
}

Cluster *cluster_new(World *world, const ClusterConfig *config)
{
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->world = world;
    cluster->config = *config;
    cluster->network = network_new(world, config->latency, deliver, cluster);
    cluster->monitor = monitor_new(&config->replica);
    cluster->mounts = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        Host *host = &cluster->hosts[brick - 1];
        *host = (Host){
            .cluster = cluster,
            .number = brick,
            .disk = fake_disk_new(world, cluster->monitor, brick, &config->disk, return_job, host),
            .timer = {.fire = tick_brick, .context = host},
        };
    }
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
    network_free(cluster->network);
    monitor_free(cluster->monitor);
    g_ptr_array_unref(cluster->mounts);
    g_free(cluster);
}

void cluster_after_event(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++) {
        Mount *mount = cluster->mounts->pdata[i];
        if (mount->fs) {
            FsStatus status = fs_status(mount->fs);
            monitor_check_status(cluster->monitor, &status.replica);
            timer_set(cluster->world, &mount->timer, fs_deadline(mount->fs));
        }
    }
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        Host *host = &cluster->hosts[brick - 1];
        if (host->brick)
            timer_set(cluster->world, &host->timer, brick_deadline(host->brick));
    }
}
