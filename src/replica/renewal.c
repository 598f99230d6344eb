// The mount's lease. It holds while half the bricks have renewed it, since whoever would drop the
// mount needs a majority that has not. The replies also show when the stream must be left.

#include "replica/state.h"

#include "base/log.h"

#define RENEWAL_INTERVAL (500 * MILLISECOND)
#define RENEWALS_A_LEASE 4
// While it has lapsed, calls are waiting.
#define URGENT_INTERVAL (50 * MILLISECOND)
// A brick lets a lease end 1.5 s after the link has closed.
#define REDIAL_TIME SECOND
#define STAGGER (60 * MILLISECOND)

Nanos lease_of(const Replica *replica)
{
    return replica->config.lease_timeout / MILLISECOND * MILLISECOND;
}

const Tenants *replica_tenants(const Replica *replica)
{
    return &replica->tenants;
}

static bool has_several(const Tenants *tenants)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < tenants->count; i++)
        count += tenants->list[i].lease_ms > 0;
    return count > 1;
}

bool replica_is_shared(const Replica *replica)
{
    return has_several(&replica->tenants);
}

// The bricks' clocks run on while this machine is suspended.
static Nanos lease_time(const Replica *replica)
{
    return replica->clock->steady + replica->clock->asleep;
}

static bool is_out_of_reach_of_others(const Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->numbers)
        if (links_health(replica->links, brick).remote)
            return false;
    return replica->terms.id != 0 && !replica_is_shared(replica);
}

static Nanos renewed_by_half(const Replica *replica)
{
    Nanos latest = 0;
    FOR_EACH_BRICK (brick, replica->numbers) {
        Nanos until = replica->members[brick - 1].renewed_until;
        unsigned count = 0;
        FOR_EACH_BRICK (other, replica->numbers)
            count += replica->members[other - 1].renewed_until >= until;
        if (count >= (replica->config.bricks + 1) / 2)
            latest = MAX(latest, until);
    }
    return latest;
}

// A sole brick can drop the mount by itself, and another mount may make either brick sole.
static Nanos renewed_by_pair(const Replica *replica)
{
    BrickNumber first = brick_set_next(replica->numbers, 0);
    const Member *pair[] = {&replica->members[first - 1],
                            &replica->members[brick_set_next(replica->numbers, first) - 1]};
    bool is_shared = replica_is_shared(replica) || pair[0]->lists_others || pair[1]->lists_others;
    Nanos latest = MIN(pair[0]->renewed_until, pair[1]->renewed_until);
    for (unsigned i = 0; i < 2; i++)
        if (pair[i]->renewed_as_sole || (!is_shared && !may_be_sole(pair[1 - i])))
            latest = MAX(latest, pair[i]->renewed_until);
    return latest;
}

Nanos replica_lease_ends(const Replica *replica)
{
    if (is_out_of_reach_of_others(replica))
        return NEVER;
    Nanos until = replica->config.bricks == 2 ? renewed_by_pair(replica) : renewed_by_half(replica);
    return MAX(until - replica->clock->asleep, 0);
}

bool replica_is_well(const Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Member *member = &replica->members[brick - 1];
        if (!(replica->routed & brick_bit(brick)) || is_silent(replica, member) ||
            is_stuck(replica, member))
            return false;
    }
    return replica->state == REPLICA_OPEN && replica_can_commit(replica) &&
           replica->clock->steady < replica_lease_ends(replica);
}

void replica_shun(Replica *replica, uint64_t token)
{
    if (token != 0 && token != replica->renewal.shunned)
        log_warning("another mount does not give up a lease, and is to be dropped");
    replica->renewal.shunned = token;
}

static void send_to_all(Replica *replica, Renew request)
{
    request.since = replica->terms.since;
    request.members_after = replica->membership.after.stream;
    FOR_EACH_BRICK (brick, replica->numbers & ~links_down(replica->links, replica->numbers))
        send_to(replica, brick, &(Message){.type = MESSAGE_RENEW, .renew = request});
}

void renew(Replica *replica)
{
    Renewal *renewal = &replica->renewal;
    renewal->asked_at = replica->clock->steady;
    send_to_all(replica,
                (Renew){.asked_at = (uint64_t)lease_time(replica), .shunned = renewal->shunned});
}

void announce_leaving(Replica *replica)
{
    send_to_all(replica, (Renew){.leaves = true});
}

Nanos next_renewal(const Replica *replica)
{
    if (replica->terms.id == 0 ||
        (replica->state != REPLICA_OPEN && replica->state != REPLICA_OPENING))
        return NEVER;
    Nanos asked_at = replica->renewal.asked_at;
    Nanos usual = MIN(RENEWAL_INTERVAL, lease_of(replica) / RENEWALS_A_LEASE);
    return asked_at + (replica_lease_ends(replica) <= asked_at ? URGENT_INTERVAL : usual);
}

void review_renewals(Replica *replica)
{
    FOR_EACH_BRICK (brick, links_down(replica->links, replica->numbers)) {
        Nanos *until = &member_of(replica, brick)->renewed_until;
        *until = MIN(*until, lease_time(replica) + REDIAL_TIME);
    }
    if (next_renewal(replica) != NEVER)
        renew(replica);
}

Nanos stagger_of(const Replica *replica)
{
    const Tenants *tenants = &replica->tenants;
    int place = tenants_find(tenants, replica->setup.token);
    return STAGGER * (place >= 0 ? place : (int)(replica->setup.token % MAX_MOUNTS));
}

// By what the bricks have lately said, which is checked again as the next stream is opened.
static bool some_tenant_has_expired(Replica *replica)
{
    const Tenants *tenants = &replica->tenants;
    for (uint32_t i = 0; i < tenants->count; i++) {
        if (tenants->list[i].token == replica->setup.token || tenants->list[i].lease_ms == 0)
            continue;
        BrickSet witnesses = 0;
        FOR_EACH_BRICK (brick, replica->routed) {
            const Member *member = member_of(replica, brick);
            const Roll *roll = &member->roll;
            if (roll->tenants.stream != tenants->stream || roll->tenants.owner != tenants->owner ||
                !(roll->expired & 1U << i))
                continue;
            if (roll->tenants.list[i].lease_ms == 0 || member->renewed_as_sole)
                return true;
            witnesses |= brick_bit(brick);
        }
        if (brick_set_size(witnesses) >= majority_of(replica->config.bricks))
            return true;
    }
    return false;
}

void on_renewed(Replica *replica, BrickNumber from, const Message *message)
{
    const Renewed *renewed = &message->renewed;
    Member *member = member_of(replica, from);
    Nanos asked_at = (Nanos)renewed->asked_at;
    if (renewed->granted && asked_at >= 0 && asked_at <= lease_time(replica) &&
        tenants_have(&renewed->roll.tenants, replica->setup.token, replica->terms.since) &&
        asked_at + lease_of(replica) >= member->renewed_until) {
        member->renewed_until = asked_at + lease_of(replica);
        member->renewed_as_sole = renewed->sole;
        member->lists_others = has_several(&renewed->roll.tenants);
    }
    if (replica->state != REPLICA_OPEN || message->stream < replica->terms.id)
        return;
    member->roll = renewed->roll;
    if (some_tenant_has_expired(replica))
        reopen(replica, stagger_of(replica));
    else if (message->stream > replica->terms.id || !renewed->is_live)
        reopen(replica, sealer_patience(replica));
}
