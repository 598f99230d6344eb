// Carries messages between the peers in this process: the mount and its directory bricks.
// A block is passed by reference. A message for a peer that is not there is dropped.
#pragma once

#include "net/reactor.h"
#include "wire/message.h"

typedef struct Switchboard Switchboard;
typedef void Receive(void *context, PeerId from, const Message *message);

Switchboard *switchboard_new(Reactor *reactor);
void switchboard_free(Switchboard *board);

// What `peer`, a brick or FIRST_MOUNT_PEER, sends with.
Links switchboard_links(Switchboard *board, PeerId peer);
void switchboard_attach(Switchboard *board, PeerId peer, Receive *receive, void *context);
