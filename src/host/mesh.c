#include "host/mesh.h"

#include "base/log.h"
#include "wire/greeting.h"

#define MESH_SILENCE (3 * SECOND)

typedef struct Fellow {
    Mesh *mesh;
    BrickNumber number;
    GPtrArray *addresses; // where it may be
    char *address;        // the one that is being tried
    unsigned failures;    // tries in a row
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
        mesh->fellows[number - 1] =
            (Fellow){.mesh = mesh, .number = number, .addresses = g_ptr_array_new()};
    return mesh;
}

void mesh_free(Mesh *mesh)
{
    for (unsigned i = 0; i < BRICK_SLOTS; i++) {
        g_clear_pointer(&mesh->fellows[i].dialer, dialer_free);
        g_ptr_array_unref(mesh->fellows[i].addresses);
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

static void dial(Fellow *fellow, const char *address);

static void complain(Fellow *fellow, const char *cause)
{
    if (!fellow->complained)
        log_warning("brick %u has no link to brick %u at %s: %s", fellow->mesh->self.number,
                    fellow->number, fellow->address, cause);
    fellow->complained = true;
}

static void lose(Fellow *fellow, const char *cause)
{
    GPtrArray *addresses = fellow->addresses;
    bool has_worked = fellow->dialled != NULL;
    if (has_worked || ++fellow->failures >= addresses->len)
        complain(fellow, cause);
    set_dialled(fellow, NULL);
    if (has_worked || addresses->len < 2)
        return;
    guint index = 0;
    g_ptr_array_find_with_equal_func(addresses, fellow->address, g_str_equal, &index);
    dial(fellow, addresses->pdata[(index + 1) % addresses->len]);
    dialer_hang_up(fellow->dialer); // for the pause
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
        const MeshConfig *config = &fellow->mesh->config;
        fellow->complained = false;
        fellow->failures = 0;
        set_dialled(fellow, link);
        if (config->reached)
            config->reached(config->context);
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
    const AddressEntry *entry = address_book_find(book, id);
    if (!entry || !brick_name_is_address(entry->source) || uuid_equal(id, &mesh->self.id) ||
        identity_is_retired(&mesh->self))
        return NULL;
    return mesh->config.inside_mount ? entry->source : address_for_daemons(entry);
}

static bool has_address(GPtrArray *addresses, const char *address)
{
    return address && g_ptr_array_find_with_equal_func(addresses, address, g_str_equal, NULL);
}

// One that this brick may not dial is listed only for want of any other, so that the log says why.
static GPtrArray *list_addresses(const Mesh *mesh, const Uuid *id, const AddressBook *const *books,
                                 unsigned book_count)
{
    GPtrArray *addresses = g_ptr_array_new_with_free_func(g_free);
    const char *barred = NULL;
    for (unsigned i = 0; i < book_count; i++) {
        const char *address = address_of(mesh, books[i], id);
        Address parsed;
        if (!address || !address_parse(address, &parsed, NULL) || has_address(addresses, address))
            continue;
        if (trust_allows(mesh->config.trust, &parsed))
            g_ptr_array_add(addresses, g_strdup(address));
        else
            barred = address;
    }
    if (barred && addresses->len == 0)
        g_ptr_array_add(addresses, g_strdup(barred));
    return addresses;
}

static void dial(Fellow *fellow, const char *address)
{
    const MeshConfig *config = &fellow->mesh->config;
    g_clear_pointer(&fellow->dialer, dialer_free);
    g_free(fellow->address);
    fellow->address = g_strdup(address);
    set_dialled(fellow, NULL);
    Address parsed;
    if (!address || !address_parse(address, &parsed, NULL))
        return;
    if (!trust_allows(config->trust, &parsed)) {
        complain(fellow, "TCP needs --key or --insecure");
        return;
    }
    LinkConfig link = {config->reactor, config->trust.key, MESH_SILENCE, MESH_QUEUE_BYTES,
                       (LinkEvents){on_opened, on_received, on_closed, fellow}};
    fellow->dialer = dialer_new(&link, &parsed);
}

void mesh_update(Mesh *mesh, const Identity *self, const AddressBook *const *books,
                 unsigned book_count)
{
    Members before = mesh->self.members;
    mesh->self = *self;
    for (unsigned i = 0; i < MAX_BRICKS; i++) {
        Fellow *fellow = &mesh->fellows[i];
        const Uuid *id = &self->members.ids[i];
        g_ptr_array_unref(fellow->addresses);
        fellow->addresses = list_addresses(mesh, id, books, book_count);
        if (uuid_equal(&before.ids[i], id) && has_address(fellow->addresses, fellow->address))
            continue;
        fellow->complained = false;
        fellow->failures = 0;
        dial(fellow, fellow->addresses->len > 0 ? fellow->addresses->pdata[0] : NULL);
    }
}

const char *mesh_reached_at(const Mesh *mesh, BrickNumber fellow)
{
    return mesh->fellows[fellow - 1].dialled ? mesh->fellows[fellow - 1].address : NULL;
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
