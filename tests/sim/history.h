// One mount's changes in the order that they entered its stream, and the block that each ends in.
//
// The blocks are found by reading the stream. Every change sets the ctime of its call's `id`, and
// no two events share a time, so a change has landed once a record shows that time or a later one.
#pragma once

#include "model.h"
#include "monitor.h"

#define NOT_SENT UINT64_MAX

typedef struct Change {
    const Call *call; // borrowed
    Stamp stamp;
    uint64_t window_bytes; // the least that it may count for
    bool answered;         // with success
    BlockNumber block;     // or NOT_SENT
} Change;

typedef struct History {
    Monitor *monitor;
    StreamId stream;
    Volume *base;
    Volume *volume; // the model: `base` with every change
    GPtrArray *changes;
    unsigned sent;      // so many of the first changes have their block
    unsigned confirmed; // and of those, so many are confirmed
    BlockNumber blocks_read;
} History;

// Takes `base`.
History *history_new(Monitor *monitor, StreamId stream, Volume *base);
void history_free(History *history);

// Makes the change in the model.
Change *history_add(History *history, const Call *call, Timestamp time, ObjectId made);
// Above the serial of every name so far.
Cookie history_next_serial(const History *history);
void history_read_stream(History *history);
// The mount goes on in a new stream. All that it has sent counts as block 0 of that.
void history_switch_stream(History *history, StreamId stream);

// The last block that holds one of the first `count` changes; with an `id`, one to that object.
BlockNumber history_last_block(const History *history, unsigned count, ObjectId id);
uint64_t history_pending_bytes(History *history, BlockNumber confirmed);
// The volume as of block `end`, without its orphans.
Volume *history_replay(const History *history, BlockNumber end);
