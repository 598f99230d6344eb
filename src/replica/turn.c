// Taking turns at sending blocks, and the notes that mounts send each other.
//
// The turn is a token: only its holder can pass it on, and it never takes it back. Each mount tells
// all others of its wishes, and the turn carries which have been met. If it is lost, or its holder
// is, the stream is sealed, and the next has a new one.

#include "replica/state.h"

#include "base/log.h"

#define LONGEST_NOTE_INTERVAL (100 * MILLISECOND)
// In brick-timeouts: how long a holder that keeps promising it may keep the turn.
#define HOLDER_PATIENCE 4

Nanos replica_note_interval(const Replica *replica)
{
    return MIN(repeat_interval(replica), LONGEST_NOTE_INTERVAL);
}

void replica_post(Replica *replica, BrickNumber via, const Note *note, GBytes *payload)
{
    if (replica->state != REPLICA_OPEN)
        return;
    BrickSet bricks = brick_bit(via);
    if (via == ANY_BRICK && replica->ranking.count > 0)
        bricks = brick_bit(replica->ranking.bricks[0]);
    else if (via == ANY_BRICK || via == EVERY_BRICK)
        bricks = replica->numbers;
    Message message = {
        .type = MESSAGE_NOTE, .stream = replica->terms.id, .note = *note, .payload = payload};
    FOR_EACH_BRICK (brick, bricks & replica->numbers)
        send_to(replica, brick, &message);
}

bool replica_accepts_note(const Replica *replica, const Message *message)
{
    return message->type == MESSAGE_NOTE && replica->state == REPLICA_OPEN &&
           message->stream == replica->terms.id && message->note.to == replica->setup.token &&
           message->sender != replica->setup.token &&
           tenants_find(&replica->tenants, message->sender) >= 0;
}

void begin_turns(Replica *replica, bool is_opener)
{
    replica->turn = (TurnTaking){.is_held = is_opener};
}

bool replica_has_turn(const Replica *replica)
{
    return replica->state == REPLICA_OPEN && replica->turn.is_held;
}

bool replica_awaits_turn(const Replica *replica)
{
    return replica->turn.is_wanted;
}

static unsigned own_place(const Replica *replica)
{
    return (unsigned)tenants_find(&replica->tenants, replica->setup.token);
}

static void ask_for_turn(Replica *replica, BrickNumber via)
{
    const Tenants *tenants = &replica->tenants;
    Note wish = {.kind = NOTE_WANT_TURN, .serial = replica->turn.wishes[own_place(replica)]};
    replica->turn.asked_at = replica->clock->steady;
    for (uint32_t i = 0; i < tenants->count; i++) {
        wish.to = tenants->list[i].token;
        if (i != own_place(replica) && tenants->list[i].lease_ms > 0)
            replica_post(replica, via, &wish, NULL);
    }
}

// A mount that could not commit would only hold the others up. But only the turn's holder vouches
// for a doubted brick, and the turn may be lost.
static bool could_use_turn(Replica *replica)
{
    BrickSet usable = replica->routed;
    FOR_EACH_BRICK (brick, replica->numbers)
        usable |= deserves_vouching(replica, brick) ? brick_bit(brick) : 0;
    return brick_set_size(usable) >= replica->plan.commits || replica_is_pausing(replica);
}

// A doubted brick renews no lease, and without one the mount has no block to want the turn for.
static bool lease_awaits_vouching(Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->numbers)
        if (deserves_vouching(replica, brick))
            return replica->clock->steady >= replica_lease_ends(replica);
    return false;
}

void replica_want_turn(Replica *replica, bool wants)
{
    TurnTaking *turn = &replica->turn;
    bool was_wanted = turn->is_wanted;
    turn->is_wanted = replica->state == REPLICA_OPEN && !turn->is_held &&
                      (wants || lease_awaits_vouching(replica)) && could_use_turn(replica);
    if (!turn->is_wanted || was_wanted)
        return;
    turn->wishes[own_place(replica)]++;
    turn->wanted_since = turn->promised_at = replica->clock->steady;
    ask_for_turn(replica, ANY_BRICK);
}

// The first after this mount, in the order of the list, with a wish that is not met; or -1.
static int next_in_line(const Replica *replica)
{
    const TurnTaking *turn = &replica->turn;
    for (uint32_t step = 1; step < replica->tenants.count; step++) {
        uint32_t place = (own_place(replica) + step) % replica->tenants.count;
        if (turn->wishes[place] > turn->last.served[place])
            return (int)place;
    }
    return -1;
}

bool replica_turn_is_wanted(const Replica *replica)
{
    return replica_has_turn(replica) && next_in_line(replica) >= 0;
}

static void send_turn(Replica *replica, BrickNumber via)
{
    const TurnTaking *turn = &replica->turn;
    replica_post(replica, via,
                 &(Note){.kind = NOTE_TURN, .to = turn->passed_to, .turn = turn->last}, NULL);
}

// Of two bricks, the lower is 0. Otherwise there is no sole mark to keep.
static uint64_t *sole_turn_in(Turn *turn, const Replica *replica, BrickNumber brick)
{
    return &turn->sole_turns[brick != brick_set_next(replica->numbers, 0)];
}

void replica_pass_turn(Replica *replica)
{
    TurnTaking *turn = &replica->turn;
    g_assert(replica_turn_is_wanted(replica) &&
             replica->positions.released == replica->sending.sent);
    turn->passed_to = replica->tenants.list[next_in_line(replica)].token;
    turn->is_held = false;
    turn->last.number++;
    turn->last.last = replica->sending.sent;
    FOR_EACH_BRICK (brick, replica->config.bricks == 2 ? replica->numbers : 0)
        *sole_turn_in(&turn->last, replica, brick) = member_of(replica, brick)->sole_turn;
    send_turn(replica, ANY_BRICK);
}

// A doubt that was noted without the turn was measured against a position that may have been old.
static void take_turn(Replica *replica, const Turn *given)
{
    TurnTaking *turn = &replica->turn;
    if (turn->is_held || given->number <= turn->last.number || given->last < replica->sending.sent)
        return;
    replica_learn_released(replica, given->last);
    turn->last = *given;
    turn->last.served[own_place(replica)] = turn->wishes[own_place(replica)];
    turn->is_held = true;
    turn->is_wanted = false;
    turn->passed_to = 0;
    FOR_EACH_BRICK (brick, replica->numbers) {
        Member *member = member_of(replica, brick);
        member->trust.doubt_mark = given->last;
        member->lag_mark =
            MAX(member->lag_mark, member->state == MEMBER_IN_SERVICE ? 0 : given->last);
        member->lag_since = member->held_moved_at = replica->clock->steady;
        if (replica->config.bricks == 2)
            member->sole_turn = MAX(member->sole_turn, *sole_turn_in(&turn->last, replica, brick));
    }
    probe_members(replica);
}

static void on_wish(Replica *replica, BrickNumber via, uint64_t sender, uint64_t serial)
{
    TurnTaking *turn = &replica->turn;
    uint64_t *wish = &turn->wishes[tenants_find(&replica->tenants, sender)];
    bool is_repeat = serial <= *wish;
    *wish = MAX(*wish, serial);
    if (turn->is_held && is_repeat)
        replica_post(replica, via, &(Note){.kind = NOTE_TURN_SOON, .to = sender}, NULL);
    else if (turn->passed_to == sender && is_repeat)
        send_turn(replica, via);
}

void on_turn_note(Replica *replica, BrickNumber via, const Message *message)
{
    const Note *note = &message->note;
    if (note->kind == NOTE_WANT_TURN)
        on_wish(replica, via, message->sender, note->serial);
    else if (note->kind == NOTE_TURN_SOON)
        replica->turn.promised_at = replica->clock->steady;
    else if (note->kind == NOTE_TURN)
        take_turn(replica, &note->turn);
}

Nanos turn_deadline(const Replica *replica)
{
    const TurnTaking *turn = &replica->turn;
    return turn->is_wanted ? turn->asked_at + replica_note_interval(replica) : NEVER;
}

void turn_tick(Replica *replica)
{
    const TurnTaking *turn = &replica->turn;
    Nanos now = replica->clock->steady;
    Nanos patience = replica->config.brick_timeout + stagger_of(replica);
    if (now < turn_deadline(replica))
        return;
    Nanos moved_at = MAX(turn->wanted_since, replica->positions.moved_at);
    if (now - MAX(turn->promised_at, moved_at) >= patience ||
        now - moved_at >= HOLDER_PATIENCE * patience) {
        log_warning("another mount does not pass the turn on, so its stream is sealed");
        reopen(replica, 0);
    } else {
        ask_for_turn(replica, EVERY_BRICK);
    }
}
