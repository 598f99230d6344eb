// Taking blocks in, confirming them, and passing them on along a chain or a star.
#include "brick/state.h"

static void report_holders(Brick *brick, const Block *block, const Delivery *delivery)
{
    bool is_origin = delivery->origin == brick->config.number;
    brick_send(brick, is_origin ? brick->mount : delivery->origin,
               (Message){.type = MESSAGE_CONFIRM,
                         .stream = block->position.stream,
                         .confirm = {block->position.block, delivery->holders}});
}

static void pass_on(Brick *brick, const Message *request)
{
    Message onward = *request;
    Delivery *delivery = &onward.delivery;
    BrickSet self = brick_bit(brick->config.number);
    delivery->holders.bricks |= self;
    delivery->holders.verifiers[brick->config.number - 1] = brick->verifier;
    if (delivery->count == 1 || (delivery->count == 0 && delivery->report_later))
        report_holders(brick, request->block, delivery);

    BrickSet duty = delivery->duty & ~self;
    if (delivery->count > 0)
        delivery->count--;
    if (delivery->star) {
        // No brick of a star knows of the others, so each reports while holders are wanted.
        delivery->count = MIN(delivery->count, 1);
        delivery->duty = 0;
        FOR_EACH_BRICK (next, duty)
            brick_send(brick, next, onward);
    } else if (duty != 0) {
        BrickNumber next = brick_set_next(duty, 0);
        delivery->duty = duty & ~brick_bit(next);
        brick_send(brick, next, onward);
    }
}

static void acknowledge(Brick *brick, PeerId from, const Message *request)
{
    if (request->type == MESSAGE_COPY)
        brick_send(brick, from,
                   (Message){.type = MESSAGE_COPIED,
                             .stream = request->stream,
                             .ballot = request->ballot,
                             .number = request->block->position.block});
    else if (stream_is_live(brick, request->stream))
        pass_on(brick, request);
}

static void take_block(Brick *brick, PeerId from, const Message *request)
{
    Block *block = request->block;
    Held *held = NULL;
    if (block->position.block > brick->holding.applied)
        held = holding_add(&brick->holding, block->position.block, block->ends_call);
    if (!held || held->safe) {
        acknowledge(brick, from, request);
        return;
    }

    // A sealer may copy a whole journal's worth, so those blocks wait on disk and not in memory.
    bool is_copy = request->type == MESSAGE_COPY;
    if (!is_copy && !held->block)
        held->block = block_ref(block);
    bool safe_in_memory = !is_copy && !brick->config.inside_mount;
    brick_submit(brick, (Job){.type = JOB_APPEND,
                              .block = block_ref(block),
                              .cause = safe_in_memory ? NULL : message_copy(request),
                              .peer = from});
    if (safe_in_memory) {
        holding_mark_safe(&brick->holding, held);
        acknowledge(brick, from, request);
    }
}

void on_appended(Brick *brick, const Job *job)
{
    if (!job->cause || job->cause->stream != current_stream(brick)->id)
        return;
    Held *held = holding_find(&brick->holding, job->block->position.block);
    if (held)
        holding_mark_safe(&brick->holding, held);
    acknowledge(brick, job->peer, job->cause);
}

static bool carries_next_history(const Brick *brick, const Message *request)
{
    return request->block && request->block->position.stream == request->stream &&
           position_within(request->block->dependency, brick->applying.checkpoint);
}

void on_block(Brick *brick, PeerId from, const Message *request)
{
    if (!stream_is_live(brick, request->stream)) {
        if (from >= FIRST_MOUNT_PEER)
            refuse(brick, from, request);
        return;
    }
    if (!carries_next_history(brick, request))
        return;
    if (from >= FIRST_MOUNT_PEER)
        brick->mount = from;
    note_marks(brick, request->delivery.marks);
    if (request->delivery.stable)
        want_durable(brick, request->block->position.block);
    take_block(brick, from, request);
}

void on_copy(Brick *brick, PeerId from, const Message *request)
{
    const StreamState *stream = current_stream(brick);
    bool under_fence = stream->fence != 0 && (stream->ended || request->ballot >= stream->fence);
    if (request->stream != stream->id || !under_fence)
        refuse(brick, from, request);
    else if (carries_next_history(brick, request))
        take_block(brick, from, request);
}

void on_confirm(Brick *brick, const Message *report)
{
    if (stream_is_live(brick, report->stream))
        brick_send(brick, brick->mount, *report);
}
