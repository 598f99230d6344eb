// The bricks of the volume, and which of them are in service.
#include "replica/state.h"

#include "base/log.h"

// The options were checked against the members that the mount began with.
static void fit_config(Replica *replica)
{
    ReplicaConfig config = replica->setup.config;
    unsigned bricks = brick_set_size(replica->numbers);
    config.sequences = config.sequences == config.bricks ? bricks : MIN(config.sequences, bricks);
    config.confirms = MIN(config.confirms, bricks);
    config.min_confirms = MIN(config.min_confirms, bricks);
    config.bricks = bricks;
    replica->config = config;
}

void reset_member(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    g_free(member->reason);
    *member = (Member){.state = MEMBER_ABSENT, .probed_at = NEVER, .down_since = NEVER};
    replica->in_service &= ~brick_bit(brick);
}

void members_init(Replica *replica)
{
    replica->membership = replica->setup.members;
    replica->numbers = members_numbers(&replica->membership);
    FOR_EACH_BRICK (brick, brick_set_all(BRICK_SLOTS))
        reset_member(replica, brick);
    fit_config(replica);
    replan(replica);
}

bool adopt_members(Replica *replica, const Members *members)
{
    if (!members_are_newer(members, &replica->membership))
        return false;
    FOR_EACH_BRICK (brick, brick_set_all(MAX_BRICKS))
        if (!uuid_equal(&members->ids[brick - 1], &replica->membership.ids[brick - 1]))
            reset_member(replica, brick);
    reset_member(replica, RECRUIT);
    replica->membership = *members;
    replica->numbers = members_numbers(members);
    fit_config(replica);
    note_foreign_change(replica);
    if (replica->setup.members_changed)
        replica->setup.members_changed(replica->setup.context, members);
    replan(replica);
    return true;
}

void send_to(Replica *replica, BrickNumber brick, const Message *message)
{
    if (message->block)
        member_of(replica, brick)->bytes_sent += message->block->size;
    Message signed_copy = *message;
    signed_copy.sender = replica->setup.token;
    replica->links.send(replica->links.context, brick, &signed_copy);
}

void drop_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason)
{
    BrickSet leaving = replica->in_service & bricks;
    replica->in_service &= ~bricks;
    FOR_EACH_BRICK (brick, bricks) {
        Member *member = member_of(replica, brick);
        if (member->state != MEMBER_IN_SERVICE && member->state != MEMBER_CATCHING_UP)
            continue;
        // Opening tries each brick again and again, and says at its end how they stand.
        if (member->state != state && (replica->state != REPLICA_OPENING || state == MEMBER_FAILED))
            log_warning("brick %u is out of service: %s", brick, reason);
        g_free(member->reason);
        member->lag_mark = replica->positions.committed;
        member->probed_at = NEVER;
        member->has_late_read = member->was_too_slow = false;
        member->state = state;
        member->reason = g_strdup(reason);
        if (leaving & brick_bit(brick))
            remember_space(replica, brick);
    }
    replan(replica);
}

void lose_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason)
{
    drop_members(replica, bricks, state, reason);
    mend_routes(replica);
}

// A majority meets any C bricks in one that remembers, and any other majority too. All the bricks
// together know whatever can still be known.
bool is_quorum(Replica *replica, BrickSet bricks)
{
    unsigned trusted = 0;
    FOR_EACH_BRICK (brick, bricks) {
        const Standing *standing = &member_of(replica, brick)->standing;
        if (standing->sole && !standing->health.doubted && replica->config.bricks == 2)
            return true;
        trusted += !standing->health.doubted;
    }
    return trusted >= majority_of(replica->config.bricks) || bricks == replica->numbers;
}

Nanos repeat_interval(const Replica *replica)
{
    return CLAMP(replica->config.brick_timeout / 6, 10 * MILLISECOND, 500 * MILLISECOND);
}

bool replica_can_commit(const Replica *replica)
{
    return brick_set_size(replica->in_service) >= replica->plan.commits;
}
