// Opening a stream. The mount greets the bricks, seals the newest stream unless a quorum has
// finished it, and opens the next. It needs a quorum throughout: any two meet, so no stream is
// missed, and no id is opened twice.
//
// Bricks that are further back catch up by themselves. Whenever those that can take part are too
// few, the mount waits a moment and begins again, for as long as some brick is getting on.
//
// A mount that was in an earlier stream follows the others instead, if one of them has opened the
// next and listed it there.
#include "replica/state.h"

#include "base/log.h"

#define MOST_DOUBLINGS 4
#define WAITING_INTERVAL (100 * MILLISECOND)

// A mount that has served has calls to answer, and waits as long as it takes.
static bool has_served(const Replica *replica)
{
    return replica->terms.id != 0;
}

void opening_begin(Replica *replica)
{
    g_clear_pointer(&replica->seal, seal_free);
    replica->state = REPLICA_OPENING;
    replica->opening.waits = false;
    review_members(replica, false);
    FOR_EACH_BRICK (brick, replica->numbers) {
        Member *member = member_of(replica, brick);
        if (member->state == MEMBER_CATCHING_UP) {
            member->state = MEMBER_IN_SERVICE;
            replica->in_service |= brick_bit(brick);
        }
    }
    replan(replica);
    round_begin(replica, (Message){.type = MESSAGE_HELLO,
                                   .number = replica->terms.id,
                                   .payload = members_encode(&replica->membership)});
}

Nanos sealer_patience(const Replica *replica)
{
    return 2 * repeat_interval(replica) + stagger_of(replica);
}

void reopen(Replica *replica, Nanos delay)
{
    replica->opening.defers_until = replica->clock->steady + delay;
    opening_begin(replica);
}

static void give_up(Replica *replica, const char *reason)
{
    g_clear_pointer(&replica->seal, seal_free);
    replica->state = REPLICA_FAILED;
    replica->failure = g_strdup(reason);
}

// Each time it leaves the other mount longer to finish.
static void give_way(Replica *replica)
{
    Opening *opening = &replica->opening;
    Nanos timeout = replica->config.timeout;
    if (!has_served(replica) && timeout > 0 &&
        replica->clock->steady - opening->moved_at >= timeout)
        give_up(replica, "other mounts keep opening this volume at the same time; try again");
    else
        reopen(replica, (repeat_interval(replica) / 4 + stagger_of(replica))
                            << MIN(opening->contests, MOST_DOUBLINGS));
    opening->contests++;
}

static bool can_take_part(const Standing *standing, StreamId stream)
{
    return !standing->health.healing &&
           (standing->stream >= stream || (standing->stream + 1 == stream && standing->finished));
}

static bool has_got_on(const Standing *before, const Standing *now)
{
    return now->stream != before->stream || now->held != before->held ||
           now->applied != before->applied ||
           now->health.wanted_bytes != before->health.wanted_bytes ||
           now->health.healed_bytes > before->health.healed_bytes;
}

static void on_welcome(Replica *replica, BrickNumber from, const Message *message)
{
    Member *member = member_of(replica, from);
    const Standing *standing = &message->standing;
    Members members;
    if (from == RECRUIT || !members_decode(message->payload, &members))
        return;
    if (standing->asked_end.stream != 0 && standing->asked_end.stream == replica->terms.id)
        replica->opening.own_end = standing->asked_end;
    if (adopt_members(replica, &members)) {
        opening_begin(replica);
    } else if (!uuid_equal(&standing->id, &replica->membership.ids[from - 1])) {
        return;
    } else if (round_take_reply(replica, from, MESSAGE_HELLO, message)) {
        if (has_got_on(&member->standing, standing))
            replica->opening.moved_at = replica->clock->steady;
        member->standing = *standing;
        member->health = standing->health;
        member->standing.health.doubted |= member->trust.suspect != 0;
    } else if (replica->round.request.type != MESSAGE_HELLO &&
               (replica->round.awaited & brick_bit(from)) &&
               !can_take_part(standing, replica->round.request.stream)) {
        drop_members(replica, brick_bit(from), MEMBER_CATCHING_UP, "it must catch up");
    }
}

static void on_opened(Replica *replica, BrickNumber from, const Progress *told)
{
    Member *member = member_of(replica, from);
    member->opened = *told;
    member->standing.sole = is_sole_turn(told->sole_turn);
    member->standing.health.doubted |= told->health.doubted;
}

void opening_receive(Replica *replica, BrickNumber from, const Message *message)
{
    if (message->type == MESSAGE_WELCOME) {
        on_welcome(replica, from, message);
    } else if (!(replica->in_service & brick_bit(from))) {
        return;
    } else if (message->type == MESSAGE_FENCED &&
               message->fenced.members_after > replica->membership.after.stream) {
        opening_begin(replica);
    } else if (replica->seal) {
        seal_receive(replica->seal, from, message);
    } else if (message->type == MESSAGE_OPENED) {
        if (round_take_reply(replica, from, MESSAGE_OPEN, message))
            on_opened(replica, from, &message->progress);
    } else if (message->type == MESSAGE_REFUSED) {
        if (round_take_reply(replica, from, MESSAGE_OPEN, message))
            give_way(replica);
    }
}

static const char *obstacle_of(Replica *replica, BrickNumber brick)
{
    const Member *member = member_of(replica, brick);
    if (member->state != MEMBER_IN_SERVICE)
        return member->reason ? member->reason : "it cannot be reached";
    return member->standing.health.doubted
               ? "it may be an old copy, and counts only with all the others"
               : NULL;
}

static void give_up_for_lack_of_bricks(Replica *replica)
{
    g_autoptr(GString) obstacles = g_string_new(NULL);
    unsigned usable = 0;
    FOR_EACH_BRICK (brick, replica->numbers) {
        const char *obstacle = obstacle_of(replica, brick);
        usable += !obstacle;
        if (obstacle)
            g_string_append_printf(obstacles, "; brick %u: %s", brick, obstacle);
    }
    g_autofree char *reason = g_strdup_printf(
        "a mount needs %u of the %u bricks, and can use %u%s; if the others are lost for good, "
        "see `mwfsctl recover`",
        majority_of(replica->config.bricks), replica->config.bricks, usable, obstacles->str);
    give_up(replica, reason);
}

// A daemon whose disk has failed may yet be restarted.
static bool is_hopeless(Replica *replica)
{
    BrickSet sound = 0;
    FOR_EACH_BRICK (brick, replica->numbers)
        if (member_of(replica, brick)->state != MEMBER_FAILED ||
            links_health(replica->links, brick).remote)
            sound |= brick_bit(brick);
    if (replica->config.bricks == 2 && (sound & ~replica->in_service))
        return false; // the one that is yet to answer may be sole
    return brick_set_size(sound) < majority_of(replica->config.bricks);
}

static void pause_opening(Replica *replica, Nanos until)
{
    g_clear_pointer(&replica->seal, seal_free);
    replica->opening.waits = true;
    replica->round.awaited = 0;
    replica->round.repeat_at = MIN(until, replica->clock->steady + WAITING_INTERVAL);
}

static void wait_for_bricks(Replica *replica)
{
    Nanos timeout = replica->config.timeout;
    bool timed_out = timeout > 0 && replica->clock->steady - replica->opening.moved_at >= timeout;
    if (!has_served(replica) && (timed_out || is_hopeless(replica))) {
        give_up_for_lack_of_bricks(replica);
        return;
    }
    pause_opening(replica, NEVER);
    FOR_EACH_BRICK (brick, replica->numbers)
        order_catch_up(replica, brick);
}

static BrickSet undoubted(Replica *replica, BrickSet bricks)
{
    FOR_EACH_BRICK (brick, bricks)
        if (member_of(replica, brick)->standing.health.doubted)
            bricks &= ~brick_bit(brick);
    return bricks;
}

static BrickSet able_to_take_part(Replica *replica, StreamId stream)
{
    BrickSet able = 0;
    FOR_EACH_BRICK (brick, replica->in_service)
        able |= can_take_part(&member_of(replica, brick)->standing, stream) ? brick_bit(brick) : 0;
    return able;
}

static BrickSet undoubted_if_enough(Replica *replica, BrickSet bricks)
{
    return is_quorum(replica, undoubted(replica, bricks)) ? undoubted(replica, bricks) : bricks;
}

static void keep_only(Replica *replica, BrickSet kept)
{
    FOR_EACH_BRICK (brick, replica->in_service & ~kept) {
        const Health *health = &member_of(replica, brick)->standing.health;
        drop_members(replica, brick_bit(brick), MEMBER_CATCHING_UP,
                     health->healing   ? "it must heal from a whole brick"
                     : health->doubted ? "it may be an old copy"
                                       : "it must catch up");
    }
}

static void ask_to_open(Replica *replica, BrickSet known_doubted)
{
    Opening *opening = &replica->opening;
    opening->known_doubted = known_doubted;
    round_begin(replica, (Message){.type = MESSAGE_OPEN,
                                   .stream = opening->terms.id,
                                   .ballot = ++opening->rounds,
                                   .tenants = opening->tenants});
}

static StreamTerms terms_of(Replica *replica, const Tenants *tenants)
{
    StreamTerms terms = {
        .id = tenants->stream,
        .max_file_bytes = MAX_FILE_BYTES,
        .since = tenants->list[tenants_find(tenants, replica->setup.token)].since,
    };
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Standing *standing = &member_of(replica, brick)->standing;
        if (standing->stream < terms.id)
            terms.previous_end = (Position){standing->stream, standing->committed};
        terms.max_file_bytes = MIN(terms.max_file_bytes, standing->max_file_bytes);
    }
    return terms;
}

static void open_after(Replica *replica, StreamId newest)
{
    Opening *opening = &replica->opening;
    BrickSet willing;
    if (draw_up_tenants(replica, newest + 1, &opening->tenants, &willing)) {
        keep_only(replica, undoubted_if_enough(replica, willing));
        opening->terms = terms_of(replica, &opening->tenants);
        ask_to_open(replica, 0);
    } else if (has_served(replica)) {
        pause_opening(replica, NEVER);
    } else {
        give_up(replica, "the volume has " G_STRINGIFY(
                             MAX_MOUNTS) " mounts, which is the most; unmount one first");
    }
}

// One that greeted as behind, healing or doubted may have entered the stream since, and hold the
// only copy of a confirmed block. If it has not, it says so when it is fenced. One that the mount
// suspects could not say.
static BrickSet bricks_to_fence(Replica *replica, StreamId stream)
{
    BrickSet bricks = able_to_take_part(replica, stream);
    if (!is_quorum(replica, undoubted(replica, bricks)))
        return bricks;
    bricks = replica->in_service;
    FOR_EACH_BRICK (brick, replica->in_service)
        if (member_of(replica, brick)->trust.suspect != 0)
            bricks &= ~brick_bit(brick);
    return bricks;
}

// A stream that ended with a change of members is not for the new ones to vote on. A greeting may
// be answered by a late reply to an earlier one, which knows nothing of the mount's own stream.
static void seal_or_open(Replica *replica)
{
    StreamId newest = MAX(replica->membership.after.stream, replica->terms.id);
    FOR_EACH_BRICK (brick, replica->in_service)
        newest = MAX(newest, member_of(replica, brick)->standing.stream);
    if (newest >= MAX_STREAMS && !has_served(replica)) {
        give_up(replica, "the volume has had the most streams that it can; copy its files from a "
                         "brick into a new one");
        return;
    }
    BrickSet finished = able_to_take_part(replica, newest + 1);
    bool seals = !is_quorum(replica, finished) && newest > replica->membership.after.stream;
    keep_only(replica,
              seals ? bricks_to_fence(replica, newest) : undoubted_if_enough(replica, finished));
    if (!is_quorum(replica, replica->in_service))
        wait_for_bricks(replica);
    else if (seals)
        replica->seal = seal_new(replica, newest);
    else
        open_after(replica, newest);
}

static void advance_seal(Replica *replica)
{
    Position end;
    Members next;
    SealResult result = seal_advance(replica->seal, &end, &next);
    if (!is_quorum(replica, replica->in_service)) {
        wait_for_bricks(replica);
    } else if (result == SEAL_CONTESTED) {
        give_way(replica);
    } else if (result == SEAL_DONE) {
        replica->opening.moved_at = replica->clock->steady;
        if (end.stream == replica->terms.id)
            replica->opening.own_end = end;
        adopt_members(replica, &next);
        opening_begin(replica);
    }
}

static void enter_member(Replica *replica, BrickNumber brick)
{
    Member *member = member_of(replica, brick);
    const Progress *told = &member->opened;
    Verifier suspect = member->trust.suspect;
    bool serves = replica->in_service & brick_bit(brick);
    member->progress = (Progress){.space = member->progress.space};
    member->trust = (MemberTrust){.suspect = serves ? 0 : suspect};
    member->sole_turn = member->lost_through = member->refilled = member->lag_mark = 0;
    member->probed_at = NEVER;
    member->lists_others = false;
    if (!serves) {
        log_warning("brick %u is out of service: %s", brick, obstacle_of(replica, brick));
        return;
    }
    member->progress = (Progress){.verifier = told->verifier,
                                  .space = told->space,
                                  .unreachable = told->unreachable,
                                  .sole_turn = told->sole_turn};
    member->sole_turn = told->sole_turn;
    member->health = told->health;
    member->trust.verifier_round = replica->committing.round;
    note_doubt(replica, brick, told->verifier);
    member->trust.tolerated = told->health.doubted;
}

static void enter_stream(Replica *replica)
{
    Committing *committing = &replica->committing;
    keep_only(replica, replica->in_service);
    Opening *opening = &replica->opening;
    FOR_EACH_BRICK (brick, opening->terms.since == replica->terms.since ? 0 : replica->numbers)
        member_of(replica, brick)->renewed_until = 0;
    opening->terms.own_end =
        opening->own_end.stream == replica->terms.id ? opening->own_end : (Position){0};
    replica->terms = opening->terms;
    replica->tenants = opening->tenants;
    begin_turns(replica, replica->tenants.owner == replica->setup.token);
    replica->opening.contests = 0;
    replica->positions = (Positions){.moved_at = replica->clock->steady};
    *committing = (Committing){.requests = committing->requests, .round = committing->round};
    sending_restart(replica);
    FOR_EACH_BRICK (brick, replica->numbers)
        enter_member(replica, brick);
    replica->state = REPLICA_OPEN;
    end_switch(replica);
    renew(replica);
    restart_reads(replica);
    review_members(replica, false);
    probe_members(replica);
}

// A doubted brick may have forgotten a fence or an owner since the others answered. So it counts
// only in a round that began after its doubt was seen.
static void conclude_opening(Replica *replica)
{
    BrickSet trusted = undoubted(replica, replica->in_service);
    BrickSet doubted = replica->in_service & ~trusted;
    if (is_quorum(replica, trusted) || doubted == replica->opening.known_doubted)
        enter_stream(replica);
    else
        ask_to_open(replica, doubted);
}

static void follow_others(Replica *replica, const Tenants *tenants, BrickSet bricks)
{
    replica->opening.tenants = *tenants;
    keep_only(replica, bricks);
    replica->opening.terms = terms_of(replica, tenants);
    FOR_EACH_BRICK (brick, replica->in_service) {
        Member *member = member_of(replica, brick);
        const Standing *standing = &member->standing;
        member->opened = (Progress){
            .verifier = standing->verifier, .space = standing->space, .health = standing->health};
    }
    enter_stream(replica);
}

// A new mount could serve nothing before it has heard from the others, or dropped them.
static void choose_way(Replica *replica)
{
    Opening *opening = &replica->opening;
    BrickSet bricks;
    const Tenants *tenants = find_stream_to_follow(replica, &bricks);
    if (tenants) {
        follow_others(replica, tenants, bricks);
    } else if (replica->clock->steady < opening->defers_until) {
        pause_opening(replica, opening->defers_until);
    } else if (!has_served(replica) && has_silent_tenant(replica)) {
        opening->moved_at = replica->clock->steady;
        pause_opening(replica, NEVER);
    } else {
        seal_or_open(replica);
    }
}

void opening_tick(Replica *replica)
{
    if (replica->opening.waits && replica->clock->steady >= replica->round.repeat_at)
        opening_begin(replica);
    else if (round_tick(replica) && replica->seal)
        seal_repeat(replica->seal);
}

void opening_advance(Replica *replica)
{
    if (replica->opening.waits)
        return;
    if (replica->round.request.type == MESSAGE_HELLO) {
        if (round_is_complete(replica))
            choose_way(replica);
    } else if (!is_quorum(replica, replica->in_service)) {
        wait_for_bricks(replica);
    } else if (replica->seal) {
        advance_seal(replica);
    } else if (round_is_complete(replica)) {
        conclude_opening(replica);
    }
}
