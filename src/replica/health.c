// Which bricks are routed to, and which are in service, as their links and their progress change.
//
//   in service, routed   It gets each new block, and the commit buffer waits for it.
//   in service           Its link is down. The buffer waits for a while, in case it is a restart.
//   absent, catching up  Nothing waits for it. Once reachable it pulls from another brick's
//                        journal, and returns when it has all that was committed a probe ago.
//
// No brick leaves service unless the others can commit without it; and none that is merely slow,
// unless they can mount without it too.
#include "replica/state.h"

#include "base/log.h"

// How long a brick may lack what others have committed before it counts as unable to keep up.
#define LAG_PATIENCE (400 * MILLISECOND)

static bool others_suffice(const Replica *replica, BrickNumber brick, unsigned confirms)
{
    unsigned others = brick_set_size(replica->routed & ~brick_bit(brick));
    if (replica->state != REPLICA_OPEN)
        return others >= majority_of(replica->config.bricks);
    return others >= MAX(confirms, (replica->config.bricks + 1) / 2);
}

static bool cannot_keep_up(Replica *replica, Member *member)
{
    if (member->progress.held >= member->lag_mark) {
        member->lag_mark = replica->positions.committed;
        member->lag_since = replica->clock->steady;
    }
    return replica->clock->steady - member->lag_since >= LAG_PATIENCE;
}

static void review_serving(Replica *replica, BrickNumber brick, LinkHealth link, bool pressed)
{
    Member *member = member_of(replica, brick);
    const ReplicaConfig *config = &replica->config;
    Nanos now = replica->clock->steady;
    member->down_since = link.down ? MIN(member->down_since, now) : NEVER;
    if (link.down) {
        bool waited = replica->state != REPLICA_OPEN || pressed ||
                      now - member->down_since >= config->brick_timeout;
        if (waited && others_suffice(replica, brick, config->min_confirms))
            drop_members(replica, brick_bit(brick), MEMBER_ABSENT, "its link is down");
    } else if (link.remote && replica->state == REPLICA_OPEN && cannot_keep_up(replica, member) &&
               pressed &&
               others_suffice(replica, brick, MAX(config->confirms, majority_of(config->bricks)))) {
        drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP, "it cannot keep up");
    }
}

// A failed brick may do better once its daemon has restarted.
static void review_outsider(Replica *replica, Member *member, LinkHealth link)
{
    if (link.down && (member->state == MEMBER_CATCHING_UP || member->state == MEMBER_FAILED))
        member->state = MEMBER_ABSENT;
    if (link.remote && !link.down && member->state == MEMBER_ABSENT) {
        member->state = MEMBER_CATCHING_UP;
        member->useless_sources = 0;
        member->lag_mark = replica->positions.committed;
    }
}

void review_members(Replica *replica, bool pressed)
{
    BrickSet routed_before = replica->routed;
    BrickSet in_service_before = replica->in_service;
    replan(replica);
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks)) {
        LinkHealth link = links_health(replica->links, brick);
        if (replica->in_service & brick_bit(brick))
            review_serving(replica, brick, link, pressed);
        else
            review_outsider(replica, member_of(replica, brick), link);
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

static bool can_reach(Replica *replica, BrickNumber source, BrickNumber brick)
{
    return !(member_of(replica, source)->progress.unreachable & brick_bit(brick));
}

static BrickNumber best_source(Replica *replica, BrickNumber brick)
{
    const Member *member = member_of(replica, brick);
    BrickNumber fallback = 0;
    for (unsigned i = 0; i < replica->ranking.count; i++) {
        BrickNumber source = replica->ranking.bricks[i];
        if (source == brick || (member->useless_sources & brick_bit(source)) ||
            member_of(replica, source)->progress.held < replica->positions.released)
            continue;
        if (can_reach(replica, source, brick))
            return source;
        fallback = fallback ? fallback : source;
    }
    return fallback;
}

void order_catch_up(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    // One that has just returned still needs a peer for what the commit buffer has let go.
    bool needs_peer = member->state == MEMBER_CATCHING_UP ||
                      (member->state == MEMBER_IN_SERVICE &&
                       member->progress.applied < replica->positions.released);
    BrickNumber source = needs_peer ? best_source(replica, brick) : 0;
    if (!source)
        return;
    if (member->state == MEMBER_CATCHING_UP)
        member->lag_mark = MAX(member->lag_mark, replica->committing.committed_at_last_probe);
    send_to(replica, brick,
            &(Message){.type = MESSAGE_CATCH_UP,
                       .stream = replica->terms.id,
                       .catch_up = {replica->token, can_reach(replica, source, brick) ? source : 0,
                                    marks_of(replica)}});
}

// A pull may be answered long after the brick has got its block in another way.
static bool is_still_needed(Replica *replica, BrickNumber brick, const Message *reply)
{
    const Progress *progress = &member_of(replica, brick)->progress;
    if (reply->stream != replica->terms.id)
        return progress->verifier == 0;
    return reply->pulled.number > progress->held;
}

// For a brick that no source can reach.
void relay_pull(Replica *replica, BrickNumber from, const Message *message)
{
    Message onward = *message;
    if (message->type == MESSAGE_PULL) {
        BrickNumber source = best_source(replica, from);
        onward.ballot = from;
        if (source)
            send_to(replica, source, &onward);
    } else if (message->ballot >= 1 && message->ballot <= replica->config.bricks) {
        BrickNumber brick = (BrickNumber)message->ballot;
        onward.pulled.forgotten = false;
        send_to(replica, brick, &onward);
        if (message->pulled.forgotten && is_still_needed(replica, brick, message))
            on_stuck(replica, brick, from);
    }
}

void admit_if_caught_up(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    if (member->state != MEMBER_CATCHING_UP || member->progress.held < member->lag_mark)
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

void on_stuck(Replica *replica, BrickNumber brick, BlockNumber source)
{
    Member *member = member_of(replica, brick);
    if (source >= 1 && source <= MAX_BRICKS)
        member->useless_sources |= brick_bit((BrickNumber)source);
    BrickSet others = replica->in_service & ~brick_bit(brick);
    if (others != 0 && (others & ~member->useless_sources) == 0) {
        drop_members(replica, brick_bit(brick), MEMBER_BEHIND, BEYOND_JOURNALS);
        mend_routes(replica);
    }
}

Position kept_position(const Replica *replica)
{
    BlockNumber least = replica->positions.released;
    FOR_EACH_BRICK (brick, brick_set_all(replica->config.bricks)) {
        const Member *member = &replica->members[brick - 1];
        if (member->state == MEMBER_BEHIND)
            continue;
        // It has not been heard in this stream, and may need earlier ones.
        if (member->progress.verifier == 0)
            return (Position){0};
        least = MIN(least, member->progress.applied);
    }
    return (Position){replica->terms.id, least};
}
