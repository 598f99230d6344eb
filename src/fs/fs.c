// The mount's life, from opening its stream to ending it, and the events that drive it.
#include "fs/state.h"

#include <inttypes.h>

static void fail_with(Fs *fs, char *reason)
{
    fs->state = FS_FAILED;
    fs->failure = reason;
}

static void on_started(Call *call)
{
    Fs *fs = CONTAINER_OF(call, Fs, startup);
    if (fs->state != FS_OPENING)
        return;
    if (call->error)
        fail_with(fs, g_strdup("no brick can read the volume's root"));
    else
        fs->state = FS_SERVING;
}

static void advance_opening(Fs *fs)
{
    if (replica_state(fs->replica) == REPLICA_FAILED) {
        fail_with(fs, g_strdup(replica_failure(fs->replica)));
    } else if (replica_state(fs->replica) == REPLICA_OPEN && !fs->wb) {
        fs->wb = wb_new(&fs->config.wb, fs->replica, fs->config.clock, fs->config.replica.timeout);
        cap_buffer_to_disks(fs);
        begin_ids(fs);
        sharing_review(fs);
        fs->startup = (Call){.type = CALL_GETATTR, .id = ROOT_ID, .done = on_started};
        calls_start(fs, &fs->startup, work_startup);
    }
}

static bool takes_calls(const Fs *fs)
{
    ReplicaState state = replica_state(fs->replica);
    return fs->wb && (state == REPLICA_OPEN || state == REPLICA_OPENING);
}

// Data that bricks may yet take is never given up, however long they need.
static Nanos closing_deadline(const Fs *fs)
{
    if (fs->config.replica.timeout == 0 || !takes_calls(fs) ||
        (!wb_all_is_on_disk(fs->wb) && replica_can_commit(fs->replica)))
        return NEVER;
    Nanos moved_at = wb_positions(fs->wb).moved_at;
    return MAX(fs->closing_since, moved_at) + fs->config.replica.timeout;
}

// A stream that is left open here is sealed by the next mount.
static void advance_closing(Fs *fs)
{
    Positions positions = wb_positions(fs->wb);
    BlockNumber last = wb_last_block(fs->wb);
    if (replica_state(fs->replica) == REPLICA_OPEN) {
        wb_drain(fs->wb);
        if (positions.released == last && fs->doomed.length == 0)
            replica_end(fs->replica);
    }

    bool gives_up = fs->config.clock->steady >= closing_deadline(fs);
    bool is_done =
        replica_state(fs->replica) == REPLICA_ENDED || (gives_up && wb_all_is_on_disk(fs->wb));
    if (is_done && fs->sharing.objects_lost > fs->lost_before_closing)
        fail_with(
            fs, g_strdup("the other mounts have dropped this one, and its last changes are lost"));
    else if (is_done)
        fs->state = FS_CLOSED;
    else if (gives_up)
        fail_with(fs, g_strdup_printf("too few bricks are in service: the last %" PRIu64
                                      " blocks of changes are not committed",
                                      last - positions.committed));
}

static bool is_running(const Fs *fs)
{
    return fs->state != FS_CLOSED && fs->state != FS_FAILED;
}

static void catch_up(Fs *fs)
{
    StreamId before = fs->sharing.stream;
    wb_follow(fs->wb);
    sharing_review(fs);
    if (fs->sharing.stream != before)
        cap_buffer_to_disks(fs);
}

static void advance_calls(Fs *fs)
{
    catch_up(fs);
    do {
        calls_advance(fs);
        recalls_advance(fs);
        leases_advance(fs);
        orphans_advance(fs);
        destroy_doomed(fs);
    } while (fs->runnable.length > 0);
}

// Follows every event. Callers' `done` functions run only inside this or calls_start.
static void advance(Fs *fs)
{
    fs->advancing = true;
    if (fs->state == FS_OPENING)
        advance_opening(fs);
    if (is_running(fs) && takes_calls(fs)) {
        advance_calls(fs);
        if (fs->state == FS_SERVING && !fs->sharing.strangers)
            scout_advance(fs);
        // A waiting call keeps what it has gathered so far, within reason.
        cache_trim(&fs->cache, fs->config.cache_items * (fs->calls.length > 0 ? 2 : 1));
    }
    if (fs->state == FS_CLOSING)
        advance_closing(fs);
    fs->advancing = false;
}

Fs *fs_new(const FsConfig *config)
{
    Fs *fs = g_new0(Fs, 1);
    fs->config = *config;
    cache_init(&fs->cache, config->cache_items);
    sharing_init(&fs->sharing);
    locks_init(&fs->locks);
    orphans_init(&fs->orphans);
    fs->replica =
        replica_new(&(ReplicaSetup){config->replica, config->members, config->token, config->clock,
                                    config->links, config->members_changed, config->context});
    advance(fs);
    return fs;
}

static void abandon_all(Fs *fs)
{
    fs->advancing = true;
    while (fs->calls.head)
        calls_abandon(fs, fs->calls.head->data, EIO);
    prefetch_cancel_all(fs);
}

void fs_free(Fs *fs)
{
    fs->state = FS_CLOSED;
    abandon_all(fs);
    g_queue_clear(&fs->doomed);
    orphans_clear(&fs->orphans);
    locks_clear(&fs->locks);
    sharing_clear(&fs->sharing);
    cache_clear(&fs->cache);
    g_clear_pointer(&fs->wb, wb_free);
    replica_free(fs->replica);
    g_free(fs->failure);
    g_free(fs);
}

FsState fs_state(const Fs *fs)
{
    return fs->state;
}

const char *fs_failure(const Fs *fs)
{
    return fs->failure;
}

void fs_close(Fs *fs)
{
    if (!is_running(fs) || fs->state == FS_CLOSING)
        return;
    fs->state = fs->wb ? FS_CLOSING : FS_CLOSED;
    fs->closing_since = fs->config.clock->steady;
    fs->lost_before_closing = fs->sharing.objects_lost;
    replica_cancel_change(fs->replica);
    abandon_all(fs);
    locks_lose_all(fs);
    drop_all_references(fs);
    // No program can use what the kernel has cached any more.
    fs->kernel = (KernelCaches){0};
    g_hash_table_remove_all(fs->sharing.dropping);
    advance(fs);
}

void fs_receive(Fs *fs, BrickNumber from, const Message *message)
{
    if (!is_running(fs))
        return;
    replica_receive(fs->replica, from, message);
    if (fs->wb && replica_accepts_note(fs->replica, message))
        sharing_receive(fs, from, message);
    advance(fs);
}

void fs_links_changed(Fs *fs)
{
    if (!is_running(fs))
        return;
    replica_links_changed(fs->replica);
    advance(fs);
}

void fs_tick(Fs *fs)
{
    if (!is_running(fs))
        return;
    replica_tick(fs->replica);
    advance(fs);
}

Nanos fs_deadline(const Fs *fs)
{
    if (!is_running(fs))
        return NEVER;
    Nanos deadline = replica_deadline(fs->replica);
    if (!takes_calls(fs))
        return deadline;
    const Nanos others[] = {wb_deadline(fs->wb), sharing_deadline(fs), locks_deadline(fs),
                            orphans_deadline(fs),
                            fs->state == FS_CLOSING ? closing_deadline(fs) : calls_deadline(fs)};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        deadline = MIN(deadline, others[i]);
    return deadline;
}

void fs_submit(Fs *fs, Call *call)
{
    if (fs->state != FS_SERVING) {
        call->error = EIO;
        call->done(call);
        return;
    }
    fs->advancing = true;
    sharing_review(fs);
    calls_start(fs, call, NULL);
    advance(fs);
}

void fs_abandon(Fs *fs, Call *call, int error)
{
    fs->advancing = true;
    calls_abandon(fs, call, error);
    advance(fs);
}

void fs_forget(Fs *fs, ObjectId id, uint64_t references)
{
    Inode *inode = fs->state == FS_SERVING ? cache_find(&fs->cache, id) : NULL;
    if (!inode)
        return;
    drop_references(fs, inode, references);
    if (!fs->advancing)
        advance(fs);
}

static void advance_unless_inside(Fs *fs)
{
    if (!fs->advancing && is_running(fs))
        advance(fs);
}

void fs_release(Fs *fs, ObjectId id, Handle handle)
{
    Inode *inode = fs->state == FS_SERVING ? cache_find(&fs->cache, id) : NULL;
    if (inode)
        close_handle(fs, inode);
    if (!fs_has_locks(fs, id))
        return;
    locks_clear_handle(fs, id, handle);
    advance_unless_inside(fs);
}

void fs_clear_locks(Fs *fs, ObjectId id, uint64_t owner)
{
    locks_clear_owner(fs, id, owner);
    advance_unless_inside(fs);
}

void fs_set_kernel(Fs *fs, KernelCaches kernel)
{
    fs->kernel = kernel;
    if (!kernel.drop)
        g_hash_table_remove_all(fs->sharing.dropping);
}

void fs_kernel_has_dropped(Fs *fs, ObjectId id)
{
    g_hash_table_remove(fs->sharing.dropping, &id);
    advance_unless_inside(fs);
}

bool fs_change_members(Fs *fs, const MemberChange *change, GError **error)
{
    if (fs->state != FS_SERVING || replica_state(fs->replica) != REPLICA_OPEN)
        return fail(error, EBUSY,
                    "the mount is waiting for bricks, or ending; see `mwfsctl status`");
    if (!replica_change_members(fs->replica, change, error))
        return false;
    advance(fs);
    return true;
}

void fs_cancel_change(Fs *fs)
{
    if (fs->state != FS_SERVING)
        return;
    replica_cancel_change(fs->replica);
    advance(fs);
}

void fs_distrust_index(Fs *fs, BrickNumber brick)
{
    replica_distrust_index(fs->replica, brick);
}

FsStatus fs_status(const Fs *fs)
{
    return (FsStatus){
        .pending_bytes = fs->wb ? wb_pending_bytes(fs->wb) : 0,
        .buffered_bytes = fs->wb ? wb_buffered(fs->wb).memory_bytes : 0,
        .waiting_calls = fs->calls.length,
        .replica = replica_status(fs->replica),
    };
}
