// Asking for commits, and working out the stream's positions from what the bricks report.
//
// Nothing here trusts a message to arrive. A probe goes to every brick at intervals; it repeats the
// requests that are open, and its reply gives the brick's positions and names its gaps.
#include "replica/state.h"

#include "base/log.h"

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
                   .apply = committing->apply_wanted > replica->positions.released,
                   .round = committing->round,
                   .only_asks = !replica->turn.is_held},
    };
}

static void send_request(Replica *replica, BrickNumber brick, Message *request)
{
    request->commit.sole_turn = member_of(replica, brick)->sole_turn;
    send_to(replica, brick, request);
}

void tell_members(Replica *replica)
{
    Message request = commit_request(replica);
    FOR_EACH_BRICK (brick, replica->routed)
        send_request(replica, brick, &request);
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
    if (replica_has_turn(replica) && replica->committing.wanted < replica->sending.sent) {
        note_commit_request(replica);
        tell_members(replica);
    }
}

void replica_apply(Replica *replica)
{
    if (replica_has_turn(replica) &&
        replica->committing.apply_wanted < replica->positions.committed) {
        replica->committing.apply_wanted = replica->positions.committed;
        tell_members(replica);
    }
}

static void report_lack_of_bricks(Replica *replica)
{
    Committing *committing = &replica->committing;
    unsigned able = brick_set_size(replica->routed & voters_of(replica));
    BlockNumber waiting = replica->sending.sent - replica->positions.committed;
    bool lacks = waiting > 0 && able < replica->plan.commits &&
                 replica->clock->steady - committing->wanted_since >= repeat_interval(replica);
    if (lacks && !committing->lacks_bricks)
        log_warning("changes are waiting for bricks: a commit needs %u, and %u can take it",
                    replica->plan.commits, able);
    if (committing->lacks_bricks && able >= replica->plan.commits)
        log_info("enough bricks are back for the waiting changes");
    committing->lacks_bricks = (lacks || committing->lacks_bricks) && able < replica->plan.commits;
}

void probe_members(Replica *replica)
{
    Committing *committing = &replica->committing;
    committing->round++;
    Message request = commit_request(replica);
    request.commit.probe = true;
    FOR_EACH_BRICK (brick, replica->routed) {
        Member *member = member_of(replica, brick);
        // Blocks sent since the last probe are more likely on their way than lost.
        request.commit.sent = MAX(member->lost_through, committing->sent_at_last_probe);
        member->probed_at = MIN(member->probed_at, replica->clock->steady);
        send_request(replica, brick, &request);
    }
    FOR_EACH_BRICK (brick, replica->numbers | brick_bit(RECRUIT)) {
        order_catch_up(replica, brick);
        settle_trust(replica, brick);
    }
    report_lack_of_bricks(replica);
    committing->probed_at = replica->clock->steady;
    committing->committed_at_last_probe = replica->positions.committed;
    committing->sent_at_last_probe = replica->sending.sent;
}

Nanos next_probe(const Replica *replica)
{
    bool busy = replica->positions.released < replica->sending.sent || has_recruit(replica) ||
                replica_is_pausing(replica);
    FOR_EACH_BRICK (brick, replica->numbers) {
        const Member *member = &replica->members[brick - 1];
        busy |= member->progress.sole_turn < member->sole_turn || member->has_late_read;
        busy |= member->state == MEMBER_CATCHING_UP ||
                (member->state == MEMBER_IN_SERVICE && replica->turn.is_held &&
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
    bool sensible = told->durable <= told->held &&
                    (!replica->turn.is_held || (told->held <= replica->sending.sent &&
                                                told->applied <= replica->positions.committed));
    Member *member = member_of(replica, from);
    Verifier verifier_before = member->progress.verifier;
    if (!sensible || !check_progress(replica, from, told))
        return;

    Progress *known = &member->progress;
    if (told->held > known->held)
        member->held_moved_at = replica->clock->steady;
    known->held = MAX(known->held, told->held);
    known->durable = MAX(known->durable, told->durable);
    known->round = MAX(known->round, told->round);
    known->sole_turn = MAX(known->sole_turn, told->sole_turn);
    member->sole_turn = MAX(member->sole_turn, told->sole_turn);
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
    note_health(replica, from, told->verifier, told->health);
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
    BrickSet voters = awaits_sole_mark(replica) ? 0 : voters_of(replica);
    BlockNumber furthest = 0;
    FOR_EACH_BRICK (brick, voters) {
        BlockNumber candidate = member_of(replica, brick)->progress.durable;
        unsigned holders = 0;
        FOR_EACH_BRICK (other, voters)
            holders += member_of(replica, other)->progress.durable >= candidate;
        if (holders >= replica->plan.commits)
            furthest = MAX(furthest, candidate);
    }
    return furthest;
}

void replica_learn_released(Replica *replica, BlockNumber number)
{
    Positions *positions = &replica->positions;
    if (replica->turn.is_held || number <= positions->released)
        return;
    replica->sending.sent = positions->confirmed = positions->committed = positions->released =
        number;
    positions->moved_at = replica->clock->steady;
}

static BlockNumber least_applied(Replica *replica)
{
    BlockNumber least = replica->in_service ? UINT64_MAX : 0;
    FOR_EACH_BRICK (brick, replica->in_service)
        least = MIN(least, member_of(replica, brick)->progress.applied);
    return least;
}

void advance_positions(Replica *replica)
{
    Positions *positions = &replica->positions;
    if (!replica->turn.is_held) {
        replica_learn_released(replica, least_applied(replica));
        return;
    }
    BlockNumber committed = quorum_position(replica);
    if (committed > positions->committed) {
        positions->committed = committed;
        positions->moved_at = replica->committing.wanted_since = replica->clock->steady;
    }
    advance_confirmed(replica);

    BlockNumber applied = least_applied(replica);
    BlockNumber released = MIN(positions->committed, applied);
    if (released > positions->released) {
        release_flights(replica, released);
        positions->moved_at = replica->clock->steady;
    }
}
