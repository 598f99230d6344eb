// The mount's link to one brick daemon: it finds out what is there, and then joins it.
#pragma once

#include "host/formatting.h"
#include "net/peers.h"
#include "wire/greeting.h"

typedef enum RemoteState {
    REMOTE_DIALLING,
    REMOTE_PRESENT,
    REMOTE_JOINED,
} RemoteState;

typedef struct Remote Remote;

typedef struct RemoteEvents {
    void (*changed)(void *context, Remote *remote); // its state, or its presence
    void (*received)(void *context, Remote *remote, const Message *message);
    void *context;
} RemoteEvents;

struct Remote {
    RemoteState state;
    bool answered; // `presence` is what is there, or was when we hung up on it
    Presence presence;
    char *cause; // why the last link ended; NULL if none has
    bool formatting;
    bool incompatible; // no other try will do better

    RemoteEvents events;
    Dialer *dialer;
    Link *link;
    GBytes *join; // the last that this link has carried; NULL if none
};

// Takes all of `config` but its events.
Remote *remote_new(LinkConfig config, const Address *address, RemoteEvents events);
void remote_free(Remote *remote);

// While it is present. The outcome comes as a new presence.
void remote_format(Remote *remote, const FormatOrder *order);
// Asks to be let in, or tells a joined brick of a change.
void remote_join(Remote *remote, const Join *join);
// Gives up on what is there now, and looks again shortly.
void remote_hang_up(Remote *remote);
// NULL unless it has joined.
Link *remote_link(const Remote *remote);
