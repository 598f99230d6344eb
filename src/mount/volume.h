// The bricks of a mount: directories, which it opens itself, and daemons, which it dials.
#pragma once

#include "mount/remote.h"
#include "mount/roster.h"
#include "net/hosted_brick.h"
#include "net/mesh.h"
#include "net/switchboard.h"
#include "options.h"

// All of it must outlive the volume.
typedef struct VolumeConfig {
    Reactor *reactor;
    char *const *addresses;
    const char *mount_point;
    const Options *options;
    Trust trust;
    uint64_t token;

} VolumeConfig;

typedef struct DirectoryBrick {
    int lock;
    HostedBrick *hosted;
    Mesh *mesh;
} DirectoryBrick;

typedef struct Volume {
    VolumeConfig config;
    Roster roster;
    Remote *remotes[MAX_BRICKS]; // by candidate; NULL for a directory
    // These two are by number: brick k is at k - 1.
    DirectoryBrick directories[MAX_BRICKS];
    Remote *joined[MAX_BRICKS];
    Switchboard *board;
    bool is_open; // the volume is known, and a brick daemon that turns up is judged against it
    bool is_serving;
    bool draining;
    PeerEvents mount;
} Volume;

// volume.c
Volume *volume_new(const VolumeConfig *config);
void volume_free(Volume *volume);
// Connects the mount's core, and returns what it sends with.
Links volume_attach(Volume *volume, PeerEvents mount);
void volume_detach(Volume *volume);
BrickSet volume_reachable(const Volume *volume);
// Tells the bricks that the mount is going, so that the next one waits and is not refused.
void volume_announce_drain(Volume *volume);
// Brings a remote candidate into line with what its link has found.
void volume_note_remote(Volume *volume, unsigned index);
// Joins each remote member that is present, telling it where the others are.
void volume_join_all(Volume *volume);

// discovery.c
// Waits until it can tell which volume is meant. Changes nothing.
bool volume_find(Volume *volume, GError **error);
// Makes the volume if it is new, takes its bricks, and starts them.
bool volume_open(Volume *volume, GError **error);
