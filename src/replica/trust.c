// Whether a brick still knows what it has said.
//
// One that restarts forgets what it held in memory, which its verifier shows. One that has been put
// back from a copy, or whose journal was damaged, has forgotten more: commits, and perhaps a fence.
// It knows that itself, or is told so here, and is then doubted. The mount vouches for it once it
// has all that was committed, and so many others have since shown themselves unfenced that no
// sealer can have had a majority.
#include "replica/state.h"

bool note_verifier(Replica *replica, BrickNumber brick, Verifier verifier)
{
    Member *member = member_of(replica, brick);
    if (verifier <= member->progress.verifier)
        return verifier == member->progress.verifier;

    // It has restarted, so only what it had on disk still counts.
    member->progress.verifier = verifier;
    member->progress.held = member->progress.durable;
    member->trust.verifier_round = replica->committing.round;
    presume_lost(replica, brick);
    forget_holder(replica, brick);
    if (member->state == MEMBER_IN_SERVICE)
        probe_members(replica);
    return true;
}

// An old report may come late, but none can answer a probe that left after a newer verifier came.
static bool is_from_later_start(const Member *member, Verifier verifier, uint64_t round)
{
    return verifier > member->progress.verifier ||
           (verifier < member->progress.verifier && round > member->trust.verifier_round);
}

static void suspect(Replica *replica, BrickNumber brick, Verifier verifier)
{
    Member *member = member_of(replica, brick);
    member->progress =
        (Progress){.space = member->progress.space, .sole_turn = member->progress.sole_turn};
    member->trust = (MemberTrust){.suspect = verifier};
    lose_members(replica, brick_bit(brick), MEMBER_CATCHING_UP,
                 "it has lost changes that it had on disk");
}

bool check_progress(Replica *replica, BrickNumber brick, const Progress *told)
{
    Member *member = member_of(replica, brick);
    bool has_lost_starts = told->verifier < member->progress.verifier &&
                           is_from_later_start(member, told->verifier, told->round);
    bool has_lost_blocks = told->verifier >= member->progress.verifier &&
                           told->verifier != member->trust.checked &&
                           told->durable < member->progress.durable;
    if (has_lost_starts || has_lost_blocks)
        suspect(replica, brick, told->verifier);
    if (!note_verifier(replica, brick, told->verifier))
        return false;
    member->trust.checked = told->verifier;
    return true;
}

void check_standing(Replica *replica, BrickNumber brick, const Standing *told)
{
    const Member *member = member_of(replica, brick);
    if (member->progress.verifier != 0 && told->stream < replica->terms.id &&
        is_from_later_start(member, told->verifier, told->round))
        suspect(replica, brick, told->verifier);
}

void note_doubt(Replica *replica, BrickNumber brick, Verifier verifier)
{
    Member *member = member_of(replica, brick);
    MemberTrust *trust = &member->trust;
    if (trust->suspect)
        trust->suspect = member->health.doubted ? 0 : verifier;
    Verifier doubted = member->health.doubted ? verifier : 0;
    if (doubted == trust->doubted)
        return;
    trust->doubted = doubted;
    trust->doubt_round = replica->committing.round;
    trust->doubt_mark = replica->positions.committed;
    trust->tolerated = false;
}

bool is_trusted(const Member *member)
{
    return !member->trust.suspect && (!member->trust.doubted || member->trust.tolerated);
}

static bool has_witnesses(Replica *replica, BrickNumber brick)
{
    BrickSet others = replica->numbers & ~brick_bit(brick);
    BrickSet unfenced = 0;
    unsigned trusted = 0;
    FOR_EACH_BRICK (other, others) {
        const Member *witness = member_of(replica, other);
        if (witness->progress.round > member_of(replica, brick)->trust.doubt_round) {
            unfenced |= brick_bit(other);
            trusted += is_trusted(witness);
        }
    }
    return unfenced == others || trusted >= (replica->config.bricks + 1) / 2;
}

bool deserves_vouching(Replica *replica, BrickNumber brick)
{
    const Member *member = member_of(replica, brick);
    const MemberTrust *trust = &member->trust;
    return (member->state == MEMBER_IN_SERVICE || member->state == MEMBER_CATCHING_UP) &&
           trust->doubted && !trust->suspect && brick != RECRUIT &&
           (trust->tolerated || (!member->health.healing && has_witnesses(replica, brick) &&
                                 member->progress.durable >= trust->doubt_mark));
}

void settle_trust(Replica *replica, BrickNumber brick)
{
    const Member *member = member_of(replica, brick);
    const MemberTrust *trust = &member->trust;
    if (member->state != MEMBER_IN_SERVICE && member->state != MEMBER_CATCHING_UP)
        return;
    if (trust->suspect)
        send_to(replica, brick,
                &(Message){.type = MESSAGE_DISTRUST, .distrust.verifier = trust->suspect});
    else if (replica->turn.is_held && deserves_vouching(replica, brick))
        send_to(replica, brick,
                &(Message){.type = MESSAGE_VOUCH,
                           .stream = replica->terms.id,
                           .vouch = {trust->doubted, member->sole_turn}});
}

void replica_distrust_index(Replica *replica, BrickNumber brick)
{
    if (replica->in_service & brick_bit(brick))
        send_to(replica, brick,
                &(Message){.type = MESSAGE_DISTRUST,
                           .distrust = {member_of(replica, brick)->progress.verifier, true}});
}
