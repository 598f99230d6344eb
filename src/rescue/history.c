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
    Journal *journal;
} Source;

struct History {
    const GPtrArray *survivors;
    GHashTable *sources; // a set of Source, by position
};

History *history_new(const GPtrArray *survivors)
{
    History *history = g_new(History, 1);
    *history = (History){survivors, position_set_new()};
    for (unsigned i = 0; i < survivors->len; i++) {
        const Survivor *survivor = survivors->pdata[i];
        for (unsigned k = 0; k < survivor->image.blocks->len; k++) {
            Source source = {g_array_index(survivor->image.blocks, JournalBlock, k),
                             survivor->journal};
            g_hash_table_add(history->sources, g_memdup2(&source, sizeof source));
        }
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
static bool leave_own_stream(Store *store, GPtrArray *blocks, StreamId own, Position end, GError **error)
{
    if (!store_apply(store, blocks, error))
        return false;
    g_ptr_array_set_size(blocks, 0);
    store_end_stream(store, own);
    return store_checkpoint(store, end, (Position){0}, error);
}

static bool apply_through(const History *history, Store *store, StreamId own, Position from, Position to,
                          GError **error)
{
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func((GDestroyNotify)block_unref);
    for (uint64_t bytes = 0; !position_equal(from, to);) {
        const Source *next = source_after(history, from);
        if (from.stream <= own && next->block.position.stream > own &&
            !leave_own_stream(store, blocks, own, from, error))
            return false;
        from = next->block.position;
        Block *block;
        if (!journal_load(next->journal, from, &block, &(uint64_t){0}, error))
            return false;
        if (!block)
            return fail(error, EUCLEAN, "block %" PRIu64 " has gone from the journal", from.block);
        g_ptr_array_add(blocks, block);
        bytes += block->size;
        if (!block->ends_call || bytes < BATCH_BYTES)
            continue;
        if (!store_apply(store, blocks, error))
            return false;
        g_ptr_array_set_size(blocks, 0);
        bytes = 0;
    }
    return store_apply(store, blocks, error);
}

bool history_replay(const History *history, const Survivor *survivor, GError **error)
{
    DiskImage image = {.is_copy = true};
    Store *store = store_open(survivor->path, journal_claims(survivor->journal), &image, error);
    Position reach = history_reach(history, image.checkpoint);
    bool done = store && apply_through(history, store, survivor_committed(survivor).stream, image.checkpoint, reach, error) &&
                store_checkpoint(store, reach, (Position){0}, error);
    store_close(store);
    return done;
}
