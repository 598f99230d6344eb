// Catching up from another brick's journal, stream by stream. The brick asks only for blocks that
// it knows to be committed, so no fence need keep them out. If they are gone, or too many, it
// copies instead.
#include "brick/state.h"

#define PULLS_AT_ONCE 16
#define BLOCKS_PER_SYNC 64
// Keeps the journal from growing when pulling is faster than applying.
#define MAX_UNAPPLIED_BLOCKS 1024
#define PULL_PATIENCE SECOND
#define RETRY_PAUSE (50 * MILLISECOND)
// A brick that has gained within this time is following the writer, and has no old gap.
#define FOLLOWING_TIME (2 * SECOND)

void restart_pulls(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    *pulling = (Pulling){.due = NEVER, .resume_at = LONG_AGO, .gained_at = pulling->gained_at};
}

static void give_up_on_source(Brick *brick)
{
    note_outcome(brick, brick->pulling.source, false);
    restart_pulls(brick);
    brick->pulling.resume_at = now_of(brick) + RETRY_PAUSE;
}

static bool may_be_far_behind(Brick *brick)
{
    const Holding *holding = &brick->holding;
    uint64_t lacked = current_stream(brick)->committed - holding->applied;
    return now_of(brick) - brick->pulling.gained_at >= FOLLOWING_TIME &&
           (current_stream(brick)->ended || g_hash_table_size(holding->blocks) <= lacked / 2);
}

static void pull(Brick *brick, BlockNumber number)
{
    Pulling *pulling = &brick->pulling;
    Message request = {.type = MESSAGE_PULL,
                       .stream = current_stream(brick)->id,
                       .pull = {number, may_be_far_behind(brick)}};
    Nanos due = ask_fellow(brick, pulling->source, request, PULL_PATIENCE);
    pulling->due = MIN(pulling->due, due);
}

static bool choose_source(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    Position own = {current_stream(brick)->id, brick->holding.gapless};
    BrickSet present = present_fellows(brick);
    if (pulling->source && (present & brick_bit(pulling->source)))
        return true;
    BrickSet ahead = 0;
    FOR_EACH_BRICK (fellow, present) {
        const Standing *standing = standing_of(brick, fellow);
        if (!position_within((Position){standing->stream, standing->held}, own))
            ahead |= brick_bit(fellow);
    }
    restart_pulls(brick);
    pulling->source = best_fellow(brick, ahead);
    return pulling->source != 0;
}

static void pull_through(Brick *brick, BlockNumber limit)
{
    const Holding *holding = &brick->holding;
    BlockNumber *requested = &brick->pulling.requested;
    BlockNumber reach = MIN(holding->gapless + PULLS_AT_ONCE,
                            MAX(holding->applied + MAX_UNAPPLIED_BLOCKS, holding->whole + 1));
    // A call may span more blocks than that, and none of it can be applied before its end.
    if (holding->applied == holding->whole)
        reach = holding->gapless + PULLS_AT_ONCE;
    for (*requested = MAX(*requested, holding->gapless); *requested < MIN(limit, reach);)
        if (!holding_find(holding, ++*requested))
            pull(brick, *requested);
}

static void sync_what_is_committed(Brick *brick)
{
    const Holding *holding = &brick->holding;
    BlockNumber committed = current_stream(brick)->committed;
    if (brick->durable < committed &&
        (holding->whole >= committed || holding->gapless >= brick->durable + BLOCKS_PER_SYNC ||
         brick->pulling.due == NEVER))
        want_durable_now(brick);
    // The blocks may all be on disk already, and only the position missing that lets them apply.
    if (brick->synced.committed < MIN(committed, brick->durable) && !brick->syncing.running)
        brick->syncing.wanted = true;
}

static bool has_been_left_behind(Brick *brick, BrickNumber fellow)
{
    return standing_of(brick, fellow)->stream > current_stream(brick)->id;
}

static void ask_for_end(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    BrickSet later = 0;
    FOR_EACH_BRICK (fellow, present_fellows(brick))
        later |= has_been_left_behind(brick, fellow) ? brick_bit(fellow) : 0;
    if (pulling->asked_for_end || !later)
        return;
    pulling->source = best_fellow(brick, later);
    pulling->asked_for_end = true;
    pull(brick, 0);
}

void pull_if_needed(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    const StreamState *stream = current_stream(brick);
    if (!is_following(brick) || !has_index(brick) || stream->id == 0) {
        restart_pulls(brick);
        return;
    }
    bool awaits_end = pulling->asked_for_end && !stream->ended;
    if (!awaits_end && brick->holding.gapless >= pulling->requested)
        pulling->due = NEVER;
    if (now_of(brick) >= pulling->due)
        give_up_on_source(brick);

    if (now_of(brick) >= pulling->resume_at) {
        if (brick->holding.gapless < stream->committed && choose_source(brick))
            pull_through(brick, stream->committed);
        else if (!stream->ended)
            ask_for_end(brick);
    }
    sync_what_is_committed(brick);
}

// A pull may be answered long after the brick has got what it asked for in another way.
static bool is_still_needed(Brick *brick, BlockNumber number)
{
    if (number == 0)
        return !current_stream(brick)->ended;
    return number > brick->holding.applied && !holding_find(&brick->holding, number);
}

void on_pulled(Brick *brick, PeerId from, const Message *reply)
{
    Pulling *pulling = &brick->pulling;
    const Pulled *pulled = &reply->pulled;
    BrickNumber speaker = speaker_of(brick, from, reply);
    if (!speaker || reply->stream != current_stream(brick)->id || !has_index(brick))
        return;
    if (pulled->ended && pulled->members_after <= brick->ledger.members.after.stream)
        learn_end(brick, pulled->committed);

    if (reply->block && reply->block->position.block <= current_stream(brick)->committed) {
        note_outcome(brick, speaker, true);
        pulling->gained_at = now_of(brick);
        if (pulling->due != NEVER)
            pulling->due = MAX(pulling->due, now_of(brick) + PULL_PATIENCE);
        brick->following.healed_bytes += reply->block->size;
        take_block(brick, from, reply);
    } else if (speaker == pulling->source && is_still_needed(brick, pulled->number)) {
        if (pulled->forgotten)
            copy_from(brick, speaker);
        if (has_index(brick))
            give_up_on_source(brick);
    }
}
