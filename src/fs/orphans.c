// Orphans that this mount cannot just destroy: those that another mount may have open, and those
// that mounts which are gone have left behind.

#include "fs/state.h"

#include <errno.h>

#define ORPHANS_AT_ONCE 1024
#define RETRY_INTERVAL SECOND
// Each try disturbs a mount that has the file open, and that mount tries too once it has closed it.
#define LONGEST_RETRY_INTERVAL (64 * SECOND)

typedef struct Suspect {
    ObjectId id;
    Nanos interval;
    Nanos due;
} Suspect;

void orphans_init(Orphans *orphans)
{
    *orphans = (Orphans){.ids = g_hash_table_new(hash_id, g_int64_equal)};
}

void orphans_clear(Orphans *orphans)
{
    g_hash_table_unref(orphans->ids);
    g_queue_clear_full(&orphans->suspects, g_free);
}

static void search_above(Orphans *orphans, ObjectId id)
{
    orphans->search_above = orphans->must_search ? MIN(orphans->search_above, id) : id;
    orphans->must_search = true;
}

static bool is_full(const Fs *fs)
{
    return fs->orphans.suspects.length >= fs->config.cache_items;
}

static bool is_search_next(const Fs *fs)
{
    return fs->orphans.must_search && fs->orphans.suspects.length <= fs->config.cache_items / 2;
}

static void suspect_after(Fs *fs, ObjectId id, Nanos interval)
{
    Orphans *orphans = &fs->orphans;
    if (g_hash_table_contains(orphans->ids, &id))
        return;
    if (is_full(fs)) {
        search_above(orphans, id - 1);
        return;
    }
    Suspect *suspect = g_new(Suspect, 1);
    *suspect = (Suspect){id, interval, fs->config.clock->steady + interval};
    GList *earlier = orphans->suspects.tail;
    while (earlier && ((const Suspect *)earlier->data)->due > suspect->due)
        earlier = earlier->prev;
    g_queue_insert_after(&orphans->suspects, earlier, suspect);
    g_hash_table_add(orphans->ids, &suspect->id);
}

// The wait gives the other mounts time to be sure that nobody is about to open it.
void orphans_suspect(Fs *fs, ObjectId id)
{
    suspect_after(fs, id, RETRY_INTERVAL);
}

void orphans_search(Fs *fs)
{
    search_above(&fs->orphans, 0);
}

int need_orphans_found(Fs *fs, Call *call)
{
    Orphans *orphans = &fs->orphans;
    if (call->progress.fetched) {
        unsigned count = 0;
        Codec answer = codec_reader(bytes_of(call->progress.fetched));
        for (Attributes orphan; answer_next_attributes(&answer, &orphan); count++) {
            if (fs->state == FS_OPENING && !fs_is_shared(fs) && !lease_find(fs, orphan.id))
                doom_if_unused(fs, cache_add(&fs->cache, &orphan));
            else
                orphans_suspect(fs, orphan.id);
            orphans->last_seen = orphan.id;
        }
        if (answer.failed || count < ORPHANS_AT_ONCE)
            return answer.failed ? EIO : 0;
    }
    if (is_full(fs)) {
        search_above(orphans, orphans->last_seen);
        return 0;
    }
    return fetch(
        fs, call,
        &(Query){.type = QUERY_ORPHANS, .from = orphans->last_seen, .limit = ORPHANS_AT_ONCE});
}

// One that this mount's kernel holds is doomed when it lets go.
static int work_reap(Fs *fs, Call *call)
{
    Inode *inode = cache_find(&fs->cache, call->id);
    if (inode && !inode->is_outdated && (inode->is_destroyed || inode->references > 0))
        return 0;
    TRY(need_exclusive(fs, call, call->id));
    cache_add_unknown(&fs->cache, call->id, 0);
    int result = need_inode(fs, call, call->id, &inode);
    if (result != 0)
        return result == ESTALE ? 0 : result;
    Lease *lease = lease_find(fs, call->id);
    if (!fs_is_shared(fs) || !lease || !lease->is_open_elsewhere) {
        doom_if_unused(fs, inode);
        return 0;
    }
    lease->is_mine = false;
    return EBUSY;
}

static void on_reaped(Call *call)
{
    Fs *fs = CONTAINER_OF(call, Fs, orphans.call);
    fs->orphans.is_busy = false;
    if (call->error && call->id == ROOT_ID)
        fs->orphans.search_at = fs->config.clock->steady + RETRY_INTERVAL;
    if (call->error && call->id == ROOT_ID)
        orphans_search(fs);
    else if (call->error == EBUSY)
        suspect_after(fs, call->id, MIN(2 * fs->orphans.interval, LONGEST_RETRY_INTERVAL));
    else if (call->error)
        orphans_suspect(fs, call->id);
}

Nanos orphans_deadline(const Fs *fs)
{
    const Orphans *orphans = &fs->orphans;
    if (orphans->is_busy || fs->state != FS_SERVING)
        return NEVER;
    if (is_search_next(fs))
        return orphans->search_at;
    return orphans->suspects.head ? ((const Suspect *)orphans->suspects.head->data)->due : NEVER;
}

void orphans_advance(Fs *fs)
{
    Orphans *orphans = &fs->orphans;
    while (fs->config.clock->steady >= orphans_deadline(fs)) {
        bool searches = is_search_next(fs);
        g_autofree Suspect *suspect = searches ? NULL : g_queue_pop_head(&orphans->suspects);
        if (suspect)
            g_hash_table_remove(orphans->ids, &suspect->id);
        orphans->interval = suspect ? suspect->interval : RETRY_INTERVAL;
        orphans->is_busy = true;
        if (searches) {
            orphans->must_search = false;
            orphans->last_seen = orphans->search_above;
        }
        orphans->call =
            (Call){.type = CALL_GETATTR, .id = suspect ? suspect->id : ROOT_ID, .done = on_reaped};
        calls_start(fs, &orphans->call, suspect ? work_reap : work_startup);
    }
}
