// Deciding, from what was found at each address, which volume is meant and which bricks serve it.
//
// A new volume is made only if every brick is there and empty. An old one needs a majority of its
// members; an address that holds anything else is refused by name, and left untouched.
#pragma once

#include "base/error.h"
#include "wire/identity.h"

typedef struct Candidate {
    const char *address;
    Probe probe;
    char *refusal; // the cause and the cure, worded to follow "brick ADDRESS "
} Candidate;

typedef struct Roster {
    Candidate candidates[MAX_BRICKS];
    unsigned count;
    bool is_new;
    unsigned bricks;
    Identity volume; // its `number` means nothing
} Roster;

// Takes the probes, with the refusals of those that are unusable, and fills in the rest.
bool roster_decide(Roster *roster, GError **error);
// Refuses a candidate that has turned up since, unless it is a member that no other is.
void roster_judge(Roster *roster, Candidate *candidate);
// Fails, naming the refused bricks, unless a majority is left.
bool roster_check_majority(const Roster *roster, GError **error);
void roster_clear(Roster *roster);
