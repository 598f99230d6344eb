// Which mount may use a brick. One at a time holds it, for as long as it is heard from.
//
// This only spares a live mount from being sealed by a second one. The data is safe without it,
// since a sealed mount is fenced.
#pragma once

#include "wire/greeting.h"

typedef struct Tenancy {
    Tenant tenant; // its token is 0 if there is none
    Nanos lease;
    Nanos heard_at;
    Nanos ends_at;
} Tenancy;

// The mount of a stream that is open when the brick starts, whose token is `owner`, may be alive.
// It gets time to come back. `owner` is 0 if no stream is open.
Tenancy tenancy_begin(Nanos now, uint64_t owner);

// Whether the brick is now this mount's. If not, *holder is the one that has it.
bool tenancy_claim(Tenancy *tenancy, const Join *join, Nanos now, Tenant *holder);
void tenancy_renew(Tenancy *tenancy, Nanos now);

typedef enum Parting {
    PARTING_DONE,    // its stream is finished
    PARTING_HUNG_UP, // its process has ended, or else it will dial again at once
    PARTING_SILENT,
} Parting;

void tenancy_lose_link(Tenancy *tenancy, Parting parting, Nanos now);
