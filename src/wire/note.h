// What one mount says to another, by way of any brick. It counts only within the stream that both
// are in.
#pragma once

#include "wire/tenants.h"

// The values travel.
typedef enum NoteKind {
    NOTE_WANT_TURN,  // serial: counts the sender's wishes for the turn
    NOTE_TURN_SOON,  // from its holder
    NOTE_TURN,       // turn
    NOTE_ASK,        // serial, key, age, exclusive
    NOTE_PUT_OFF,    // serial, key: an older call is using it, or its changes are on their way
    NOTE_GRANT,      // serial, key, age, and what follows those
    NOTE_LOCKS_FREE, // some lock that a grant has listed is gone
} NoteKind;

// What a lease is of: an object's id, or one of these.
typedef uint64_t LeaseKey;
// Asks a mount to give up all its leases. The ask and the grant have the sender's description.
#define LEASE_OF_ALL ((LeaseKey)0)
// With an id: the right to take locks on that file. The grant lists the sender's.
#define LEASE_OF_LOCKS ((LeaseKey)1 << 63)
// Shared, the right to use a modest part of the free space; exclusive, all of it.
#define LEASE_OF_SPACE ((LeaseKey)UINT64_MAX)

typedef struct Turn {
    uint64_t number;             // counts the passes within the stream
    BlockNumber last;            // all up to here is released, and nothing later was sent
    uint64_t sole_turns[2];      // as last asked of each brick of two
    uint64_t served[MAX_MOUNTS]; // each tenant's last wish that has been met
} Turn;

typedef struct Note {
    NoteKind kind;
    uint64_t to; // a token
    uint64_t serial;
    LeaseKey key;
    uint64_t age;
    bool exclusive;
    BlockNumber released; // reads need this
    uint64_t free_bytes;
    bool is_open; // the sender still uses the file
    Turn turn;
} Note;
