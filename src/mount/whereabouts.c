// The mount's address book. A change of members outdates SOURCE, and fstab is easily forgotten; so
// a member that came by such a change is looked for where the other bricks last knew it to be.
#include "mount/volume.h"

static const Uuid *id_at(const Roster *roster, BrickNumber number)
{
    return number == RECRUIT ? &roster->recruit : &roster->volume.members.ids[number - 1];
}

static AddressEntry entry_for(const Volume *volume, BrickNumber number)
{
    const Roster *roster = &volume->roster;
    const Uuid *id = id_at(roster, number);
    const AddressEntry *known = address_book_find(&volume->book, id);
    FOR_EACH_SITE (site, roster)
        if (!known && site_identity(site))
            known = address_book_find(&site_presence(site)->book, id);
    AddressEntry entry = known ? *known : (AddressEntry){0};

    const Site *site = roster->seats[number - 1];
    if (site && site_presence(site) && strlen(site->address) < sizeof entry.source) {
        entry.id = *id;
        entry.was_added |= number == RECRUIT;
        g_strlcpy(entry.source, site->address, sizeof entry.source);
        g_strlcpy(entry.advertised, site_presence(site)->advertised, sizeof entry.advertised);
    }
    return entry;
}

static bool is_sought(const Volume *volume, BrickNumber number)
{
    const AddressEntry *entry = &volume->book.entries[number - 1];
    Address address;
    return entry->was_added && !volume->roster.seats[number - 1] &&
           (!brick_name_is_address(entry->source) ||
            (address_parse(entry->source, &address, NULL) &&
             trust_allows(volume->config.trust, &address)));
}

static Site *find_needless_site(const Volume *volume)
{
    FOR_EACH_SITE (site, &volume->roster) {
        bool is_needed = site->is_named || site->number != 0;
        FOR_EACH_BRICK (number, members_numbers(&volume->roster.volume.members))
            is_needed |= is_sought(volume, number) &&
                         g_str_equal(site->address, volume->book.entries[number - 1].source);
        if (!is_needed)
            return site;
    }
    return NULL;
}

void volume_review_whereabouts(Volume *volume)
{
    g_autofree AddressBook *book = g_new0(AddressBook, 1);
    FOR_EACH_BRICK (number, brick_set_all(BRICK_SLOTS))
        book->entries[number - 1] = entry_for(volume, number);
    volume->book = *book;

    for (Site *site; (site = find_needless_site(volume));)
        volume_drop_site(volume, site);
    FOR_EACH_BRICK (number, members_numbers(&volume->roster.volume.members)) {
        const char *source = book->entries[number - 1].source;
        if (is_sought(volume, number) && !roster_find(&volume->roster, source))
            volume_add_site(volume, source, false);
    }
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
