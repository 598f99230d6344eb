// A brick at work in this process: its protocol side on the loop, and a thread for each lane of its
// disk. So a disk that hangs stalls only its own brick.
#pragma once

#include "brick/brick.h"
#include "host/brick_disk.h"
#include "net/peers.h"

typedef struct HostedBrick HostedBrick;

// Takes `disk`, which has `book`. The reactor supplies the clock and this module the disk.
// `config.members_changed` runs as an event of its own, once the identity file is rewritten.
HostedBrick *hosted_brick_start(Reactor *reactor, BrickDisk *disk, const AddressBook *book,
                                BrickConfig config);
// Ends its events, and does not wait.
void hosted_brick_stop(HostedBrick *hosted);
// After hosted_brick_stop, on any thread. It waits for the disk.
void hosted_brick_free(HostedBrick *hosted);

void hosted_brick_keep_addresses(HostedBrick *hosted, const AddressBook *book);

Brick *hosted_brick_core(HostedBrick *hosted);
// What its links report to. *slot is where the brick is, or will be once it is open.
PeerEvents hosted_brick_events(HostedBrick **slot);
