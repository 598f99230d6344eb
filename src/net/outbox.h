// The frames that a link has yet to write, in order. It starts zeroed.
#pragma once

#include "wire/frame.h"

#include <sys/uio.h>

typedef struct Outbox {
    GQueue parcels;
    size_t written;      // of the first
    uint64_t bytes;      // of memory, for all of them
    uint64_t bare_bytes; // and for those with no block or payload
    bool has_receipt;
} Outbox;

// Holds a reference to the bulk. A receipt, of which there may be one, goes ahead of all that has
// not begun to leave, so that a queue in one direction does not make the other look slow. Renewals
// and notes go ahead of large frames, so that a slow link does not cost a mount its lease.
void outbox_add(Outbox *outbox, const Frame *frame);
void outbox_clear(Outbox *outbox);

// Fills in up to `capacity` of the pieces that are next, none of them empty. Returns how many.
size_t outbox_peek(const Outbox *outbox, struct iovec *pieces, size_t capacity);
void outbox_consume(Outbox *outbox, size_t size);

static inline bool outbox_is_empty(const Outbox *outbox)
{
    return outbox->parcels.length == 0;
}
