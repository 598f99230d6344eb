// Asking for commits, and working out the stream's positions from what the bricks report.
//
// Nothing here trusts a message to arrive. A probe goes to every brick at intervals; it repeats the
// requests that are open, and its reply gives the brick's positions and names its gaps.
#include "replica/state.h"

#define BUSY_PROBE_INTERVAL (100 * MILLISECOND)
#define IDLE_PROBE_INTERVAL SECOND

Marks marks_of(const Replica *replica)
{
    return (Marks){replica->positions.committed, replica->positions.released,
                   kept_position(replica)};
}

static Message commit_request(const Replica *replica)
{
    const Committing *committing = &replica->committing;
    return (Message){
        .type = MESSAGE_COMMIT,
        .stream = replica->terms.id,
        .commit = {.through = committing->wanted,
                   .marks = marks_of(replica),
                   .apply = committing->apply_wanted > replica->positions.released},
    };
}

static void tell_members(Replica *replica)
{
    Message request = commit_request(replica);
    FOR_EACH_BRICK (brick, replica->routed)
        send_to(replica, brick, &request);
}

void note_commit_request(Replica *replica)
{
    Committing *committing = &replica->committing;
    if (committing->wanted <= replica->positions.committed)
        committing->wanted_since = replica->clock->steady;
    committing->wanted = replica->sending.sent;
    committing->requests++;
}

void replica_commit(Replica *replica)
{
    if (replica->committing.wanted < replica->sending.sent) {
        note_commit_request(replica);
        tell_members(replica);
    }
}

void replica_apply(Replica *replica)
{
    if (replica->committing.apply_wanted < replica->positions.committed) {
        replica->committing.apply_wanted = replica->positions.committed;
        tell_members(replica);
    }
}

bool replica_is_stalled(const Replica *replica)
{
    const Committing *committing = &replica->committing;
    return replica->config.timeout > 0 && committing->wanted > replica->positions.committed &&
           replica->clock->steady - committing->wanted_since >= replica->config.timeout;
}

void probe_members(Replica *replica)
{
    Committing *committing = &replica->committing;
    Message request = commit_request(replica);
    request.commit.probe = true;
    FOR_EACH_BRICK (brick, replica->routed) {
        Member *member = member_of(replica, brick);
        // Blocks sent since the last probe are more likely on their way than lost.
        request.commit.sent = MAX(member->lost_through, committing->sent_at_last_probe);
        member->probed_at = MIN(member->probed_at, replica->clock->steady);
        send_to(replica, brick, &request);
    }
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks))
        order_catch_up(replica, brick);
    committing->probed_at = replica->clock->steady;
    committing->committed_at_last_probe = replica->positions.committed;
    committing->sent_at_last_probe = replica->sending.sent;
}

Nanos next_probe(const Replica *replica)
{
    bool busy = replica->positions.released < replica->sending.sent;
    for (unsigned i = 0; i < replica->config.bricks; i++) {
        const Member *member = &replica->members[i];
        busy |= member->state == MEMBER_CATCHING_UP ||
                (member->state == MEMBER_IN_SERVICE &&
                 member->progress.applied < replica->positions.released);
    }
    return replica->committing.probed_at + (busy ? BUSY_PROBE_INTERVAL : IDLE_PROBE_INTERVAL);
}

static void note_probe_reply(Replica *replica, Member *member)
{
    if (member->probed_at == NEVER)
        return;
    Nanos sample = replica->clock->steady - member->probed_at;
    // Under load a probe waits behind blocks, which says nothing of how far away the brick is.
    if (member->latency == 0 || sample < member->latency)
        member->latency = sample;
    else if (replica->positions.released == replica->sending.sent)
        member->latency += MIN(sample - member->latency, member->latency) / 8;
    member->probed_at = NEVER;
}

void on_progress(Replica *replica, BrickNumber from, const Message *message)
{
    const Progress *told = &message->progress;
    bool sensible = told->held <= replica->sending.sent && told->durable <= told->held &&
                    told->applied <= replica->positions.committed;
    Member *member = member_of(replica, from);
    Verifier verifier_before = member->progress.verifier;
    if (!sensible || !note_verifier(replica, from, told->verifier))
        return;

    Progress *known = &member->progress;
    if (told->held > known->held)
        member->held_moved_at = replica->clock->steady;
    known->held = MAX(known->held, told->held);
    known->durable = MAX(known->durable, told->durable);
    if (told->applied >= known->applied) {
        known->applied = told->applied;
        known->space = told->space;
    }
    if (told->unreachable != known->unreachable) {
        BrickSet cut_off = told->unreachable & ~known->unreachable & replica->routed;
        known->unreachable = told->unreachable;
        replan(replica);
        if (cut_off && member->state == MEMBER_IN_SERVICE)
            mend_routes(replica);
    }
    admit_if_caught_up(replica, from);
    // A new verifier has just caused a probe that covers all that was sent; wait for that one.
    if (message->payload && told->verifier == verifier_before &&
        member->state == MEMBER_IN_SERVICE) {
        note_probe_reply(replica, member);
        fill_gaps(replica, from, message->payload);
    }
}

// The furthest block that C bricks have on disk.
static BlockNumber quorum_position(Replica *replica)
{
    BlockNumber furthest = 0;
    FOR_EACH_BRICK (brick, replica->in_service) {
        BlockNumber candidate = member_of(replica, brick)->progress.durable;
        unsigned holders = 0;
        FOR_EACH_BRICK (other, replica->in_service)
            holders += member_of(replica, other)->progress.durable >= candidate;
        if (holders >= replica->plan.commits)
            furthest = MAX(furthest, candidate);
    }
    return furthest;
}

void advance_positions(Replica *replica)
{
    Positions *positions = &replica->positions;
    BlockNumber committed = quorum_position(replica);
    if (committed > positions->committed) {
        positions->committed = committed;
        positions->moved_at = replica->committing.wanted_since = replica->clock->steady;
    }
    advance_confirmed(replica);

    BlockNumber released = replica->in_service ? positions->committed : 0;
    FOR_EACH_BRICK (brick, replica->in_service)
        released = MIN(released, member_of(replica, brick)->progress.applied);
    if (released > positions->released) {
        release_flights(replica, released);
        positions->moved_at = replica->clock->steady;
    }
}
