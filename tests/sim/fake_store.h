// A brick's store in memory. It is strict: a record that makes no sense fails the run.
#pragma once

#include "fake_index.h"
#include "wire/block.h"

typedef struct FakeStore {
    FakeIndex *index;
    Position applied;
    FakeIndex *saved; // as of `checkpoint`
    Position checkpoint;
    bool has_changed;  // since then
    FakeIndex *copy;   // NULL unless one is under way
    Position furthest; // a real store's objects would be this far on, whatever its index says
    bool replaying;    // there has been no checkpoint since it opened
    bool is_lost;      // its index is damaged
    bool may_go_back;  // its journal is, so the brick cannot know how far it had got
    unsigned blocks_since_checkpoint;
} FakeStore;

FakeStore *fake_store_new(void);
// What a crash would leave of it.
FakeStore *fake_store_duplicate(const FakeStore *store);
void fake_store_free(FakeStore *store);

void fake_store_apply(FakeStore *store, const GPtrArray *blocks);
void fake_store_checkpoint(FakeStore *store, Position position, Position kept);
// Falls back to the last checkpoint.
void fake_store_crash(FakeStore *store);
// NULL if the answer would hold a wanted page.
GBytes *fake_store_query(const FakeStore *store, const Query *query);
// The page turns bad, if there is one at or after the place.
void fake_store_rot(FakeStore *store, ChunkCursor place);
uint64_t fake_store_wanted_bytes(const FakeStore *store);
