// Deciding, from what is found at each site, which volume is meant and which bricks serve it.
//
// A new volume is made only if every brick is there and empty. An old one needs a majority of its
// members, or one of two; a site that holds anything else is refused by name, and left untouched.
#pragma once

#include "mount/site.h"

typedef struct Roster {
    GPtrArray *sites;
    bool is_new;
    bool must_be_old;         // the bricks are known to have held a volume
    bool is_settled;          // the volume is chosen, and only the core changes its members
    Identity volume;          // its `id` and `number` mean nothing
    Uuid recruit;             // empty unless a change of members has one
    Site *seats[BRICK_SLOTS]; // brick k's site is at k - 1
} Roster;

// NOLINTBEGIN(bugprone-macro-parentheses): `site` is being declared
#define FOR_EACH_SITE(site, roster)                                                                \
    for (Site * site, **site##_at = (Site **)(roster)->sites->pdata;                               \
         site##_at < (Site **)(roster)->sites->pdata + (roster)->sites->len &&                     \
         (site = *site##_at);                                                                      \
         site##_at++)
// NOLINTEND(bugprone-macro-parentheses)

// Gives each site its verdict. Until the roster is settled, it also chooses the volume afresh.
void roster_judge(Roster *roster);
// Whether a mount can be tried with what has been found.
bool roster_check(const Roster *roster, GError **error);
// Fails unless enough members have a seat.
bool roster_check_quorum(const Roster *roster, GError **error);
// Fails with `problem`, worded to follow "the volume ", and names the refused bricks.
bool roster_fail(const Roster *roster, const char *problem, GError **error);

BrickSet roster_numbers(const Roster *roster);
// Whether one of two may do is for the core to say: it must be sole.
unsigned roster_bricks_needed(const Roster *roster);
// Whether the members are other than those that the volume was made with.
bool roster_has_changed(const Roster *roster);
// NULL if there is none.
Site *roster_find(const Roster *roster, const char *address);
bool roster_any(const Roster *roster, bool (*is)(const Site *site));
