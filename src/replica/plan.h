// Routes: which bricks each sequence enters at, and whom each of those passes a block on to.
#pragma once

#include "replica/config.h"

typedef struct Ranking {
    unsigned count;
    BrickNumber bricks[MAX_BRICKS]; // best first
} Ranking;

typedef struct RouteEntry {
    BrickNumber brick;
    BrickSet duty;
    unsigned count; // it reports at this many holders, itself included; at least 1
} RouteEntry;

// The entries and their duties cover each ranked brick exactly once.
typedef struct Route {
    unsigned entry_count;
    RouteEntry entries[MAX_BRICKS];
} Route;

typedef struct Plan {
    unsigned confirms;    // W, lowered as far as min-confirms while bricks are out
    unsigned commits;     // C
    unsigned route_count; // one for each sequence; S=0 has one, which enters at every brick
    Route routes[MAX_BRICKS];
} Plan;

// Orders `bricks` by `map`, then by latency (brick k's is at k - 1; NULL for equal), then number.
Ranking rank_bricks(BrickSet bricks, uint64_t map, const Nanos *latencies);
// N, less the bricks of priority 1; at least 1.
unsigned default_sequences(unsigned bricks, uint64_t map);
// The highest R that S allows.
unsigned max_redundancy(unsigned sequences);

// `ranking` holds the bricks in service. S and R shrink to fit them; with none there is no route.
Plan plan_routes(const ReplicaConfig *config, const Ranking *ranking);
