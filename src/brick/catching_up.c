// Catching up. A brick that has missed blocks pulls them from the journal of the brick that the
// mount names, stream by stream, up to the mount's own. It asks only for blocks that it knows to be
// committed, so no fence need keep them out.
#include "brick/state.h"

#define PULLS_AT_ONCE 16
#define BLOCKS_PER_SYNC 64
// Keeps the journal from growing when pulling is faster than applying.
#define MAX_UNAPPLIED_BLOCKS 1024
#define PULL_PATIENCE SECOND

static void restart_pulls(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    pulling->requested = 0;
    pulling->asked_for_end = false;
    pulling->heard_at = brick->config.clock->steady;
}

// The mount has opened its stream on a majority, so any other claim to that id has failed.
static void enter_target_stream(Brick *brick)
{
    const Pulling *pulling = &brick->pulling;
    current_stream(brick)->owner = pulling->order.owner;
    brick->mount = pulling->mount;
    note_marks(brick, pulling->order.marks);
}

void on_catch_up(Brick *brick, PeerId from, const Message *request)
{
    Pulling *pulling = &brick->pulling;
    bool is_there = request->stream <= current_stream(brick)->id;
    if (is_there && !stream_is_live(brick, request->stream)) {
        refuse(brick, from, request);
        return;
    }
    if (request->stream < pulling->target)
        return;
    if (request->catch_up.source != pulling->order.source ||
        brick->config.clock->steady - pulling->heard_at >= PULL_PATIENCE)
        restart_pulls(brick);
    pulling->target = request->stream;
    pulling->order = request->catch_up;
    pulling->mount = from;
    if (is_there) {
        enter_target_stream(brick);
        send_progress(brick, NULL);
    }
}

static void pull(Brick *brick, BlockNumber number)
{
    const Pulling *pulling = &brick->pulling;
    brick_send(
        brick, pulling->order.source ? pulling->order.source : pulling->mount,
        (Message){.type = MESSAGE_PULL, .stream = current_stream(brick)->id, .number = number});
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

    if (brick->durable < limit &&
        (holding->whole >= limit || holding->gapless >= brick->durable + BLOCKS_PER_SYNC))
        want_durable_now(brick);
}

void pull_if_needed(Brick *brick)
{
    Pulling *pulling = &brick->pulling;
    if (current_stream(brick)->id < pulling->target && stream_is_finished(brick)) {
        find_or_begin_stream(brick, current_stream(brick)->id + 1);
        brick->syncing.wanted = true;
        restart_pulls(brick);
        if (current_stream(brick)->id == pulling->target)
            enter_target_stream(brick);
    }

    const StreamState *stream = current_stream(brick);
    if (stream_is_live(brick, pulling->target)) {
        BlockNumber committed = pulling->order.marks.committed;
        pull_through(brick, committed);
        // The blocks may all be on disk already, and only the position missing that lets them
        // apply.
        if (brick->synced.committed < MIN(committed, brick->durable) && !brick->syncing.running)
            brick->syncing.wanted = true;
    } else if (stream->id < pulling->target && stream->ended) {
        pull_through(brick, stream->committed);
    } else if (stream->id < pulling->target && !pulling->asked_for_end) {
        pulling->asked_for_end = true;
        pull(brick, 0);
    }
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
    StreamState *stream = current_stream(brick);
    const Pulled *pulled = &reply->pulled;
    if (reply->stream != stream->id || stream->id > pulling->target)
        return;
    if (pulled->ended && !stream->ended && stream->id < pulling->target &&
        pulled->committed >= stream->committed) {
        stream->ended = true;
        stream->committed = pulled->committed;
        brick->syncing.wanted = true;
    }
    if (reply->block && reply->block->position.block <= stream->committed) {
        pulling->heard_at = brick->config.clock->steady;
        take_block(brick, from, reply);
    } else if (pulled->forgotten && is_still_needed(brick, pulled->number)) {
        brick_send(brick, pulling->mount,
                   (Message){.type = MESSAGE_STUCK, .stream = pulling->target, .number = from});
    }
}

// The source's side

void send_pulled(Brick *brick, PeerId to, const Message *request, Block *block)
{
    const StreamState *stream = find_stream(brick, request->stream);
    Pulled pulled = {.number = request->number};
    if (stream) {
        pulled.committed = stream->committed;
        pulled.ended = stream->ended;
    }
    if (request->stream < current_stream(brick)->id)
        pulled.forgotten = !stream || (request->number > 0 && !block);
    else if (stream && request->number > 0)
        pulled.forgotten = !block && request->number <= brick->holding.applied;
    brick_send(brick, to,
               (Message){.type = MESSAGE_PULLED,
                         .stream = request->stream,
                         .ballot = request->ballot,
                         .pulled = pulled,
                         .block = block});
}

void on_pull(Brick *brick, PeerId from, const Message *request)
{
    if (request->number == 0 || !find_stream(brick, request->stream))
        send_pulled(brick, from, request, NULL);
    else
        look_up_block(brick, from, request);
}
