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
    MeshConfig config;
    Identity self;
    Fellow fellows[BRICK_SLOTS];
};

Mesh *mesh_new(const MeshConfig *config)
{
    Mesh *mesh = g_new(Mesh, 1);
    *mesh = (Mesh){.config = *config};
    FOR_EACH_BRICK (number, brick_set_all(BRICK_SLOTS))
        mesh->fellows[number - 1] = (Fellow){.mesh = mesh, .number = number};
    return mesh;
}

void mesh_free(Mesh *mesh)
{
    for (unsigned i = 0; i < BRICK_SLOTS; i++) {
        g_clear_pointer(&mesh->fellows[i].dialer, dialer_free);
        g_free(mesh->fellows[i].address);
    }
    g_free(mesh);
}

BrickNumber mesh_number_of(const Mesh *mesh, const Identity *other)
{
    const Identity *self = &mesh->self;
    if (!uuid_equal(&self->volume, &other->volume) || uuid_equal(&self->id, &other->id) ||
        identity_is_retired(self))
        return 0;
    BrickNumber number = members_find(&self->members, &other->id);
    return number == 0 && other->number == RECRUIT ? RECRUIT : number;
}

// A removed brick has no fellow to greet it, so this greeting comes from nobody.
void mesh_learn_from(Mesh *mesh, const Identity *other)
{
    if (!uuid_equal(&mesh->self.volume, &other->volume) ||
        !members_are_newer(&other->members, &mesh->self.members))
        return;
    const PeerEvents *events = &mesh->config.events;
    g_autoptr(GBytes) members = members_encode(&other->members);
    events->received(events->context, 0, &(Message){.type = MESSAGE_HELLO, .payload = members});
}

static void set_dialled(Fellow *fellow, Link *link)
{
    bool changes = fellow->dialled != link;
    fellow->dialled = link;
    if (changes)
        fellow->mesh->config.events.links_changed(fellow->mesh->config.events.context);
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

static void take_presence(Fellow *fellow, Link *link, const Message *message)
{
    Presence presence;
    bool is_brick = message->type == MESSAGE_PRESENT &&
                    presence_decode(message->payload, &presence) &&
                    presence.probe.finding == FOUND_BRICK;
    if (is_brick)
        mesh_learn_from(fellow->mesh, &presence.probe.identity);
    if (is_brick && mesh_number_of(fellow->mesh, &presence.probe.identity) == fellow->number) {
        fellow->complained = false;
        set_dialled(fellow, link);
    } else {
        dialer_hang_up(fellow->dialer);
        lose(fellow, "something else answers there; start that brick with --advertise");
    }
}

static void on_received(void *context, Link *link, const Message *message)
{
    Fellow *fellow = context;
    const PeerEvents *events = &fellow->mesh->config.events;
    if (fellow->dialled && !message_is_for_fellows(message->type)) {
        dialer_hang_up(fellow->dialer);
        lose(fellow, "it sent a message out of turn");
    } else if (fellow->dialled) {
        events->received(events->context, fellow->number, message);
    } else {
        take_presence(fellow, link, message);
    }
}

static void on_closed(void *context, Link *link G_GNUC_UNUSED, LinkEnd end G_GNUC_UNUSED,
                      const char *cause)
{
    lose(context, cause);
}

// NULL for a directory, and for one that is unknown.
static const char *address_of(const Mesh *mesh, const AddressBook *book, const Uuid *id)
{
    const AddressEntry *entry = book ? address_book_find(book, id) : NULL;
    if (!entry || !brick_name_is_address(entry->source) || uuid_equal(id, &mesh->self.id) ||
        identity_is_retired(&mesh->self))
        return NULL;
    return *entry->advertised && !mesh->config.inside_mount ? entry->advertised : entry->source;
}

static void dial(Fellow *fellow, const char *address)
{
    const MeshConfig *config = &fellow->mesh->config;
    g_clear_pointer(&fellow->dialer, dialer_free);
    g_free(fellow->address);
    fellow->address = g_strdup(address);
    fellow->complained = false;
    set_dialled(fellow, NULL);
    Address parsed;
    if (!address || !address_parse(address, &parsed, NULL))
        return;
    if (!trust_allows(config->trust, &parsed)) {
        lose(fellow, "TCP needs --key or --insecure");
        return;
    }
    LinkConfig link = {config->reactor, config->trust.key, MESH_SILENCE, MESH_QUEUE_BYTES,
                       (LinkEvents){on_opened, on_received, on_closed, fellow}};
    fellow->dialer = dialer_new(&link, &parsed);
}

void mesh_update(Mesh *mesh, const Identity *self, const AddressBook *book)
{
    Members before = mesh->self.members;
    mesh->self = *self;
    for (unsigned i = 0; i < MAX_BRICKS; i++) {
        const char *address = address_of(mesh, book, &self->members.ids[i]);
        if (g_strcmp0(address, mesh->fellows[i].address) != 0 ||
            !uuid_equal(&before.ids[i], &self->members.ids[i]))
            dial(&mesh->fellows[i], address);
    }
}

void mesh_set_inbound(Mesh *mesh, BrickNumber fellow, Link *link)
{
    if (link)
        link_set_silence(link, MESH_SILENCE);
    mesh->fellows[fellow - 1].inbound = link;
    mesh->config.events.links_changed(mesh->config.events.context);
}

static Link *link_to(const Mesh *mesh, PeerId peer)
{
    if (peer < 1 || peer > RECRUIT)
        return NULL;
    const Fellow *fellow = &mesh->fellows[peer - 1];
    return fellow->dialled ? fellow->dialled : fellow->inbound;
}

static void send_to_fellow(void *context, PeerId to, const Message *message)
{
    send_if_linked(link_to(context, to), message);
}

static LinkHealth health(void *context, PeerId peer)
{
    return health_of(link_to(context, peer));
}

Links mesh_links(Mesh *mesh)
{
    return (Links){send_to_fellow, mesh, health};
}
