#include "net/mesh.h"

#include "base/log.h"
#include "wire/greeting.h"

#define MESH_SILENCE (3 * SECOND)

typedef struct Fellow {
    Mesh *mesh;
    BrickNumber number;
    char *address;
    Dialer *dialer;
    Link *dialled; // once it has shown who it is
    Link *inbound;
    bool complained; // since it was last reached
} Fellow;

struct Mesh {
    Reactor *reactor;
    Trust trust;
    Identity self;
    PeerEvents events;
    Fellow fellows[MAX_BRICKS];
};

Mesh *mesh_new(Reactor *reactor, Trust trust, const Identity *self, PeerEvents events)
{
    Mesh *mesh = g_new(Mesh, 1);
    *mesh = (Mesh){.reactor = reactor, .trust = trust, .self = *self, .events = events};
    FOR_EACH_BRICK (number, brick_set_all(MAX_BRICKS))
        mesh->fellows[number - 1] = (Fellow){.mesh = mesh, .number = number};
    return mesh;
}

void mesh_free(Mesh *mesh)
{
    for (unsigned i = 0; i < MAX_BRICKS; i++) {
        g_clear_pointer(&mesh->fellows[i].dialer, dialer_free);
        g_free(mesh->fellows[i].address);
    }
    g_free(mesh);
}

static void set_dialled(Fellow *fellow, Link *link)
{
    bool changes = fellow->dialled != link;
    fellow->dialled = link;
    if (changes)
        fellow->mesh->events.links_changed(fellow->mesh->events.context);
}

static void lose(Fellow *fellow, const char *cause)
{
    if (!fellow->complained)
        log_warning("brick %u has no link to brick %u at %s: %s", fellow->mesh->self.number,
                    fellow->number, fellow->address, cause);
    fellow->complained = true;
    set_dialled(fellow, NULL);
}

static void on_opened(void *context, Link *link)
{
    const Identity *self = &((Fellow *)context)->mesh->self;
    Introduction introduction = {true, *self};
    link_send_greeting(link, MESSAGE_INTRODUCE, introduction_encode(introduction));
}

static bool shows_fellow(const Fellow *fellow, const Message *message)
{
    Presence presence;
    return message->type == MESSAGE_PRESENT && presence_decode(message->payload, &presence) &&
           presence.probe.finding == FOUND_BRICK &&
           presence.probe.identity.number == fellow->number &&
           is_same_volume(&fellow->mesh->self, &presence.probe.identity);
}

static void on_received(void *context, Link *link, const Message *message)
{
    Fellow *fellow = context;
    const PeerEvents *events = &fellow->mesh->events;
    if (fellow->dialled && !message_is_for_fellows(message->type)) {
        dialer_hang_up(fellow->dialer);
        lose(fellow, "it sent a message out of turn");
    } else if (fellow->dialled) {
        events->received(events->context, fellow->number, message);
    } else if (shows_fellow(fellow, message)) {
        fellow->complained = false;
        set_dialled(fellow, link);
    } else {
        dialer_hang_up(fellow->dialer);
        lose(fellow, "something else answers there; start that brick with --advertise");
    }
}

static void on_closed(void *context, Link *link G_GNUC_UNUSED, LinkEnd end G_GNUC_UNUSED,
                      const char *cause)
{
    lose(context, cause);
}

void mesh_set_address(Mesh *mesh, BrickNumber member, const char *address)
{
    Fellow *fellow = &mesh->fellows[member - 1];
    Address parsed;
    if (member == mesh->self.number ||
        !(members_numbers(&mesh->self.members) & brick_bit(member)) ||
        g_strcmp0(fellow->address, address) == 0 || !address_parse(address, &parsed, NULL))
        return;
    g_clear_pointer(&fellow->dialer, dialer_free);
    g_free(fellow->address);
    fellow->address = g_strdup(address);
    fellow->complained = false;
    if (!trust_allows(mesh->trust, &parsed)) {
        lose(fellow, "TCP needs --key or --insecure");
        return;
    }
    LinkConfig config = {mesh->reactor, mesh->trust.key, MESH_SILENCE, MESH_QUEUE_BYTES,
                         (LinkEvents){on_opened, on_received, on_closed, fellow}};
    fellow->dialer = dialer_new(&config, &parsed);
    set_dialled(fellow, NULL);
}

void mesh_set_inbound(Mesh *mesh, BrickNumber member, Link *link)
{
    if (link)
        link_set_silence(link, MESH_SILENCE);
    mesh->fellows[member - 1].inbound = link;
    mesh->events.links_changed(mesh->events.context);
}

static Link *link_to(const Mesh *mesh, PeerId peer)
{
    if (peer < 1 || peer > MAX_BRICKS)
        return NULL;
    const Fellow *fellow = &mesh->fellows[peer - 1];
    return fellow->dialled ? fellow->dialled : fellow->inbound;
}

static void send_to_fellow(void *context, PeerId to, const Message *message)
{
    Link *link = link_to(context, to);
    if (link)
        link_send(link, message);
}

static LinkHealth health(void *context, PeerId peer)
{
    return health_of(link_to(context, peer));
}

Links mesh_links(Mesh *mesh)
{
    return (Links){send_to_fellow, mesh, health};
}
