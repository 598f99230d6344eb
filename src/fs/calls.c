// A call's life: it is run, waits for one thing at a time (a fetch, room in the commit buffer, or
// write-behind), and is done exactly once.
#include "fs/state.h"

#include <string.h>

static int work_wait(Fs *fs, Call *call)
{
    Inode *inode = cache_find(&fs->cache, call->id);
    if (call->progress.awaited)
        return 0;
    // A mount grants an object only once its changes to it are committed.
    if (call->type == CALL_FSYNC && fs_is_shared(fs)) {
        TRY(need_standing(fs, call));
        TRY(need_shared(fs, call, call->id));
        g_clear_pointer(&call->progress.uses, g_array_unref);
    }
    call->progress.awaited = true;
    call->tells_of_loss = take_owed_error(fs, call);
    if (call->tells_of_loss)
        return EIO;
    BlockNumber block = wb_last_block(fs->wb);
    Stage stage = call->type == CALL_SYNC ? STAGE_RELEASED : STAGE_COMMITTED;
    if (call->type == CALL_FLUSH) {
        if (!inode)
            return ESTALE;
        block = inode->item.changed;
        stage = STAGE_CONFIRMED;
    }
    return wb_wait(fs->wb, &call->progress.waiter, block, stage) ? WAIT : 0;
}

static const struct {
    Work *work;
    bool changes;
} kinds[] = {
    [CALL_LOOKUP] = {work_lookup, false},
    [CALL_MAKE] = {work_make, true},
    [CALL_LINK] = {work_link, true},
    [CALL_UNLINK] = {work_remove, true},
    [CALL_RMDIR] = {work_remove, true},
    [CALL_RENAME] = {work_rename, true},
    [CALL_LIST] = {work_list, false},
    [CALL_READLINK] = {work_readlink, false},
    [CALL_GETATTR] = {work_getattr, false},
    [CALL_SETATTR] = {work_setattr, true},
    [CALL_READ] = {work_read, false},
    [CALL_WRITE] = {work_write, true},
    [CALL_FALLOCATE] = {work_fallocate, true},
    [CALL_SEEK] = {work_seek, false},
    [CALL_GETXATTR] = {work_getxattr, false},
    [CALL_LISTXATTR] = {work_listxattr, false},
    [CALL_SETXATTR] = {work_setxattr, true},
    [CALL_REMOVEXATTR] = {work_removexattr, true},
    [CALL_FLUSH] = {work_wait, false},
    [CALL_FSYNC] = {work_wait, false},
    [CALL_SYNC] = {work_wait, false},
    [CALL_SCRUB] = {work_scrub, false},
    [CALL_OPEN] = {work_getattr, false},
    [CALL_LOCK] = {work_lock, false},
    [CALL_TEST_LOCK] = {work_test_lock, false},
};

// Attributes are taken as the call ends: older ones could make a size go down in the kernel.
static void finish(Fs *fs, Call *call, int error)
{
    CallProgress progress = call->progress;
    GArray *entries = call->entries;
    g_queue_unlink(&fs->calls, &call->progress.link);
    Inode *inode = cache_find(&fs->cache, progress.referenced ? progress.referenced : call->id);
    if (inode) {
        call->attributes = inode->attributes;
        call->is_outdated = inode->is_outdated || fs->sharing.has_lapsed;
    }
    if (inode && !error && (call->type == CALL_OPEN || call->opens)) {
        inode->opens++;
        call->handle = ++fs->last_handle;
    }
    if (inode && error && progress.referenced)
        drop_references(fs, inode, 1);

    call->error = error;
    call->done(call);
    g_clear_pointer(&entries, g_array_unref);
    g_clear_pointer(&progress.uses, g_array_unref);
    g_bytes_unref(progress.fetched);
    g_bytes_unref(progress.owned_output);
    g_free(progress.owned_arguments);
}

static const void *move_argument(uint8_t **room, const void *argument, size_t size)
{
    if (size == 0)
        return argument;
    const void *copy = memcpy(*room, argument, size);
    *room += size;
    return copy;
}

// The arguments were only borrowed. A write that is in the stream needs its data no more.
static void own_arguments(Call *call)
{
    if (call->progress.owned_arguments)
        return;
    size_t name_size = call->name ? strlen(call->name) + 1 : 0;
    size_t other_size = call->other_name ? strlen(call->other_name) + 1 : 0;
    size_t data_size = call->changed ? 0 : call->data.size;
    uint8_t *room = call->progress.owned_arguments =
        g_malloc(name_size + other_size + data_size + 1);
    call->name = move_argument(&room, call->name, name_size);
    call->other_name = move_argument(&room, call->other_name, other_size);
    call->data.data = data_size ? move_argument(&room, call->data.data, data_size) : NULL;
}

// Letting go of a lock, and waiting for the bricks, show nothing of the volume.
static bool shows_volume(const Call *call)
{
    return call->type < CALL_FLUSH && !(call->type == CALL_LOCK && call->lock.type == LOCK_NONE);
}

static int check_and_work(Fs *fs, Call *call)
{
    if (shows_volume(call))
        TRY(need_standing(fs, call));
    if (handle_is_spoiled(fs, call->id, call->handle)) {
        take_owed_error(fs, call);
        return EIO;
    }
    if (kinds[call->type].changes) {
        TRY(need_exclusive(fs, call, call->id));
        if (call->other)
            TRY(need_exclusive(fs, call, call->other));
    }
    return call->progress.work(fs, call);
}

static void work_on(Fs *fs, Call *call)
{
    int result = check_and_work(fs, call);
    if (result == WAIT || call->progress.waiter.queue)
        own_arguments(call);
    else
        finish(fs, call, result);
}

static void run(Fs *fs, Call *call)
{
    bool changes = kinds[call->type].changes;
    if (call->error || call->changed) {
        finish(fs, call, call->error);
    } else if (changes && wb_is_stalled(fs->wb)) {
        finish(fs, call, EIO);
    } else if (changes && (fs->held_back.length > 0 || !wb_make_room(fs->wb, call->data.size))) {
        own_arguments(call);
        g_queue_push_tail(&fs->held_back, call);
    } else {
        work_on(fs, call);
    }
}

void calls_start(Fs *fs, Call *call, Work *work)
{
    call->progress = (CallProgress){
        .link.data = call,
        .work = work ? work : kinds[call->type].work,
        .started = fs->config.clock->steady,
    };
    g_queue_push_tail_link(&fs->calls, &call->progress.link);
    run(fs, call);
}

static void end_wait(Fs *fs, Call *call)
{
    fetch_cancel(fs, call);
    waiter_move(&call->progress.waiter, NULL);
    g_queue_remove(&fs->runnable, call);
    g_queue_remove(&fs->held_back, call);
}

void calls_abandon(Fs *fs, Call *call, int error)
{
    end_wait(fs, call);
    finish(fs, call, error);
}

void calls_restart(Fs *fs, Call *call)
{
    end_wait(fs, call);
    g_clear_pointer(&call->progress.fetched, g_bytes_unref);
    call->progress.has_root = false;
    g_queue_push_tail(&fs->runnable, call);
}

void calls_wake(Fs *fs, GQueue *waiters)
{
    for (Waiter *waiter; (waiter = g_queue_peek_head(waiters));) {
        waiter_move(waiter, NULL);
        g_queue_push_tail(&fs->runnable, call_of_waiter(waiter));
    }
}

bool fs_call_is_repeatable(const Call *call)
{
    if (!call->changed)
        return true;
    return call->type == CALL_SETATTR || call->type == CALL_FALLOCATE ||
           (call->type == CALL_WRITE && !(call->flags & WRITE_APPENDS));
}

// One that waits for a lock may do so for ever.
static Call *oldest_with_time_out(const Fs *fs)
{
    for (const GList *link = fs->calls.head; link; link = link->next)
        if (!((const Call *)link->data)->waits)
            return link->data;
    return NULL;
}

// The time-out counts only time in which nothing moved.
Nanos calls_deadline(const Fs *fs)
{
    const Call *oldest = oldest_with_time_out(fs);
    if (!oldest || fs->config.replica.timeout == 0)
        return NEVER;
    Positions positions = wb_positions(fs->wb);
    bool reads = oldest->progress.fetch || oldest->progress.has_awaited_prefetch;
    Nanos moved_at = MAX(positions.moved_at, reads ? positions.answered_at : 0);
    return MAX(oldest->progress.started, moved_at) + fs->config.replica.timeout;
}

static void run_runnable(Fs *fs)
{
    for (Call *call; (call = g_queue_pop_head(&fs->runnable));)
        run(fs, call);
}

void calls_advance(Fs *fs)
{
    if (fs->config.clock->steady >= locks_deadline(fs))
        locks_wake(fs);
    run_runnable(fs);
    BlockNumber settled = replica_oldest_mark(fs->replica);
    cache_settle(&fs->cache, settled);
    wb_advance(fs->wb, settled);
    for (Waiter *waiter; (waiter = wb_next_ready(fs->wb));)
        run(fs, call_of_waiter(waiter));
    while (fs->config.clock->steady >= calls_deadline(fs))
        calls_abandon(fs, oldest_with_time_out(fs), EIO);
    destroy_doomed(fs);
    for (Call *call;
         (call = g_queue_peek_head(&fs->held_back)) && wb_make_room(fs->wb, call->data.size);)
        work_on(fs, g_queue_pop_head(&fs->held_back));
    destroy_doomed(fs);
}
