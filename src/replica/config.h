// The multi-write rules in force. The option table has checked them against each other.
#pragma once

#include "base/units.h"
#include "wire/ids.h"

typedef struct ReplicaConfig {
    unsigned bricks;       // N
    unsigned sequences;    // S
    unsigned redundancy;   // R
    unsigned confirms;     // W
    unsigned min_confirms; // K
    bool chain;
    uint64_t map;       // a hex digit of priority for each brick, the lowest for brick 1
    uint64_t heal_rate; // bytes a second for each brick that heals; 0 leaves it to the brick
    Nanos brick_timeout;
    Nanos lease_timeout;
    Nanos timeout; // 0 is for ever
} ReplicaConfig;

static inline unsigned majority_of(unsigned bricks)
{
    return bricks / 2 + 1;
}
