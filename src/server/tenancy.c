#include "server/tenancy.h"

// A live mount dials, or else renews, twice a second.
#define REDIAL_TIME (1500 * MILLISECOND)
#define SHORTEST_LEASE (2500 * MILLISECOND)

Tenancy tenancy_begin(Nanos now, uint64_t owner)
{
    return (Tenancy){
        .tenant = {.token = owner, .description = "a mount from before the brick started"},
        .heard_at = now,
        .ends_at = owner ? now + REDIAL_TIME : now};
}

bool tenancy_claim(Tenancy *tenancy, const Join *join, Nanos now, Tenant *holder)
{
    if (join->tenant.token != tenancy->tenant.token && now < tenancy->ends_at) {
        *holder = tenancy->tenant;
        holder->silent_nanos = (uint64_t)(now - tenancy->heard_at);
        return false;
    }
    tenancy->tenant = join->tenant;
    tenancy->lease = MAX((Nanos)join->lease_nanos, SHORTEST_LEASE);
    tenancy_renew(tenancy, now);
    return true;
}

void tenancy_renew(Tenancy *tenancy, Nanos now)
{
    tenancy->heard_at = now;
    tenancy->ends_at = now + tenancy->lease;
}

void tenancy_lose_link(Tenancy *tenancy, Parting parting, Nanos now)
{
    if (parting == PARTING_DONE)
        tenancy->ends_at = now;
    else if (parting == PARTING_HUNG_UP)
        tenancy->ends_at = MIN(tenancy->ends_at, now + REDIAL_TIME);
}
