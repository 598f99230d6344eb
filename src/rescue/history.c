// The newest stream ends as a seal would end it: after the longest gapless run of whole calls that
// the journals hold, committed or not. An older one may have been cut short by a seal, so only its
// committed blocks count.
#include "rescue/history.h"

#include "brick/disk/store.h"
#include "wire/position_set.h"

#include <errno.h>
#include <inttypes.h>

#define BATCH_BYTES (4 * MIB)

typedef struct Source {
    JournalBlock block; // first, as the key
    const Survivor *holders[MAX_BRICKS];
    unsigned holder_count;
} Source;

struct History {
    const GPtrArray *survivors;
    GHashTable *sources; // a set of Source, by position
};

static bool holds(const Source *source, const Survivor *survivor)
{
    for (unsigned i = 0; i < source->holder_count; i++) {
        if (source->holders[i] == survivor)
            return true;
    }
    return false;
}

static void add_holder(History *history, const JournalBlock *block, const Survivor *survivor)
{
    Source *source = g_hash_table_lookup(history->sources, &block->position);
    if (!source) {
        source = g_new(Source, 1);
        *source = (Source){.block = *block};
        g_hash_table_add(history->sources, source);
    }
    if (!holds(source, survivor))
        source->holders[source->holder_count++] = survivor;
}

History *history_new(const GPtrArray *survivors)
{
    g_assert(survivors->len <= MAX_BRICKS);
    History *history = g_new(History, 1);
    *history = (History){survivors, position_set_new()};
    for (unsigned i = 0; i < survivors->len; i++) {
        const Survivor *survivor = survivors->pdata[i];
        for (unsigned k = 0; k < survivor->image.blocks->len; k++)
            add_holder(history, &g_array_index(survivor->image.blocks, JournalBlock, k), survivor);
    }
    return history;
}

void history_free(History *history)
{
    g_hash_table_unref(history->sources);
    g_free(history);
}

// `committed` is the last block that may be applied.
static StreamState extent_of(const History *history, StreamId id)
{
    StreamState known = {.id = id};
    bool is_newest = true;
    for (unsigned i = 0; i < history->survivors->len; i++) {
        const Survivor *survivor = history->survivors->pdata[i];
        const Ledger *ledger = &survivor->image.ledger;
        is_newest &= survivor_committed(survivor).stream <= id;
        for (const StreamState *stream = ledger->streams;
             stream < ledger->streams + ledger->stream_count; stream++) {
            if (stream->id == id) {
                known.committed = MAX(known.committed, stream->committed);
                known.ended |= stream->ended;
            }
        }
    }
    if (is_newest && !known.ended)
        known.committed = UINT64_MAX;
    return known;
}

// NULL if the history goes no further.
static const Source *source_after(const History *history, Position position)
{
    StreamState stream = extent_of(history, position.stream);
    while (stream.id == 0 || (stream.ended && position.block == stream.committed)) {
        position = (Position){stream.id + 1, 0};
        stream = extent_of(history, position.stream);
    }
    return position.block < stream.committed
               ? g_hash_table_lookup(history->sources, &(Position){stream.id, position.block + 1})
               : NULL;
}

Position history_reach(const History *history, Position from)
{
    Position reach = from;
    for (const Source *next; (next = source_after(history, from));) {
        from = next->block.position;
        if (next->block.ends_call)
            reach = from;
    }
    return reach;
}

// The brick may have early data from past the end of the last stream that it took part in.
static bool leave_own_stream(Store *store, GPtrArray *blocks, StreamId own, Position end,
                             GError **error)
{
    if (!store_apply(store, blocks, error))
        return false;
    g_ptr_array_set_size(blocks, 0);
    store_end_stream(store, own);
    return store_checkpoint(store, end, (Position){0}, error);
}

typedef struct Replay {
    const History *history;
    const Survivor *survivor;
    Store *store;
    Position reached; // the end of a call
} Replay;

// `*block` is NULL if only others held it, and their replays have since changed its early data.
static bool load(const Replay *replay, const Source *source, Block **block, GError **error)
{
    Position position = source->block.position;
    *block = NULL;
    for (unsigned i = 0; i < source->holder_count && !*block; i++) {
        if (!journal_load(source->holders[i]->journal, position, block, &(uint64_t){0}, error))
            return false;
    }
    return *block || !holds(source, replay->survivor) ||
           fail(error, EUCLEAN, "block %" PRIu64 " has gone from the journal", position.block);
}

static bool apply_through(Replay *replay, Position to, GError **error)
{
    StreamId own = survivor_committed(replay->survivor).stream;
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    Position from = replay->reached;
    for (uint64_t bytes = 0; !position_equal(from, to);) {
        const Source *next = source_after(replay->history, from);
        if (from.stream <= own && next->block.position.stream > own &&
            !leave_own_stream(replay->store, blocks, own, from, error))
            return false;
        from = next->block.position;
        Block *block;
        if (!load(replay, next, &block, error))
            return false;
        if (!block)
            break;
        g_ptr_array_add(blocks, block);
        bytes += block->size;
        if (block->ends_call)
            replay->reached = from;
        if (!block->ends_call || bytes < BATCH_BYTES)
            continue;
        if (!store_apply(replay->store, blocks, error))
            return false;
        g_ptr_array_set_size(blocks, 0);
        bytes = 0;
    }
    while (blocks->len > 0 && !((const Block *)blocks->pdata[blocks->len - 1])->ends_call)
        g_ptr_array_remove_index(blocks, blocks->len - 1);
    return store_apply(replay->store, blocks, error);
}

bool history_replay(const History *history, const Survivor *survivor, Position *reached,
                    GError **error)
{
    DiskImage image = {.is_copy = true};
    Store *store = store_open(survivor->path, journal_claims(survivor->journal), &image, error);
    Replay replay = {history, survivor, store, image.checkpoint};
    bool done = store && apply_through(&replay, history_reach(history, image.checkpoint), error) &&
                store_checkpoint(store, replay.reached, (Position){0}, error);
    store_close(store);
    *reached = replay.reached;
    return done;
}
