// One mount's changes in the order that they entered its stream, and the block that each ends in.
//
// The blocks are found by reading the stream. Every change sets the ctime of its call's `id`, and
// no two events share a time, so a change has landed once a record shows that time or a later one.
#pragma once

#include "chronicle.h"
#include "monitor.h"

typedef struct History {
    Monitor *monitor;
    PeerId mount;
    StreamId stream;
    Chronicle *chronicle;
    Volume *volume; // the chronicle's
    GPtrArray *changes;
    unsigned sent;      // so many of the first changes have their block
    unsigned confirmed; // and so many have been confirmed, if only in an earlier stream
    BlockNumber blocks_read;
} History;

History *history_new(Monitor *monitor, PeerId mount, StreamId stream, Chronicle *chronicle);
void history_free(History *history);

// Makes the change in the model.
Change *history_add(History *history, const Call *call, Timestamp time, ObjectId made);
void history_read_stream(History *history);
// The mount goes on in a new stream. What the last one kept counts as block 0 of that, and the rest
// is to be sent again.
void history_switch_stream(History *history, StreamId stream);
// The mount does not go on: marks what its stream did not keep as lost. Returns whether any is.
bool history_cut(History *history);
bool history_has_lost(const History *history, ObjectId id);

// The last block that holds one of the first `count` changes.
BlockNumber history_last_block(const History *history, unsigned count);
// The same, of those to that object that have never been confirmed.
BlockNumber history_last_unconfirmed(const History *history, unsigned count, ObjectId id);
uint64_t history_pending_bytes(History *history, BlockNumber confirmed);
