#include "monitor.h"

#include "describe.h"
#include "tally.h"
#include "tree.h"
#include "world.h"

typedef struct BlockFacts {
    Block *block;
    PeerId author;
    BrickSet held;   // now or ever
    BrickSet synced; // now or ever
} BlockFacts;

typedef struct Vote {
    Ballot ballot;
    BlockNumber end;
    MemberChange change;
    BrickSet voters;
} Vote;

typedef struct Claim {
    BlockNumber sent;
    BlockNumber confirmed;
    BlockNumber committed;
    BlockNumber released;
} Claim;

typedef struct StreamFacts {
    BrickSet members;
    GArray *blocks; // of BlockFacts; block n is at n - 1
    GArray *votes;
    BlockNumber confirmed; // in truth
    BlockNumber durable[MAX_BRICKS];
    BlockNumber may_apply[MAX_BRICKS]; // by the ledger on each brick's disk
    BlockNumber applied;               // by any brick
    Ballot fences[MAX_BRICKS];         // on each brick's disk
    PeerId sender;                     // the last mount to have used the turn
    Claim claimed;
    unsigned confirms;       // W
    unsigned least_confirms; // the lowest W that a block which is not committed may have had
    BlockNumber least_through;
    BrickSet lost;
    BlockNumber lost_through; // the losses matter until this is committed
    BlockNumber promised;     // confirmed before any sealing
    bool sealing;
    bool ended;
    BlockNumber end;
    MemberChange change;
} StreamFacts;

struct Monitor {
    GTree *streams;
    Members members;
    StreamId oldest_in_ledger[MAX_BRICKS];
};

static void clear_block_facts(void *facts)
{
    block_unref(((BlockFacts *)facts)->block);
}

static void stream_facts_free(void *pointer)
{
    StreamFacts *stream = pointer;
    g_array_unref(stream->blocks);
    g_array_unref(stream->votes);
    g_free(stream);
}

Monitor *monitor_new(unsigned bricks)
{
    Monitor *monitor = g_new0(Monitor, 1);
    monitor->members = first_members(bricks);
    monitor->streams = number_tree_new(stream_facts_free);
    return monitor;
}

void monitor_free(Monitor *monitor)
{
    g_tree_unref(monitor->streams);
    g_free(monitor);
}

BrickSet monitor_members(const Monitor *monitor)
{
    return hosts_of(&monitor->members);
}

unsigned monitor_fewest_members(const Monitor *monitor)
{
    GTreeNode *newest = g_tree_node_last(monitor->streams);
    unsigned members = brick_set_size(monitor_members(monitor));
    return newest
               ? MIN(members, brick_set_size(((StreamFacts *)g_tree_node_value(newest))->members))
               : members;
}

static StreamFacts *stream_facts(Monitor *monitor, StreamId id)
{
    StreamFacts *stream = number_tree_find(monitor->streams, id);
    if (!stream) {
        stream = g_new0(StreamFacts, 1);
        stream->members = monitor_members(monitor);
        stream->blocks = g_array_new(FALSE, TRUE, sizeof(BlockFacts));
        g_array_set_clear_func(stream->blocks, clear_block_facts);
        stream->votes = g_array_new(FALSE, TRUE, sizeof(Vote));
        number_tree_put(monitor->streams, id, stream);
    }
    return stream;
}

static BlockFacts *block_facts(StreamFacts *stream, BlockNumber number)
{
    if (number > stream->blocks->len)
        g_array_set_size(stream->blocks, (guint)number);
    return &g_array_index(stream->blocks, BlockFacts, number - 1);
}

void monitor_sent(Monitor *monitor, PeerId mount, Block *block)
{
    Position position = block->position;
    BlockFacts *facts = block_facts(stream_facts(monitor, position.stream), position.block);
    if (!facts->block) {
        facts->block = block_ref(block);
        facts->author = mount;
    }
    REQUIRE(facts->block == block, "there are two blocks " POSITION_FORMAT,
            POSITION_PARTS(position));
}

void monitor_held(Monitor *monitor, BrickNumber brick, Position position)
{
    block_facts(stream_facts(monitor, position.stream), position.block)->held |= brick_bit(brick);
}

static void extend_durable(StreamFacts *stream, BrickNumber brick)
{
    while (block_facts(stream, stream->durable[brick - 1] + 1)->synced & brick_bit(brick))
        stream->durable[brick - 1]++;
}

void monitor_synced(Monitor *monitor, BrickNumber brick, Position position)
{
    StreamFacts *stream = stream_facts(monitor, position.stream);
    block_facts(stream, position.block)->synced |= brick_bit(brick);
    extend_durable(stream, brick);
}

void monitor_adopted(Monitor *monitor, BrickNumber brick, Position position)
{
    StreamFacts *stream = stream_facts(monitor, position.stream);
    REQUIRE(position.block <= stream->applied,
            "brick %u adopts a copy as of " POSITION_FORMAT ", which no brick has applied", brick,
            POSITION_PARTS(position));
    stream->durable[brick - 1] = MAX(stream->durable[brick - 1], position.block);
    extend_durable(stream, brick);
}

void monitor_forgot(Monitor *monitor, BrickNumber brick)
{
    FOR_EACH_ITEM (item, monitor->streams)
        ((StreamFacts *)g_tree_node_value(item))->fences[brick - 1] = 0;
}

static bool same_change(const MemberChange *a, const MemberChange *b)
{
    return a->number == b->number && (a->number == 0 || uuid_equal(&a->id, &b->id));
}

static Vote *find_vote(StreamFacts *stream, const StreamState *state)
{
    for (unsigned i = 0; i < stream->votes->len; i++) {
        Vote *vote = &g_array_index(stream->votes, Vote, i);
        if (vote->ballot != state->accepted_ballot)
            continue;
        REQUIRE(vote->end == state->accepted_end &&
                    same_change(&vote->change, &state->accepted_change),
                "one ballot of stream %" PRIu64 " has two proposals", state->id);
        return vote;
    }
    Vote vote = {state->accepted_ballot, state->accepted_end, state->accepted_change, 0};
    g_array_append_val(stream->votes, vote);
    return &g_array_index(stream->votes, Vote, stream->votes->len - 1);
}

static void settle_end(StreamFacts *stream, Position end)
{
    REQUIRE(!stream->ended || stream->end == end.block, "stream %" PRIu64 " has two ends",
            end.stream);
    stream->ended = true;
    stream->end = end.block;
}

static void settle_vote(Monitor *monitor, StreamFacts *stream, StreamId id, const Vote *vote)
{
    bool is_news = !stream->ended;
    settle_end(stream, (Position){id, vote->end});
    if (!is_news) {
        REQUIRE(same_change(&stream->change, &vote->change),
                "stream %" PRIu64 " is followed by two sets of members", id);
        return;
    }
    tally(TALLY_SEAL);
    if (brick_set_size(vote->voters) < majority_of(brick_set_size(stream->members)))
        tally(TALLY_SOLE_SEAL);
    stream->change = vote->change;
    if (vote->change.number == 0)
        return;
    tally(TALLY_CHANGE);
    REQUIRE(!number_tree_from(monitor->streams, id + 1),
            "the members change after stream %" PRIu64 ", though a later one has begun", id);
    monitor->members = members_changed(&monitor->members, &vote->change, (Position){id, vote->end});
}

static void count_vote(Monitor *monitor, BrickNumber brick, const StreamState *state)
{
    StreamFacts *stream = stream_facts(monitor, state->id);
    REQUIRE(stream->members & brick_bit(brick), "brick %u votes on stream %" PRIu64 ", not its own",
            brick, state->id);
    REQUIRE(stream->durable[brick - 1] >= state->accepted_end,
            "brick %u accepts the end " POSITION_FORMAT " without all of it on disk", brick,
            state->id, state->accepted_end);
    Vote *vote = find_vote(stream, state);
    vote->voters |= brick_bit(brick);
    unsigned members = brick_set_size(stream->members);
    if (brick_set_size(vote->voters) >= majority_of(members) ||
        (members == 2 && is_sole_turn(state->sole_turn)))
        settle_vote(monitor, stream, state->id, vote);
}

// Without a vote, only a stream's own mount can end it, with all that it sent committed.
static void check_known_end(StreamFacts *stream, Position end)
{
    REQUIRE(stream->ended ||
                (end.block == stream->claimed.sent && end.block == stream->claimed.committed),
            "a brick takes " POSITION_FORMAT " for an end before it stands", POSITION_PARTS(end));
    settle_end(stream, end);
}

void monitor_ledger_synced(Monitor *monitor, BrickNumber brick, const Ledger *ledger)
{
    monitor->oldest_in_ledger[brick - 1] = ledger->streams[0].id;
    for (uint32_t i = 0; i < ledger->stream_count; i++) {
        const StreamState *state = &ledger->streams[i];
        StreamFacts *stream = stream_facts(monitor, state->id);
        stream->may_apply[brick - 1] = state->committed;
        REQUIRE(state->fence >= stream->fences[brick - 1], "brick %u lowers its fence", brick);
        stream->fences[brick - 1] = state->fence;
        if (state->accepted_ballot != 0)
            count_vote(monitor, brick, state);
        if (state->ended)
            check_known_end(stream, (Position){state->id, state->committed});
    }
    REQUIRE(!members_are_newer(&ledger->members, &monitor->members),
            "brick %u has members that were not agreed", brick);
}

void monitor_lost(Monitor *monitor, BrickNumber brick)
{
    FOR_EACH_ITEM (item, monitor->streams) {
        StreamFacts *stream = g_tree_node_value(item);
        stream->lost |= brick_bit(brick);
        stream->lost_through = stream->claimed.sent;
    }
}

const Block *monitor_block(Monitor *monitor, Position position)
{
    return block_facts(stream_facts(monitor, position.stream), position.block)->block;
}

PeerId monitor_author(Monitor *monitor, Position position)
{
    return block_facts(stream_facts(monitor, position.stream), position.block)->author;
}

// W bricks have held each block up to this one.
static BlockNumber truly_confirmed(StreamFacts *stream)
{
    while (brick_set_size(block_facts(stream, stream->confirmed + 1)->held & stream->members) >=
           stream->confirms)
        stream->confirmed++;
    return stream->confirmed;
}

// C bricks each have all up to this one on disk.
static BlockNumber truly_committed(const StreamFacts *stream)
{
    BlockNumber best = 0;
    FOR_EACH_BRICK (candidate, stream->members) {
        unsigned holders = 0;
        FOR_EACH_BRICK (other, stream->members)
            holders += stream->durable[other - 1] >= stream->durable[candidate - 1];
        if (holders >= MAX(stream->confirms, (brick_set_size(stream->members) + 1) / 2))
            best = MAX(best, stream->durable[candidate - 1]);
    }
    return best;
}

static unsigned confirms_in_force(const ReplicaConfig *config, const ReplicaStatus *status)
{
    unsigned serving = 0;
    FOR_EACH_BRICK (brick, status->numbers)
        serving += status->members[brick - 1].rank > 0;
    // A switch ranks every brick anew, in the very event that may have moved a position.
    if (status->change == CHANGE_SWITCHING)
        serving = 0;
    unsigned confirms = CLAMP(serving, config->min_confirms, config->confirms);
    return MIN(confirms, brick_set_size(status->numbers));
}

static void check_advance(Monitor *monitor, const char *what, Position from, BlockNumber to,
                          BlockNumber truth)
{
    if (to <= from.block)
        return;
    REQUIRE(to <= truth, "`%s` is " POSITION_FORMAT ", but in truth %" PRIu64, what, from.stream,
            to, truth);
    const Block *block = monitor_block(monitor, (Position){from.stream, to});
    REQUIRE(block && block->ends_call, "`%s` falls inside a call, at " POSITION_FORMAT, what,
            from.stream, to);
}

void monitor_check_no_retreat(const ReplicaStatus *before, const ReplicaStatus *status)
{
    REQUIRE(status->stream > before->stream ||
                (status->stream == before->stream && status->sent >= before->sent &&
                 status->confirmed >= before->confirmed && status->committed >= before->committed &&
                 status->released >= before->released),
            "a position retreats in stream %" PRIu64, before->stream);
}

// Each mount's blocks are held to its own W.
static void change_sender(StreamFacts *stream, PeerId mount, unsigned confirms)
{
    REQUIRE(stream->claimed.released == stream->claimed.sent,
            "mount %u sends before mount %u has had its blocks applied", mount, stream->sender);
    stream->sender = mount;
    stream->confirmed = stream->least_through = stream->claimed.sent;
    stream->least_confirms = confirms;
}

void monitor_check_status(Monitor *monitor, PeerId mount, const ReplicaConfig *config,
                          const ReplicaStatus *status)
{
    StreamId id = status->stream;
    if (id == 0 || status->sent == 0)
        return;
    StreamFacts *stream = stream_facts(monitor, id);
    const Claim *last = &stream->claimed;
    if (mount != stream->sender && status->sent <= last->sent) {
        REQUIRE(status->confirmed <= last->committed,
                "mount %u takes another's block " POSITION_FORMAT " for committed", mount, id,
                status->confirmed);
        return;
    }
    if (mount != stream->sender)
        change_sender(stream, mount, config->confirms);
    stream->confirms = confirms_in_force(config, status);
    check_advance(monitor, "confirmed", (Position){id, last->confirmed}, status->confirmed,
                  truly_confirmed(stream));
    check_advance(monitor, "committed", (Position){id, last->committed}, status->committed,
                  status->committed > last->committed ? truly_committed(stream) : 0);
    check_advance(monitor, "released", (Position){id, last->released}, status->released,
                  MIN(status->committed, stream->applied));
    REQUIRE(!stream->ended || status->committed <= stream->end,
            "block " POSITION_FORMAT " is committed, past its stream's end", id, status->committed);
    stream->claimed = (Claim){status->sent, status->confirmed, status->committed, status->released};
    if (!stream->sealing) {
        stream->promised = status->confirmed;
        if (stream->confirms <= stream->least_confirms ||
            status->committed >= stream->least_through) {
            stream->least_confirms = stream->confirms;
            stream->least_through = status->confirmed;
        }
        if (status->committed >= stream->lost_through)
            stream->lost = 0;
    }
}

void monitor_check_reply(Monitor *monitor, BrickNumber brick, const Message *message)
{
    const StreamFacts *stream = number_tree_find(monitor->streams, message->stream);
    Ballot fence = stream ? stream->fences[brick - 1] : 0;
    if (message->type == MESSAGE_FENCED || message->type == MESSAGE_ACCEPTED)
        REQUIRE(fence >= message->ballot || monitor->oldest_in_ledger[brick - 1] > message->stream,
                "brick %u promises a fence that is not on disk", brick);
    if (message->type == MESSAGE_CONFIRM || message->type == MESSAGE_PROGRESS ||
        message->type == MESSAGE_BLOCK)
        REQUIRE(fence == 0, "brick %u serves stream %" PRIu64 " past its fence", brick,
                message->stream);
}

void monitor_check_apply(Monitor *monitor, BrickNumber brick, Position position)
{
    StreamFacts *stream = stream_facts(monitor, position.stream);
    REQUIRE(position.block <= (stream->ended ? stream->end : stream->claimed.committed),
            "brick %u applies block " POSITION_FORMAT ", which is not committed", brick,
            POSITION_PARTS(position));
    REQUIRE(position.block <= MIN(stream->durable[brick - 1], stream->may_apply[brick - 1]),
            "brick %u applies block " POSITION_FORMAT " before it and its commit are on its disk",
            brick, POSITION_PARTS(position));
    stream->applied = MAX(stream->applied, position.block);
}

void monitor_seal_begins(Monitor *monitor, StreamId last)
{
    FOR_EACH_ITEM (item, monitor->streams)
        ((StreamFacts *)g_tree_node_value(item))->sealing |= item_number(item) <= last;
}

BlockNumber monitor_end(Monitor *monitor, StreamId id)
{
    StreamFacts *stream = stream_facts(monitor, id);
    REQUIRE(stream->ended, "stream %" PRIu64 " has no end, yet a later one is open", id);
    REQUIRE(stream->end >= stream->claimed.committed,
            "the end " POSITION_FORMAT " loses committed blocks, up to %" PRIu64, id, stream->end,
            stream->claimed.committed);
    REQUIRE(stream->end >= stream->promised ||
                brick_set_size(stream->lost) >= stream->least_confirms,
            "the end " POSITION_FORMAT " loses confirmed blocks, up to %" PRIu64, id, stream->end,
            stream->promised);
    return stream->end;
}
