// The product's mounts and bricks, joined by fake links and standing on fake disks.
#pragma once

#include "fake_disk.h"
#include "fs/fs.h"
#include "network.h"

#define MOUNT_UID 1000
#define MOUNT_GID 100

typedef struct ClusterConfig {
    WbConfig wb;
    ReplicaConfig replica;
    unsigned cache_items;
    BrickSet inside_mount; // these start and die with each mount; the others outlive it
    Span latency;
    DiskConfig disk;
} ClusterConfig;

typedef struct Cluster Cluster;

typedef struct Mount {
    Cluster *cluster;
    PeerId peer;
    BrickSet reachable;
    Fs *fs; // NULL once it is killed
    bool killed;
    Timer timer;
    Timer link_news;
} Mount;

typedef struct Host {
    Cluster *cluster;
    BrickNumber number;
    struct Brick *brick; // NULL while it is down
    FakeDisk *disk;
    BrickSet cut_from;
    bool cut_from_mounts;
    Timer timer;
    Timer link_news;
} Host;

struct Cluster {
    World *world;
    ClusterConfig config;
    Network *network;
    Monitor *monitor;
    GPtrArray *mounts;      // peer FIRST_MOUNT_PEER + k is at k
    Host hosts[MAX_BRICKS]; // brick k is at k - 1
};

Cluster *cluster_new(World *world, const ClusterConfig *config);
void cluster_free(Cluster *cluster);
// To be called after each event: sets the timers, and checks what the mounts claim.
void cluster_after_event(Cluster *cluster);

BrickSet cluster_bricks(const Cluster *cluster);
FakeDisk *cluster_disk(const Cluster *cluster, BrickNumber brick);

// Starts any of `reachable` that is down, too.
Mount *cluster_start_mount(Cluster *cluster, BrickSet reachable);
// As kill -9.
void cluster_kill_mount(Mount *mount);
BrickSet mount_bricks_in_service(const Mount *mount);
// Gives the mount a link to a remote brick that it has started without, and starts that too.
void cluster_connect_mount(Mount *mount, BrickNumber brick);

// A link is down while it is cut, and while a brick at either end is. What is on it is lost, and
// both ends are told. `other` is a brick or EVERY_MOUNT. Links within a process cannot be cut.
#define EVERY_MOUNT 0
void cluster_cut_link(Cluster *cluster, BrickNumber brick, BrickNumber other, bool cut);
// These two are of all the brick's links.
void cluster_shape_links(Cluster *cluster, BrickNumber brick, LinkShape shape);
void cluster_isolate_brick(Cluster *cluster, BrickNumber brick, bool cut);

void cluster_start_brick(Cluster *cluster, BrickNumber number);
// The brick loses its memory, and with `loses_power` some of what is not synced.
void cluster_crash_brick(Cluster *cluster, BrickNumber number, bool loses_power);
