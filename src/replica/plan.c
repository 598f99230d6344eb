#include "replica/plan.h"

#include <glib.h>

#define PRIORITY_BITS 4
#define PRIORITY_MASK 0xfU
#define PRIORITY_LAST 1

// A set of ranks, counted from 0: rank r is bit r.
typedef uint32_t RankSet;

static unsigned divide_up(unsigned value, unsigned divisor)
{
    g_assert(divisor > 0);
    return (value + divisor - 1) / divisor;
}

static unsigned priority_of(uint64_t map, BrickNumber brick)
{
    return (unsigned)(map >> (PRIORITY_BITS * (brick - 1))) & PRIORITY_MASK;
}

// Greater is better.
static int preference_of(uint64_t map, BrickNumber brick)
{
    unsigned priority = priority_of(map, brick);
    return priority == PRIORITY_LAST ? -1 : (int)priority;
}

static bool outranks(BrickNumber a, BrickNumber b, uint64_t map, const Nanos *latencies)
{
    if (preference_of(map, a) != preference_of(map, b))
        return preference_of(map, a) > preference_of(map, b);
    if (latencies && latencies[a - 1] != latencies[b - 1])
        return latencies[a - 1] < latencies[b - 1];
    return a < b;
}

Ranking rank_bricks(BrickSet bricks, uint64_t map, const Nanos *latencies)
{
    g_assert((bricks & ~brick_set_all(MAX_BRICKS)) == 0);
    Ranking ranking = {0};
    FOR_EACH_BRICK (brick, bricks) {
        unsigned at = ranking.count++;
        for (; at > 0 && outranks(brick, ranking.bricks[at - 1], map, latencies); at--)
            ranking.bricks[at] = ranking.bricks[at - 1];
        ranking.bricks[at] = brick;
    }
    return ranking;
}

unsigned default_sequences(unsigned bricks, uint64_t map)
{
    unsigned sequences = 0;
    FOR_EACH_BRICK (brick, brick_set_all(bricks))
        sequences += priority_of(map, brick) != PRIORITY_LAST;
    return MAX(sequences, 1);
}

unsigned max_redundancy(unsigned sequences)
{
    return divide_up(sequences + 1, 2);
}

// The ranks at which a sequence, counted from 0, enters: a checkerboard if one fits, else a ladder.
static RankSet entry_ranks(unsigned sequence, unsigned sequences, unsigned redundancy,
                           unsigned bricks)
{
    unsigned board = MAX(sequences, 2 * redundancy);
    RankSet ranks = 0;
    if (sequences % 2 == 0 && board <= bricks && board % redundancy == 0) {
        unsigned groups = board / redundancy;
        for (unsigned rank = sequence * groups / sequences; rank < board; rank += groups)
            ranks |= 1U << rank;
    } else {
        for (unsigned step = 0; step < redundancy; step++)
            ranks |= 1U << ((sequence + sequences - step) % sequences);
    }
    return ranks;
}

// Duties differ by one brick at most. So if one is too short for its share of the confirms, every
// count is its whole duty, and the counts still sum to W.
static Route route_through(RankSet entries, const Ranking *ranking, unsigned confirms)
{
    Route route = {0};
    BrickNumber others[MAX_BRICKS] = {0};
    unsigned other_count = 0;
    for (unsigned rank = 0; rank < ranking->count; rank++) {
        if (entries & (1U << rank))
            route.entries[route.entry_count++].brick = ranking->bricks[rank];
        else
            others[other_count++] = ranking->bricks[rank];
    }

    unsigned dealt = 0;
    for (unsigned i = 0; i < route.entry_count; i++) {
        RouteEntry *entry = &route.entries[i];
        unsigned run = divide_up(other_count - dealt, route.entry_count - i);
        for (unsigned k = 0; k < run; k++)
            entry->duty |= brick_bit(others[dealt++]);
        entry->count = MIN(divide_up(confirms, route.entry_count), run + 1);
    }
    return route;
}

Plan plan_routes(const ReplicaConfig *config, const Ranking *ranking)
{
    g_assert(config->redundancy >= 1 && config->confirms >= 1);
    g_assert(ranking->count <= config->bricks);

    Plan plan = {.confirms = MAX(MIN(config->confirms, ranking->count), config->min_confirms)};
    plan.commits = MAX(plan.confirms, divide_up(config->bricks, 2));
    if (ranking->count == 0)
        return plan;
    if (config->sequences == 0) {
        RankSet every_rank = (1U << ranking->count) - 1;
        plan.routes[plan.route_count++] = route_through(every_rank, ranking, plan.confirms);
        return plan;
    }

    plan.route_count = MIN(config->sequences, ranking->count);
    unsigned redundancy = MIN(config->redundancy, max_redundancy(plan.route_count));
    for (unsigned sequence = 0; sequence < plan.route_count; sequence++) {
        RankSet entries = entry_ranks(sequence, plan.route_count, redundancy, ranking->count);
        plan.routes[sequence] = route_through(entries, ranking, plan.confirms);
    }
    return plan;
}
