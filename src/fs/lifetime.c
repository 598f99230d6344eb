// How objects begin and end. An object whose last link has gone is an orphan; it is destroyed when
// nobody holds it any more, or by the next mount if this one dies first.
#include "fs/change.h"

void begin_ids(Fs *fs)
{
    fs->first_id = replica_terms(fs->replica).since << ID_COUNTER_BITS;
    fs->sharing.born_from = fs->next_id = MAX(fs->next_id, fs->first_id);
}

uint64_t last_id_beside(uint64_t id)
{
    return id | ((UINT64_C(1) << ID_COUNTER_BITS) - 1);
}

uint64_t take_id(Fs *fs)
{
    return fs->next_id++;
}

Cookie fs_next_cookie(const Fs *fs)
{
    return fs->next_id;
}

void give_inode(Fs *fs, Call *call, Inode *inode)
{
    cache_set_references(&fs->cache, inode, inode->references + 1);
    call->progress.referenced = inode->attributes.id;
}

void fs_retain(Fs *fs, ObjectId id)
{
    Inode *inode = cache_find(&fs->cache, id);
    cache_set_references(&fs->cache, inode, inode->references + 1);
}

bool inode_is_in_use(const Fs *fs, const Inode *inode)
{
    const Lease *lease = lease_find(fs, inode->attributes.id);
    return inode->opens > 0 ||
           (inode->references > 0 && lease && fs->config.clock->steady < lease->kept_until);
}

typedef struct Spoiled {
    ObjectId id; // first, as the key
    Handle through;
} Spoiled;

void spoil_handles(Fs *fs, const Inode *inode)
{
    Spoiled spoiled = {inode->attributes.id, fs->last_handle};
    if (inode->opens > 0)
        g_hash_table_add(fs->sharing.spoiled, g_memdup2(&spoiled, sizeof spoiled));
}

bool handle_is_spoiled(const Fs *fs, ObjectId id, Handle handle)
{
    const Spoiled *spoiled = handle ? g_hash_table_lookup(fs->sharing.spoiled, &id) : NULL;
    return spoiled && handle <= spoiled->through;
}

void close_handle(Fs *fs, Inode *inode)
{
    if (inode->opens > 0 && --inode->opens == 0)
        g_hash_table_remove(fs->sharing.spoiled, &inode->attributes.id);
}

void doom_if_unused(Fs *fs, Inode *inode)
{
    if (inode->references == 0 && inode->attributes.links == 0 && !inode->is_destroyed) {
        cache_set_references(&fs->cache, inode, 1); // the queue's
        g_queue_push_tail(&fs->doomed, inode);
    }
}

void drop_references(Fs *fs, Inode *inode, uint64_t references)
{
    if (inode->references == 0 || inode->attributes.id == ROOT_ID)
        return;
    cache_set_references(&fs->cache, inode, inode->references - MIN(references, inode->references));
    doom_if_unused(fs, inode);
}

void drop_all_references(Fs *fs)
{
    // Those that are doomed already hold just the queue's reference, and are doomed anew.
    g_queue_clear(&fs->doomed);
    GHashTableIter walk = cache_walk(&fs->cache);
    for (Inode *inode; (inode = cache_next(&walk));) {
        inode->opens = 0;
        drop_references(fs, inode, UINT64_MAX);
    }
}

static bool may_destroy(const Fs *fs, const Inode *inode)
{
    const Lease *lease = fs_is_shared(fs) ? lease_find(fs, inode->attributes.id) : NULL;
    return !inode->is_outdated && inode->attributes.links == 0 && !inode->is_destroyed &&
           has_exclusive(fs, inode->attributes.id) && !(lease && lease->is_open_elsewhere);
}

void destroy_doomed(Fs *fs)
{
    while (fs->doomed.length > 0 && wb_make_room(fs->wb, 0)) {
        Inode *inode = g_queue_pop_head(&fs->doomed);
        if (may_destroy(fs, inode)) {
            Change change;
            change_begin(&change, fs, NULL);
            change_add(&change, (Record){.type = RECORD_DESTROY, .id = inode->attributes.id});
            change.file = inode;
            change_submit(&change);
            inode->is_destroyed = true;
        } else {
            orphans_suspect(fs, inode->attributes.id);
        }
        cache_set_references(&fs->cache, inode, inode->references - 1);
    }
}

// An answer with nothing in it means a new volume.
static int need_root(Fs *fs, Call *call)
{
    Inode *root = cache_find(&fs->cache, ROOT_ID);
    bool is_known = root && !root->is_outdated;
    if (!is_known && !call->progress.fetched)
        return need_inode(fs, call, ROOT_ID, &root);
    if (!is_known) {
        TRY(need_exclusive(fs, call, ROOT_ID));
        Change change;
        change_begin(&change, fs, NULL);
        root = change_make(&change, (Attributes){.id = ROOT_ID,
                                                 .parent = ROOT_ID,
                                                 .mode = S_IFDIR | 0755,
                                                 .uid = fs->config.uid,
                                                 .gid = fs->config.gid,
                                                 .links = 2});
        change_submit(&change);
    }
    g_clear_pointer(&call->progress.fetched, g_bytes_unref);
    cache_set_references(&fs->cache, root, 1);
    return 0;
}

int work_startup(Fs *fs, Call *call)
{
    if (!call->progress.has_root)
        TRY(need_root(fs, call));
    call->progress.has_root = true;
    return need_orphans_found(fs, call);
}
