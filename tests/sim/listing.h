// An open directory. However names come and go, a listing gives each name that was there
// throughout exactly once, and no name that is not there.
#pragma once

#include "kernel.h"

typedef struct Listing {
    Kernel *kernel;
    const History *history; // as it began
    ObjectId id;
    bool retains; // takes a reference to each entry, as readdirplus does
    Cookie after;
    Cookie before;
    Cookie first_new_serial;
    GTree *seen; // by the model's serial
    bool finished;
} Listing;

Listing *listing_open(Kernel *kernel, ObjectId id, bool retains);
void listing_free(Listing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)

// The call for the next batch. Its Syscall must point to the listing.
Call listing_next_call(const Listing *listing, uint32_t limit);
void listing_take_batch(Listing *listing, const Call *call);
