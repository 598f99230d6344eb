// Reading the bricks' lists of mounts, and drawing up the next.
//
// A quorum has the list of the last stream that was opened, or lists that were drawn up from it
// for a later one; of one stream there may be several, all but one of which have lost. So a mount
// has been listed without a break if all the newest lists have it alike. Any other that a brick
// still counts on is listed as new.

#include "replica/state.h"

static const Roll *roll_of(Replica *replica, BrickNumber brick)
{
    return &member_of(replica, brick)->standing.roll;
}

static bool is_open_at(const Standing *standing, const Tenants *tenants)
{
    return standing->stream == tenants->stream &&
           standing->roll.tenants.stream == tenants->stream &&
           standing->roll.tenants.owner == tenants->owner && standing->roll.is_synced &&
           !standing->health.healing;
}

const Tenants *find_stream_to_follow(Replica *replica, BrickSet *bricks)
{
    FOR_EACH_BRICK (candidate, replica->in_service) {
        const Tenants *tenants = &roll_of(replica, candidate)->tenants;
        bool may_follow = tenants->stream > replica->terms.id &&
                          tenants->stream > replica->membership.after.stream &&
                          tenants->owner != replica->setup.token &&
                          tenants_have(tenants, replica->setup.token, replica->terms.since);
        *bricks = 0;
        FOR_EACH_BRICK (brick, may_follow ? replica->in_service : 0) {
            const Standing *standing = &member_of(replica, brick)->standing;
            may_follow &=
                standing->stream < tenants->stream ||
                (standing->stream == tenants->stream && !standing->fenced && !standing->ended);
            *bricks |= is_open_at(standing, tenants) ? brick_bit(brick) : 0;
        }
        if (may_follow && is_quorum(replica, *bricks))
            return tenants;
    }
    return NULL;
}

typedef struct Verdict {
    BrickSet relying; // those that would not let it be dropped
    bool is_alive;
    bool has_left;
} Verdict;

static Verdict judge(Replica *replica, uint64_t token)
{
    Verdict verdict = {0};
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Roll *roll = roll_of(replica, brick);
        int at = tenants_find(&roll->tenants, token);
        if (at < 0)
            continue;
        verdict.relying |= roll->expired & 1U << at ? 0 : brick_bit(brick);
        verdict.is_alive |= (roll->alive & 1U << at) != 0;
        verdict.has_left |= roll->tenants.list[at].lease_ms == 0;
    }
    return verdict;
}

static bool may_be_dropped(Replica *replica, Verdict verdict)
{
    return verdict.has_left || is_quorum(replica, replica->in_service & ~verdict.relying);
}

typedef bool VerdictTest(Replica *replica, Verdict verdict);

static bool some_other_tenant(Replica *replica, VerdictTest *test)
{
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Tenants *tenants = &roll_of(replica, brick)->tenants;
        for (uint32_t i = 0; i < tenants->count; i++) {
            uint64_t token = tenants->list[i].token;
            if (token != replica->setup.token && test(replica, judge(replica, token)))
                return true;
        }
    }
    return false;
}

static bool is_in_limbo(Replica *replica, Verdict verdict)
{
    return !verdict.is_alive && !may_be_dropped(replica, verdict);
}

bool has_silent_tenant(Replica *replica)
{
    return is_quorum(replica, replica->in_service) && some_other_tenant(replica, is_in_limbo);
}

// The `since` that it may keep, or 0.
static StreamId unbroken_since(Replica *replica, uint64_t token)
{
    StreamId newest = 0;
    FOR_EACH_BRICK (brick, replica->in_service)
        newest = MAX(newest, roll_of(replica, brick)->tenants.stream);
    StreamId since = 0;
    bool is_alike = true;
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Tenants *tenants = &roll_of(replica, brick)->tenants;
        if (tenants->stream != newest)
            continue;
        int at = tenants_find(tenants, token);
        StreamId listed = at < 0 ? 0 : tenants->list[at].since;
        // It has this `since` only if this list won, and then the others do not count.
        if (listed == newest)
            return newest;
        is_alike &= listed != 0 && (since == 0 || since == listed);
        since = listed;
    }
    return is_alike ? since : 0;
}

// One that has left stays listed, with no lease, for the sake of a brick that has not heard so.
static bool consider(Replica *replica, Tenant tenant, Tenants *tenants, BrickSet *willing)
{
    Verdict verdict = judge(replica, tenant.token);
    if (tenants_find(tenants, tenant.token) >= 0 || verdict.relying == 0)
        return true;
    if (!verdict.has_left && is_quorum(replica, *willing & ~verdict.relying)) {
        *willing &= ~verdict.relying;
        return true;
    }
    if (tenants->count == MAX_MOUNTS)
        return false;
    StreamId since = unbroken_since(replica, tenant.token);
    tenants->list[tenants->count++] = (Tenant){tenant.token, since ? since : tenants->stream,
                                               verdict.has_left ? 0 : tenant.lease_ms};
    return true;
}

bool draw_up_tenants(Replica *replica, StreamId stream, Tenants *tenants, BrickSet *willing)
{
    uint64_t token = replica->setup.token;
    StreamId since = replica->terms.since;
    if (since == 0 || unbroken_since(replica, token) != since)
        since = stream;
    *tenants =
        (Tenants){stream, token, 1, {{token, since, (uint32_t)(lease_of(replica) / MILLISECOND)}}};
    *willing = replica->in_service;
    FOR_EACH_BRICK (brick, replica->in_service) {
        const Tenants *listed = &roll_of(replica, brick)->tenants;
        for (uint32_t i = 0; i < listed->count; i++)
            if (!consider(replica, listed->list[i], tenants, willing))
                return false;
    }
    return true;
}
