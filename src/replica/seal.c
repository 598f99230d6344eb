// Sealing a stream whose mount is gone: ledger recovery, with the end agreed by Paxos.
//
//   silence The bricks stop listening to the old mount and to lower ballots. Until a quorum has,
//   that
//           mount may vouch for one that forgets its fence, and commit what it did not list.
//   fence   The same again, under the next ballot, and now the lists of their blocks count.
//   copy    The end is one that stands already; or else the accepted one with the highest ballot;
//           or else the longest run in the union. Each brick gets the blocks that it lacks.
//   accept  Each brick puts the end, and all up to it, on disk. With a majority the end stands.
//   end     The bricks are told so, and apply up to it.
//
// A change of members is agreed together with the end: an accepted pair is adopted whole.
//
// Each step waits for every brick in service, and the caller stops when those are no quorum.
// Whatever was committed is on C bricks, so some brick of any majority lists it.
#include "replica/tail.h"

#define MAX_SEAL_ATTEMPTS 4

typedef enum SealStep {
    STEP_SILENCE,
    STEP_FENCE,
    STEP_COPY,
    STEP_ACCEPT,
    STEP_END,
} SealStep;

struct Seal {
    Replica *replica;
    StreamId stream;
    unsigned attempts;
    Ballot ballot;
    SealStep step;
    Tail *tail;
    Ballot best_accepted;
    bool end_stands;
    BlockNumber end;
    MemberChange change;
};

static Members next_members(const Seal *seal)
{
    const Members *members = &seal->replica->membership;
    return seal->change.number
               ? members_changed(members, &seal->change, (Position){seal->stream, seal->end})
               : *members;
}

static void begin_step(Seal *seal, SealStep step, MessageType type)
{
    Message request = {.type = type, .stream = seal->stream, .ballot = seal->ballot};
    if (type == MESSAGE_ACCEPT) {
        request.proposal = (Proposal){seal->end, seal->change};
    } else if (type == MESSAGE_END) {
        Members next = next_members(seal);
        request.number = seal->end;
        request.payload = seal->change.number ? members_encode(&next) : NULL;
    }
    seal->step = step;
    round_begin(seal->replica, request);
}

// A ballot is a round number above the mount's own random bits. None is used twice.
static void raise_ballot(Seal *seal, Ballot to_beat)
{
    Ballot *last = &seal->replica->opening.last_ballot;
    uint64_t round_number = (MAX(to_beat, *last) >> 32) + 1;
    seal->ballot = *last = round_number << 32 | (uint32_t)seal->replica->setup.token;
    seal->best_accepted = 0;
    g_clear_pointer(&seal->tail, tail_free);
    seal->tail = tail_new(seal->replica, seal->stream, seal->ballot);
}

static void begin_attempt(Seal *seal, Ballot to_beat)
{
    seal->attempts++;
    raise_ballot(seal, to_beat);
    begin_step(seal, STEP_SILENCE, MESSAGE_FENCE);
}

Seal *seal_new(Replica *replica, StreamId stream)
{
    Seal *seal = g_new0(Seal, 1);
    seal->replica = replica;
    seal->stream = stream;
    begin_attempt(seal, 0);
    return seal;
}

void seal_free(Seal *seal)
{
    tail_free(seal->tail);
    g_free(seal);
}

static void on_fenced(Seal *seal, BrickNumber from, const Message *message)
{
    const StreamState *state = &message->fenced.state;
    Standing *standing = &member_of(seal->replica, from)->standing;
    // The old mount could change these until the fence, so what the brick said before is not
    // enough.
    standing->sole = is_sole_turn(state->sole_turn);
    standing->health.doubted = message->fenced.doubted;
    if (seal->step == STEP_SILENCE)
        return;
    tail_note(seal->tail, from, message);
    if (state->ended) {
        // Had it ended with a change, this brick's members would have stopped the seal.
        seal->end_stands = true;
        seal->end = state->committed;
        seal->change = (MemberChange){0};
    } else if (!seal->end_stands && state->accepted_ballot > seal->best_accepted) {
        seal->best_accepted = state->accepted_ballot;
        seal->end = state->accepted_end;
        seal->change = state->accepted_change;
    }
}

void seal_receive(Seal *seal, BrickNumber from, const Message *message)
{
    Replica *replica = seal->replica;
    if (message->type == MESSAGE_FINISHED)
        round_take_reply(replica, from, MESSAGE_END, message);
    if (message->stream != seal->stream || message->ballot != seal->ballot)
        return;

    if (message->type == MESSAGE_REFUSED) {
        begin_attempt(seal, message->fence);
    } else if (message->type == MESSAGE_ACCEPTED) {
        // It may have forgotten a higher ballot since it answered this one's fence.
        if (round_take_reply(replica, from, MESSAGE_ACCEPT, message))
            member_of(replica, from)->standing.health.doubted |= message->doubted;
    } else if (message->type == MESSAGE_FENCED) {
        if (round_take_reply(replica, from, MESSAGE_FENCE, message))
            on_fenced(seal, from, message);
    } else if (message->type == MESSAGE_FETCHED || message->type == MESSAGE_COPIED) {
        tail_receive(seal->tail, from, message);
        if (message->type == MESSAGE_COPIED)
            replica->round.heard_at = replica->clock->steady;
    }
}

void seal_repeat(Seal *seal)
{
    tail_repeat(seal->tail);
}

static void advance_copy(Seal *seal)
{
    switch (tail_copy(seal->tail, seal->end)) {
    case COPY_RUNNING:
        // The round's time-out drops a brick that the copying waits for in vain.
        seal->replica->round.awaited = tail_awaited(seal->tail);
        break;
    case COPY_LOST:
        begin_attempt(seal, 0);
        break;
    case COPY_DONE:
        if (seal->end_stands)
            begin_step(seal, STEP_END, MESSAGE_END);
        else
            begin_step(seal, STEP_ACCEPT, MESSAGE_ACCEPT);
        break;
    }
}

SealResult seal_advance(Seal *seal, Position *end, Members *next)
{
    if (seal->attempts > MAX_SEAL_ATTEMPTS)
        return SEAL_CONTESTED;
    bool complete = round_is_complete(seal->replica);
    if (seal->step == STEP_SILENCE && complete) {
        raise_ballot(seal, 0);
        begin_step(seal, STEP_FENCE, MESSAGE_FENCE);
    } else if (seal->step == STEP_FENCE && complete) {
        if (!seal->end_stands && seal->best_accepted == 0) {
            seal->end = tail_longest_run(seal->tail);
            seal->change = change_to_propose(seal->replica, (Position){seal->stream, seal->end});
        }
        tail_spare_the_distant(seal->tail, seal->end);
        seal->step = STEP_COPY;
    }

    if (seal->step == STEP_COPY) {
        advance_copy(seal);
    } else if (seal->step == STEP_ACCEPT && complete) {
        seal->end_stands = true;
        begin_step(seal, STEP_END, MESSAGE_END);
    } else if (seal->step == STEP_END && complete) {
        *end = (Position){seal->stream, seal->end};
        *next = next_members(seal);
        return SEAL_DONE;
    }
    return SEAL_RUNNING;
}
