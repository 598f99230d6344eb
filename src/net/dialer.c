// A try goes RESOLVING -> CONNECTING (to each endpoint in turn) -> LINKED, and ends in PAUSING.
// Raising an event is the last thing that a function here does, since it may free the dialer.
#include "net/link_dialed.h"

#include "net/lookup.h"

#include <errno.h>
#include <unistd.h>

#define SHORTEST_PAUSE (20 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)

typedef enum DialerState {
    STATE_PAUSING,
    STATE_RESOLVING,
    STATE_CONNECTING,
    STATE_LINKED,
} DialerState;

struct Dialer {
    LinkConfig config;
    Address address;
    DialerState state;
    Timed timed;
    Nanos state_ends_at;
    Nanos pause;

    Lookup *lookup; // a slow one serves later tries too, so there is never more than one
    Endpoints endpoints;
    unsigned tried; // of the endpoints
    Nanos open_by;
    ev_io connected; // active while CONNECTING
    Link *link;
    Nanos opened_at;
};

static Nanos now(const Dialer *dialer)
{
    return dialer->config.reactor->clock.steady;
}

static void enter_state(Dialer *dialer, DialerState state, Nanos ends_at)
{
    dialer->state = state;
    dialer->state_ends_at = ends_at;
}

static void begin_pause(Dialer *dialer)
{
    enter_state(dialer, STATE_PAUSING, now(dialer) + dialer->pause);
    dialer->pause = MIN(2 * dialer->pause, LONGEST_PAUSE);
}

static void give_up(Dialer *dialer, const char *cause)
{
    begin_pause(dialer);
    dialer->config.events.closed(dialer->config.events.context, NULL, LINK_BROKEN, cause);
}

static void on_opened(void *context, Link *link)
{
    Dialer *dialer = context;
    dialer->opened_at = now(dialer);
    dialer->config.events.opened(dialer->config.events.context, link);
}

static void on_received(void *context, Link *link, const Message *message)
{
    const Dialer *dialer = context;
    dialer->config.events.received(dialer->config.events.context, link, message);
}

static void on_closed(void *context, Link *link, LinkEnd end, const char *cause)
{
    Dialer *dialer = context;
    // A peer that opens links only to close them is not called any faster for that.
    if (end == LINK_INCOMPATIBLE)
        dialer->pause = LONGEST_PAUSE;
    else if (dialer->opened_at <= now(dialer) - LONGEST_PAUSE)
        dialer->pause = SHORTEST_PAUSE;
    dialer->link = NULL;
    begin_pause(dialer);
    dialer->config.events.closed(dialer->config.events.context, link, end, cause);
    link_free(link);
}

// Returns 0 if it is under way, or an errno value.
static int begin_connecting(Dialer *dialer, const Endpoint *endpoint)
{
    int fd = endpoint_socket(endpoint);
    if (fd < 0)
        return errno;
    if (connect(fd, &endpoint->any, endpoint->size) != 0 && errno != EINPROGRESS) {
        int code = errno;
        close(fd);
        return code;
    }
    ev_io_set(&dialer->connected, fd, EV_WRITE);
    ev_io_start(dialer->config.reactor->loop, &dialer->connected);
    return 0;
}

static void stop_connecting(Dialer *dialer)
{
    if (!ev_is_active(&dialer->connected))
        return;
    ev_io_stop(dialer->config.reactor->loop, &dialer->connected);
    close(dialer->connected.fd);
}

// `code` is why the endpoint before failed.
static void try_next_endpoint(Dialer *dialer, int code)
{
    stop_connecting(dialer);
    while (dialer->tried < dialer->endpoints.count) {
        // One that swallows packets must leave time for the others.
        Nanos share = (dialer->open_by - now(dialer)) / (dialer->endpoints.count - dialer->tried);
        int result = begin_connecting(dialer, &dialer->endpoints.items[dialer->tried++]);
        if (result == 0) {
            enter_state(dialer, STATE_CONNECTING, now(dialer) + share);
            return;
        }
        // That this host lacks a family of addresses is the least telling of causes.
        if (code == 0 || (result != EAFNOSUPPORT && result != EADDRNOTAVAIL))
            code = result;
    }
    bool nobody_listens = code == ECONNREFUSED || code == ENOENT;
    g_autofree char *cause =
        g_strdup_printf("cannot connect: %s%s", g_strerror(code),
                        nobody_listens ? "; is mwfs-brick running there?" : "");
    give_up(dialer, cause);
}

static void on_connected(struct ev_loop *loop, ev_io *watcher, int events G_GNUC_UNUSED)
{
    Dialer *dialer = watcher->data;
    int code = 0;
    getsockopt(watcher->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code != 0) {
        try_next_endpoint(dialer, code);
        return;
    }
    ev_io_stop(loop, watcher);
    LinkConfig config = dialer->config;
    config.events = (LinkEvents){on_opened, on_received, on_closed, dialer};
    dialer->link = link_dialed(&config, watcher->fd, dialer->open_by);
    dialer->opened_at = NEVER;
    enter_state(dialer, STATE_LINKED, NEVER);
}

static void try_endpoints(Dialer *dialer, const Endpoints *endpoints)
{
    dialer->endpoints = *endpoints;
    dialer->tried = 0;
    dialer->open_by = now(dialer) + HANDSHAKE_TIME;
    try_next_endpoint(dialer, 0);
}

static void on_looked_up(void *context, const Endpoints *endpoints, const GError *error)
{
    Dialer *dialer = context;
    g_clear_pointer(&dialer->lookup, lookup_free);
    if (error)
        give_up(dialer, error->message);
    else
        try_endpoints(dialer, endpoints);
}

static void begin_try(Dialer *dialer)
{
    Endpoints endpoints;
    if (endpoints_of_literal(&dialer->address, &endpoints)) {
        try_endpoints(dialer, &endpoints);
        return;
    }
    if (!dialer->lookup)
        dialer->lookup =
            lookup_new(dialer->config.reactor->loop, &dialer->address, on_looked_up, dialer);
    enter_state(dialer, STATE_RESOLVING, now(dialer) + HANDSHAKE_TIME);
}

static Nanos deadline(void *context)
{
    const Dialer *dialer = context;
    return dialer->state_ends_at;
}

static void tick(void *context)
{
    Dialer *dialer = context;
    if (dialer->state == STATE_PAUSING)
        begin_try(dialer);
    else if (dialer->state == STATE_RESOLVING)
        give_up(dialer, "cannot resolve the name: the resolver does not answer");
    else
        try_next_endpoint(dialer, ETIMEDOUT);
}

Dialer *dialer_new(const LinkConfig *config, const Address *address)
{
    Dialer *dialer = g_new0(Dialer, 1);
    *dialer = (Dialer){.config = *config,
                       .address = *address,
                       .timed = {deadline, tick, dialer},
                       .pause = SHORTEST_PAUSE};
    ev_init(&dialer->connected, on_connected);
    dialer->connected.data = dialer;
    reactor_add(config->reactor, &dialer->timed);
    return dialer;
}

static void abandon_try(Dialer *dialer)
{
    g_clear_pointer(&dialer->link, link_free);
    stop_connecting(dialer);
}

void dialer_free(Dialer *dialer)
{
    abandon_try(dialer);
    g_clear_pointer(&dialer->lookup, lookup_free);
    reactor_remove(dialer->config.reactor, &dialer->timed);
    g_free(dialer);
}

void dialer_hang_up(Dialer *dialer)
{
    abandon_try(dialer);
    dialer->pause = LONGEST_PAUSE;
    begin_pause(dialer);
}
