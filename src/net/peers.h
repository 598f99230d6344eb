// What the modules that connect peers have in common.
#pragma once

#include "net/link.h"

// How a process may use TCP: with a key; or, only if told so, with none.
typedef struct Trust {
    const Key *key;
    bool insecure;
} Trust;

static inline bool trust_allows(Trust trust, const Address *address)
{
    return address->is_unix || trust.key || trust.insecure;
}

typedef struct PeerEvents {
    void (*received)(void *context, PeerId from, const Message *message);
    void (*links_changed)(void *context);
    void *context;
} PeerEvents;

// Takes NULL, for a peer that has no link.
static inline LinkHealth health_of(const Link *link)
{
    return link ? link_health(link) : (LinkHealth){.remote = true, .down = true};
}

// Takes NULL too: the core expects messages to be lost.
static inline void send_if_linked(Link *link, const Message *message)
{
    if (link)
        link_send(link, message);
}

// Takes the reference to `payload`.
static inline void link_send_greeting(Link *link, MessageType type, GBytes *payload)
{
    link_send(link, &(Message){.type = type, .payload = payload});
    g_bytes_unref(payload);
}
