#include "wb/feed.h"

void feed_init(Feed *feed, Replica *replica, const Clock *clock, Nanos timeout)
{
    StreamTerms terms = replica_terms(replica);
    *feed = (Feed){.replica = replica,
                   .clock = clock,
                   .timeout = timeout,
                   .stream = terms.id,
                   .since = terms.since,
                   .positions.moved_at = clock->steady};
}

void feed_clear(Feed *feed)
{
    g_queue_clear_full(&feed->waiting, (GDestroyNotify)block_unref);
    g_queue_clear_full(&feed->flying, (GDestroyNotify)block_unref);
}

static bool is_in_step(const Feed *feed)
{
    return feed->stream == replica_terms(feed->replica).id && !feed->has_lost_blocks &&
           feed->sealed <= feed->positions.released;
}

static bool is_within_call(const Feed *feed)
{
    const Block *last = feed->flying.tail ? feed->flying.tail->data : NULL;
    return last && !last->ends_call;
}

static void send_next(Feed *feed)
{
    g_autoptr(Block) block = g_queue_pop_head(&feed->waiting);
    StreamTerms terms = replica_terms(feed->replica);
    Position position = {terms.id, replica_last_sent(feed->replica) + 1};
    Block *placed =
        block_place(block, position, position.block == 1 ? terms.previous_end : (Position){0},
                    block->serial > feed->last_placed);
    feed->last_placed = MAX(feed->last_placed, block->serial);
    g_queue_push_tail(&feed->flying, placed);
    replica_send(feed->replica, placed, placed->serial == feed->commit_wanted);
}

static void send_what_may_go(Feed *feed)
{
    while (feed->waiting.length > 0 && replica_has_turn(feed->replica) && is_in_step(feed)) {
        const Block *next = g_queue_peek_head(&feed->waiting);
        if (feed->first_held_back && next->serial >= feed->first_held_back && !is_within_call(feed))
            return;
        send_next(feed);
    }
}

static void want_turn(Feed *feed)
{
    replica_want_turn(feed->replica, (feed->waiting.length > 0 && is_in_step(feed)) ||
                                         replica_is_pausing(feed->replica));
}

static void want_commit(Feed *feed)
{
    if (feed->commit_wanted <= feed->positions.committed)
        feed->wanted_since = feed->clock->steady;
    feed->commit_wanted = feed->last;
}

void feed_add(Feed *feed, Block *block, bool stable)
{
    feed->last = block->serial;
    if (stable)
        want_commit(feed);
    g_queue_push_tail(&feed->waiting, block_ref(block));
    send_what_may_go(feed);
    want_turn(feed);
}

void feed_commit(Feed *feed)
{
    want_commit(feed);
    if (feed->waiting.length == 0)
        replica_commit(feed->replica);
}

static void raise_positions(Feed *feed, Positions reached)
{
    Positions *positions = &feed->positions;
    if (reached.committed > positions->committed)
        feed->wanted_since = feed->clock->steady;
    if (reached.committed > positions->committed || reached.released > positions->released)
        positions->moved_at = feed->clock->steady;
    positions->confirmed = MAX(positions->confirmed, reached.confirmed);
    positions->committed = MAX(positions->committed, reached.committed);
    positions->released = MAX(positions->released, reached.released);
    for (Block *block;
         (block = g_queue_peek_head(&feed->flying)) && block->serial <= positions->released;)
        block_unref(g_queue_pop_head(&feed->flying));
    replica_mark_reads(feed->replica, positions->released);
}

static void release_through(Feed *feed, BlockNumber serial)
{
    raise_positions(feed,
                    (Positions){.confirmed = serial, .committed = serial, .released = serial});
}

static BlockNumber serial_at(const Block *first, BlockNumber number)
{
    return number >= first->position.block ? first->serial + (number - first->position.block) : 0;
}

static void follow_stream(Feed *feed)
{
    const Block *first = g_queue_peek_head(&feed->flying);
    Positions real = replica_positions(feed->replica);
    if (first)
        raise_positions(feed, (Positions){.confirmed = serial_at(first, real.confirmed),
                                          .committed = serial_at(first, real.committed),
                                          .released = serial_at(first, real.released)});
}

// What the seal has cut off goes back into the queue. If the stream's end is forgotten, that cannot
// be told from what it kept.
static void change_streams(Feed *feed, StreamTerms terms)
{
    bool knows_end = terms.own_end.stream == feed->stream;
    for (Block *block; (block = g_queue_pop_tail(&feed->flying));) {
        bool is_kept = block->serial <= feed->positions.committed ||
                       (knows_end && block->position.block <= terms.own_end.block);
        feed->has_lost_blocks |= !is_kept && !knows_end;
        if (is_kept) {
            feed->sealed = MAX(feed->sealed, block->serial);
            block_unref(block);
        } else {
            g_queue_push_head(&feed->waiting, block);
        }
    }
    feed->has_lost_blocks |= terms.since != feed->since;
    feed->stream = terms.id;
    feed->since = terms.since;
    feed->first_held_back = 0;
}

// It first sends what it had when it was asked, so that every turn achieves something.
static void share_turn(Feed *feed)
{
    Replica *replica = feed->replica;
    if (!replica_turn_is_wanted(replica) || replica_is_pausing(replica)) {
        feed->first_held_back = 0;
    } else if (!feed->first_held_back) {
        feed->first_held_back = feed->last + 1;
    }
    send_what_may_go(feed);
    if (feed->first_held_back && feed->flying.length == 0) {
        feed->first_held_back = 0;
        replica_pass_turn(replica);
    } else if (feed->first_held_back && !is_within_call(feed)) {
        replica_commit(replica);
        replica_apply(replica);
    }
    want_turn(feed);
}

void feed_advance(Feed *feed)
{
    StreamTerms terms = replica_terms(feed->replica);
    feed->positions.answered_at = replica_positions(feed->replica).answered_at;
    if (terms.id != feed->stream)
        change_streams(feed, terms);
    follow_stream(feed);
    if (replica_state(feed->replica) != REPLICA_OPEN)
        return;
    // A brick is in service in the new stream only if it has applied all of the old one.
    if (feed->sealed > feed->positions.released &&
        (replica_can_commit(feed->replica) || feed->has_lost_blocks))
        release_through(feed, feed->sealed);
    share_turn(feed);
}

bool feed_is_stalled(const Feed *feed)
{
    return feed->timeout > 0 && feed->commit_wanted > feed->positions.committed &&
           feed->clock->steady - feed->wanted_since >= feed->timeout;
}

bool feed_has_sent_all(const Feed *feed)
{
    return feed->waiting.length == 0 && is_in_step(feed);
}

void feed_start_anew(Feed *feed)
{
    feed_clear(feed);
    feed->has_lost_blocks = false;
    release_through(feed, feed->last);
}
