// Applying committed blocks to the store, checkpointing it, and then freeing the journal.
// A replay is the same thing, with blocks that must first be loaded.
#include "brick/state.h"

#include "base/log.h"

#define BATCH_BYTES (4 * MIB)
#define LOADS_AT_ONCE 16
// After a small batch the next may gather for a while, so that a run of fsyncs is applied in few.
#define SMALL_BATCH_BYTES (256 * KIB)
#define GATHERING_TIME (20 * MILLISECOND)

static BlockNumber apply_limit(Brick *brick)
{
    bool current = brick->synced.id == current_stream(brick)->id;
    BlockNumber limit = MIN(brick->synced.committed, brick->durable);
    BlockNumber stop = mending_stop(brick);
    return current ? MIN(limit, stop) : 0;
}

Position applied_position(Brick *brick)
{
    return brick->adrift ? brick->applying.checkpoint
                         : (Position){current_stream(brick)->id, brick->holding.applied};
}

static void submit(Brick *brick, Job job)
{
    brick->applying.jobs++;
    brick_submit(brick, job);
}

static void load_from(Brick *brick, BlockNumber first, BlockNumber limit)
{
    for (BlockNumber number = first; number <= limit && number < first + LOADS_AT_ONCE; number++)
        if (!holding_find(&brick->holding, number)->block)
            submit(brick, (Job){.type = JOB_LOAD, .position = {brick->synced.id, number}});
}

void on_loaded(Brick *brick, const Job *job)
{
    brick->applying.jobs--;
    if (!job->block) {
        brick_fail(brick, "a block is missing from its journal");
        return;
    }
    holding_keep(&brick->holding, holding_find(&brick->holding, job->position.block), job->block);
}

static void apply_batch(Brick *brick, BlockNumber limit)
{
    BlockNumber first = brick->holding.applied + 1;
    BlockNumber last = 0;
    uint64_t bytes = 0;
    for (BlockNumber number = first; number <= limit && (!last || bytes < BATCH_BYTES); number++) {
        const Held *held = holding_find(&brick->holding, number);
        if (!held->block) {
            load_from(brick, number, limit);
            return;
        }
        bytes += held->block->size;
        if (held->ends_call)
            last = number;
    }
    if (!last) {
        brick_fail(brick, "it was told to commit half a call");
        return;
    }

    GPtrArray *blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    for (BlockNumber number = first; number <= last; number++)
        g_ptr_array_add(blocks, block_ref(holding_find(&brick->holding, number)->block));
    brick->applying.bytes_since_checkpoint += bytes;
    brick->applying.gathers_until =
        now_of(brick) + (bytes < SMALL_BATCH_BYTES ? GATHERING_TIME : 0);
    submit(brick, (Job){.type = JOB_APPLY, .position = {brick->synced.id, last}, .blocks = blocks});
}

static bool has_applied_all(Brick *brick)
{
    return brick->synced.id == current_stream(brick)->id && brick->synced.ended && !brick->adrift &&
           brick->holding.applied == brick->synced.committed;
}

void checkpoint(Brick *brick)
{
    // The start of a stream may have been checkpointed before the ledger had that stream.
    Position position = applied_position(brick);
    if (position_within(position, brick->applying.checkpoint))
        position = brick->applying.checkpoint;
    brick->applying.checkpoint_due = NEVER;
    brick->applying.bytes_since_checkpoint = 0;
    submit(brick, (Job){.type = JOB_CHECKPOINT,
                        .position = position,
                        .kept = brick->kept,
                        .ended = has_applied_all(brick) ? brick->synced.id : 0,
                        .completes_copy = has_all_it_can_get(brick)});
}

static void report(Brick *brick)
{
    brick->applying.reported = brick->holding.applied;
    send_progress(brick);
}

void on_applied(Brick *brick, const Job *job)
{
    Applying *applying = &brick->applying;
    applying->jobs--;
    if (job->error)
        return;
    holding_drop_through(&brick->holding, job->position.block);
    if (brick->phase == BRICK_REPLAYING)
        return;
    applying->checkpoint_due = now_of(brick) + CHECKPOINT_DELAY;
    // A report must show the space that comes free, so it may have to wait for the checkpoint.
    if (!job->has_space_to_free)
        report(brick);
    if (job->wants_checkpoint ||
        applying->bytes_since_checkpoint > job->space.total_bytes / JOURNAL_SHARE_OF_DISK)
        checkpoint(brick);
}

static void begin_serving(Brick *brick)
{
    brick->phase = BRICK_SERVING;
    send_welcome(brick, brick->last_mount);
}

void on_checkpointed(Brick *brick, const Job *job)
{
    brick->applying.jobs--;
    if (job->error)
        return;
    brick->applying.checkpoint = job->position;
    brick->applying.closed = MAX(brick->applying.closed, job->ended);
    if (job->completes_copy && has_index(brick)) {
        log_info("%s is healed", name_of(brick).text);
        brick->ledger.incomplete = false;
        brick->syncing.wanted = true;
    }
    if (brick->phase == BRICK_REPLAYING)
        begin_serving(brick);
    report(brick);
}

// A block stays until every brick in service has it, so that a sealer can copy it from here.
static void trim_if_possible(Brick *brick)
{
    Applying *applying = &brick->applying;
    Position released = {current_stream(brick)->id, brick->released};
    Position spare =
        position_within(released, applying->checkpoint) ? released : applying->checkpoint;
    if (!position_within(spare, applying->trimmed)) {
        applying->trimmed = spare;
        brick_submit(brick, (Job){.type = JOB_TRIM, .position = spare});
    }
}

static bool checkpoint_is_needed(Brick *brick)
{
    // A replay's checkpoint waits for the first sync, which saves the new verifier.
    if (brick->phase == BRICK_REPLAYING)
        return !brick->syncing.running;
    return has_applied_all(brick) && !stream_is_finished(brick);
}

static bool is_gathering(Brick *brick)
{
    return brick->phase == BRICK_SERVING && now_of(brick) < brick->applying.gathers_until &&
           brick->holding.applied >= brick->applying.awaited && !is_following(brick) &&
           stream_is_live(brick, brick->synced.id);
}

Nanos applying_deadline(const Brick *brick)
{
    const Applying *applying = &brick->applying;
    if (!has_index(brick) || applying->jobs > 0)
        return NEVER;
    bool gathers = applying->gathers_until > now_of(brick);
    return MIN(applying->checkpoint_due, gathers ? applying->gathers_until : NEVER);
}

void apply_if_needed(Brick *brick)
{
    if (brick->phase == BRICK_REPLAYING && brick->adrift && !brick->syncing.running)
        begin_serving(brick);
    if (!has_index(brick))
        return;
    if (brick->phase == BRICK_SERVING)
        trim_if_possible(brick);
    if (brick->applying.jobs > 0)
        return;

    BlockNumber limit = apply_limit(brick);
    bool overdue = now_of(brick) >= brick->applying.checkpoint_due || has_all_it_can_get(brick);
    if (brick->holding.applied < limit && !overdue) {
        if (!is_gathering(brick))
            apply_batch(brick, limit);
    } else if (overdue || checkpoint_is_needed(brick)) {
        checkpoint(brick);
    } else if (brick->ender && stream_is_finished(brick)) {
        brick_send(brick, brick->ender,
                   (Message){.type = MESSAGE_FINISHED, .stream = brick->synced.id});
        brick->ender = 0;
    }
}
