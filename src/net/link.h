// A link carries messages both ways over one socket, on the reactor's thread, and never blocks.
//
// It agrees on a version, and on TLS with the pre-shared key, before anything else. It pings a
// quiet peer, ends when the peer is silent, and measures its own speed. Bad input ends this link
// alone. It logs nothing: its owner does, once, from `closed`.
#pragma once

#include "net/address.h"
#include "net/key.h"
#include "net/reactor.h"
#include "wire/message.h"

typedef struct Link Link;

typedef enum LinkEnd {
    LINK_HUNG_UP,      // the peer closed it between two messages
    LINK_BROKEN,       // unreachable, silent, reset, or a damaged frame; another try may work
    LINK_INCOMPATIBLE, // wrong key, key on one side only, no common version, or not mwfs at all
} LinkEnd;

// None runs inside a link_ or dialer_ call. Each may send on, or free, this or any other link.
typedef struct LinkEvents {
    void (*opened)(void *context, Link *link);
    void (*received)(void *context, Link *link, const Message *message);
    // `cause` is worded to follow "PEER: ", with the cure if there is one. Nothing follows this
    // event. A dialer frees its own links, and passes NULL if it could not connect.
    void (*closed)(void *context, Link *link, LinkEnd end, const char *cause);
    void *context;
} LinkEvents;

typedef struct LinkConfig {
    Reactor *reactor;
    const Key *key; // NULL for no TLS; not used on a Unix socket; outlives the link
    Nanos silence;  // it ends after this long with no byte received; at least a second
    uint64_t queue_bytes;
    LinkEvents events;
} LinkConfig;

// Takes a socket from accept.
Link *link_accept(const LinkConfig *config, int socket);
// With no further event. What is queued may be lost.
void link_free(Link *link);

// Only once it has opened. Holds references, and copies no block or payload. A message with a block
// or payload is dropped if `queue_bytes` are queued already; a greeting or any other only far
// beyond that.
void link_send(Link *link, const Message *message);
void link_set_silence(Link *link, Nanos silence);
// A larger block or payload from the peer ends the link. At first it is MAX_PAYLOAD_BYTES.
void link_set_bulk_limit(Link *link, size_t bytes);
LinkHealth link_health(const Link *link);
// For the `closed` event: whether the other end closed or reset the link while it was being heard.
// It did not if this end gave up, or the kernel did.
bool link_was_closed_by_peer(const Link *link);
// The other end's address, for the log.
const char *link_peer_name(const Link *link);

// Keeps a link to an address: resolves the name afresh for each try, off the reactor's thread, and
// tries again after any end, soon at first and then twice a second.
typedef struct Dialer Dialer;
Dialer *dialer_new(const LinkConfig *config, const Address *address);
// With its link, and with no further event. Does not wait for a slow resolver.
void dialer_free(Dialer *dialer);
// Ends the present link with no event, and tries again after the longest pause.
void dialer_hang_up(Dialer *dialer);
