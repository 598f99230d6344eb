// The volume's history, as far as the journals of some survivors together can tell it.
#pragma once

#include "rescue/survivor.h"

typedef struct History History;

// Borrows the array of Survivor.
History *history_new(const GPtrArray *survivors);
void history_free(History *history);

// How far a store at `from` can be taken.
Position history_reach(const History *history, Position from);
// Takes a sound brick's store that far, durably, and brings all its files into line. That may
// change early data that its journal gives blocks from, so any replay but the first may stop short.
bool history_replay(const History *history, const Survivor *survivor, Position *reached,
                    GError **error);
