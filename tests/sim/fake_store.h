// A brick's store in memory. It is strict: a record that makes no sense fails the run.
#pragma once

#include "volume.h"
#include "wire/block.h"

typedef struct FakeStore {
    Volume *volume;
    Position applied;
    Volume *saved; // as of `checkpoint`
    Position checkpoint;
    Position furthest; // a real store's objects would be this far on, whatever its index says
    bool replaying;    // there has been no checkpoint since it opened
    unsigned blocks_since_checkpoint;
} FakeStore;

FakeStore *fake_store_new(void);
void fake_store_free(FakeStore *store);

void fake_store_apply(FakeStore *store, const GPtrArray *blocks);
void fake_store_checkpoint(FakeStore *store, Position position);
// Falls back to the last checkpoint.
void fake_store_crash(FakeStore *store);
GBytes *fake_store_query(const FakeStore *store, const Query *query);
