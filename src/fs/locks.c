// flock and fcntl locks. A lock is kept by the mount that took it, and no mount takes one without
// the lease of the file's locks, whose grants list those of the others. Theirs can only go while it
// has that lease, so only one that is in the way needs asking about again.

#include "fs/state.h"

#include <errno.h>

#define MAX_LOCKS_OF_FILE 4096
// A note that a lock has gone may be lost.
#define RETRY_INTERVAL (500 * MILLISECOND)
#define LONGEST_CYCLE 16

typedef struct Held {
    Lock lock;
    Handle handle;
} Held;

typedef struct FileLocks {
    ObjectId id;
    GArray *held;
    PeerSet watchers; // they have been told of some
} FileLocks;

static void file_locks_free(void *item)
{
    g_array_unref(((FileLocks *)item)->held);
    g_free(item);
}

void locks_init(Locks *locks)
{
    *locks = (Locks){.by_id = g_hash_table_new_full(hash_id, g_int64_equal, NULL, file_locks_free)};
}

void locks_clear(Locks *locks)
{
    g_hash_table_unref(locks->by_id);
}

static FileLocks *locks_of(const Fs *fs, ObjectId id)
{
    return g_hash_table_lookup(fs->locks.by_id, &id);
}

bool fs_has_locks(Fs *fs, ObjectId id)
{
    return locks_of(fs, id) != NULL;
}

static bool overlap(const Lock *a, const Lock *b)
{
    return a->is_flock == b->is_flock && a->first <= b->last && b->first <= a->last;
}

static bool conflict(const Lock *a, const Lock *b)
{
    return overlap(a, b) && (a->type == LOCK_EXCLUSIVE || b->type == LOCK_EXCLUSIVE);
}

static const Lock *find_own_obstacle(const Fs *fs, ObjectId id, const Lock *wanted)
{
    const FileLocks *file = locks_of(fs, id);
    for (unsigned i = 0; file && i < file->held->len; i++) {
        const Lock *lock = &g_array_index(file->held, Held, i).lock;
        if (lock->owner != wanted->owner && conflict(lock, wanted))
            return lock;
    }
    return NULL;
}

static const Lock *find_foreign_obstacle(const Lease *lease, const Lock *wanted)
{
    for (unsigned i = 0; lease && lease->locks && i < lease->locks->len; i++)
        if (conflict(&g_array_index(lease->locks, Lock, i), wanted))
            return &g_array_index(lease->locks, Lock, i);
    return NULL;
}

// *obstacle is NULL if there is none.
static int need_obstacle(Fs *fs, Call *call, const Lock **obstacle)
{
    LeaseKey key = call->id | LEASE_OF_LOCKS;
    *obstacle = find_own_obstacle(fs, call->id, &call->lock);
    if (*obstacle || !fs_is_shared(fs))
        return 0;
    if (!call->progress.asks)
        call->progress.asks = fs->sharing.asks + 1;
    TRY(need_exclusive(fs, call, key));
    Lease *lease = lease_find(fs, key);
    *obstacle = find_foreign_obstacle(lease, &call->lock);
    if (!*obstacle || lease->won_by >= call->progress.asks)
        return 0;
    lease->is_mine = false;
    return need_exclusive(fs, call, key);
}

void locks_wake(Fs *fs)
{
    calls_wake(fs, &fs->locks.waiting);
}

static void tell_of_release(Fs *fs, FileLocks *file)
{
    FOR_EACH_PEER (peer, file->watchers & fs->sharing.present)
        post_to_peer(fs, peer, ANY_BRICK, (Note){NOTE_LOCKS_FREE, .key = file->id | LEASE_OF_LOCKS},
                     NULL);
    file->watchers = 0;
    locks_wake(fs);
}

// Takes the range out of the owner's locks. Returns whether that leaves some byte more free.
static bool carve(FileLocks *file, const Lock *range)
{
    bool frees = false;
    for (unsigned i = file->held->len; i-- > 0;) {
        Held held = g_array_index(file->held, Held, i);
        if (held.lock.owner != range->owner || !overlap(&held.lock, range))
            continue;
        frees |= held.lock.type > range->type;
        g_array_remove_index_fast(file->held, i);
        Held rest = held;
        rest.lock.last = range->first - 1;
        if (held.lock.first < range->first)
            g_array_append_val(file->held, rest);
        held.lock.first = range->last + 1;
        if (held.lock.last > range->last)
            g_array_append_val(file->held, held);
    }
    return frees;
}

static void add_merged(FileLocks *file, Held added)
{
    Lock *lock = &added.lock;
    for (unsigned i = file->held->len; i-- > 0;) {
        Held held = g_array_index(file->held, Held, i);
        bool adjoins = (held.lock.last < lock->first && held.lock.last + 1 == lock->first) ||
                       (lock->last < held.lock.first && lock->last + 1 == held.lock.first);
        if (!adjoins || held.lock.owner != lock->owner || held.lock.type != lock->type ||
            held.lock.is_flock != lock->is_flock)
            continue;
        lock->first = MIN(lock->first, held.lock.first);
        lock->last = MAX(lock->last, held.lock.last);
        g_array_remove_index_fast(file->held, i);
    }
    g_array_append_val(file->held, added);
}

static void conclude_change(Fs *fs, FileLocks *file, bool frees)
{
    if (frees)
        tell_of_release(fs, file);
    if (file->held->len == 0)
        g_hash_table_remove(fs->locks.by_id, &file->id);
}

static void set_lock(Fs *fs, ObjectId id, Lock lock, Handle handle)
{
    FileLocks *file = locks_of(fs, id);
    if (!file && lock.type == LOCK_NONE)
        return;
    if (!file) {
        file = g_new(FileLocks, 1);
        *file = (FileLocks){.id = id, .held = g_array_new(FALSE, FALSE, sizeof(Held))};
        g_hash_table_insert(fs->locks.by_id, &file->id, file);
    }
    bool frees = carve(file, &lock);
    if (lock.type != LOCK_NONE)
        add_merged(file, (Held){lock, handle});
    conclude_change(fs, file, frees);
}

static const Lock *obstacle_of_owner(const Fs *fs, uint64_t owner)
{
    for (const GList *link = fs->calls.head; link; link = link->next) {
        const Call *call = link->data;
        if (call->type == CALL_LOCK && call->waits && !call->lock.is_flock &&
            call->lock.owner == owner)
            return find_own_obstacle(fs, call->id, &call->lock);
    }
    return NULL;
}

// Only a cycle within this mount is found.
static bool would_deadlock(const Fs *fs, const Call *call)
{
    const Lock *obstacle =
        call->lock.is_flock ? NULL : find_own_obstacle(fs, call->id, &call->lock);
    for (unsigned i = 0; obstacle && i < LONGEST_CYCLE; i++) {
        if (obstacle->owner == call->lock.owner)
            return true;
        obstacle = obstacle_of_owner(fs, obstacle->owner);
    }
    return false;
}

// It keeps its age, and so goes first once the way is free; but no lease.
static int wait_for_release(Fs *fs, Call *call)
{
    if (would_deadlock(fs, call))
        return EDEADLK;
    g_clear_pointer(&call->progress.uses, g_array_unref);
    call->progress.asks = 0;
    if (fs->locks.waiting.length == 0)
        fs->locks.retry_at = fs->config.clock->steady + RETRY_INTERVAL;
    waiter_move(&call->progress.waiter, &fs->locks.waiting);
    return WAIT;
}

int work_lock(Fs *fs, Call *call)
{
    Lock lock = call->lock;
    if (lock.first > lock.last)
        return EINVAL;
    const Lock *obstacle = NULL;
    if (lock.type != LOCK_NONE)
        TRY(need_obstacle(fs, call, &obstacle));
    // flock lets go before it converts, or two that share a file would wait for each other.
    if (obstacle && lock.is_flock) {
        lock.type = LOCK_NONE;
        set_lock(fs, call->id, lock, 0);
    }
    if (obstacle)
        return call->waits ? wait_for_release(fs, call) : EAGAIN;
    const FileLocks *file = locks_of(fs, call->id);
    bool is_whole_unlock = lock.type == LOCK_NONE && lock.first == 0 && lock.last >= INT64_MAX;
    if (file && file->held->len >= MAX_LOCKS_OF_FILE + (lock.type == LOCK_NONE) && !is_whole_unlock)
        return ENOLCK;
    set_lock(fs, call->id, lock, call->handle);
    return 0;
}

int work_test_lock(Fs *fs, Call *call)
{
    const Lock *obstacle;
    TRY(need_obstacle(fs, call, &obstacle));
    call->lock = obstacle ? *obstacle : (Lock){.type = LOCK_NONE};
    return 0;
}

void locks_clear_owner(Fs *fs, ObjectId id, uint64_t owner)
{
    set_lock(fs, id, (Lock){.type = LOCK_NONE, .last = UINT64_MAX, .owner = owner}, 0);
}

void locks_clear_handle(Fs *fs, ObjectId id, Handle handle)
{
    FileLocks *file = locks_of(fs, id);
    if (!file)
        return;
    unsigned before = file->held->len;
    for (unsigned i = before; i-- > 0;)
        if (g_array_index(file->held, Held, i).handle == handle)
            g_array_remove_index_fast(file->held, i);
    conclude_change(fs, file, file->held->len < before);
}

GBytes *locks_list_for(Fs *fs, ObjectId id, unsigned peer)
{
    FileLocks *file = locks_of(fs, id);
    if (!file)
        return NULL;
    file->watchers |= 1U << peer;
    GByteArray *list = g_byte_array_new();
    for (unsigned i = 0; i < file->held->len; i++)
        lock_list_add(list, g_array_index(file->held, Held, i).lock);
    return g_byte_array_free_to_bytes(list);
}

void locks_lose_all(Fs *fs)
{
    GHashTableIter files;
    g_hash_table_iter_init(&files, fs->locks.by_id);
    for (void *id; g_hash_table_iter_next(&files, &id, NULL);) {
        Inode *inode = cache_peek(&fs->cache, *(const ObjectId *)id);
        if (inode)
            spoil_handles(fs, inode);
    }
    g_hash_table_remove_all(fs->locks.by_id);
}

Nanos locks_deadline(const Fs *fs)
{
    return fs->locks.waiting.length > 0 && fs_is_shared(fs) ? fs->locks.retry_at : NEVER;
}
