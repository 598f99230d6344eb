#include "listing.h"

#include <inttypes.h>

Listing *listing_open(Kernel *kernel, ObjectId id, bool retains)
{
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){
        .kernel = kernel,
        .history = kernel->history,
        .id = id,
        .retains = retains,
        .before = fs_next_cookie(kernel->mount->fs),
        .first_new_serial = chronicle_next_serial(kernel->history->chronicle),
        .seen = number_tree_new(NULL),
    };
    return listing;
}

void listing_free(Listing *listing)
{
    g_tree_unref(listing->seen);
    g_free(listing);
}

Call listing_next_call(const Listing *listing, uint32_t limit)
{
    return (Call){CALL_LIST, .id = listing->id, .list = {listing->after, listing->before, limit}};
}

#define COUNTER_BITS 40

// Only the names that this mount has made since are kept out.
static bool is_too_new(const Listing *listing, Cookie cookie)
{
    return cookie >= listing->before &&
           (!listing->kernel->commons || cookie >> COUNTER_BITS == listing->before >> COUNTER_BITS);
}

static void take_entry(Listing *listing, const Volume *volume, const Entry *entry)
{
    const Name *name = node_find_name(volume_find(volume, listing->id), entry->name);
    REQUIRE(name, "%" PRIx64 " lists %s, which is not there", listing->id, entry->name);
    REQUIRE(!number_tree_find(listing->seen, name->cookie), "%" PRIx64 " lists %s twice",
            listing->id, entry->name);
    REQUIRE(entry->cookie >= FIRST_COOKIE && entry->cookie > listing->after &&
                !is_too_new(listing, entry->cookie),
            "%" PRIx64 " lists %s out of order", listing->id, entry->name);
    const Attributes *expected = &volume_find(volume, name->child)->attributes;
    char *difference = listing->kernel->commons && entry->is_outdated
                           ? identity_difference(&entry->attributes, expected)
                           : attributes_difference(&entry->attributes, expected);
    REQUIRE(!difference, "in the listing of %" PRIx64 ", %s", listing->id, difference);

    number_tree_put(listing->seen, name->cookie, listing);
    listing->after = entry->cookie;
    if (listing->retains) {
        fs_retain(listing->kernel->mount->fs, name->child);
        kernel_hold(listing->kernel, name->child);
    }
}

void listing_take_batch(Listing *listing, const Call *call)
{
    const Volume *volume = listing->kernel->history->volume;
    REQUIRE(call->entries->len <= call->list.limit, "a batch is longer than was asked");
    for (unsigned i = 0; i < call->entries->len; i++)
        take_entry(listing, volume, &g_array_index(call->entries, Entry, i));
    if (call->entries->len > 0)
        return;

    listing->finished = true;
    FOR_EACH_ITEM (item, volume_find(volume, listing->id)->names) {
        Cookie serial = ((const Name *)g_tree_node_value(item))->cookie;
        // A name whose removal was lost has not been there throughout.
        REQUIRE(serial >= listing->first_new_serial ||
                    listing->history != listing->kernel->history ||
                    number_tree_find(listing->seen, serial),
                "the listing of %" PRIx64 " misses %s", listing->id,
                (const char *)g_tree_node_key(item));
    }
}
