// Getting what a call needs into the cache. An answer never replaces what is cached already.
#include "fs/pages.h"
#include "fs/state.h"

#include <string.h>

#define RANGES_AT_ONCE 16384

typedef struct Fetch {
    Fs *fs;
    Call *call;
    Read *read;
    uint64_t number;
} Fetch;

static void learn_entry(Fs *fs, Inode *directory, const Entry *entry, uint64_t read)
{
    Cache *cache = &fs->cache;
    const Attributes *attributes = &entry->attributes;
    Inode *child = lease_believes(fs, attributes->id, read)
                       ? cache_add(cache, attributes)
                       : cache_add_unknown(cache, attributes->id, attributes->mode);
    child->seen_at = (NamePlace){directory->attributes.id, entry->cookie};
    if (!cache_find_name(cache, directory, entry->name))
        cache_set_name(cache, directory, entry->name, entry->attributes.id, entry->cookie);
}

static void learn_lookup(Fs *fs, Inode *directory, const Query *query, Codec *answer, uint64_t read)
{
    Cache *cache = &fs->cache;
    Entry entry;
    if (answer_next_entry(answer, &entry)) {
        codec_require(answer, strcmp(entry.name, query->name) == 0);
        learn_entry(fs, directory, &entry, read);
    } else if (!answer->failed && !cache_find_name(cache, directory, query->name)) {
        cache_set_name(cache, directory, query->name, 0, 0);
    }
}

void learn_listing(Fs *fs, Inode *directory, const Query *query, Codec *answer, uint64_t read)
{
    Cookie last = query->from;
    uint32_t count = 0;
    for (Entry entry; answer_next_entry(answer, &entry); count++) {
        codec_require(answer, entry.cookie > last);
        learn_entry(fs, directory, &entry, read);
        last = entry.cookie;
    }
    if (!answer->failed)
        directory_learn(directory_of(&fs->cache, directory), query->from,
                        count < query->limit ? UINT64_MAX : last);
}

static void learn_xattrs(Cache *cache, Inode *inode, Codec *answer)
{
    g_autoptr(GTree) xattrs = xattrs_new();
    for (Xattr xattr; answer_next_xattr(answer, &xattr);)
        g_tree_insert(xattrs, g_strdup(xattr.name),
                      g_bytes_new(xattr.value.data, xattr.value.size));
    if (!answer->failed && !inode->details->xattrs) {
        details_of(cache, inode)->xattrs = g_steal_pointer(&xattrs);
        cache_charge(cache, inode, answer->size);
    }
}

// A file's pages cannot change before they are all loaded, so the batches fit together.
static void learn_ranges(Fs *fs, Inode *inode, const Query *query, Codec *answer)
{
    if (!inode->details->pages || inode->details->pages_loaded != query->from)
        return;
    uint32_t count = 0;
    for (Range range; answer_next_range(answer, &range); count++) {
        pages_add(inode->details->pages, range);
        details_of(&fs->cache, inode)->pages_loaded = range_end(range);
    }
    if (!answer->failed && count < query->limit)
        details_of(&fs->cache, inode)->pages_loaded = UINT64_MAX;
}

// False if the answer makes no sense.
static bool learn(Fs *fs, Call *call, const Query *query, GBytes *payload, uint64_t read)
{
    // The call runs again, and then waits for the lease, or asks again.
    if (query->type < QUERY_ORPHANS && !lease_believes(fs, query->id, read))
        return true;
    Codec answer = codec_reader(bytes_of(payload));
    Inode *inode = cache_find(&fs->cache, query->id);
    Attributes attributes;
    if (query->type == QUERY_READ || query->type == QUERY_ORPHANS || call->type == CALL_SCRUB) {
        call->progress.fetched = g_bytes_ref(payload);
    } else if (query->type == QUERY_ATTRIBUTES) {
        if (answer_next_attributes(&answer, &attributes) && attributes.id == query->id)
            cache_add(&fs->cache, &attributes);
        else if (query->id == ROOT_ID && answer.size == 0)
            call->progress.fetched = g_bytes_ref(payload); // a new volume
        else if (inode && inode->is_outdated && answer.size == 0)
            inode->is_destroyed = true;
        else
            return inode != NULL;
    } else if (!inode) {
        return true;
    } else if (query->type == QUERY_LOOKUP) {
        learn_lookup(fs, inode, query, &answer, read);
    } else if (query->type == QUERY_LIST) {
        learn_listing(fs, inode, query, &answer, read);
    } else if (query->type == QUERY_XATTRS) {
        learn_xattrs(&fs->cache, inode, &answer);
    } else if (query->type == QUERY_RANGES) {
        learn_ranges(fs, inode, query, &answer);
    } else if (!inode->details->target) {
        details_of(&fs->cache, inode)->target = g_bytes_ref(payload);
        cache_charge(&fs->cache, inode, answer.size);
    }
    return !answer.failed;
}

static void on_answer(void *context, const Query *query, GBytes *answer)
{
    g_autofree Fetch *done = context;
    Call *call = done->call;
    call->progress.fetch = NULL;
    if (!answer || !learn(done->fs, call, query, answer, done->number))
        call->error = EIO;
    g_queue_push_tail(&done->fs->runnable, call);
}

int fetch(Fs *fs, Call *call, const Query *query)
{
    g_clear_pointer(&call->progress.fetched, g_bytes_unref);
    Fetch *begun = g_new(Fetch, 1);
    BrickNumber only = call->type == CALL_SCRUB ? call->scrub.brick : 0;
    *begun = (Fetch){fs, call, replica_read(fs->replica, only, query, on_answer, begun), 0};
    begun->number = replica_last_read(fs->replica);
    call->progress.fetch = begun;
    return WAIT;
}

void fetch_cancel(Fs *fs, Call *call)
{
    if (call->progress.fetch)
        replica_cancel_read(fs->replica, call->progress.fetch->read);
    g_clear_pointer(&call->progress.fetch, g_free);
}

int need_held(Fs *fs, Call *call, ObjectId id, Inode **inode)
{
    *inode = cache_find(&fs->cache, id);
    if (*inode && !fs_is_shared(fs) && !(*inode)->is_outdated && !(*inode)->is_destroyed)
        return 0;
    return *inode ? need_inode(fs, call, id, inode) : ESTALE;
}

int need_directory(Fs *fs, Call *call, ObjectId id, Inode **directory)
{
    TRY(need_held(fs, call, id, directory));
    const Attributes *attributes = &(*directory)->attributes;
    if (!S_ISDIR(attributes->mode))
        return ENOTDIR;
    if (attributes->size == 0)
        directory_learn(directory_of(&fs->cache, *directory), 0, UINT64_MAX);
    return 0;
}

int need_inode(Fs *fs, Call *call, ObjectId id, Inode **inode)
{
    *inode = cache_find(&fs->cache, id);
    if (*inode && (*inode)->is_destroyed)
        return ESTALE;
    TRY(need_shared(fs, call, id));
    if (*inode && !(*inode)->is_outdated)
        return 0;
    return fetch(fs, call, &(Query){.type = QUERY_ATTRIBUTES, .id = id});
}

int need_child(Fs *fs, Call *call, Inode *directory, const char *name, Inode **child)
{
    *child = NULL;
    if (strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    scout_enter(fs, directory);
    const Name *cached = cache_find_name(&fs->cache, directory, name);
    if (cached)
        return cached->child ? need_inode(fs, call, cached->child, child) : 0;
    if (cache_rules_out(&fs->cache, directory, name))
        return 0;
    // Once only, since the names may be evicted again before the call runs.
    if (!call->progress.has_tried_listing && is_small_directory(fs, directory)) {
        call->progress.has_tried_listing = true;
        prefetch_listing(fs, directory, 0);
        TRY(prefetch_await(fs, call, directory->attributes.id));
    }
    Query query = {.type = QUERY_LOOKUP, .id = directory->attributes.id};
    g_strlcpy(query.name, name, sizeof query.name);
    return fetch(fs, call, &query);
}

int need_xattrs(Fs *fs, Call *call, Inode *inode)
{
    if (!inode->attributes.has_xattrs || inode->details->xattrs)
        return 0;
    return fetch(fs, call, &(Query){.type = QUERY_XATTRS, .id = inode->attributes.id});
}

int need_pages(Fs *fs, Call *call, Inode *inode)
{
    if (!inode->attributes.sparse)
        return 0;
    if (!inode->details->pages) {
        details_of(&fs->cache, inode)->pages = pages_new();
        details_of(&fs->cache, inode)->pages_loaded =
            inode->attributes.allocated == 0 ? UINT64_MAX : 0;
    }
    if (inode->details->pages_loaded == UINT64_MAX)
        return 0;
    return fetch(fs, call,
                 &(Query){.type = QUERY_RANGES,
                          .id = inode->attributes.id,
                          .from = inode->details->pages_loaded,
                          .limit = RANGES_AT_ONCE});
}

int work_scrub(Fs *fs, Call *call)
{
    const ScrubArguments *scrub = &call->scrub;
    if (!call->progress.fetched)
        return fetch(fs, call,
                     &(Query){scrub->brick ? QUERY_SCRUB : QUERY_WEIGH, scrub->from.id,
                              scrub->from.within, .limit = scrub->limit});
    call->output = bytes_of(call->progress.fetched);
    return 0;
}
