// A volume of directory bricks, opened in this process.
#pragma once

#include "mount/roster.h"
#include "net/hosted_brick.h"
#include "net/switchboard.h"

typedef struct Volume {
    Roster roster;
    Switchboard *board;
    BrickSet opened;
    HostedBrick *bricks[MAX_BRICKS]; // brick k is at k - 1
    int locks[MAX_BRICKS];
} Volume;

// Looks at the bricks, and changes nothing. `paths` must outlive the volume.
Volume *volume_find(char *const *paths, GError **error);
// Makes the volume if it is new, takes its bricks, and starts them.
bool volume_open(Volume *volume, Reactor *reactor, const char *mount_point, Nanos timeout,
                 GError **error);
void volume_free(Volume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Volume, volume_free)
