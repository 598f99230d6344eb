// Making one address book, the brick's own, of those that its mounts bring.
//
// Mounts on different hosts may name a brick differently, and a name may work on one host alone.
// So the address at which the brick dials a fellow changes only once another has worked. The rest
// of an entry follows the mounts, but stays while any of them agrees with it.
#pragma once

#include "wire/address_book.h"

typedef struct BookNews {
    const Members *members;
    const GPtrArray *offers;          // the books of the mounts that have links
    const char *reached[BRICK_SLOTS]; // where brick k has answered this one, at k - 1; or NULL
} BookNews;

// Returns whether it has changed.
bool book_revise(AddressBook *book, const BookNews *news);
