// The room that the tightest brick has. One that is out of service counts too: it must find room
// for all that is written meanwhile.
#include "replica/state.h"

static Space share_of(const Replica *replica, BrickNumber brick)
{
    Space space = replica->members[brick - 1].progress.space;
    unsigned sharers = 0;
    FOR_EACH_BRICK (other, replica->numbers)
        sharers += replica->members[other - 1].progress.space.filesystem == space.filesystem;
    sharers = MAX(sharers, 1);
    return (Space){space.total_bytes / sharers, space.free_bytes / sharers,
                   space.total_inodes / sharers, space.free_inodes / sharers, 0};
}

static Space tighter(Space a, Space b)
{
    if (a.total_bytes == 0 || b.total_bytes == 0)
        return a.total_bytes == 0 ? b : a;
    Space least = a.total_inodes == 0 ? b : a;
    least.total_bytes = MIN(a.total_bytes, b.total_bytes);
    least.free_bytes = MIN(a.free_bytes, b.free_bytes);
    if (b.total_inodes > 0) {
        least.total_inodes = MIN(least.total_inodes, b.total_inodes);
        least.free_inodes = MIN(least.free_inodes, b.free_inodes);
    }
    return least;
}

static Space space_in_service(const Replica *replica)
{
    Space least = {0};
    FOR_EACH_BRICK (brick, replica->in_service)
        least = tighter(least, share_of(replica, brick));
    return least;
}

void remember_space(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    member->own_space = share_of(replica, brick);
    member->others_space = space_in_service(replica);
}

static uint64_t moved_alike(uint64_t own, uint64_t others_then, uint64_t others_now)
{
    return own + others_now > others_then ? own + others_now - others_then : 0;
}

// What it will have once it has caught up, by how the others have fared since it left.
static Space expected_space(const Member *member, Space others)
{
    Space space = member->own_space;
    Space then = member->others_space;
    space.free_bytes = moved_alike(space.free_bytes, then.free_bytes, others.free_bytes);
    space.free_inodes = moved_alike(space.free_inodes, then.free_inodes, others.free_inodes);
    return space;
}

Space replica_space(const Replica *replica)
{
    Space serving = space_in_service(replica);
    Space least = serving;
    FOR_EACH_BRICK (brick, replica->in_service ? replica->numbers & ~replica->in_service : 0) {
        const Member *member = &replica->members[brick - 1];
        if (member->own_space.total_bytes > 0 && member->state != MEMBER_FAILED)
            least = tighter(least, expected_space(member, serving));
        else if (member->state == MEMBER_CATCHING_UP)
            least = tighter(least, share_of(replica, brick));
    }
    return least;
}
