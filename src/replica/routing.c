// Keeping the plan in step with the links: ranks follow their latency and speed, and a route goes
// round a pair of bricks that cannot reach each other.
#include "replica/state.h"

// Links that share the mount's uplink differ by less than this.
#define SLOW_FACTOR 5
#define LATENCY_NOISE MILLISECOND

static BrickSet slow_bricks(const Replica *replica)
{
    uint64_t speeds[MAX_BRICKS];
    uint64_t fastest = 0;
    FOR_EACH_BRICK (brick, replica->routed) {
        speeds[brick - 1] = links_health(replica->links, brick).bytes_per_second;
        fastest = MAX(fastest, speeds[brick - 1]);
    }
    BrickSet slow = 0;
    FOR_EACH_BRICK (brick, replica->routed)
        if (speeds[brick - 1] > 0 && speeds[brick - 1] < fastest / SLOW_FACTOR)
            slow |= brick_bit(brick);
    return slow;
}

// Latencies in coarse classes, so that noise does not reshuffle the ranks.
static void classify(const Replica *replica, Nanos *classes)
{
    Nanos nearest = NEVER;
    FOR_EACH_BRICK (brick, replica->routed)
        if (replica->members[brick - 1].latency > 0)
            nearest = MIN(nearest, replica->members[brick - 1].latency);
    FOR_EACH_BRICK (brick, replica->routed) {
        Nanos latency = replica->members[brick - 1].latency;
        Nanos *class = &classes[brick - 1];
        *class = links_health(replica->links, brick).remote;
        if (latency > 0 && latency > 2 * nearest + LATENCY_NOISE)
            *class += g_bit_storage((gulong)(latency / MICROSECOND));
        if (replica->slow & brick_bit(brick))
            *class += 64;
    }
}

static bool can_talk(const Replica *replica, BrickNumber brick, BrickSet others)
{
    FOR_EACH_BRICK (other, others)
        if (replica->members[other - 1].progress.unreachable & brick_bit(brick))
            return false;
    return (replica->members[brick - 1].progress.unreachable & others) == 0;
}

// A brick that the chain might not reach becomes an entry of its own.
static void avoid_broken_links(const Replica *replica, Route *route)
{
    for (unsigned i = 0, planned = route->entry_count; i < planned; i++) {
        RouteEntry *entry = &route->entries[i];
        BrickSet senders = brick_bit(entry->brick);
        FOR_EACH_BRICK (brick, entry->duty) {
            if (!can_talk(replica, brick, senders)) {
                entry->duty &= ~brick_bit(brick);
                route->entries[route->entry_count++] = (RouteEntry){.brick = brick, .count = 1};
            } else if (replica->config.chain) {
                senders |= brick_bit(brick);
            }
        }
        entry->count = MIN(entry->count, brick_set_size(entry->duty) + 1);
    }
}

void replan(Replica *replica)
{
    Nanos classes[MAX_BRICKS] = {0};
    replica->routed = replica->in_service & ~links_down(replica->links, replica->in_service);
    replica->slow = slow_bricks(replica);
    classify(replica, classes);
    replica->ranking = rank_bricks(replica->routed, replica->config.map, classes);
    replica->plan = plan_routes(&replica->config, &replica->ranking);
    for (unsigned i = 0; i < replica->plan.route_count; i++)
        avoid_broken_links(replica, &replica->plan.routes[i]);
}

static unsigned slow_entries(const Replica *replica, const Route *route)
{
    unsigned count = 0;
    for (unsigned i = 0; i < route->entry_count; i++)
        count += (replica->slow & brick_bit(route->entries[i].brick)) != 0;
    return count;
}

// Blocks are confirmed in order, so even a few through a slow entry would hold back all the rest.
unsigned choose_sequence(Replica *replica)
{
    if (slow_bricks(replica) != replica->slow)
        replan(replica);
    const uint64_t *burden = replica->sending.unconfirmed_bytes;
    unsigned best = 0;
    for (unsigned sequence = 1; sequence < replica->plan.route_count; sequence++) {
        unsigned slow = slow_entries(replica, &replica->plan.routes[sequence]);
        unsigned best_slow = slow_entries(replica, &replica->plan.routes[best]);
        if (slow < best_slow || (slow == best_slow && burden[sequence] < burden[best]))
            best = sequence;
    }
    return best;
}
