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
    bool may_damage;       // then no change takes the volume below three bricks
    Span latency;
    DiskConfig disk;
} ClusterConfig;

typedef struct MountConfig {
    WbConfig wb;
    ReplicaConfig replica;
    unsigned cache_items;
    OwnClock clock;
} MountConfig;

typedef struct Cluster Cluster;

typedef struct Mount {
    Cluster *cluster;
    PeerId peer;
    uint64_t token;
    MountConfig config;
    OwnClock clock;
    BrickSet reachable;
    BrickSet cut_from;
    Members members;
    HostId recruit;
    Fs *fs;          // NULL once it is killed
    FsStatus status; // after the last event
    bool killed;
    bool frozen;
    bool is_disowned;
    bool dies_unheard; // as by a power cut
    Timer timer;
    Timer link_news;
} Mount;

typedef struct Host {
    Cluster *cluster;
    HostId id;
    Identity identity;
    HostId stranger;     // the last to speak that is not among its members; it is the peer RECRUIT
    struct Brick *brick; // NULL while it is down
    bool kept_down;      // a new mount does not start it
    FakeDisk *disk;
    BrickSet cut_from;
    bool cut_from_mounts;
    bool is_silent;
    Timer timer;
    Timer link_news;
} Host;

struct Cluster {
    World *world;
    ClusterConfig config;
    Network *network;
    Monitor *monitor;
    GPtrArray *mounts;      // peer FIRST_MOUNT_PEER + k is at k
    Host hosts[MAX_BRICKS]; // host k is at k - 1
    unsigned host_count;
    BrickSet former_members;
    HostId damaged;      // the last that was
    Nanos damaged_until; // up to then, a read may find no good copy within reach
};

Cluster *cluster_new(World *world, const ClusterConfig *config);
void cluster_free(Cluster *cluster);
// To be called after each event: sets the timers, and checks what the mounts claim.
void cluster_after_event(Cluster *cluster);

// Every host, member or not. Here and below, bricks are named by their hosts.
BrickSet cluster_bricks(const Cluster *cluster);
FakeDisk *cluster_disk(const Cluster *cluster, BrickNumber brick);

// Starts any of `reachable` that is down, too.
Mount *cluster_start_mount(Cluster *cluster, BrickSet reachable);
// The same, with options of its own.
Mount *cluster_add_mount(Cluster *cluster, BrickSet reachable, const MountConfig *config);
// NULL before the first.
Mount *cluster_newest_mount(const Cluster *cluster);
// As kill -9.
void cluster_kill_mount(Mount *mount);
// The bricks take it for dead, so the next mount seals its stream; yet its blocks still reach them.
void cluster_disown_mount(Mount *mount);
BrickSet mount_bricks_in_service(const Mount *mount);
// Whether every member is sound, and in its service.
bool mount_is_well(const Mount *mount);
// Gives the mount a link to a remote brick that it has started without, and starts that too.
void cluster_connect_mount(Mount *mount, BrickNumber brick);

// As SIGSTOP and SIGCONT.
void cluster_freeze_mount(Mount *mount, bool frozen);
// Starts an empty brick, as the mount's recruit.
HostId cluster_recruit(Mount *mount);

// A link is down while it is cut, and while a brick at either end is. What is on it is lost, and
// both ends are told. `other` is a brick or EVERY_MOUNT. Links within a process cannot be cut.
#define EVERY_MOUNT 0
void cluster_cut_link(Cluster *cluster, BrickNumber brick, BrickNumber other, bool cut);
// Cuts the mount's links to these bricks, and mends the rest.
void cluster_cut_off_mount(Mount *mount, BrickSet bricks);
// The mount has closed the links that are cut, and the bricks have seen that.
void cluster_hang_up_cut_links(Mount *mount);
// These two are of all the brick's links.
void cluster_shape_links(Cluster *cluster, BrickNumber brick, LinkShape shape);
void cluster_isolate_brick(Cluster *cluster, BrickNumber brick, bool cut);

void cluster_start_brick(Cluster *cluster, BrickNumber number);
// Notes that a sealer may not hear from the brick, though its links are up.
void cluster_silence(Cluster *cluster, BrickNumber number, bool silent);
// The brick loses its memory, and with `loses_power` some of what is not synced.
void cluster_crash_brick(Cluster *cluster, BrickNumber number, bool loses_power);
