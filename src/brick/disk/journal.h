// The journal: blocks and ledgers in the order they came, so that a commit is one sequential write
// and one fdatasync. One thread at a time. After a failure only journal_close may be called.
#pragma once

#include "base/error.h"
#include "brick/disk/claims.h"
#include "brick/job.h"

typedef struct Journal Journal;

// Sets `image->ledger` and `image->is_copy`, and appends to `image->blocks`, having made durable
// all that it reports. Damage is no failure: if a promise may have been lost, the ledger is
// `doubted`, and asks for a `rebuild`. A copy is reported until the first append or sync.
Journal *journal_open(const char *brick_path, DiskImage *image, GError **error);
Claims *journal_claims(const Journal *journal); // for store_open
// Once store_open has filled in the image: appends the blocks whose early data is there, and doubts
// the ledger likewise if lost blocks are still needed.
void journal_check_against_store(Journal *journal, DiskImage *image);
void journal_close(Journal *journal);

// For a brick that is not open. The first changes nothing, and its journal can only be loaded from.
Journal *journal_open_to_read(const char *brick_path, DiskImage *image, GError **error);
int64_t journal_written_at(const Journal *journal); // seconds since 1970; 0 if it is not known
// Replaces the journal with one that holds only `ledger`, durably.
bool journal_restart(const char *brick_path, const Ledger *ledger, GError **error);

bool journal_append(Journal *journal, const Block *block, GError **error);
bool journal_sync(Journal *journal, const Ledger *ledger, GError **error);
// *block is NULL if the journal does not hold it. *bytes_after is how much it holds from there on.
bool journal_load(Journal *journal, Position position, Block **block, uint64_t *bytes_after,
                  GError **error);
// Blocks up to `position` are no longer needed. The newest of them stay, up to a bound.
bool journal_trim(Journal *journal, Position position, GError **error);

// How much of the room that is set aside for the journal it takes up.
uint64_t journal_reserved_bytes(const Journal *journal);
