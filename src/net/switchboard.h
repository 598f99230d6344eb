// Carries messages between the peers in this process: the mount and its directory bricks.
// A block is passed by reference. A message for any other peer takes its sender's way out.
#pragma once

#include "net/peers.h"

typedef struct Switchboard Switchboard;

Switchboard *switchboard_new(Reactor *reactor);
void switchboard_free(Switchboard *board);

// Says that `peer`, a brick or FIRST_MOUNT_PEER, is in this process. Returns what it sends with.
Links switchboard_attach(Switchboard *board, PeerId peer, PeerEvents events, Links way_out);
void switchboard_detach(Switchboard *board, PeerId peer);
