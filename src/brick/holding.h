// The blocks of the current stream that a brick has and has not yet applied. They come in any
// order.
#pragma once

#include "wire/block.h"

typedef struct Held {
    BlockNumber number;
    Block *block; // NULL if it is only in the journal
    bool ends_call;
    bool safe; // it would outlive the mount, so it may be confirmed
} Held;

typedef struct Holding {
    GHashTable *blocks;
    uint64_t memory_bytes;
    BlockNumber applied; // blocks up to here have left the list
    BlockNumber gapless; // all up to here are safe
    BlockNumber whole;   // the last end of a call within that
} Holding;

void holding_init(Holding *holding, BlockNumber applied);
void holding_clear(Holding *holding);

Held *holding_find(const Holding *holding, BlockNumber number);
// The block must be past `applied`. Gives the entry that is there already, if one is.
Held *holding_add(Holding *holding, BlockNumber number, bool ends_call);
// Keeps the block in memory, unless it is there already.
void holding_keep(Holding *holding, Held *held, Block *block);
void holding_mark_safe(Holding *holding, Held *held);
void holding_drop_through(Holding *holding, BlockNumber applied);

// The store has leapt to the end of a call, whether or not the blocks up to there are held.
void holding_skip_through(Holding *holding, BlockNumber applied);

// Each gives a payload of HeldBlock items.
GBytes *holding_list(const Holding *holding);
GBytes *holding_list_gaps(const Holding *holding, BlockNumber through, unsigned limit);
