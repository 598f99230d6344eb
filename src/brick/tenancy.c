// A brick's part in sharing: it keeps the list of mounts, renews their leases, says when one may be
// dropped, and passes notes between them.

#include "brick/state.h"

// A mount stops counting on a brick sooner than this after their link has closed.
#define REDIAL_TIME (1500 * MILLISECOND)
// Both allow for a renewal or two going astray.
#define SIGN_OF_LIFE_TIME (1250 * MILLISECOND)
#define SHUNNING_TIME (1250 * MILLISECOND)
// One part in this many is added to a lease, for clocks that run at different rates.
#define LEASE_MARGIN 16

static Visitor *find_visitor(Brick *brick, uint64_t token)
{
    for (Visitor *visitor = brick->visitors; visitor < brick->visitors + MAX_VISITORS; visitor++)
        if (token != 0 && visitor->token == token)
            return visitor;
    return NULL;
}

Visitor *visitor_at(Brick *brick, PeerId peer)
{
    for (Visitor *visitor = brick->visitors; visitor < brick->visitors + MAX_VISITORS; visitor++)
        if (peer != 0 && visitor->peer == peer)
            return visitor;
    return NULL;
}

// One that is new to the brick may have been renewed a moment ago, for all that it knows.
static Visitor *admit_visitor(Brick *brick, uint64_t token)
{
    Visitor *found = find_visitor(brick, token);
    if (found)
        return found;
    for (Visitor *visitor = brick->visitors; visitor < brick->visitors + MAX_VISITORS; visitor++) {
        bool is_spare = tenants_find(&brick->ledger.tenants, visitor->token) < 0;
        if (is_spare &&
            (!found || !visitor->token || (found->token && visitor->heard_at < found->heard_at)))
            found = visitor;
    }
    g_assert(found);
    *found = (Visitor){
        .token = token, .heard_at = now_of(brick), .hung_up_at = NEVER, .shunned_until = LONG_AGO};
    return found;
}

static bool is_shunned(const Brick *brick, const Visitor *visitor)
{
    return now_of(brick) < visitor->shunned_until;
}

void note_visitor(Brick *brick, PeerId from, const Message *message)
{
    if (message->sender == 0 || message->relay)
        return;
    Visitor *visitor = admit_visitor(brick, message->sender);
    visitor->peer = from;
    visitor->hung_up_at = NEVER;
    if (!is_shunned(brick, visitor))
        visitor->heard_at = now_of(brick);
}

void brick_note_hang_up(Brick *brick, PeerId peer)
{
    Visitor *visitor = visitor_at(brick, peer);
    if (visitor)
        visitor->hung_up_at = MIN(visitor->hung_up_at, now_of(brick));
}

void restart_leases(Brick *brick)
{
    const Tenants *tenants = &brick->ledger.tenants;
    for (uint32_t i = 0; i < tenants->count; i++)
        admit_visitor(brick, tenants->list[i].token);
    brick->leases_inherited_at =
        is_sole_turn(current_stream(brick)->sole_turn) ? now_of(brick) : LONG_AGO;
}

void inherit_leases(Brick *brick)
{
    brick->leases_inherited_at = now_of(brick);
}

// No other mount can reach a brick that is inside one.
static bool has_expired(Brick *brick, const Tenant *tenant)
{
    const Visitor *visitor = admit_visitor(brick, tenant->token);
    Nanos lease = (Nanos)tenant->lease_ms * MILLISECOND;
    if (lease == 0 || (brick->config.inside_mount && !visitor->peer))
        return true;
    Nanos began = now_of(brick) - lease - lease / LEASE_MARGIN; // the oldest that may still run
    return brick->leases_inherited_at < began &&
           (visitor->heard_at < began ||
            (visitor->hung_up_at != NEVER && now_of(brick) - visitor->hung_up_at >= REDIAL_TIME));
}

Roll call_roll(Brick *brick)
{
    Roll roll = {.tenants = brick->ledger.tenants};
    roll.is_synced = brick->synced_tenants.stream == roll.tenants.stream &&
                     brick->synced_tenants.owner == roll.tenants.owner;
    for (uint32_t i = 0; i < roll.tenants.count; i++) {
        const Visitor *visitor = admit_visitor(brick, roll.tenants.list[i].token);
        if (has_expired(brick, &roll.tenants.list[i]))
            roll.expired |= 1U << i;
        else if (visitor->peer && visitor->hung_up_at == NEVER &&
                 now_of(brick) - visitor->heard_at < SIGN_OF_LIFE_TIME)
            roll.alive |= 1U << i;
    }
    return roll;
}

bool would_drop_tenant(Brick *brick, const Tenants *proposed)
{
    const Tenants *tenants = &brick->ledger.tenants;
    for (const Tenant *tenant = tenants->list; tenant < tenants->list + tenants->count; tenant++)
        if (tenants_find(proposed, tenant->token) < 0 && !has_expired(brick, tenant))
            return true;
    return false;
}

void take_tenants(Brick *brick, const Tenants *tenants)
{
    Tenants *own = &brick->ledger.tenants;
    if (tenants->stream < own->stream ||
        (tenants->stream == own->stream && tenants->owner == own->owner))
        return;
    *own = *tenants;
    brick->syncing.wanted = true;
    for (uint32_t i = 0; i < own->count; i++)
        admit_visitor(brick, own->list[i].token);
}

static void send_renewed(Brick *brick, PeerId to, Renewed renewed)
{
    const StreamState *stream = current_stream(brick);
    renewed.sole = is_sole_turn(stream->sole_turn) && is_sole_turn(brick->synced.sole_turn);
    renewed.is_live = stream_is_live(brick, stream->id);
    renewed.roll = call_roll(brick);
    brick_send(brick, to,
               (Message){.type = MESSAGE_RENEWED, .stream = stream->id, .renewed = renewed});
}

static void see_off(Brick *brick, uint64_t token)
{
    Tenants *tenants = &brick->ledger.tenants;
    int at = tenants_find(tenants, token);
    if (at < 0 || tenants->list[at].lease_ms == 0)
        return;
    tenants->list[at].lease_ms = 0;
    brick->syncing.wanted = true;
    for (uint32_t i = 0; i < tenants->count; i++)
        if (tenants->list[i].lease_ms > 0)
            send_renewed(brick, admit_visitor(brick, tenants->list[i].token)->peer, (Renewed){0});
}

void on_renew(Brick *brick, PeerId from, const Message *request)
{
    const Renew *renew = &request->renew;
    const Visitor *visitor = find_visitor(brick, request->sender);
    if (!visitor || number_of(brick) == RECRUIT)
        return;
    if (renew->leaves) {
        see_off(brick, request->sender);
        return;
    }
    // After a crash the brick must still know whom it has renewed. Half of the old members need
    // not meet a majority of the new. A doubted brick may have forgotten whom it helped to drop.
    bool granted = !is_shunned(brick, visitor) && !brick->ledger.doubted &&
                   renew->members_after >= brick->ledger.members.after.stream &&
                   tenants_have(&brick->ledger.tenants, request->sender, renew->since) &&
                   tenants_have(&brick->synced_tenants, request->sender, renew->since);
    Visitor *accused = granted ? find_visitor(brick, renew->shunned) : NULL;
    if (accused)
        accused->shunned_until = now_of(brick) + SHUNNING_TIME;
    send_renewed(brick, from, (Renewed){.asked_at = renew->asked_at, .granted = granted});
}

void on_note(Brick *brick, PeerId from G_GNUC_UNUSED, const Message *note)
{
    const Visitor *addressee = find_visitor(brick, note->note.to);
    if (addressee)
        brick_send(brick, addressee->peer, *note);
}
