// Taking blocks in, confirming them, and passing them on along a chain or a star.
#include "brick/state.h"

#define MAX_HELD_BYTES (72 * MIB)
#define MAX_SPILLING_BYTES (24 * MIB)
// A wait shorter than this is not worth leaving the usual order for.
#define NEGLIGIBLE_WAIT (4 * MILLISECOND)

// How long a block sent now would take to arrive; 0 if there is no telling.
static Nanos expected_wait(LinkHealth link, const Block *block)
{
    if (link.down)
        return NEVER;
    if (link.bytes_per_second == 0)
        return 0;
    return (Nanos)((link.backlog_bytes + block->size) * SECOND / link.bytes_per_second);
}

// If every chain began with the lowest brick, that one's uplink would carry the whole stream. So
// once links are in bulk use, each brick begins with the one above itself.
static BrickNumber usual_next(const Brick *brick, BrickSet duty)
{
    BrickNumber above = brick_set_next(duty, number_of(brick));
    FOR_EACH_BRICK (next, duty)
        if (above && links_health(brick->config.links, next).bytes_per_second > 0)
            return above;
    return brick_set_next(duty, 0);
}

// The usual brick, unless another is clearly quicker; so a slow one comes last in the chain.
static BrickNumber next_in_chain(const Brick *brick, BrickSet duty, const Block *block)
{
    BrickNumber best = usual_next(brick, duty);
    Nanos best_wait = expected_wait(links_health(brick->config.links, best), block);
    FOR_EACH_BRICK (next, duty) {
        Nanos wait = expected_wait(links_health(brick->config.links, next), block);
        if (best_wait > NEGLIGIBLE_WAIT && wait < best_wait / 2) {
            best = next;
            best_wait = wait;
        }
    }
    return best;
}

static void report_holders(Brick *brick, const Block *block, const Delivery *delivery)
{
    bool is_origin = delivery->origin == number_of(brick);
    brick_send(brick, is_origin ? brick->mount : delivery->origin,
               (Message){.type = MESSAGE_CONFIRM,
                         .stream = block->position.stream,
                         .confirm = {block->position.block, delivery->holders}});
}

static void send_onward(Brick *brick, BrickNumber next, const Message *onward)
{
    LinkHealth link = links_health(brick->config.links, next);
    if (!link.down && link.backlog_bytes > 0 &&
        expected_wait(link, onward->block) > NEGLIGIBLE_WAIT)
        note_crowded_uplink(brick, link.bytes_per_second);
    brick_send(brick, next, *onward);
}

static void pass_on(Brick *brick, const Message *request)
{
    Message onward = *request;
    Delivery *delivery = &onward.delivery;
    BrickSet self = brick_bit(number_of(brick));
    delivery->holders.bricks |= self;
    delivery->holders.verifiers[number_of(brick) - 1] = brick->verifier;
    if (delivery->count == 1 || (delivery->count == 0 && delivery->report_later))
        report_holders(brick, request->block, delivery);

    BrickSet duty = delivery->duty & fellow_members(brick);
    if (delivery->count > 0)
        delivery->count--;
    if (delivery->star) {
        // No brick of a star knows of the others, so each reports while holders are wanted.
        delivery->count = MIN(delivery->count, 1);
        delivery->duty = 0;
        FOR_EACH_BRICK (next, duty)
            send_onward(brick, next, &onward);
    } else if (duty != 0) {
        BrickNumber next = next_in_chain(brick, duty, request->block);
        delivery->duty = duty & ~brick_bit(next);
        send_onward(brick, next, &onward);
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
    else if (request->type == MESSAGE_BLOCK && stream_is_live(brick, request->stream))
        pass_on(brick, request);
}

static bool continues_history(const Brick *brick, const Message *request)
{
    return !brick->adrift && request->block && request->block->position.stream == request->stream &&
           position_within(request->block->dependency, brick->applying.checkpoint);
}

// Pushing back on a link could deadlock, since the block that is missing may wait behind the rest.
// So past a bound blocks wait in the journal alone, and if that cannot take them they are dropped.
void take_block(Brick *brick, PeerId from, const Message *request)
{
    Holding *holding = &brick->holding;
    Block *block = request->block;
    if (!continues_history(brick, request))
        return;
    const Held *known = holding_find(holding, block->position.block);
    if (block->position.block <= holding->applied || (known && known->safe)) {
        acknowledge(brick, from, request);
        return;
    }

    // Inside the mount, a block is the commit buffer's memory and costs nothing more.
    bool inside = brick->config.inside_mount;
    bool fits =
        request->type == MESSAGE_BLOCK && (inside || holding->memory_bytes < MAX_HELD_BYTES);
    bool safe_in_memory = fits && !inside;
    if (!fits && brick->spilling_bytes >= MAX_SPILLING_BYTES)
        return;
    Held *held = holding_add(holding, block->position.block, block->ends_call);
    if (fits)
        holding_keep(holding, held, block);
    else
        brick->spilling_bytes += block->size;
    brick_submit(brick, (Job){.type = JOB_APPEND,
                              .block = block_ref(block),
                              .cause = safe_in_memory ? NULL : message_copy(request),
                              .spills = !fits,
                              .peer = from});
    if (safe_in_memory) {
        holding_mark_safe(holding, held);
        acknowledge(brick, from, request);
    }
}

void on_appended(Brick *brick, const Job *job)
{
    if (job->spills)
        brick->spilling_bytes -= job->block->size;
    if (!job->cause || job->cause->stream != current_stream(brick)->id)
        return;
    Held *held = holding_find(&brick->holding, job->block->position.block);
    if (held)
        holding_mark_safe(&brick->holding, held);
    acknowledge(brick, job->peer, job->cause);
}

void on_block(Brick *brick, PeerId from, const Message *request)
{
    if (!stream_is_live(brick, request->stream)) {
        if (from >= FIRST_MOUNT_PEER)
            refuse(brick, from, request);
        return;
    }
    if (!request->block || number_of(brick) == RECRUIT)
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
    else
        take_block(brick, from, request);
}

void on_confirm(Brick *brick, PeerId from G_GNUC_UNUSED, const Message *report)
{
    if (stream_is_live(brick, report->stream))
        brick_send(brick, brick->mount, *report);
}
