// The payloads that set a link up: who is calling, what the brick is, and who may use it.
#pragma once

#include "wire/codec.h"
#include "wire/identity.h"

#define MAX_ADDRESS_BYTES 300 // as text, with the terminator
#define MAX_SENTENCE_BYTES 512

typedef struct Introduction {
    bool is_brick; // or else a mount, which has no identity
    Identity identity;
} Introduction;

typedef struct Presence {
    Probe probe;
    char advertised[MAX_ADDRESS_BYTES]; // where other bricks reach it; empty: as the mount does
    char problem[MAX_SENTENCE_BYTES];   // of FOUND_UNUSABLE, worded to follow "brick ADDRESS "
} Presence;

typedef struct Tenant {
    uint64_t token;
    char description[MAX_SENTENCE_BYTES]; // its process, host and mount point
    bool draining;                        // unmounted, and soon gone
    uint64_t silent_nanos;                // in MESSAGE_BUSY: since the brick last heard it
} Tenant;

typedef struct Join {
    Uuid volume;
    Tenant tenant;
    uint64_t lease_nanos;
    char addresses[BRICK_SLOTS][MAX_ADDRESS_BYTES]; // by number; empty if unknown, or a directory
} Join;

GBytes *introduction_encode(Introduction introduction);
GBytes *presence_encode(Presence presence);
GBytes *tenant_encode(Tenant tenant);
GBytes *join_encode(const Join *join);

// Each is false on bad input.
bool introduction_decode(GBytes *payload, Introduction *introduction);
bool presence_decode(GBytes *payload, Presence *presence);
bool tenant_decode(GBytes *payload, Tenant *tenant);
bool join_decode(GBytes *payload, Join *join);
