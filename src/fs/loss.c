// Going on after the other mounts have dropped this one.

#include "fs/state.h"

#include "base/log.h"

#include <errno.h>
#include <inttypes.h>

// Each cached Name, by the id that it leads to.
static GHashTable *names_by_child(const Cache *cache)
{
    GHashTable *names = g_hash_table_new(hash_id, g_int64_equal);
    GHashTableIter walk = cache_walk(cache);
    for (Inode *inode; (inode = cache_next(&walk));) {
        const Directory *directory = inode->details->directory;
        for (Name *name = directory ? directory_next(directory, 0) : NULL; name;
             name = directory_next(directory, name->cookie))
            g_hash_table_insert(names, &name->child, name);
    }
    return names;
}

// As much of it as the cache knows.
static char *path_of(GHashTable *names, ObjectId id)
{
    GString *path = g_string_new(id == ROOT_ID ? "/" : "");
    for (const Name *name; path->len < PATH_MAX && (name = g_hash_table_lookup(names, &id));) {
        g_string_prepend(path, name->text);
        g_string_prepend_c(path, '/');
        id = name->parent->attributes.id;
    }
    if (id != ROOT_ID) {
        g_autofree char *top = g_strdup_printf("(inode %" PRIu64 ")", id);
        g_string_prepend(path, top);
    }
    return g_string_free(path, FALSE);
}

static gboolean is_forgotten(void *id, void *value G_GNUC_UNUSED, void *cache)
{
    const Inode *inode = cache_peek(cache, *(const ObjectId *)id);
    return !inode || inode->references == 0;
}

static void report_losses(Fs *fs)
{
    // As on a local disk, an old error may go once the kernel has let go of its inode.
    if (g_hash_table_size(fs->sharing.owed_errors) > fs->config.cache_items)
        g_hash_table_foreach_remove(fs->sharing.owed_errors, is_forgotten, &fs->cache);
    g_autoptr(GHashTable) names = names_by_child(&fs->cache);
    for (const GList *link = fs->cache.changed.head; link; link = link->next) {
        CacheItem *item = link->data;
        if (item->changed <= wb_positions(fs->wb).released)
            continue;
        if (item->kind == ITEM_NAME) {
            const Name *name = (Name *)item;
            g_autofree char *parent = path_of(names, name->parent->attributes.id);
            if (!name->child)
                log_error("lost the removal of %s/%s", parent[1] ? parent : "", name->text);
            continue;
        }
        Inode *inode = (Inode *)item;
        g_autofree char *path = path_of(names, inode->attributes.id);
        log_error("lost changes to %s", path);
        spoil_handles(fs, inode);
        g_hash_table_add(fs->sharing.owed_errors,
                         g_memdup2(&inode->attributes.id, sizeof(ObjectId)));
        fs->sharing.owes_sync_error = true;
        fs->sharing.objects_lost++;
    }
}

// A call that has only waited so far starts again. An fsync would vouch for what is lost.
static void restart_calls(Fs *fs)
{
    for (GList *link = fs->calls.head, *next; link; link = next) {
        next = link->next;
        Call *call = link->data;
        if (call->changed || call->progress.awaited || call->type == CALL_FSYNC)
            calls_abandon(fs, call, EIO);
        else
            calls_restart(fs, call);
    }
}

static void outdate_cache(Fs *fs)
{
    cache_settle(&fs->cache, UINT64_MAX);
    GHashTableIter walk = cache_walk(&fs->cache);
    for (Inode *inode; (inode = cache_next(&walk));) {
        cache_outdate(&fs->cache, inode);
        inode->is_destroyed = false;
    }
}

void start_anew(Fs *fs)
{
    Sharing *sharing = &fs->sharing;
    log_error(
        "this mount was out of touch for too long, and has been dropped; it goes on as a new one");
    sharing->times_dropped++;
    report_losses(fs);
    locks_lose_all(fs);
    restart_calls(fs);
    prefetch_cancel_all(fs);
    fs->scout = (Scout){0};
    outdate_cache(fs);
    wb_start_anew(fs->wb);
    begin_ids(fs);
    leases_give_up_all(fs);
    sharing->stream = 0;
    orphans_search(fs);
}

bool take_owed_error(Fs *fs, const Call *call)
{
    Sharing *sharing = &fs->sharing;
    if (call->type != CALL_FSYNC && call->type != CALL_SYNC)
        return false;
    bool is_owed = g_hash_table_remove(sharing->owed_errors, &call->id);
    if (call->type == CALL_SYNC) {
        is_owed |= sharing->owes_sync_error;
        sharing->owes_sync_error = false;
    }
    return is_owed;
}
