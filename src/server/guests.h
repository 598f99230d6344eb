// The mounts that have joined a brick, each under a peer number of its own.
//
// A mount keeps its number when it dials again, and no number is given twice; so a reply can reach
// only the mount that asked. Who may change the volume is not decided here, but by the brick.
#pragma once

#include "wire/greeting.h"

// Far above MAX_MOUNTS, since those that are being turned away or have just ended count too.
#define MAX_GUESTS 64

typedef struct Guest {
    uint64_t token; // 0 if the place is unused
    PeerId peer;
    void *caller;      // NULL, like `book`, while it has no link
    AddressBook *book; // as it last sent it
    Nanos left_at;
} Guest;

typedef struct Guests {
    Guest places[MAX_GUESTS];
    unsigned numbers_given;
} Guests;

// Each is NULL if there is none.
Guest *guests_find(Guests *guests, uint64_t token);
Guest *guests_find_peer(Guests *guests, PeerId peer);

// It takes the place of the one that has been gone longest, if need be. NULL if all have links.
Guest *guests_add(Guests *guests, uint64_t token);
void guests_clear(Guests *guests);

void guest_arrive(Guest *guest, void *caller, const AddressBook *book);
void guest_leave(Guest *guest, Nanos now);

// Appends the books of those that have links.
void guests_list_books(const Guests *guests, GPtrArray *books);
