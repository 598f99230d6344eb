// A caller introduces itself before all else, and what it may say then follows from who it is:
// a fellow brick passes blocks on; a mount may make an empty directory a brick, and may join; only
// a guest, which is a mount that has joined, reaches the brick itself. Anything else ends its link.
#include "server/server.h"

#include "base/log.h"
#include "net/acceptor.h"
#include "server/served_brick.h"
#include "wire/frame.h"
#include "wire/links.h"

#define MAX_CALLERS 256
// Else each stranger could have a whole payload's memory set aside.
#define MAX_GREETING_BYTES (64 * KIB)
#define CALLER_SILENCE (10 * SECOND)
#define LOG_LINES_A_SECOND 20

typedef enum Role {
    ROLE_STRANGER,
    ROLE_MOUNT,
    ROLE_GUEST,
    ROLE_FELLOW,
} Role;

typedef struct Caller {
    Server *server;
    Link *link;
    Role role;
    Guest *guest;
    // Of a fellow. Its number is 0, and it is not heard, while it is no member to this brick.
    Identity identity;
    BrickNumber number;
} Caller;

struct Server {
    ServerConfig config;
    ServedBrick served;
    Acceptor *acceptor;
    GQueue callers; // oldest first
    Caller *fellows[BRICK_SLOTS];
    Nanos log_second;
    unsigned log_lines;
};

static void free_caller(void *item)
{
    Caller *caller = item;
    link_free(caller->link);
    g_free(caller);
}

static void remove_caller(Caller *caller)
{
    Server *server = caller->server;
    g_queue_remove(&server->callers, caller);
    if (caller->guest)
        served_brick_lose_guest(&server->served, caller->guest);
    if (caller->number != 0) {
        server->fellows[caller->number - 1] = NULL;
        mesh_set_inbound(server->served.mesh, caller->number, NULL);
    }
    free_caller(caller);
}

// Anybody who can reach the port can cause this line, so it has a rate limit.
static void dismiss(Caller *caller, const char *cause)
{
    Server *server = caller->server;
    Nanos second = server->config.reactor->clock.steady / SECOND;
    server->log_lines = second == server->log_second ? server->log_lines + 1 : 1;
    server->log_second = second;
    if (server->log_lines <= LOG_LINES_A_SECOND)
        log_warning("closed the link from %s: %s", link_peer_name(caller->link), cause);
    remove_caller(caller);
}

static void send_presence(Caller *caller)
{
    link_send_greeting(caller->link, MESSAGE_PRESENT,
                       presence_encode(caller->server->served.presence));
}

// Whichever of the two has missed a change of members learns of it here.
static void admit_fellow(Caller *caller, const Identity *identity)
{
    Server *server = caller->server;
    const Identity *self = &server->served.presence.probe.identity;
    if (!server->served.hosted || !uuid_equal(&self->volume, &identity->volume) ||
        uuid_equal(&self->id, &identity->id)) {
        dismiss(caller, "it is a brick, but no fellow member of this one's volume");
        return;
    }
    mesh_learn_from(server->served.mesh, identity);
    send_presence(caller);
    caller->role = ROLE_FELLOW;
    link_set_bulk_limit(caller->link, MAX_PAYLOAD_BYTES);
    caller->identity = *identity;
    caller->number = mesh_number_of(server->served.mesh, identity);
    if (caller->number == 0)
        return;
    Caller **slot = &server->fellows[caller->number - 1];
    if (*slot)
        remove_caller(*slot);
    *slot = caller;
    mesh_set_inbound(server->served.mesh, caller->number, caller->link);
}

// Fellows whose place has changed dial again, and are admitted afresh. Guests are told, so that
// each can find a brick that another has added.
static void on_brick_changed(void *context)
{
    Server *server = context;
    g_autoptr(GList) callers = g_list_copy(server->callers.head);
    for (const GList *item = callers; item; item = item->next) {
        Caller *caller = item->data;
        if (caller->role == ROLE_GUEST)
            send_presence(caller);
        else if (caller->role == ROLE_FELLOW &&
                 caller->number != mesh_number_of(server->served.mesh, &caller->identity))
            remove_caller(caller);
    }
}

static void on_introduction(Caller *caller, const Message *message)
{
    Introduction introduction;
    if (message->type != MESSAGE_INTRODUCE ||
        !introduction_decode(message->payload, &introduction)) {
        dismiss(caller, "it did not introduce itself");
        return;
    }
    // The directory's disk may have been mounted since the daemon started.
    served_brick_refresh(&caller->server->served, NULL);
    if (introduction.is_brick) {
        admit_fellow(caller, &introduction.identity);
        return;
    }
    caller->role = ROLE_MOUNT;
    send_presence(caller);
}

static void on_format(Caller *caller, const Message *message)
{
    FormatOrder order;
    if (!format_order_decode(message->payload, &order)) {
        dismiss(caller, "its request to format makes no sense");
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!served_brick_format(&caller->server->served, &order, &error))
        log_error("%s", error->message);
    send_presence(caller);
}

// A link that it had before is of no more use, and its end says nothing about the mount.
static void admit_guest(Caller *caller, const Join *join)
{
    ServedBrick *served = &caller->server->served;
    Guest *guest = guests_find(&served->guests, join->token);
    if (!guest && (guest = guests_add(&served->guests, join->token)))
        log_info("serving %s", join->description);
    if (!guest) {
        dismiss(caller, "too many mounts have joined");
        return;
    }
    Caller *earlier = guest->caller;
    if (earlier) {
        earlier->guest = NULL;
        remove_caller(earlier);
    }
    served_brick_receive_guest(served, guest, caller, &join->book);
    caller->guest = guest;
    caller->role = ROLE_GUEST;
    link_set_bulk_limit(caller->link, MAX_PAYLOAD_BYTES);
    link_send(caller->link, &(Message){.type = MESSAGE_JOINED});
    send_presence(caller); // it may have changed since the first
}

static void on_join(Caller *caller, const Message *message)
{
    Server *server = caller->server;
    g_autofree Join *join = g_new(Join, 1);
    if (!join_decode(message->payload, join) || !server->served.hosted ||
        !uuid_equal(&join->volume, &server->served.presence.probe.identity.volume)) {
        dismiss(caller, "it asked for a volume that this brick is not of");
    } else if (!caller->guest) {
        admit_guest(caller, join);
    } else if (join->token == caller->guest->token) {
        served_brick_receive_guest(&server->served, caller->guest, caller, &join->book);
    } else {
        dismiss(caller, "it joined as two mounts");
    }
}

static void on_received(void *context, Link *link G_GNUC_UNUSED, const Message *message)
{
    Caller *caller = context;
    Server *server = caller->server;
    if (caller->role == ROLE_STRANGER) {
        on_introduction(caller, message);
    } else if (caller->role == ROLE_FELLOW && message_is_for_fellows(message->type)) {
        if (caller->number != 0)
            brick_receive(hosted_brick_core(server->served.hosted), caller->number, message);
    } else if (caller->role != ROLE_FELLOW && message->type == MESSAGE_JOIN) {
        on_join(caller, message);
    } else if (caller->role == ROLE_MOUNT && message->type == MESSAGE_FORMAT) {
        on_format(caller, message);
    } else if (caller->role == ROLE_GUEST) {
        brick_receive(hosted_brick_core(server->served.hosted), caller->guest->peer, message);
    } else {
        dismiss(caller, "it sent a message out of turn");
    }
}

static void on_opened(void *context G_GNUC_UNUSED, Link *link G_GNUC_UNUSED)
{
    // The caller speaks first.
}

static void on_closed(void *context, Link *link, LinkEnd end, const char *cause)
{
    Caller *caller = context;
    if (caller->guest && link_was_closed_by_peer(link))
        brick_note_hang_up(hosted_brick_core(caller->server->served.hosted), caller->guest->peer);
    if (end == LINK_HUNG_UP)
        remove_caller(caller);
    else
        dismiss(caller, cause);
}

// A stranger, if there is one. Members and guests are too few to fill the room.
static Caller *oldest_idler(const Server *server)
{
    Caller *oldest = NULL;
    for (const GList *item = server->callers.head; item; item = item->next) {
        Caller *caller = item->data;
        if (caller->role == ROLE_STRANGER)
            return caller;
        if (!oldest && caller->role != ROLE_GUEST && caller->number == 0)
            oldest = caller;
    }
    return oldest;
}

// Idle connections must not be able to lock a mount out, so it is the oldest that gives way.
static void on_accepted(void *context, int socket)
{
    Server *server = context;
    if (server->callers.length >= MAX_CALLERS)
        dismiss(oldest_idler(server), "there are too many callers");
    Caller *caller = g_new0(Caller, 1);
    caller->server = server;
    LinkConfig config = {server->config.reactor, server->config.trust.key, CALLER_SILENCE,
                         MESH_QUEUE_BYTES, (LinkEvents){on_opened, on_received, on_closed, caller}};
    caller->link = link_accept(&config, socket);
    link_set_bulk_limit(caller->link, MAX_GREETING_BYTES);
    g_queue_push_tail(&server->callers, caller);
}

static Link *link_to_guest(Server *server, PeerId peer)
{
    const Guest *guest = guests_find_peer(&server->served.guests, peer);
    const Caller *caller = guest ? guest->caller : NULL;
    return caller && caller->role == ROLE_GUEST ? caller->link : NULL;
}

static void send_to_peer(void *context, PeerId to, const Message *message)
{
    Server *server = context;
    if (to >= FIRST_MOUNT_PEER) {
        send_if_linked(link_to_guest(server, to), message);
    } else if (server->served.mesh) {
        Links fellows = mesh_links(server->served.mesh);
        fellows.send(fellows.context, to, message);
    }
}

static LinkHealth health_of_peer(void *context, PeerId peer)
{
    Server *server = context;
    if (peer >= FIRST_MOUNT_PEER)
        return health_of(link_to_guest(server, peer));
    return server->served.mesh ? links_health(mesh_links(server->served.mesh), peer)
                               : health_of(NULL);
}

Server *server_new(const ServerConfig *config, GError **error)
{
    Server *server = g_new(Server, 1);
    *server = (Server){
        .config = *config,
        .served = {.reactor = config->reactor,
                   .path = config->path,
                   .trust = config->trust,
                   .heal_rate = config->heal_rate,
                   .links = {send_to_peer, server, health_of_peer},
                   .changed = on_brick_changed,
                   .context = server,
                   .marker = -1},
    };
    Presence *presence = &server->served.presence;
    g_strlcpy(presence->advertised, config->advertised ? config->advertised : "",
              sizeof presence->advertised);
    if (served_brick_refresh(&server->served, error) && served_brick_mark(&server->served, error))
        server->acceptor =
            acceptor_new(config->reactor, &config->address, on_accepted, server, error);
    if (!server->acceptor)
        g_clear_pointer(&server, server_free);
    return server;
}

void server_free(Server *server)
{
    g_clear_pointer(&server->acceptor, acceptor_free);
    served_brick_close(&server->served);
    g_queue_clear_full(&server->callers, free_caller);
    g_free(server);
}
