// Which bricks are routed to, and which are in service, as their links and their progress change.
//
//   in service, routed   It gets each new block, and the commit buffer waits for it.
//   in service           Its link is down. The buffer waits for a while, in case it is a restart.
//   absent, catching up  Nothing waits for it. Once reachable it follows the other bricks, and
//                        returns when it is whole and has all that was committed a probe ago.
//
// A brick that may yet get over its trouble leaves service only if the others can commit without
// it; and one that is merely slow, only if they can mount without it too.
#include "replica/state.h"

#include "base/log.h"

// How long a brick may lack what others have committed before it counts as unable to keep up.
#define LAG_PATIENCE (400 * MILLISECOND)
#define HEAL_SAMPLE_TIME (500 * MILLISECOND)

bool is_silent(const Replica *replica, const Member *member)
{
    Nanos asked_at = MAX(member->probed_at, member->heard_at);
    return asked_at != NEVER && replica->clock->steady - asked_at >= replica->config.brick_timeout;
}

bool is_stuck(const Replica *replica, const Member *member)
{
    return member->health.stuck_for >= replica->config.brick_timeout;
}

static BrickSet well_others(const Replica *replica, BrickNumber brick)
{
    BrickSet well = replica->routed & voters_of(replica) & ~brick_bit(brick);
    FOR_EACH_BRICK (other, well)
        if (is_silent(replica, &replica->members[other - 1]) ||
            is_stuck(replica, &replica->members[other - 1]))
            well &= ~brick_bit(other);
    return well;
}

// Of two, the other must become sole even if it cannot commit, or the lost one could not be
// replaced.
static bool can_do_without(const Replica *replica, BrickNumber brick)
{
    const ReplicaConfig *config = &replica->config;
    unsigned needed = config->bricks == 2 ? 1 : MAX(config->min_confirms, (config->bricks + 1) / 2);
    return brick_set_size(well_others(replica, brick)) >= needed;
}

static bool cannot_keep_up(Replica *replica, Member *member)
{
    if (member->progress.held >= member->lag_mark) {
        member->lag_mark = replica->positions.committed;
        member->lag_since = replica->clock->steady;
    }
    return replica->clock->steady - member->lag_since >= LAG_PATIENCE;
}

// A long checkpoint looks like a hang too, and does no harm until somebody waits for it.
static bool holds_others_up(Replica *replica, const Member *member)
{
    FOR_EACH_BRICK (other, replica->routed) {
        const Progress *progress = &member_of(replica, other)->progress;
        if (progress->durable > member->progress.durable ||
            progress->applied > member->progress.applied)
            return true;
    }
    return member->has_late_read;
}

static void review_serving(Replica *replica, BrickNumber brick, LinkHealth link, bool pressed)
{
    Member *member = member_of(replica, brick);
    const ReplicaConfig *config = &replica->config;
    Nanos now = replica->clock->steady;
    member->down_since = link.down ? MIN(member->down_since, now) : NEVER;
    if (link.down) {
        // Of two, one that commits alone must be marked sole first.
        bool waited = pressed || now - member->down_since >= config->brick_timeout ||
                      is_silent(replica, member) ||
                      (config->bricks == 2 && config->min_confirms == 1);
        if (replica->state != REPLICA_OPEN || (waited && can_do_without(replica, brick)))
            drop_members(replica, brick_bit(brick), MEMBER_ABSENT, "its link is down");
    } else if (replica->state != REPLICA_OPEN) {
        return;
    } else if (is_silent(replica, member) && can_do_without(replica, brick)) {
        drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP, "it does not answer");
    } else if (is_stuck(replica, member) && holds_others_up(replica, member) &&
               can_do_without(replica, brick)) {
        drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP, "its disk hangs");
    } else if (link.remote && cannot_keep_up(replica, member) && pressed &&
               brick_set_size(well_others(replica, brick)) >=
                   MAX(config->confirms, majority_of(config->bricks))) {
        drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP, "it cannot keep up");
        member->was_too_slow = true;
    }
}

// A failed brick may do better once its daemon has restarted.
static void review_outsider(Replica *replica, Member *member, LinkHealth link)
{
    if (link.down && (member->state == MEMBER_CATCHING_UP || member->state == MEMBER_FAILED))
        member->state = MEMBER_ABSENT;
    if (!link.down && member->state == MEMBER_ABSENT) {
        member->state = MEMBER_CATCHING_UP;
        member->lag_mark = replica->positions.committed;
        member->probed_at = NEVER;
        member->health.stuck_for = 0;
    }
}

void review_members(Replica *replica, bool pressed)
{
    BrickSet routed_before = replica->routed;
    BrickSet in_service_before = replica->in_service;
    replan(replica);
    FOR_EACH_BRICK (brick, replica->numbers | (has_recruit(replica) ? brick_bit(RECRUIT) : 0)) {
        Member *member = member_of(replica, brick);
        LinkHealth link = links_health(replica->links, brick);
        if (replica->routed & ~routed_before & brick_bit(brick))
            member->probed_at = NEVER;
        if (replica->in_service & brick_bit(brick))
            review_serving(replica, brick, link, pressed);
        else
            review_outsider(replica, member, link);
    }
    if (replica->routed != routed_before)
        mend_routes(replica);
    else if (replica->in_service != in_service_before)
        reroute_reads(replica);
}

void mend_routes(Replica *replica)
{
    if (replica->state != REPLICA_OPEN)
        return;
    // Blocks that were on their way through a brick that has gone, or to one that is back, are
    // lost.
    FOR_EACH_BRICK (brick, replica->routed)
        presume_lost(replica, brick);
    probe_members(replica);
    reroute_reads(replica);
}

// Chunks that turn out to be right already are dealt with too, though no byte moves.
static void sample_heal_speed(HealSpeed *speed, Health health, Nanos now)
{
    Nanos time = now - speed->sampled_at;
    Health before = speed->sample;
    if (before.wanted_bytes > 0 && time < HEAL_SAMPLE_TIME)
        return;
    uint64_t fetched = health.healed_bytes - MIN(health.healed_bytes, before.healed_bytes);
    uint64_t settled = before.wanted_bytes - MIN(before.wanted_bytes, health.wanted_bytes);
    uint64_t lately = 0;
    if (before.wanted_bytes > 0)
        lately = MAX(fetched, settled) * (SECOND / MILLISECOND) / (uint64_t)(time / MILLISECOND);
    if (before.wanted_bytes > 0 && speed->bytes_per_second > 0)
        lately = (3 * speed->bytes_per_second + lately) / 4;
    *speed = (HealSpeed){now, health, lately};
}

void note_health(Replica *replica, BrickNumber brick, Verifier verifier, Health health)
{
    Member *member = member_of(replica, brick);
    member->health = health;
    sample_heal_speed(&member->heal_speed, health, replica->clock->steady);
    note_doubt(replica, brick, verifier);
    if (member->state != MEMBER_IN_SERVICE)
        member->probed_at = NEVER;
    else if (health.healing || !is_trusted(member))
        lose_members(replica, brick_bit(brick), MEMBER_CATCHING_UP,
                     health.healing ? "it must heal" : "it may have forgotten what it promised");
}

void note_standing(Replica *replica, BrickNumber brick, const Standing *standing)
{
    Member *member = member_of(replica, brick);
    const Uuid *id =
        brick == RECRUIT ? &replica->changing.change.id : &replica->membership.ids[brick - 1];
    if (!uuid_equal(&standing->id, id))
        return;
    check_standing(replica, brick, standing);
    // A brick that has entered the stream reports in that; this is an old reply.
    if (standing->stream < replica->terms.id && member->progress.verifier != 0)
        return;
    member->standing = *standing;
    if (member->progress.verifier == 0)
        member->progress.space = standing->space;
    note_health(replica, brick, standing->verifier, standing->health);
}

void order_catch_up(Replica *replica, BrickNumber brick)
{
    g_assert(brick != 0);
    Member *member = member_of(replica, brick);
    bool is_open = replica->state == REPLICA_OPEN;
    // One that has just returned still needs a peer for what the commit buffer has let go.
    bool needs_peer = member->state == MEMBER_CATCHING_UP ||
                      (replica_has_turn(replica) && (replica->routed & brick_bit(brick)) &&
                       member->progress.applied < replica->positions.released);
    if (member->state == MEMBER_FAILED)
        send_to(replica, brick, &(Message){.type = MESSAGE_HELLO});
    if (!needs_peer)
        return;
    CatchUp order = {.heal_rate = replica->config.heal_rate};
    if (is_open) {
        order.tenants = replica->tenants;
        order.only_asks = !replica->turn.is_held;
        order.marks = marks_of(replica);
        order.round = replica->committing.round;
        member->probed_at = MIN(member->probed_at, replica->clock->steady);
    }
    if (member->state == MEMBER_CATCHING_UP)
        member->lag_mark = MAX(member->lag_mark, replica->committing.committed_at_last_probe);
    g_autoptr(GBytes) members = members_encode(&replica->membership);
    send_to(replica, brick,
            &(Message){.type = MESSAGE_CATCH_UP,
                       .stream = replica->terms.id,
                       .catch_up = order,
                       .payload = members});
}

void admit_if_caught_up(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    if (member->state != MEMBER_CATCHING_UP || member->progress.held < member->lag_mark ||
        member->health.healing || !is_trusted(member) ||
        member->health.stuck_for >= replica->config.brick_timeout / 2)
        return;
    log_info("brick %u is back in service", brick);
    member->state = MEMBER_IN_SERVICE;
    presume_lost(replica, brick);
    member->lag_since = replica->clock->steady;
    member->down_since = NEVER;
    replica->in_service |= brick_bit(brick);
    // What it confirmed before it left was under a verifier that may have changed unseen.
    forget_holder(replica, brick);
    replan(replica);
    probe_members(replica);
    reroute_reads(replica);
}

Position kept_position(const Replica *replica)
{
    Position least = {replica->terms.id, replica->positions.released};
    FOR_EACH_BRICK (brick, replica->numbers | (has_recruit(replica) ? brick_bit(RECRUIT) : 0)) {
        const Member *member = &replica->members[brick - 1];
        // One that has not been heard in this stream may be anywhere.
        Position applied = member->progress.verifier != 0
                               ? (Position){replica->terms.id, member->progress.applied}
                               : (Position){0};
        if (position_within(applied, least))
            least = applied;
    }
    return least;
}
