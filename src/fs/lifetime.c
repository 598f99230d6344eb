// How objects begin and end. An object whose last link has gone is an orphan; it is destroyed when
// nobody holds it any more, or by the next mount if this one dies first.
#include "fs/change.h"

// An id is its stream's number above a counter, so no two mounts ever choose the same one.
#define ID_COUNTER_BITS 40
#define ORPHANS_AT_ONCE 1024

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

void doom_if_unused(Fs *fs, Inode *inode)
{
    if (inode->references == 0 && inode->attributes.links == 0) {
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
    GHashTableIter inodes;
    g_hash_table_iter_init(&inodes, fs->cache.inodes);
    for (void *inode; g_hash_table_iter_next(&inodes, NULL, &inode);)
        drop_references(fs, inode, UINT64_MAX);
}

void destroy_doomed(Fs *fs)
{
    while (fs->doomed.length > 0 && wb_make_room(fs->wb, 0)) {
        Inode *inode = g_queue_pop_head(&fs->doomed);
        Change change;
        change_begin(&change, fs, NULL);
        change_add(&change, (Record){.type = RECORD_DESTROY, .id = inode->attributes.id});
        change.file = inode;
        change_submit(&change);
        cache_set_references(&fs->cache, inode, 0);
    }
}

static int need_root(Fs *fs, Call *call)
{
    Inode *root = cache_find(&fs->cache, ROOT_ID);
    if (!root && !call->progress.fetched)
        return need_inode(fs, call, ROOT_ID, &root);
    if (!root) {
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
    cache_set_references(&fs->cache, root, 1);
    return 0;
}

int work_startup(Fs *fs, Call *call)
{
    if (fs->next_id == 0)
        fs->next_id = replica_terms(fs->replica).id << ID_COUNTER_BITS;
    TRY(need_root(fs, call));

    if (call->progress.fetched) {
        unsigned count = 0;
        Codec answer = codec_reader(bytes_of(call->progress.fetched));
        for (Attributes orphan; answer_next_attributes(&answer, &orphan); count++) {
            doom_if_unused(fs, cache_add(&fs->cache, &orphan));
            fs->orphans_seen = orphan.id;
        }
        if (answer.failed || count < ORPHANS_AT_ONCE)
            return answer.failed ? EIO : 0;
    }
    return fetch(
        fs, call,
        &(Query){.type = QUERY_ORPHANS, .from = fs->orphans_seen, .limit = ORPHANS_AT_ONCE});
}
