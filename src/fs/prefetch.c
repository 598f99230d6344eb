// Listings and small files that are fetched before any call asks for them. A listing goes into the
// cache. A file's bytes stay here until they are read or changed, or room is needed.

#include "fs/state.h"

#define MAX_PREFETCHED_BYTES (8 * MIB)
#define MIN_PREFETCH_COST (8 * KIB)

typedef struct Prefetch {
    GList link;
    Fs *fs;
    ObjectId id;
    uint64_t cost;
    Read *read; // NULL once it is answered
    uint64_t number;
    GQueue waiters;
    bool is_outdated;
    GBytes *contents;
} Prefetch;

static Prefetch *find(const Fs *fs, ObjectId id)
{
    return fs->prefetches.by_id ? g_hash_table_lookup(fs->prefetches.by_id, &id) : NULL;
}

static void drop(Prefetch *prefetch)
{
    Prefetches *all = &prefetch->fs->prefetches;
    all->bytes -= prefetch->cost;
    g_queue_unlink(&all->oldest_first, &prefetch->link);
    g_hash_table_remove(all->by_id, &prefetch->id);
    g_bytes_unref(prefetch->contents);
    g_free(prefetch);
}

// A failure is no concern of the calls that wait: each then fetches for itself.
static void on_answer(void *context, const Query *query, GBytes *answer)
{
    Prefetch *prefetch = context;
    Fs *fs = prefetch->fs;
    prefetch->read = NULL;
    calls_wake(fs, &prefetch->waiters);
    if (!lease_believes(fs, query->id, prefetch->number))
        answer = NULL;
    Inode *directory = query->type == QUERY_LIST ? cache_find(&fs->cache, query->id) : NULL;
    if (answer && directory) {
        Codec listing = codec_reader(bytes_of(answer));
        learn_listing(fs, directory, query, &listing, prefetch->number);
        directory_of(&fs->cache, directory)->is_unvisited = true;
    }
    if (answer && query->type == QUERY_READ && !prefetch->is_outdated)
        prefetch->contents = g_bytes_ref(answer);
    else
        drop(prefetch);
}

uint64_t prefetch_cost(const Inode *inode)
{
    return MAX(S_ISREG(inode->attributes.mode) ? inode->attributes.size : 0, MIN_PREFETCH_COST);
}

static bool make_room(Prefetches *all, uint64_t cost)
{
    for (Prefetch *oldest; all->bytes + cost > MAX_PREFETCHED_BYTES; drop(oldest)) {
        oldest = g_queue_peek_head(&all->oldest_first);
        if (oldest->read)
            return false;
    }
    return true;
}

static void begin(Fs *fs, const Inode *inode, const Query *query)
{
    Prefetches *all = &fs->prefetches;
    if (inode->is_outdated || !lease_believes(fs, query->id, UINT64_MAX) || find(fs, query->id) ||
        !make_room(all, prefetch_cost(inode)))
        return;
    if (!all->by_id)
        all->by_id = g_hash_table_new(hash_id, g_int64_equal);
    Prefetch *prefetch = g_new(Prefetch, 1);
    *prefetch =
        (Prefetch){.link.data = prefetch, .fs = fs, .id = query->id, .cost = prefetch_cost(inode)};
    prefetch->read = replica_read(fs->replica, 0, query, on_answer, prefetch);
    prefetch->number = replica_last_read(fs->replica);
    all->bytes += prefetch->cost;
    g_queue_push_tail_link(&all->oldest_first, &prefetch->link);
    g_hash_table_insert(all->by_id, &prefetch->id, prefetch);
}

void prefetch_listing(Fs *fs, const Inode *directory, Cookie after)
{
    Query query = listing_query(fs, directory->attributes.id, after);
    begin(fs, directory, &query);
}

// An answer may lack the changes that are still pinned.
void prefetch_file(Fs *fs, const Inode *file)
{
    if (is_small_file(file) && !file->item.changed)
        begin(fs, file,
              &(Query){.type = QUERY_READ,
                       .id = file->attributes.id,
                       .limit = (uint32_t)file->attributes.size});
}

bool prefetch_has(const Fs *fs, ObjectId id)
{
    return find(fs, id) != NULL;
}

int prefetch_await(Fs *fs, Call *call, ObjectId id)
{
    Prefetch *prefetch = find(fs, id);
    if (!prefetch || !prefetch->read || prefetch->is_outdated)
        return 0;
    call->progress.has_awaited_prefetch = true;
    waiter_move(&call->progress.waiter, &prefetch->waiters);
    return WAIT;
}

GBytes *prefetch_take(Fs *fs, const Inode *file, Range range)
{
    Prefetch *prefetch = find(fs, file->attributes.id);
    if (!prefetch || !prefetch->contents || g_bytes_get_size(prefetch->contents) < range_end(range))
        return NULL;
    GBytes *part = g_bytes_new_from_bytes(prefetch->contents, range.offset, range.length);
    if (range_end(range) == file->attributes.size)
        drop(prefetch);
    return part;
}

void prefetch_forget_file(Fs *fs, ObjectId id)
{
    Prefetch *prefetch = find(fs, id);
    if (prefetch && prefetch->read)
        prefetch->is_outdated = true;
    else if (prefetch)
        drop(prefetch);
}

void prefetch_cancel_all(Fs *fs)
{
    for (Prefetch *prefetch; (prefetch = g_queue_peek_head(&fs->prefetches.oldest_first));) {
        if (prefetch->read)
            replica_cancel_read(fs->replica, prefetch->read);
        drop(prefetch);
    }
    g_clear_pointer(&fs->prefetches.by_id, g_hash_table_unref);
}
