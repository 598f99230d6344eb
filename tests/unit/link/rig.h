// Links on one reactor, in a directory of their own, with a record of what happens to them.
#pragma once

#include "net/acceptor.h"
#include "net/link.h"
#include "samples.h"

typedef enum Event {
    EVENT_OPENED,
    EVENT_RECEIVED,
    EVENT_CLOSED,
} Event;

typedef struct End End;
struct End {
    LinkConfig config;
    Link *link; // the newest
    Dialer *dialer;
    Acceptor *acceptor;
    unsigned opens;
    unsigned closes;
    GPtrArray *messages;
    LinkEnd end; // of the last link to close
    char cause[256];
    void (*hook)(End *end, Event event); // runs last in each event
};

typedef struct Rig {
    Reactor *reactor;
    char *directory;
    Key *key;
    Key *other_key;
    End client;
    End server;
} Rig;

extern Rig rig;

// A checked fixture.
void rig_set_up(void);
void rig_tear_down(void);

// Fails the test if the wait goes on far too long.
#define RUN_UNTIL(condition)                                                                       \
    for (Nanos began_at = rig_now(); !(condition);)                                                \
    rig_step(began_at, #condition)
void rig_step(Nanos began_at, const char *condition);
Nanos rig_now(void);

// An address that nobody listens at. `host` is as in an address, or "unix".
Address rig_address(const char *host);
void rig_listen(const Address *address);
void rig_dial(const Address *address);
// Both, and waits until both ends have opened.
Address rig_connect(const char *host, const Key *key);
// Frees the dialer or the accepted link, if there is one.
void end_drop(End *end);

const Message *end_message(const End *end, unsigned index);
// Waits for its first close.
void assert_ends(End *end, LinkEnd expected, const char *words);
