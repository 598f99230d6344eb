// A caller introduces itself before all else, and what it may say then follows from who it is:
// a fellow brick passes blocks on; a mount may make an empty directory a brick, and may ask to be
// the tenant; only the tenant reads, writes and seals. Anything else ends its link.
#include "server/server.h"

#include "base/log.h"
#include "net/acceptor.h"
#include "server/served_brick.h"
#include "server/tenancy.h"
#include "wire/links.h"

#define MAX_CALLERS 256
#define CALLER_SILENCE (10 * SECOND)
#define LOG_LINES_A_SECOND 20

typedef enum Role {
    ROLE_STRANGER,
    ROLE_MOUNT,
    ROLE_TENANT,
    ROLE_FELLOW,
} Role;

typedef struct Caller {
    Server *server;
    Link *link;
    Role role;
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
    Tenancy tenancy;
    Caller *tenant;
    PeerId tenant_peer;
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
    if (caller->role == ROLE_TENANT) {
        server->tenant = NULL;
        served_brick_note_tenant(&server->served, NULL);
    }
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

// Those whose place has changed dial again, and are admitted afresh.
static void on_members_changed(void *context)
{
    Server *server = context;
    g_autoptr(GList) callers = g_list_copy(server->callers.head);
    for (const GList *item = callers; item; item = item->next) {
        Caller *caller = item->data;
        if (caller->role == ROLE_FELLOW &&
            caller->number != mesh_number_of(server->served.mesh, &caller->identity))
            remove_caller(caller);
    }
}

// The directory's disk may have been mounted since the daemon started.
static bool refresh(Server *server, GError **error)
{
    bool was_open = server->served.hosted != NULL;
    bool usable = served_brick_refresh(&server->served, error);
    if (!was_open && server->served.hosted)
        server->tenancy =
            tenancy_begin(server->config.reactor->clock.steady,
                          brick_stream_owner(hosted_brick_core(server->served.hosted)));
    return usable;
}

static void on_introduction(Caller *caller, const Message *message)
{
    Introduction introduction;
    if (message->type != MESSAGE_INTRODUCE ||
        !introduction_decode(message->payload, &introduction)) {
        dismiss(caller, "it did not introduce itself");
        return;
    }
    refresh(caller->server, NULL);
    if (introduction.is_brick) {
        admit_fellow(caller, &introduction.identity);
        return;
    }
    caller->role = ROLE_MOUNT;
    send_presence(caller);
}

static void on_format(Caller *caller, const Message *message)
{
    Presence wanted;
    if (!presence_decode(message->payload, &wanted) || wanted.probe.finding != FOUND_BRICK) {
        dismiss(caller, "its request to format makes no sense");
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!served_brick_format(&caller->server->served, &wanted.probe.identity, &error))
        log_error("%s", error->message);
    send_presence(caller);
}

static void make_tenant(Caller *caller, const Join *join, bool is_new)
{
    Server *server = caller->server;
    if (server->tenant && server->tenant != caller)
        remove_caller(server->tenant);
    // So that no reply to an earlier mount can reach this one.
    if (is_new) {
        server->tenant_peer++;
        log_info("serving %s", join->tenant.description);
    }
    server->tenant = caller;
    caller->role = ROLE_TENANT;
    link_send(caller->link, &(Message){.type = MESSAGE_JOINED});
    served_brick_note_tenant(&server->served, &join->book);
}

static void on_join(Caller *caller, const Message *message)
{
    Server *server = caller->server;
    g_autofree Join *join = g_new(Join, 1);
    if (!join_decode(message->payload, join) || !server->served.hosted ||
        !uuid_equal(&join->volume, &server->served.presence.probe.identity.volume)) {
        dismiss(caller, "it asked for a volume that this brick is not of");
        return;
    }
    Tenant holder;
    bool is_new = join->tenant.token != server->tenancy.tenant.token;
    if (tenancy_claim(&server->tenancy, join, server->config.reactor->clock.steady, &holder))
        make_tenant(caller, join, is_new);
    else
        link_send_greeting(caller->link, MESSAGE_BUSY, tenant_encode(holder));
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
    } else if (caller->role == ROLE_TENANT) {
        tenancy_renew(&server->tenancy, server->config.reactor->clock.steady);
        brick_receive(hosted_brick_core(server->served.hosted), server->tenant_peer, message);
    } else {
        dismiss(caller, "it sent a message out of turn");
    }
}

static void on_opened(void *context G_GNUC_UNUSED, Link *link G_GNUC_UNUSED)
{
    // The caller speaks first.
}

static void on_closed(void *context, Link *link G_GNUC_UNUSED, LinkEnd end, const char *cause)
{
    Caller *caller = context;
    Server *server = caller->server;
    if (caller->role == ROLE_TENANT) {
        Nanos now = server->config.reactor->clock.steady;
        Parting parting =
            now - server->tenancy.heard_at < CALLER_SILENCE / 2 ? PARTING_HUNG_UP : PARTING_SILENT;
        if (brick_stream_owner(hosted_brick_core(server->served.hosted)) == 0)
            parting = PARTING_DONE;
        tenancy_lose_link(&server->tenancy, parting, now);
    }
    if (end == LINK_HUNG_UP)
        remove_caller(caller);
    else
        dismiss(caller, cause);
}

// A stranger, if there is one. Members and the tenant are too few to fill the room.
static Caller *oldest_idler(const Server *server)
{
    Caller *oldest = NULL;
    for (const GList *item = server->callers.head; item; item = item->next) {
        Caller *caller = item->data;
        if (caller->role == ROLE_STRANGER)
            return caller;
        if (!oldest && caller->role != ROLE_TENANT && caller->number == 0)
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
    g_queue_push_tail(&server->callers, caller);
}

static void send_to_peer(void *context, PeerId to, const Message *message)
{
    Server *server = context;
    if (to == server->tenant_peer && server->tenant) {
        link_send(server->tenant->link, message);
    } else if (to < FIRST_MOUNT_PEER && server->served.mesh) {
        Links fellows = mesh_links(server->served.mesh);
        fellows.send(fellows.context, to, message);
    }
}

static LinkHealth health_of_peer(void *context, PeerId peer)
{
    Server *server = context;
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
                   .members_changed = on_members_changed,
                   .context = server,
                   .marker = -1},
        .tenant_peer = FIRST_MOUNT_PEER,
    };
    Presence *presence = &server->served.presence;
    g_strlcpy(presence->advertised, config->advertised ? config->advertised : "",
              sizeof presence->advertised);
    if (refresh(server, error) && served_brick_mark(&server->served, error))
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
