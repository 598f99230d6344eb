#include "server/bookkeeping.h"

#include "net/address.h"

static bool names_alike(const AddressEntry *a, const AddressEntry *b)
{
    return g_str_equal(a->source, b->source) && g_str_equal(a->advertised, b->advertised);
}

static bool may_replace(const AddressEntry *offer, const AddressEntry *kept, const char *reached)
{
    const char *offered = address_for_daemons(offer);
    if (reached)
        return g_strcmp0(offered, reached) == 0;
    const char *known = kept ? address_for_daemons(kept) : NULL;
    return !known || !offered || g_str_equal(known, offered);
}

static AddressEntry choose_entry(const AddressBook *book, const BookNews *news, const Uuid *id,
                                 const char *reached)
{
    const AddressEntry *kept = address_book_find(book, id);
    const AddressEntry *chosen = NULL;
    bool was_added = kept && kept->was_added;
    for (guint i = 0; i < news->offers->len; i++) {
        const AddressEntry *offer = address_book_find(news->offers->pdata[i], id);
        was_added |= offer && offer->was_added;
        if (offer && may_replace(offer, kept, reached) &&
            (!chosen || (kept && names_alike(offer, kept))))
            chosen = offer;
    }
    chosen = chosen ? chosen : kept;
    AddressEntry entry = chosen ? *chosen : (AddressEntry){0};
    entry.was_added = chosen && was_added;
    return entry;
}

// Only the mount that fills a recruit knows it, and that may die just as it becomes a member. So
// it stays in the book until there is another.
static Uuid choose_recruit(const AddressBook *book, const BookNews *news)
{
    const Uuid *kept = &book->entries[RECRUIT - 1].id;
    const Uuid *chosen = NULL;
    for (guint i = 0; i < news->offers->len; i++) {
        const Uuid *offer = &((const AddressBook *)news->offers->pdata[i])->entries[RECRUIT - 1].id;
        if (*offer->text && !members_find(news->members, offer) &&
            (!chosen || uuid_equal(offer, kept)))
            chosen = offer;
    }
    chosen = chosen ? chosen : kept;
    return members_find(news->members, chosen) ? (Uuid){0} : *chosen;
}

bool book_revise(AddressBook *book, const BookNews *news)
{
    g_autofree AddressBook *revised = g_new0(AddressBook, 1);
    Uuid recruit = choose_recruit(book, news);
    bool has_changed = false;
    for (unsigned i = 0; i < BRICK_SLOTS; i++) {
        const Uuid *id = i < MAX_BRICKS ? &news->members->ids[i] : &recruit;
        const AddressEntry *before = &book->entries[i];
        AddressEntry *entry = &revised->entries[i];
        *entry = choose_entry(book, news, id, news->reached[i]);
        has_changed |= !uuid_equal(&entry->id, &before->id) || !names_alike(entry, before) ||
                       entry->was_added != before->was_added;
    }
    *book = *revised;
    return has_changed;
}
