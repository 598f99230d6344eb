// A second store, which gets the bench's volume by blocks and by copying, as a brick's would.
#pragma once

#include "unit/disk/bench.h"

#define FOLLOWER "follower"

typedef struct Follower {
    Bench *source;
    Store *store;
    Position position;
    Position checkpoint;

    ChangeCursor cursor;
    Position pass_began;
    Position reached;
    bool in_pass;
    uint64_t moved_bytes; // of pages and replies
} Follower;

Follower *follower_open(Bench *source);
void follower_close(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_close)

// Applies the source's blocks, up to the end of the call that `position` is in.
void follower_apply(Follower *follower, Position position);
void follower_checkpoint(Follower *follower);
void follower_crash(Follower *follower);
// Opens the store and replays. Returns false if the store is lost.
bool follower_start(Follower *follower, bool is_copy);

// The first page holds `limit` bytes.
void follower_begin_copy(Follower *follower, bool afresh, uint32_t limit);
// Takes one page, and returns whether the copy is exact. Starts afresh if it must.
bool follower_take_page(Follower *follower);
void follower_adopt(Follower *follower);
// All three.
void follower_copy(Follower *follower, bool afresh);

// One request's reply, or NULL if there was nothing to ask for.
GBytes *follower_ask(Follower *follower, ChunkCursor *cursor, bool *at_end, Position *newest);
void follower_fill(Follower *follower, GBytes *reply);
// Asks once for all that is wanted.
void follower_sweep(Follower *follower);

// Applies all the blocks and sweeps. Then the two stores must be alike in every way.
void follower_check(Follower *follower);
