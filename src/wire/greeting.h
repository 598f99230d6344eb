// The payloads that set a link up: who is calling, what the brick is, and which mount joins.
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
    bool is_being_made; // the mount that has formatted it is still at work on the other bricks
} Presence;

typedef struct Join {
    Uuid volume;
    uint64_t token;
    char description[MAX_SENTENCE_BYTES]; // its process, host and mount point, for the log
    AddressBook book;
} Join;

GBytes *introduction_encode(Introduction introduction);
GBytes *presence_encode(Presence presence);
GBytes *join_encode(const Join *join);

// Each is false on bad input.
bool introduction_decode(GBytes *payload, Introduction *introduction);
bool presence_decode(GBytes *payload, Presence *presence);
bool join_decode(GBytes *payload, Join *join);
