#include "replica/state.h"

// In service means to a person that the brick is there, well and up to date.
static MemberState shown_state(const Replica *replica, BrickNumber brick)
{
    const Member *member = &replica->members[brick - 1];
    bool serves = member->state == MEMBER_IN_SERVICE;
    if (!serves && member->state != MEMBER_CATCHING_UP)
        return member->state;
    if ((serves && !(replica->routed & brick_bit(brick))) || is_silent(replica, member))
        return MEMBER_ABSENT;
    if (member->health.healing)
        return MEMBER_HEALING;
    if (is_stuck(replica, member))
        return MEMBER_STALLED;
    // Without the turn, the mount hears of positions sooner from the other mounts than from bricks.
    BlockNumber due = replica->turn.is_held ? replica->positions.released : replica->turn.last.last;
    bool is_current = member->progress.applied >= due;
    return serves && is_current ? MEMBER_IN_SERVICE : MEMBER_CATCHING_UP;
}

static MemberStatus member_status(const Replica *replica, BrickNumber brick)
{
    const Member *member = &replica->members[brick - 1];
    return (MemberStatus){
        .state = shown_state(replica, brick),
        .unreachable = member->progress.unreachable & replica->routed,
        .reason = member->state == MEMBER_FAILED ? member->reason : NULL,
        .latency = member->latency,
        .link = links_health(replica->links, brick),
        .has_slow_link = (replica->slow & brick_bit(brick)) != 0,
        .was_too_slow = member->was_too_slow && member->state == MEMBER_CATCHING_UP,
        .durable = member->progress.durable,
        .applied = member->progress.applied,
        .bytes_sent = member->bytes_sent,
        .health = member->health,
        .heal_speed = member->health.wanted_bytes > 0 ? member->heal_speed.bytes_per_second : 0,
        .sole = is_marked_sole(member),
    };
}

ReplicaStatus replica_status(const Replica *replica)
{
    ReplicaStatus status = {
        .stream = replica->terms.id,
        .sent = replica->sending.sent,
        .confirmed = replica->positions.confirmed,
        .committed = replica->positions.committed,
        .released = replica->positions.released,
        .confirms = replica->plan.confirms,
        .commits = replica->plan.commits,
        .commit_requests = replica->committing.requests,
        .blocks_resent = replica->sending.blocks_resent,
        .numbers = replica->numbers,
        .change = replica->changing.step,
        .change_failure = replica->changing.failure,
    };
    FOR_EACH_BRICK (brick, replica->numbers | brick_bit(RECRUIT))
        status.members[brick - 1] = member_status(replica, brick);
    for (unsigned i = 0; i < replica->ranking.count; i++)
        status.members[replica->ranking.bricks[i] - 1].rank = i + 1;
    return status;
}
