// The store: the volume as of the last applied block, in the index, the objects and the plain tree.
// One thread at a time. After a failed apply or checkpoint only store_close may be called.
#pragma once

#include "base/error.h"
#include "brick/disk/claims.h"
#include "brick/job.h"

typedef struct Store Store;

// Sets `image->checkpoint` and `image->max_file_bytes`. Objects and the plain tree may be ahead of
// the index, so all that is applied before the first checkpoint is a replay; that checkpoint mends
// the tree, and no query comes before it. With `image->is_copy` it mends all of the tree.
//
// An index that is damaged or missing sets `image->store_is_lost`. Such a store, and one that has
// failed with EUCLEAN, can be measured and copied afresh; all else fails with EUCLEAN.
//
// `claims` is the journal's. It may be NULL if no block will be loaded from there.
Store *store_open(const char *brick_path, Claims *claims, DiskImage *image, GError **error);
// Drops what was applied since the last checkpoint, as a crash would.
void store_close(Store *store);

// `blocks` are whole calls, in order. On return the plain tree shows them.
bool store_apply(Store *store, const GPtrArray *blocks, GError **error);
// Whether enough space waits for a checkpoint to free it that someone may be waiting too.
bool store_has_space_to_free(const Store *store);
// Whether that is so, or enough has been applied or filled, to be worth a checkpoint.
bool store_wants_checkpoint(const Store *store);
// No more blocks of the stream will come. The next checkpoint removes the early data of any others.
void store_end_stream(Store *store, StreamId stream);
// What was removed up to `kept` may be forgotten.
bool store_checkpoint(Store *store, Position position, Position kept, GError **error);

// NULL on failure, which leaves the store usable. Data that is wanted, or that turns out bad and
// is wanted from then on, fails with EIO; a damaged row of the index, with EUCLEAN.
GBytes *store_query(Store *store, const Query *query, GError **error);
Space store_space(const Store *store);
// Of the chunks that the index has and the objects lack.
uint64_t store_wanted_bytes(const Store *store);

// Copying an index. Every row bears the position of the block that last changed it, which is the
// same on every brick, and a log remembers what was removed. Pages assign rows, so after passes
// that each begin at the position of the pass before, and a last one whose pages all show one
// position, the copy is exactly the index as of there.
//
// A copy touches no file and commits nothing until it is adopted: an abort, or a crash, leaves the
// store as it was. Between its beginning and its end, the store can only be measured.

// One page from `*cursor` on. With `*too_old` there is none, and the asker must copy afresh. A zero
// `since` is never too old.
GBytes *store_list_changes(Store *store, ChangeCursor *cursor, bool *at_end, bool *too_old,
                           GError **error);
// Unless `afresh`, all that is applied has been checkpointed. `*highest` is for ChangeCursor.
bool store_begin_copy(Store *store, bool afresh, uint64_t *highest, GError **error);
bool store_take_changes(Store *store, GBytes *page, uint64_t *highest, GError **error);
bool store_abort_copy(Store *store, GError **error);
// Commits the copy as a checkpoint at `position`, and then brings the objects and the plain tree
// into line with it; after a crash, store_open does that. Chunks whose bytes may differ are wanted.
bool store_adopt_copy(Store *store, Position position, GError **error);

// Wanted chunks. A chunk is wanted after a copy, or when it is found bad or missing. A block may
// change it meanwhile, and it stays wanted unless that leaves none of the old bytes.

// Goes through a bounded run of them from `*cursor` on. One whose bytes turn out to be right is
// wanted no more. `*request` names the others, and is NULL if there are none.
bool store_list_wanted(Store *store, ChunkCursor *cursor, GBytes **request, bool *at_end,
                       GError **error);
// The reply has the pages that the asker lacks, verified, and for each chunk the position of its
// last change; `*newest` is the latest of those.
GBytes *store_read_wanted(Store *store, GBytes *request, Position *newest, GError **error);
// Takes each chunk that is still wanted, was last changed at the same position here, and passes its
// checksum. `*unmatched` counts those that stay wanted, but for the ones that the source lacks too.
bool store_fill_wanted(Store *store, GBytes *reply, unsigned *unmatched, GError **error);
