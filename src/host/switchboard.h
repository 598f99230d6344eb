// Carries messages between the peers in this process: the mount and its directory bricks.
// A block is passed by reference. A message for any other peer takes its sender's way out.
#pragma once

#include "net/peers.h"

typedef struct Switchboard Switchboard;
typedef struct Port Port;

Switchboard *switchboard_new(Reactor *reactor);
void switchboard_free(Switchboard *board);

// A new port is no peer, and neither sends nor receives until it is seated.
Port *port_new(Switchboard *board, PeerEvents events, Links way_out);
void port_free(Port *port);
// Makes it `peer`: a brick, FIRST_MOUNT_PEER, or with 0 none. It displaces whoever that was.
void port_seat(Port *port, PeerId peer);
// What its owner sends with.
Links port_links(Port *port);
