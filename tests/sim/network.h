// The links between peers. Each has its own random latency, so messages overtake each other
// across links; a single link keeps its order unless faults are on.
#pragma once

#include "wire/message.h"
#include "world.h"

#define MAX_PEERS 48

typedef struct Network Network;

// Each is a percentage of all messages.
typedef struct LinkFaults {
    unsigned lost;
    unsigned repeated;
    unsigned late;
} LinkFaults;

typedef struct LinkShape {
    uint64_t bytes_per_second; // of blocks; 0 for no limit
    Nanos delay;               // on top of the network's latency
} LinkShape;

typedef struct Envelope {
    PeerId from;
    PeerId to;
    const Message *message;
} Envelope;

typedef void MessageHook(void *context, Envelope envelope);
// False drops the message.
typedef bool MessageFilter(void *context, Envelope envelope);

Network *network_new(World *world, Span latency, MessageHook *deliver, void *context);
void network_free(Network *network);

void network_send(Network *network, Envelope envelope);
void network_set_faults(Network *network, LinkFaults faults);
// Shows each message to `filter` as it is sent. NULL ends that.
void network_set_filter(Network *network, MessageFilter *filter, void *context);

// What is sent to or by a held peer waits, in order, until it is released.
void network_hold(Network *network, PeerId peer);
void network_release(Network *network, PeerId peer);
// All that is sent this way is lost, and nobody is told.
void network_mute(Network *network, PeerId from, PeerId to, bool muted);
// Of both directions.
void network_shape_link(Network *network, PeerId one, PeerId other, LinkShape shape);
// Of a remote link that is up.
LinkHealth network_link_health(const Network *network, PeerId from, PeerId to);
// Loses what is under way between the two.
void network_drop_between(Network *network, PeerId one, PeerId other);
// Loses all that is under way.
void network_drop_all(Network *network);
