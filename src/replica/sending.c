// Sending blocks along the routes, and counting who holds them.
#include "replica/state.h"

typedef struct Flight {
    BlockNumber number;
    Block *block;
    BrickSet holders; // each under its present verifier
    unsigned sequence;
} Flight;

static void flight_free(void *item)
{
    Flight *flight = item;
    block_unref(flight->block);
    g_free(flight);
}

void sending_init(Replica *replica)
{
    replica->sending.flights =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, flight_free);
}

void sending_restart(Replica *replica)
{
    Sending *sending = &replica->sending;
    g_hash_table_remove_all(sending->flights);
    *sending = (Sending){.flights = sending->flights, .blocks_resent = sending->blocks_resent};
}

static Flight *find_flight(const Replica *replica, BlockNumber number)
{
    return g_hash_table_lookup(replica->sending.flights, &number);
}

static void deliver(Replica *replica, Block *block, RouteEntry entry, bool stable)
{
    Delivery delivery = {
        .duty = entry.duty,
        .count = entry.count,
        .origin = entry.brick,
        .star = !replica->config.chain,
        .report_later = replica->config.redundancy > 1,
        .stable = stable,
        .marks = marks_of(replica),
    };
    send_to(replica, entry.brick,
            &(Message){.type = MESSAGE_BLOCK,
                       .stream = replica->terms.id,
                       .block = block,
                       .delivery = delivery});
}

void replica_send(Replica *replica, Block *block, bool stable)
{
    Sending *sending = &replica->sending;
    g_assert(replica_has_turn(replica) && block->position.block == sending->sent + 1);
    g_assert(block->ends_call || !stable);
    FOR_EACH_BRICK (brick, replica->in_service)
        if (member_of(replica, brick)->progress.held == sending->sent)
            member_of(replica, brick)->held_moved_at = replica->clock->steady;

    Flight *flight = g_new(Flight, 1);
    *flight = (Flight){++sending->sent, block_ref(block), 0, choose_sequence(replica)};
    g_hash_table_insert(sending->flights, &flight->number, flight);
    sending->unconfirmed_bytes[flight->sequence] += block->size;
    if (stable)
        note_commit_request(replica);

    const Route *route = &replica->plan.routes[flight->sequence];
    for (unsigned i = 0; replica->plan.route_count > 0 && i < route->entry_count; i++)
        deliver(replica, block, route->entries[i], stable);
}

BlockNumber replica_last_sent(const Replica *replica)
{
    return replica->sending.sent;
}

void forget_holder(Replica *replica, BrickNumber brick)
{
    for (BlockNumber number = replica->positions.confirmed + 1; number <= replica->sending.sent;
         number++)
        find_flight(replica, number)->holders &= ~brick_bit(brick);
}

void presume_lost(Replica *replica, BrickNumber brick)
{
    member_of(replica, brick)->lost_through = replica->sending.sent;
    member_of(replica, brick)->refilled = 0;
}

void on_confirm_report(Replica *replica, const Confirm *confirm)
{
    Flight *flight = find_flight(replica, confirm->number);
    FOR_EACH_BRICK (brick, confirm->holders.bricks & replica->in_service)
        if (note_verifier(replica, brick, confirm->holders.verifiers[brick - 1]) && flight)
            flight->holders |= brick_bit(brick);
}

// On a slow link a block may be long on its way, and to send it again would only add to the queue.
static bool links_are_busy(const Replica *replica)
{
    FOR_EACH_BRICK (brick, replica->routed & ~replica->slow)
        if (links_health(replica->links, brick).backlog_bytes > 0)
            return true;
    return false;
}

// `gaps` may answer an older probe, so it says nothing of the blocks past those that it names.
void fill_gaps(Replica *replica, BrickNumber brick, GBytes *gaps)
{
    Member *member = member_of(replica, brick);
    Nanos now = replica->clock->steady;
    bool overdue = now - member->held_moved_at >= repeat_interval(replica);
    bool may_be_queued = overdue && links_are_busy(replica);
    Codec reader = codec_reader(bytes_of(gaps));
    for (HeldBlock gap; block_list_next(&reader, &gap);) {
        const Flight *flight = find_flight(replica, gap.number);
        bool lost = gap.number > member->refilled && gap.number <= member->lost_through;
        bool late = overdue && !(may_be_queued && gap.number > replica->positions.confirmed);
        if (!flight || !(lost || late))
            continue;
        deliver(replica, flight->block, (RouteEntry){.brick = brick, .count = 1}, false);
        replica->sending.blocks_resent++;
        member->refilled = MAX(member->refilled, gap.number);
        member->held_moved_at = now;
    }
}

static bool has_enough_holders(Replica *replica, const Flight *flight)
{
    BrickSet voters = voters_of(replica);
    BrickSet holders = flight->holders & voters;
    FOR_EACH_BRICK (brick, voters)
        if (member_of(replica, brick)->progress.held >= flight->number)
            holders |= brick_bit(brick);
    return brick_set_size(holders) >= replica->plan.confirms;
}

void advance_confirmed(Replica *replica)
{
    Positions *positions = &replica->positions;
    BlockNumber reached = MAX(positions->confirmed, positions->committed);
    const Flight *flight;
    for (BlockNumber next = reached + 1;
         (flight = find_flight(replica, next)) && has_enough_holders(replica, flight); next++)
        if (flight->block->ends_call)
            reached = next;

    while (positions->confirmed < reached) {
        flight = find_flight(replica, ++positions->confirmed);
        replica->sending.unconfirmed_bytes[flight->sequence] -= flight->block->size;
    }
}

void release_flights(Replica *replica, BlockNumber through)
{
    Positions *positions = &replica->positions;
    g_assert(through <= positions->confirmed);
    while (positions->released < through) {
        positions->released++;
        g_hash_table_remove(replica->sending.flights, &positions->released);
    }
}
