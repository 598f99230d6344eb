// Where a volume's bricks were last seen. Mounts write it, and each brick keeps a copy. It is only
// a hint: whatever answers at an address must still show its id.
#pragma once

#include "wire/identity.h"

#define MAX_ADDRESS_BYTES 300 // as text, with the terminator
#define MAX_SOURCE_BYTES 512  // an address, or a directory's path

typedef struct AddressEntry {
    Uuid id;                            // empty if the entry is unused
    char source[MAX_SOURCE_BYTES];      // as the mount names it
    char advertised[MAX_ADDRESS_BYTES]; // where other bricks reach it; empty: as the mount does
    bool was_added;                     // by a change of members, so an old SOURCE lacks it
} AddressEntry;

typedef struct AddressBook {
    AddressEntry entries[BRICK_SLOTS];
} AddressBook;

// NULL if it has none.
const AddressEntry *address_book_find(const AddressBook *book, const Uuid *id);

void codec_address_book(Codec *codec, AddressBook *book);
GBytes *address_book_encode(const AddressBook *book);
// False on bad input.
bool address_book_decode(GBytes *payload, AddressBook *book);
