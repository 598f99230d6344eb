// The journal: blocks and ledgers in the order they came, so that a commit is one sequential write
// and one fdatasync. One thread at a time. After a failure only journal_close may be called.
#pragma once

#include "base/error.h"
#include "brick/job.h"

typedef struct Journal Journal;

// Sets `image->ledger` and appends to `image->blocks`, having made durable all that it reports.
Journal *journal_open(const char *brick_path, DiskImage *image, GError **error);
void journal_close(Journal *journal);

bool journal_append(Journal *journal, const Block *block, GError **error);
bool journal_sync(Journal *journal, const Ledger *ledger, GError **error);
// *block is NULL if the journal does not hold it.
bool journal_load(Journal *journal, Position position, Block **block, GError **error);
// Blocks up to `position` are no longer needed. The newest of them stay, up to a bound; those
// after `kept`, which a brick that is away will want, up to a larger one while the disk has room.
bool journal_trim(Journal *journal, Position position, Position kept, GError **error);

// How much of the room that is set aside for the journal it takes up.
uint64_t journal_reserved_bytes(const Journal *journal);
