// The mount's address book. A change of members outdates SOURCE, and fstab is easily forgotten; so
// a member that came by such a change is looked for wherever the other bricks know it to be. The
// change may be another mount's, whose name for the brick need not work on this host.
#include "mount/volume.h"

#include "mount/mount_point.h"

static const Uuid *id_at(const Roster *roster, BrickNumber number)
{
    return number == RECRUIT ? &roster->recruit : &roster->volume.members.ids[number - 1];
}

// What the brick at `site` knows of another. NULL if nothing.
static const AddressEntry *entry_at(const Site *site, const Uuid *id)
{
    return site_identity(site) ? address_book_find(&site_presence(site)->book, id) : NULL;
}

static AddressEntry entry_for(const Volume *volume, BrickNumber number)
{
    const Roster *roster = &volume->roster;
    const Uuid *id = id_at(roster, number);
    const AddressEntry *known = address_book_find(&volume->book, id);
    AddressEntry entry = known ? *known : (AddressEntry){0};
    FOR_EACH_SITE (site, roster) {
        const AddressEntry *told = entry_at(site, id);
        if (told && !*entry.id.text)
            entry = *told;
        entry.was_added |= told && told->was_added;
    }

    const Site *site = roster->seats[number - 1];
    if (site && site_presence(site) && strlen(site->address) < sizeof entry.source) {
        entry.id = *id;
        entry.was_added |= number == RECRUIT;
        g_strlcpy(entry.source, site->address, sizeof entry.source);
        g_strlcpy(entry.advertised, site_presence(site)->advertised, sizeof entry.advertised);
    }
    return entry;
}

static bool is_among(GPtrArray *places, const char *name)
{
    return g_ptr_array_find_with_equal_func(places, name, g_str_equal, NULL);
}

static void add_place(const Volume *volume, GPtrArray *places, const char *name)
{
    Address address;
    if (mount_point_covers_socket(volume->config.mount_point, name))
        return;
    if (!brick_name_is_address(name) ||
        (address_parse(name, &address, NULL) && trust_allows(volume->config.trust, &address)))
        g_ptr_array_add(places, g_strdup(name));
}

static void add_places(const Volume *volume, GPtrArray *places, const AddressEntry *entry)
{
    if (!entry)
        return;
    add_place(volume, places, entry->source);
    if (brick_name_is_address(entry->advertised))
        add_place(volume, places, entry->advertised);
}

// Where the added members that have no seat may be.
static GPtrArray *list_places(const Volume *volume)
{
    const Roster *roster = &volume->roster;
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH_BRICK (number, members_numbers(&roster->volume.members)) {
        const AddressEntry *entry = &volume->book.entries[number - 1];
        if (!entry->was_added || roster->seats[number - 1])
            continue;
        add_places(volume, places, entry);
        FOR_EACH_SITE (site, roster)
            if (site->is_named || site->number != 0)
                add_places(volume, places, entry_at(site, &entry->id));
    }
    return places;
}

static Site *find_needless_site(const Volume *volume, GPtrArray *places)
{
    FOR_EACH_SITE (site, &volume->roster)
        if (!site->is_named && site->number == 0 && !is_among(places, site->address))
            return site;
    return NULL;
}

void volume_review_whereabouts(Volume *volume)
{
    g_autofree AddressBook *book = g_new0(AddressBook, 1);
    FOR_EACH_BRICK (number, brick_set_all(BRICK_SLOTS))
        book->entries[number - 1] = entry_for(volume, number);
    volume->book = *book;

    g_autoptr(GPtrArray) places = list_places(volume);
    for (Site *site; (site = find_needless_site(volume, places));)
        volume_drop_site(volume, site);
    for (guint i = 0; i < places->len; i++)
        if (!roster_find(&volume->roster, places->pdata[i]))
            volume_add_site(volume, places->pdata[i], false);
}

// It borrows the texts, and ends with NULL.
static GPtrArray *list_members(const Volume *volume)
{
    GPtrArray *addresses = g_ptr_array_new();
    FOR_EACH_BRICK (number, members_numbers(&volume->roster.volume.members)) {
        const Site *site = volume->roster.seats[number - 1];
        const char *address = site ? site->address : volume->book.entries[number - 1].source;
        if (*address)
            g_ptr_array_add(addresses, (char *)address);
    }
    g_ptr_array_add(addresses, NULL);
    return addresses;
}

char *volume_source(const Volume *volume)
{
    g_autoptr(GPtrArray) addresses = list_members(volume);
    return g_strjoinv(",", (char **)addresses->pdata);
}

bool volume_source_is_outdated(const Volume *volume)
{
    g_autoptr(GPtrArray) addresses = list_members(volume);
    char *const *given = volume->config.addresses;
    bool differs = g_strv_length((char **)given) != addresses->len - 1;
    for (; *given; given++)
        differs |= !g_strv_contains((const char *const *)addresses->pdata, *given);
    return differs && roster_has_changed(&volume->roster);
}
