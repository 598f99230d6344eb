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

static bool is_inside_mount(const Cluster *cluster, BrickNumber brick)
{
    return cluster->config.inside_mount & brick_bit(brick);
}

static LinkHealth health_from_mount(void *context, PeerId to)
{
    const Mount *mount = context;
    const Cluster *cluster = mount->cluster;
    const Host *host = &cluster->hosts[to - 1];
    if (is_inside_mount(cluster, to))
        return (LinkHealth){0};
    LinkHealth link = network_link_health(cluster->network, mount->peer, to);
    link.down = !host->brick || host->cut_from_mounts || !(mount->reachable & brick_bit(to));
    return link;
}

static LinkHealth health_from_brick(void *context, PeerId to)
{
    const Host *host = context;
    const Cluster *cluster = host->cluster;
    if (to >= FIRST_MOUNT_PEER)
        return health_from_mount(cluster->mounts->pdata[to - FIRST_MOUNT_PEER], host->number);
    if (is_inside_mount(cluster, host->number) && is_inside_mount(cluster, to))
        return (LinkHealth){0};
    LinkHealth link = network_link_health(cluster->network, host->number, to);
    link.down = !cluster->hosts[to - 1].brick || (host->cut_from & brick_bit(to));
    return link;
}

static void tell_mount_of_links(void *context)
{
    Mount *mount = context;
    if (mount->fs)
        fs_links_changed(mount->fs);
}

static void tell_brick_of_links(void *context)
{
    Host *host = context;
    if (host->brick)
        brick_links_changed(host->brick);
}

// The news is an event of its own, so it never reaches the core from inside the core.
static void reset_link(Cluster *cluster, BrickNumber brick, PeerId peer, Timer *news)
{
    network_drop_between(cluster->network, brick, peer);
    timer_set(cluster->world, news, cluster->world->clock.steady);
}

static void reset_mount_links(Cluster *cluster, BrickNumber brick)
{
    for (unsigned i = 0; i < cluster->mounts->len && !is_inside_mount(cluster, brick); i++) {
        Mount *mount = cluster->mounts->pdata[i];
        if (mount->fs && (mount->reachable & brick_bit(brick)))
            reset_link(cluster, brick, mount->peer, &mount->link_news);
    }
}

static void reset_all_links(Cluster *cluster, BrickNumber brick)
{
    reset_mount_links(cluster, brick);
    FOR_EACH_BRICK (other, cluster_bricks(cluster) & ~brick_bit(brick)) {
        if (!is_inside_mount(cluster, brick) || !is_inside_mount(cluster, other))
            reset_link(cluster, brick, other, &cluster->hosts[other - 1].link_news);
    }
}

static void cut_end(Cluster *cluster, BrickNumber brick, BrickNumber other, bool cut)
{
    Host *host = &cluster->hosts[brick - 1];
    host->cut_from = cut ? host->cut_from | brick_bit(other) : host->cut_from & ~brick_bit(other);
    reset_link(cluster, brick, other, &host->link_news);
}

void cluster_cut_link(Cluster *cluster, BrickNumber brick, BrickNumber other, bool cut)
{
    g_assert(!is_inside_mount(cluster, brick) && brick != other);
    TRACE(cluster->world, "the link from %u to %u is %s", brick, other, cut ? "cut" : "mended");
    if (other != EVERY_MOUNT) {
        cut_end(cluster, brick, other, cut);
        cut_end(cluster, other, brick, cut);
        return;
    }
    cluster->hosts[brick - 1].cut_from_mounts = cut;
    reset_mount_links(cluster, brick);
    if (cut)
        monitor_lost(cluster->monitor, brick);
}

void cluster_isolate_brick(Cluster *cluster, BrickNumber brick, bool cut)
{
    cluster_cut_link(cluster, brick, EVERY_MOUNT, cut);
    FOR_EACH_BRICK (other, cluster_bricks(cluster) & ~brick_bit(brick))
        cluster_cut_link(cluster, brick, other, cut);
}

void cluster_shape_links(Cluster *cluster, BrickNumber brick, LinkShape shape)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++)
        network_shape_link(cluster->network, brick, FIRST_MOUNT_PEER + i, shape);
    FOR_EACH_BRICK (other, cluster_bricks(cluster) & ~brick_bit(brick))
        network_shape_link(cluster->network, brick, other, shape);
}

void cluster_connect_mount(Mount *mount, BrickNumber brick)
{
    TRACE(mount->cluster->world, "mount %u reaches brick %u", mount->peer, brick);
    cluster_start_brick(mount->cluster, brick);
    mount->reachable |= brick_bit(brick);
    reset_link(mount->cluster, brick, mount->peer, &mount->link_news);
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
    if (!health_from_mount(mount, to).down)
        network_send(mount->cluster->network, (Envelope){mount->peer, to, message});
}

static void send_from_brick(void *context, PeerId to, const Message *message)
{
    Host *host = context;
    monitor_check_reply(host->cluster->monitor, host->number, message);
    if (!health_from_brick(host, to).down)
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
        .links = {.send = send_from_brick, .context = host, .health = health_from_brick},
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
    TRACE(host->cluster->world, "brick %u dies", host->number);
    fake_disk_crash(host->disk);
    timer_clear(&host->timer);
    g_clear_pointer(&host->brick, brick_free);
    reset_all_links(host->cluster, host->number);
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
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        if (!(reachable & brick_bit(brick)) || cluster->hosts[brick - 1].cut_from_mounts)
            monitor_lost(cluster->monitor, brick);
    }
    FOR_EACH_BRICK (brick, reachable)
        cluster_start_brick(cluster, brick);

    Mount *mount = g_new(Mount, 1);
    *mount = (Mount){
        .cluster = cluster,
        .peer = FIRST_MOUNT_PEER + cluster->mounts->len,
        .reachable = reachable,
        .timer = {.fire = tick_mount, .context = mount},
        .link_news = {.fire = tell_mount_of_links, .context = mount},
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
        .links = {.send = send_from_mount, .context = mount, .health = health_from_mount},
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
    timer_clear(&mount->link_news);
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
            .link_news = {.fire = tell_brick_of_links, .context = host},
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
