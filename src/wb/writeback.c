// A block leaves when it is full, when someone waits for it, or after FLUSH_DELAY.
// A commit is asked for when someone waits for one, when COMMIT_BYTES or half a buffer has
// gathered, when the stream has been idle for IDLE_DELAY, and at the latest after the commit
// interval. Bricks apply a commit along with the next one, which saves a run of fsyncs a second
// disk sync each; when no next one is in sight they are told to apply at once.
#include "wb/writeback.h"

#include "wb/feed.h"

#include "wb/window.h"

#define FLUSH_DELAY MILLISECOND
// While a commit this young is under way, those who want the next gather, and share one block.
#define GATHERING_TIME MILLISECOND
#define SHED_INTERVAL (10 * MILLISECOND)
#define IDLE_DELAY (50 * MILLISECOND)
// Bricks apply only what is committed, so small commits let them work beside the writer.
#define COMMIT_BYTES (8 * MIB)
// An fsync waits for all earlier writes. So for a while after one has had a writer beside it, large
// writes are held once this much is uncommitted.
#define LEASH_BYTES (4 * MIB)
#define LEASH_TIME (2 * SECOND)
#define LARGE_WRITE_BYTES (64 * KIB)
// What a call costs in memory beside its records, and at most what a small call's records take.
#define CALL_OVERHEAD_BYTES 256
#define SMALL_CALL_BYTES 1536

struct Writeback {
    WbConfig config;
    Replica *replica;
    const Clock *clock;
    Packer packer;
    Feed feed;
    Window window;
    CommitBuffer buffer;
    uint64_t buffer_limit;
    Nanos shed_at;
    bool is_full; // it has turned a call away, or been hurried, since the last advance
    GQueue waiters[STAGE_COUNT];
    GQueue ready;

    Positions seen;
    uint64_t bytes_since_commit;
    BlockNumber commit_through; // as last asked for
    Nanos commit_asked_at;
    bool gathers;
    Nanos leashed_until;
    BlockNumber drain_through;
    Nanos flush_due;
    Nanos idle_due;
    Nanos commit_due;
    Nanos apply_due;
};

static void send_block(Writeback *wb, Block *block, bool stable)
{
    wb->flush_due = NEVER;
    commit_buffer_keep(&wb->buffer, block);
    feed_add(&wb->feed, block, stable);
}

static void on_block_filled(void *context, Block *block)
{
    send_block(context, block, false);
}

Writeback *wb_new(const WbConfig *config, Replica *replica, const Clock *clock, Nanos timeout)
{
    Writeback *wb = g_new(Writeback, 1);
    *wb = (Writeback){
        .config = *config,
        .replica = replica,
        .clock = clock,
        .packer = {.block_bytes = config->block_bytes,
                   .stream = replica_terms(replica).id,
                   .filled = on_block_filled,
                   .context = wb},
        .window.limit_bytes = config->window_bytes,
        .buffer_limit = config->commit_buffer_bytes,
        .flush_due = NEVER,
        .idle_due = NEVER,
        .commit_due = NEVER,
        .apply_due = NEVER,
    };
    feed_init(&wb->feed, replica, clock, timeout);
    return wb;
}

void wb_free(Writeback *wb)
{
    block_unref(wb->packer.open);
    feed_clear(&wb->feed);
    window_clear(&wb->window);
    commit_buffer_clear(&wb->buffer);
    g_free(wb);
}

static void flush(Writeback *wb)
{
    if (wb->packer.open)
        send_block(wb, packer_take(&wb->packer), false);
}

static void commit(Writeback *wb)
{
    if (wb->packer.open)
        send_block(wb, packer_take(&wb->packer), true);
    else
        feed_commit(&wb->feed);
    wb->commit_through = wb_last_block(wb);
    wb->commit_asked_at = wb->clock->steady;
    wb->gathers = false;
    wb->bytes_since_commit = 0;
    wb->idle_due = wb->commit_due = NEVER;
}

static void commit_soon(Writeback *wb)
{
    Nanos due = wb->commit_asked_at + GATHERING_TIME;
    wb->gathers = wb->commit_through > wb->feed.positions.committed && wb->clock->steady < due;
    if (wb->gathers)
        wb->commit_due = MIN(wb->commit_due, due);
    else
        commit(wb);
}

static void apply(Writeback *wb)
{
    replica_apply(wb->replica);
    wb->apply_due = NEVER;
}

void wb_drain(Writeback *wb)
{
    wb->drain_through = wb_last_block(wb);
    commit(wb);
    apply(wb);
}

static bool is_at_end_of_leash(const Writeback *wb, size_t data_bytes)
{
    return data_bytes >= LARGE_WRITE_BYTES && wb->clock->steady < wb->leashed_until &&
           commit_buffer_bytes_after(&wb->buffer, wb->feed.positions.committed) >= LEASH_BYTES;
}

bool wb_make_room(Writeback *wb, size_t data_bytes)
{
    if (replica_is_pausing(wb->replica) || wb->feed.has_lost_blocks)
        return false;
    if (is_at_end_of_leash(wb, data_bytes))
        return false;
    uint64_t buffered = wb->buffer.total.memory_bytes;
    if (buffered == 0 || buffered + data_bytes + SMALL_CALL_BYTES <= wb->buffer_limit)
        return true;
    wb->is_full = true;
    // While earlier commits are still freeing room, another would only add a disk sync.
    if (wb->drain_through <= wb->seen.released)
        wb_drain(wb);
    return false;
}

void wb_cap_buffer(Writeback *wb, uint64_t bytes)
{
    wb->buffer_limit = MIN(wb->config.commit_buffer_bytes, bytes);
}

// Written bytes count as themselves, so that a write as large as the window fits in it.
static uint64_t window_charge(const CallRecords *call, size_t size)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->records[i].type == RECORD_WRITE)
            return call->records[i].data.size;
    return size;
}

BlockNumber wb_submit(Writeback *wb, const Submission *submission)
{
    Nanos now = wb->clock->steady;
    size_t size = call_records_size(&submission->call);
    bool takes_more = packer_add(&wb->packer, &submission->call, size);
    BlockNumber block = wb_last_block(wb);
    commit_buffer_charge(&wb->buffer, (Cost){size + CALL_OVERHEAD_BYTES, submission->disk_bytes,
                                             submission->inodes});
    wb->bytes_since_commit += size + CALL_OVERHEAD_BYTES;
    wb->flush_due = MIN(wb->flush_due, now + FLUSH_DELAY);
    wb->commit_due = MIN(wb->commit_due, now + wb->config.commit_interval);
    wb->idle_due = now + IDLE_DELAY;

    Waiter *waiter = submission->waiter;
    uint64_t charge = window_charge(&submission->call, size);
    bool held = false;
    if (waiter && (submission->stable || charge > wb->config.commit_buffer_bytes))
        wb_wait(wb, waiter, block, STAGE_COMMITTED);
    else if (waiter)
        held = !window_add(&wb->window, block, charge, waiter);

    uint64_t commit_bytes = now < wb->leashed_until ? LEASH_BYTES / 2 : COMMIT_BYTES;
    if (wb->bytes_since_commit >= MIN(wb->buffer_limit / 2, commit_bytes))
        commit(wb);
    else if (held || !takes_more || !wb->config.flush_behind)
        flush(wb);
    return block;
}

BlockNumber wb_last_block(const Writeback *wb)
{
    return wb->packer.last;
}

static BlockNumber position_of(Positions positions, Stage stage)
{
    if (stage == STAGE_CONFIRMED)
        return positions.confirmed;
    return stage == STAGE_COMMITTED ? positions.committed : positions.released;
}

bool wb_wait(Writeback *wb, Waiter *waiter, BlockNumber block, Stage stage)
{
    if (block <= position_of(wb->feed.positions, stage))
        return false;
    waiter->block = block;
    waiter_move(waiter, &wb->waiters[stage]);
    if (stage == STAGE_RELEASED)
        wb_drain(wb);
    else if (stage == STAGE_COMMITTED)
        commit_soon(wb);
    else if (block == wb_last_block(wb))
        flush(wb);
    return true;
}

static void follow_positions(Writeback *wb)
{
    Positions positions = wb->feed.positions;
    if (positions.committed > wb->seen.committed) {
        // The sync that lets bricks apply commits yet more, which must not set off another.
        bool can_wait =
            wb->seen.committed >= wb->commit_through || wb->waiters[STAGE_COMMITTED].length > 0;
        const Waiter *syncer = g_queue_peek_head(&wb->waiters[STAGE_COMMITTED]);
        if (syncer && syncer->block <= positions.committed && syncer->block < wb_last_block(wb))
            wb->leashed_until = wb->clock->steady + LEASH_TIME;
        bool is_drained = wb->drain_through <= positions.released;
        wb->apply_due = wb->clock->steady + (can_wait && is_drained ? IDLE_DELAY : 0);
    }
    if (positions.confirmed > wb->seen.confirmed)
        window_confirm(&wb->window, positions.confirmed, &wb->ready);
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        for (Waiter *waiter; (waiter = g_queue_peek_head(&wb->waiters[stage])) &&
                             waiter->block <= position_of(positions, stage);)
            waiter_move(waiter, &wb->ready);
    wb->seen = positions;
}

void wb_advance(Writeback *wb, BlockNumber unread)
{
    bool pressed = wb->is_full || wb->feed.first_held_back ||
                   wb->buffer.total.memory_bytes > wb->buffer_limit / 4 * 3;
    if (pressed && wb->clock->steady - wb->shed_at >= SHED_INTERVAL) {
        wb->shed_at = wb->clock->steady;
        replica_shed_laggards(wb->replica);
    }
    wb->is_full = false;
    feed_advance(&wb->feed);
    follow_positions(wb);
    commit_buffer_release(&wb->buffer, unread);
    Nanos now = wb->clock->steady;
    if (now >= MIN(wb->idle_due, wb->commit_due) ||
        (wb->gathers && wb->commit_through <= wb->seen.committed))
        commit(wb);
    if (now >= wb->flush_due)
        flush(wb);
    if (now >= wb->apply_due)
        apply(wb);
    if (replica_is_pausing(wb->replica)) {
        wb_drain(wb);
        if (feed_has_sent_all(&wb->feed))
            replica_switch_if_ready(wb->replica);
    }
}

void wb_follow(Writeback *wb)
{
    feed_advance(&wb->feed);
}

void wb_hurry(Writeback *wb, BlockNumber block)
{
    if (block <= wb->feed.positions.released)
        return;
    wb->is_full = true;
    if (wb->drain_through < block)
        wb_drain(wb);
}

Positions wb_positions(const Writeback *wb)
{
    return wb->feed.positions;
}

bool wb_is_stalled(const Writeback *wb)
{
    return feed_is_stalled(&wb->feed);
}

bool wb_all_is_on_disk(const Writeback *wb)
{
    return MAX(wb->feed.positions.committed, wb->feed.sealed) == wb_last_block(wb);
}

bool wb_has_lost_blocks(const Writeback *wb)
{
    return wb->feed.has_lost_blocks;
}

void wb_start_anew(Writeback *wb)
{
    flush(wb);
    feed_start_anew(&wb->feed);
}

Waiter *wb_next_ready(Writeback *wb)
{
    Waiter *waiter = g_queue_peek_head(&wb->ready);
    if (waiter)
        waiter_move(waiter, NULL);
    return waiter;
}

Nanos wb_deadline(const Writeback *wb)
{
    Nanos commit_due = MIN(wb->idle_due, wb->commit_due);
    Nanos other_due = MIN(wb->flush_due, wb->apply_due);
    return MIN(commit_due, other_due);
}

uint64_t wb_pending_bytes(const Writeback *wb)
{
    return wb->window.pending_bytes;
}

Cost wb_buffered(const Writeback *wb)
{
    return wb->buffer.total;
}
