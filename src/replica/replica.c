// The replica's life, and handing each event to the part that deals with it.
#include "replica/state.h"

static void advance(Replica *replica)
{
    if (replica->state == REPLICA_OPENING)
        opening_advance(replica);
    if (replica->state == REPLICA_OPEN) {
        advance_positions(replica);
        review_sole(replica);
    }
    if (replica->state == REPLICA_ENDING && round_is_complete(replica))
        replica->state = REPLICA_ENDED;
}

Replica *replica_new(const ReplicaSetup *setup)
{
    Replica *replica = g_new0(Replica, 1);
    replica->setup = *setup;
    replica->clock = setup->clock;
    replica->links = setup->links;
    replica->opening.moved_at = setup->clock->steady;
    sending_init(replica);
    reading_init(replica);
    members_init(replica);
    opening_begin(replica);
    advance(replica);
    return replica;
}

void replica_free(Replica *replica)
{
    g_clear_pointer(&replica->seal, seal_free);
    g_bytes_unref(replica->round.request.payload);
    g_hash_table_unref(replica->sending.flights);
    reading_clear(replica);
    for (unsigned i = 0; i < BRICK_SLOTS; i++)
        g_free(replica->members[i].reason);
    g_free(replica->changing.failure);
    g_free(replica->failure);
    g_free(replica);
}

ReplicaState replica_state(const Replica *replica)
{
    return replica->state;
}

const char *replica_failure(const Replica *replica)
{
    return replica->failure;
}

StreamTerms replica_terms(const Replica *replica)
{
    return replica->terms;
}

Positions replica_positions(const Replica *replica)
{
    return replica->positions;
}

// No sealer can find another end: the last block is committed, and there is none after it.
void replica_end(Replica *replica)
{
    g_assert(replica->state == REPLICA_OPEN &&
             replica->positions.released == replica->sending.sent);
    replica_cancel_change(replica);
    announce_leaving(replica);
    replica->state = replica->turn.is_held ? REPLICA_ENDING : REPLICA_ENDED;
    if (replica->turn.is_held)
        round_begin(replica, (Message){.type = MESSAGE_END,
                                       .stream = replica->terms.id,
                                       .number = replica->sending.sent});
    advance(replica);
}

// One fence ends the stream. Going on with the other bricks would let their journals drop blocks
// that the sealer needs for this one.
static void receive_while_open(Replica *replica, BrickNumber from, const Message *message)
{
    if (message->type == MESSAGE_CONFIRM)
        on_confirm_report(replica, &message->confirm);
    else if (message->type == MESSAGE_PROGRESS)
        on_progress(replica, from, message);
    else if (message->type == MESSAGE_ANSWER)
        on_answer(replica, from, message);
    else if (message->type == MESSAGE_REFUSED)
        reopen(replica, sealer_patience(replica));
}

// For two bricks that have no link. Nothing that counts for a confirmation goes this way.
static void pass_between(Replica *replica, BrickNumber from, const Message *message)
{
    BrickSet known = replica->numbers | (has_recruit(replica) ? brick_bit(RECRUIT) : 0);
    Message onward = *message;
    onward.relay = from;
    if (message_is_for_fellows(message->type) && message->type != MESSAGE_BLOCK &&
        message->type != MESSAGE_CONFIRM && (known & brick_bit(message->relay)))
        send_to(replica, message->relay, &onward);
}

static void receive_from_member(Replica *replica, BrickNumber from, const Message *message)
{
    member_of(replica, from)->heard_at = replica->clock->steady;
    if (message->type == MESSAGE_FAILED) {
        Bytes text = bytes_of(message->payload);
        g_autofree char *reason = g_strndup(text.size ? (const char *)text.data : "", text.size);
        lose_members(replica, brick_bit(from), MEMBER_FAILED, reason);
    } else if (replica->state == REPLICA_OPENING) {
        opening_receive(replica, from, message);
    } else if (replica->state == REPLICA_OPEN && message->type == MESSAGE_WELCOME) {
        note_standing(replica, from, &message->standing);
    } else if (replica->state == REPLICA_OPEN && message->stream == replica->terms.id &&
               from != RECRUIT) {
        receive_while_open(replica, from, message);
    } else if (replica->state == REPLICA_ENDING && message->type == MESSAGE_WELCOME) {
        if (message->standing.health.healing)
            replica->round.awaited &= ~brick_bit(from);
    } else if (replica->state == REPLICA_ENDING &&
               (message->type == MESSAGE_FINISHED || message->type == MESSAGE_REFUSED)) {
        // One that refuses is still catching up, and will learn the end from the others.
        round_take_reply(replica, from, MESSAGE_END, message);
    }
}

static void look_ahead(Replica *replica, StreamId stream)
{
    if (replica->state == REPLICA_OPEN && stream > replica->terms.id)
        reopen(replica, sealer_patience(replica));
    else if (replica->state == REPLICA_OPENING && replica->opening.waits &&
             stream > replica->terms.id)
        opening_begin(replica);
}

void replica_receive(Replica *replica, BrickNumber from, const Message *message)
{
    MemberState *state = &member_of(replica, from)->state;
    // It has restarted, too quickly for its link to be seen down.
    if (*state == MEMBER_FAILED && message->type == MESSAGE_WELCOME && !message->relay)
        *state = MEMBER_CATCHING_UP;
    if (message->relay)
        pass_between(replica, from, message);
    else if (message->type == MESSAGE_RENEWED && from != RECRUIT)
        on_renewed(replica, from, message);
    else if (replica_accepts_note(replica, message))
        on_turn_note(replica, from, message);
    else if (message->type == MESSAGE_NOTE)
        look_ahead(replica, message->stream);
    else if (*state == MEMBER_IN_SERVICE || *state == MEMBER_CATCHING_UP)
        receive_from_member(replica, from, message);
    advance(replica);
}

void replica_links_changed(Replica *replica)
{
    review_members(replica, false);
    review_renewals(replica);
    if (replica->state == REPLICA_OPEN)
        probe_members(replica);
    else if (replica->state == REPLICA_OPENING && replica->opening.waits)
        opening_begin(replica);
    else if (replica->state == REPLICA_OPENING || replica->state == REPLICA_ENDING)
        round_repeat(replica);
    advance(replica);
}

void replica_shed_laggards(Replica *replica)
{
    review_members(replica, true);
    advance(replica);
}

void replica_tick(Replica *replica)
{
    Nanos now = replica->clock->steady;
    if (now >= next_renewal(replica))
        renew(replica);
    if (replica->state == REPLICA_OPEN) {
        if (now >= next_probe(replica)) {
            review_members(replica, false);
            review_change(replica);
            probe_members(replica);
        }
        if (now >= replica->reading.check_at)
            reroute_reads(replica);
        turn_tick(replica);
    } else if (replica->state == REPLICA_OPENING) {
        opening_tick(replica);
    } else if (replica->state == REPLICA_ENDING) {
        if (round_tick(replica))
            announce_leaving(replica);
    }
    advance(replica);
}

Nanos replica_deadline(const Replica *replica)
{
    Nanos due = next_renewal(replica);
    if (replica->state == REPLICA_OPENING || replica->state == REPLICA_ENDING)
        return MIN(due, replica->round.repeat_at);
    if (replica->state != REPLICA_OPEN)
        return NEVER;
    Nanos probe_due = next_probe(replica);
    Nanos turn_due = turn_deadline(replica);
    due = MIN(due, replica->reading.check_at);
    return MIN(due, MIN(probe_due, turn_due));
}
