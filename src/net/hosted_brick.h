// A brick at work in this process: its protocol side on the loop, and a thread for each lane of its
// disk. So a disk that hangs stalls only its own brick.
#pragma once

#include "base/error.h"
#include "brick/brick.h"
#include "net/peers.h"

typedef struct HostedBrick HostedBrick;

// The caller holds the directory's lock. The reactor supplies the clock and this module the disk.
HostedBrick *hosted_brick_open(Reactor *reactor, const char *path, BrickConfig config,
                               GError **error);
void hosted_brick_close(HostedBrick *hosted);

Brick *hosted_brick_core(HostedBrick *hosted);
// What its links report to. *slot is where the brick is, or will be once it is open.
PeerEvents hosted_brick_events(HostedBrick **slot);
