// The sole rule. Of two bricks a majority is both, so without it the loss of one would end all
// mounting. A mount that loses one marks the other as sole, and that one may then mount alone.
//
// The mark says "I have all that is committed". So it is asked for only once that is so, and from
// then until its clearing is on disk the other brick counts for nothing, and cannot be marked.
#include "replica/state.h"

#include "base/log.h"

bool may_be_sole(const Member *member)
{
    return is_sole_turn(member->sole_turn) || member->progress.sole_turn < member->sole_turn;
}

bool is_marked_sole(const Member *member)
{
    return is_sole_turn(member->sole_turn) && member->progress.sole_turn == member->sole_turn;
}

BrickSet voters_of(const Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->config.bricks == 2 ? replica->numbers : 0)
        if (may_be_sole(&replica->members[brick - 1]))
            return replica->in_service & brick_bit(brick);
    return replica->in_service;
}

// So that whatever is committed on one brick alone can be mounted from that one alone.
bool awaits_sole_mark(const Replica *replica)
{
    return replica->config.bricks == 2 && brick_set_size(replica->in_service) == 1 &&
           !is_marked_sole(&replica->members[brick_set_next(replica->in_service, 0) - 1]);
}

static bool must_turn(Replica *replica, BrickNumber brick, BrickNumber other)
{
    const Member *member = member_of(replica, brick);
    const Member *fellow = member_of(replica, other);
    if (is_sole_turn(member->sole_turn))
        return (replica->routed & brick_bit(other)) &&
               fellow->progress.durable >= replica->positions.released;
    return fellow->state != MEMBER_IN_SERVICE && !may_be_sole(fellow) &&
           member->progress.durable >= replica->positions.committed;
}

void review_sole(Replica *replica)
{
    FOR_EACH_BRICK (brick,
                    replica->config.bricks == 2 && replica->turn.is_held ? replica->routed : 0) {
        if (!must_turn(replica, brick, brick_set_next(replica->numbers & ~brick_bit(brick), 0)))
            continue;
        bool marks = is_sole_turn(++member_of(replica, brick)->sole_turn);
        log_info("brick %u is %s the sole brick", brick, marks ? "now" : "no longer");
        tell_members(replica);
    }
}
