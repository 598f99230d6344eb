#include "cluster_links.h"

#include "brick/brick.h"

// 0 if the number leads nowhere.
static HostId host_of_number(const Members *members, BrickNumber number, HostId recruit)
{
    return number == RECRUIT ? recruit : host_of_uuid(&members->ids[number - 1]);
}

static BrickNumber number_of_host(const Members *members, HostId host)
{
    for (BrickNumber number = 1; number <= MAX_BRICKS; number++)
        if (host_of_uuid(&members->ids[number - 1]) == host)
            return number;
    return RECRUIT;
}

static LinkHealth mount_link(const Mount *mount, HostId to)
{
    const Cluster *cluster = mount->cluster;
    if (to == 0)
        return (LinkHealth){.down = true};
    const Host *host = &cluster->hosts[to - 1];
    LinkHealth link = {0};
    if (!is_inside_mount(cluster, to))
        link = network_link_health(cluster->network, mount->peer, to);
    link.down = !host->brick || host->cut_from_mounts ||
                !(mount->reachable & ~mount->cut_from & brick_bit(to));
    return link;
}

static LinkHealth health_from_mount(void *context, PeerId to)
{
    const Mount *mount = context;
    return mount_link(mount, host_of_number(&mount->members, to, mount->recruit));
}

static PeerId address_from_host(const Host *host, PeerId to)
{
    return to >= FIRST_MOUNT_PEER ? to
                                  : host_of_number(&host->identity.members, to, host->stranger);
}

static LinkHealth health_from_brick(void *context, PeerId peer)
{
    const Host *host = context;
    const Cluster *cluster = host->cluster;
    PeerId to = address_from_host(host, peer);
    if (to >= FIRST_MOUNT_PEER)
        return mount_link(cluster->mounts->pdata[to - FIRST_MOUNT_PEER], host->id);
    if (to == 0 || to == host->id)
        return (LinkHealth){.down = true};
    LinkHealth link = {0};
    if (!is_inside_mount(cluster, host->id) || !is_inside_mount(cluster, to))
        link = network_link_health(cluster->network, host->id, to);
    link.down = !cluster->hosts[to - 1].brick || (host->cut_from & brick_bit(to));
    return link;
}

static void note_fence(const Mount *mount, StreamId stream)
{
    Cluster *cluster = mount->cluster;
    monitor_seal_begins(cluster->monitor, stream);
    FOR_EACH_BRICK (brick, cluster_bricks(cluster)) {
        const Host *host = &cluster->hosts[brick - 1];
        if (mount_link(mount, brick).down || host->is_silent || !fake_disk_is_sound(host->disk))
            monitor_lost(cluster->monitor, brick);
    }
}

static void send_from_mount(void *context, PeerId to, const Message *message)
{
    Mount *mount = context;
    if (mount->killed ||
        (mount->is_disowned && (message->type == MESSAGE_HELLO || message->type == MESSAGE_RENEW)))
        return;
    REQUIRE(to > 0 && to <= RECRUIT, "a mount sends to peer %u", to);
    if (message->block)
        monitor_sent(mount->cluster->monitor, mount->peer, message->block);
    if (message->type == MESSAGE_FENCE)
        note_fence(mount, message->stream);
    HostId host = host_of_number(&mount->members, to, mount->recruit);
    if (!mount_link(mount, host).down)
        network_send(mount->cluster->network, (Envelope){mount->peer, host, message});
}

static void send_from_brick(void *context, PeerId to, const Message *message)
{
    Host *host = context;
    monitor_check_reply(host->cluster->monitor, host->id, message);
    if (!health_from_brick(host, to).down)
        network_send(host->cluster->network,
                     (Envelope){host->id, address_from_host(host, to), message});
}

Links links_of_mount(Mount *mount)
{
    return (Links){.send = send_from_mount, .context = mount, .health = health_from_mount};
}

Links links_of_host(Host *host)
{
    return (Links){.send = send_from_brick, .context = host, .health = health_from_brick};
}

static void deliver_to_mount(Mount *mount, Envelope envelope)
{
    BrickNumber from = number_of_host(&mount->members, envelope.from);
    if (mount->fs && (mount->reachable & brick_bit(envelope.from)) &&
        (from != RECRUIT || envelope.from == mount->recruit))
        fs_receive(mount->fs, from, envelope.message);
}

static void deliver_to_host(Host *host, Envelope envelope)
{
    const Message *message = envelope.message;
    PeerId from = envelope.from;
    if (from < FIRST_MOUNT_PEER)
        from = number_of_host(&host->identity.members, from);
    if (from == RECRUIT)
        host->stranger = envelope.from;
    // A brick inside the mount holds a block only once its disk has it.
    if (message->block && !is_inside_mount(host->cluster, host->id))
        monitor_held(host->cluster->monitor, host->id, message->block->position);
    Message heard = *message;
    if (from >= FIRST_MOUNT_PEER &&
        ((const Mount *)host->cluster->mounts->pdata[from - FIRST_MOUNT_PEER])->is_disowned)
        heard.sender = 0;
    brick_receive(host->brick, from, &heard);
}

void deliver_in_cluster(void *context, Envelope envelope)
{
    Cluster *cluster = context;
    if (envelope.to >= FIRST_MOUNT_PEER)
        deliver_to_mount(cluster->mounts->pdata[envelope.to - FIRST_MOUNT_PEER], envelope);
    else if (cluster->hosts[envelope.to - 1].brick)
        deliver_to_host(&cluster->hosts[envelope.to - 1], envelope);
}

// The news is an event of its own, so it never reaches the core from inside the core.
static void reset_link(Cluster *cluster, BrickNumber brick, PeerId peer, Timer *news)
{
    network_drop_between(cluster->network, brick, peer);
    timer_set(cluster->world, news, cluster->world->clock.steady);
}

static void reset_mount_links(Cluster *cluster, BrickNumber brick)
{
    for (unsigned i = 0; i < cluster->mounts->len; i++) {
        Mount *mount = cluster->mounts->pdata[i];
        if (mount->fs && (mount->reachable & brick_bit(brick)))
            reset_link(cluster, brick, mount->peer, &mount->link_news);
    }
}

void reset_all_links(Cluster *cluster, HostId brick)
{
    reset_mount_links(cluster, brick);
    FOR_EACH_BRICK (other, cluster_bricks(cluster) & ~brick_bit(brick))
        reset_link(cluster, brick, other, &cluster->hosts[other - 1].link_news);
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

void cluster_cut_off_mount(Mount *mount, BrickSet bricks)
{
    Cluster *cluster = mount->cluster;
    TRACE(cluster->world, "mount %u is cut off from 0x%x", mount->peer, bricks);
    FOR_EACH_BRICK (brick, mount->cut_from ^ bricks)
        reset_link(cluster, brick, mount->peer, &mount->link_news);
    FOR_EACH_BRICK (brick, bricks)
        monitor_lost(cluster->monitor, brick);
    mount->cut_from = bricks;
}

void cluster_hang_up_cut_links(Mount *mount)
{
    TRACE(mount->cluster->world, "mount %u hangs up", mount->peer);
    fs_links_changed(mount->fs);
    FOR_EACH_BRICK (brick, mount->cut_from) {
        Host *host = &mount->cluster->hosts[brick - 1];
        if (host->brick)
            brick_note_hang_up(host->brick, mount->peer);
    }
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
