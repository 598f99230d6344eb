// The store: the volume as of the last applied block, in the index, the objects and the plain tree.
// One thread at a time. After a failed apply or checkpoint only store_close may be called.
#pragma once

#include "base/error.h"
#include "brick/job.h"

typedef struct Store Store;

// Sets `image->checkpoint` and `image->max_file_bytes`. Objects and the plain tree may be ahead of
// the index, so all that is applied before the first checkpoint is a replay; that checkpoint mends
// the tree, and no query comes before it.
Store *store_open(const char *brick_path, DiskImage *image, GError **error);
// Drops what was applied since the last checkpoint, as a crash would.
void store_close(Store *store);

// `blocks` are whole calls, in order. On return the plain tree shows them.
bool store_apply(Store *store, const GPtrArray *blocks, GError **error);
// Whether enough space waits for a checkpoint to free it that someone may be waiting too.
bool store_has_space_to_free(const Store *store);
// Whether that is so, or enough has been applied, to be worth a checkpoint.
bool store_wants_checkpoint(const Store *store);
bool store_checkpoint(Store *store, Position position, GError **error);

// NULL on failure, which leaves the store usable.
GBytes *store_query(Store *store, const Query *query, GError **error);
Space store_space(const Store *store);
