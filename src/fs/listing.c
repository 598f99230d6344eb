// Listing a directory, a batch at a time, from the stretch of its cookies that the cache knows.
#include "fs/state.h"

#define NAMES_AT_ONCE 512

// Each name brings an inode, and a batch must fit in the cache.
static uint32_t batch_names(const Fs *fs)
{
    return MIN(NAMES_AT_ONCE, fs->config.cache_items / 4);
}

Query listing_query(const Fs *fs, ObjectId directory, Cookie after)
{
    return (Query){.type = QUERY_LIST, .id = directory, .from = after, .limit = batch_names(fs)};
}

bool is_small_directory(const Fs *fs, const Inode *directory)
{
    return directory->attributes.size > 0 && directory->attributes.size <= batch_names(fs) / 4;
}

// Leaves out the names that this mount has made since the listing began. Those of a mount that came
// later have higher cookies.
static Cookie skip_new_names(const Fs *fs, const Call *call, Cookie after)
{
    Cookie before = call->list.before;
    if (after < before - 1 || after > last_id_beside(before))
        return after;
    StreamTerms terms = replica_terms(fs->replica);
    bool is_newest = terms.id == terms.since && before >= fs->first_id;
    return is_newest ? UINT64_MAX : last_id_beside(before);
}

// Stops at a name whose inode is not cached. Returns the cookie up to which it has listed.
static Cookie list_cached(Fs *fs, Call *call, const Directory *directory, Cookie after)
{
    while (call->entries->len < call->list.limit && after < directory->known_through) {
        const Name *name = directory_next(directory, after);
        if (!name || name->cookie > directory->known_through)
            return skip_new_names(fs, call, directory->known_through);
        after = skip_new_names(fs, call, name->cookie - 1);
        if (after >= name->cookie)
            continue;
        const Inode *child = cache_find(&fs->cache, name->child);
        if (!child || child->attributes.mode == 0)
            return after;
        Entry entry = {name->text, name->cookie, child->attributes, child->is_outdated};
        g_array_append_val(call->entries, entry);
        after = name->cookie;
    }
    return after;
}

int work_list(Fs *fs, Call *call)
{
    Inode *inode;
    TRY(need_directory(fs, call, call->id, &inode));
    scout_enter(fs, inode);
    const Directory *directory = directory_of(&fs->cache, inode);
    if (!call->entries)
        call->entries = g_array_new(FALSE, FALSE, sizeof(Entry));

    // Nothing lies between the call's own cookie and how far earlier runs have looked.
    Cookie after =
        MAX(call->progress.listed, call->list.after < FIRST_COOKIE ? 0 : call->list.after);
    after = skip_new_names(fs, call, after);
    if (after >= directory->known_from && after < directory->known_through)
        after = list_cached(fs, call, directory, after);
    if (call->entries->len > 0 || call->list.limit == 0 || after == UINT64_MAX)
        return 0;
    call->progress.listed = after;
    TRY(prefetch_await(fs, call, call->id));
    Query query = listing_query(fs, call->id, after);
    return fetch(fs, call, &query);
}
