// Rewrites a running brick's identity and address book, on a thread of its own. Neither is worth
// failing for: the journal has the members too, and each mount brings the addresses.
#pragma once

#include "host/brick_disk.h"

#include <ev.h>

typedef struct Scribe Scribe;
typedef void IdentityWritten(void *context, const Identity *identity);

// `book` is what the disk has now.
Scribe *scribe_new(struct ev_loop *loop, const BrickDisk *disk, const AddressBook *book,
                   IdentityWritten *written, void *context);
// As worker_stop and worker_free, but all that was asked for is still written.
void scribe_stop(Scribe *scribe);
void scribe_free(Scribe *scribe);

void scribe_write_identity(Scribe *scribe, const Identity *identity);
// Only if it has changed.
void scribe_write_addresses(Scribe *scribe, const AddressBook *book);
