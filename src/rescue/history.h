// The volume's history, as far as the journals of some survivors together can tell it.
#pragma once

#include "rescue/survivor.h"

typedef struct History History;

// Borrows the array of Survivor.
History *history_new(const GPtrArray *survivors);
void history_free(History *history);

// How far a store at `from` can be taken.
Position history_reach(const History *history, Position from);
// Takes a sound brick's store that far, durably, and brings all its files into line.
bool history_replay(const History *history, const Survivor *survivor, GError **error);
