// Applying committed blocks to the store, checkpointing it, and then freeing the journal.
// A replay is the same thing, with blocks that must first be loaded.
#include "brick/state.h"

#define BATCH_BYTES (4 * MIB)
#define LOADS_AT_ONCE 16
// Of quiet. Under load it is the store that says when a checkpoint is worth its stall.
#define CHECKPOINT_DELAY (5 * SECOND)

static BlockNumber apply_limit(Brick *brick)
{
    bool current = brick->synced.id == current_stream(brick)->id;
    return current ? MIN(brick->synced.committed, brick->durable) : 0;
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
    submit(brick, (Job){.type = JOB_APPLY, .position = {brick->synced.id, last}, .blocks = blocks});
}

static void checkpoint(Brick *brick)
{
    Position applied = {current_stream(brick)->id, brick->holding.applied};
    brick->applying.checkpoint_due = NEVER;
    brick->applying.bytes_since_checkpoint = 0;
    submit(brick, (Job){.type = JOB_CHECKPOINT, .position = applied});
}

static void report(Brick *brick)
{
    brick->applying.reported = brick->holding.applied;
    send_progress(brick, NULL);
}

void on_applied(Brick *brick, const Job *job)
{
    Applying *applying = &brick->applying;
    applying->jobs--;
    brick->space = job->space;
    holding_drop_through(&brick->holding, job->position.block);
    if (brick->phase == BRICK_REPLAYING)
        return;
    applying->checkpoint_due = brick->config.clock->steady + CHECKPOINT_DELAY;
    // A report must show the space that comes free, so it may have to wait for the checkpoint.
    if (!job->has_space_to_free)
        report(brick);
    if (job->wants_checkpoint ||
        applying->bytes_since_checkpoint > job->space.total_bytes / JOURNAL_SHARE_OF_DISK)
        checkpoint(brick);
}

void on_checkpointed(Brick *brick, const Job *job)
{
    brick->applying.jobs--;
    brick->applying.checkpoint = job->position;
    brick->space = job->space;
    if (brick->phase == BRICK_REPLAYING) {
        brick->phase = BRICK_SERVING;
        send_welcome(brick);
    }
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
        brick_submit(brick, (Job){.type = JOB_TRIM, .position = spare, .kept = brick->kept});
    }
}

static bool checkpoint_is_needed(Brick *brick)
{
    // A replay's checkpoint waits for the first sync, which saves the new verifier.
    if (brick->phase == BRICK_REPLAYING)
        return !brick->syncing.running;
    bool at_end = brick->synced.id == current_stream(brick)->id && brick->synced.ended &&
                  brick->holding.applied == brick->synced.committed;
    return at_end && !stream_is_finished(brick);
}

void apply_if_needed(Brick *brick)
{
    if (brick->phase == BRICK_SERVING)
        trim_if_possible(brick);
    if (brick->applying.jobs > 0)
        return;

    BlockNumber limit = apply_limit(brick);
    bool overdue = brick->config.clock->steady >= brick->applying.checkpoint_due;
    if (brick->holding.applied < limit && !overdue) {
        apply_batch(brick, limit);
    } else if (overdue || checkpoint_is_needed(brick)) {
        checkpoint(brick);
    } else if (brick->ender && stream_is_finished(brick)) {
        brick_send(brick, brick->ender,
                   (Message){.type = MESSAGE_FINISHED, .stream = brick->synced.id});
        brick->ender = 0;
    }
}
