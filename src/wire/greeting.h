// The payloads that set a link up: who is calling, what the brick is, and who may use it.
#pragma once

#include "wire/address_book.h"

#define MAX_SENTENCE_BYTES 512

typedef struct Introduction {
    bool is_brick; // or else a mount, which has no identity
    Identity identity;
} Introduction;

typedef struct Presence {
    Probe probe;
    char advertised[MAX_ADDRESS_BYTES]; // where other bricks reach it; empty: as the mount does
    char problem[MAX_SENTENCE_BYTES];   // of FOUND_UNUSABLE, worded to follow "brick ADDRESS "
    AddressBook book;                   // the brick's copy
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
    AddressBook book;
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
