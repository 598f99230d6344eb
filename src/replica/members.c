// The bricks of the volume, and what is known of each.
#include "replica/state.h"

#include "base/log.h"

void members_init(Replica *replica, BrickSet reachable)
{
    replica->in_service = reachable;
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks)) {
        Member *member = member_of(replica, brick);
        member->state = reachable & brick_bit(brick) ? MEMBER_IN_SERVICE : MEMBER_ABSENT;
        member->probed_at = member->down_since = NEVER;
    }
    replan(replica);
}

void send_to(Replica *replica, BrickNumber brick, const Message *message)
{
    if (message->block)
        member_of(replica, brick)->bytes_sent += message->block->size;
    replica->links.send(replica->links.context, brick, message);
}

void drop_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason)
{
    FOR_EACH_BRICK (brick, bricks) {
        Member *member = member_of(replica, brick);
        if (member->state != MEMBER_IN_SERVICE && member->state != MEMBER_CATCHING_UP)
            continue;
        g_free(member->reason);
        member->lag_mark = replica->positions.committed;
        member->useless_sources = 0;
        member->probed_at = NEVER;
        member->state = state;
        member->reason = g_strdup(reason);
        log_warning("brick %u is out of service: %s", brick, reason);
    }
    replica->in_service &= ~bricks;
    replan(replica);
}

Nanos repeat_interval(const Replica *replica)
{
    return CLAMP(replica->config.brick_timeout / 6, 10 * MILLISECOND, 500 * MILLISECOND);
}

bool replica_can_commit(const Replica *replica)
{
    return brick_set_size(replica->in_service) >= replica->plan.commits;
}

// A brick that is catching up will store all that is written meanwhile.
static BrickSet storing_bricks(const Replica *replica)
{
    BrickSet bricks = replica->in_service;
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks)) {
        const Member *member = &replica->members[brick - 1];
        if (member->state == MEMBER_CATCHING_UP && member->progress.verifier != 0)
            bricks |= brick_bit(brick);
    }
    return bricks;
}

static unsigned bricks_on_filesystem(const Replica *replica, uint64_t filesystem)
{
    unsigned count = 0;
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks))
        count += replica->members[brick - 1].progress.space.filesystem == filesystem;
    return MAX(count, 1);
}

Space replica_space(const Replica *replica)
{
    Space least = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, 0};
    FOR_EACH_BRICK (brick, storing_bricks(replica)) {
        Space space = replica->members[brick - 1].progress.space;
        unsigned sharers = bricks_on_filesystem(replica, space.filesystem);
        least.total_bytes = MIN(least.total_bytes, space.total_bytes / sharers);
        least.free_bytes = MIN(least.free_bytes, space.free_bytes / sharers);
        if (space.total_inodes > 0) {
            least.total_inodes = MIN(least.total_inodes, space.total_inodes / sharers);
            least.free_inodes = MIN(least.free_inodes, space.free_inodes / sharers);
        }
    }
    if (least.total_inodes == UINT64_MAX)
        least.total_inodes = least.free_inodes = 0;
    return replica->in_service ? least : (Space){0};
}

// In service means to a person that the brick is there and up to date.
static MemberState shown_state(const Replica *replica, BrickNumber brick)
{
    const Member *member = &replica->members[brick - 1];
    if (member->state != MEMBER_IN_SERVICE)
        return member->state;
    if (!(replica->routed & brick_bit(brick)))
        return MEMBER_ABSENT;
    return member->progress.applied < replica->positions.released ? MEMBER_CATCHING_UP
                                                                  : MEMBER_IN_SERVICE;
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
    };
    for (unsigned i = 0; i < replica->config.bricks; i++) {
        const Member *member = &replica->members[i];
        status.members[i] = (MemberStatus){
            .state = shown_state(replica, i + 1),
            .unreachable = member->progress.unreachable & replica->routed,
            .reason = member->state == MEMBER_FAILED ? member->reason : NULL,
            .latency = member->latency,
            .durable = member->progress.durable,
            .applied = member->progress.applied,
            .bytes_sent = member->bytes_sent,
        };
    }
    for (unsigned i = 0; i < replica->ranking.count; i++)
        status.members[replica->ranking.bricks[i] - 1].rank = i + 1;
    return status;
}
