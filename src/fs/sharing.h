// What the parts of src/fs that deal with other mounts share. docs/sharing.md has the rules.
#pragma once

#include "fs/fs.h"

// Peer k is bit k.
typedef uint32_t PeerSet;

// NOLINTBEGIN(bugprone-macro-parentheses): `peer` is being declared
#define FOR_EACH_PEER(peer, set)                                                                   \
    for (unsigned peer = 0; peer < MAX_MOUNTS; peer++)                                             \
        if ((set)&1U << peer)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct Peer {
    uint64_t token;
    StreamId since;
    char *description;
    uint64_t leases;
    uint64_t asks_sent;
    uint64_t asks_received;
} Peer;

typedef struct Ask {
    uint64_t serial;
    uint64_t age; // of the oldest call that it is for
    bool exclusive;
    PeerSet awaited;
    Nanos began;
    Nanos sent_at;
    Nanos excused_at; // when there was last a good reason for the wait
} Ask;

// An object has none while this mount may read it, and has never asked to change it.
typedef struct Lease {
    LeaseKey key;
    PeerSet holders; // they may be changing it
    bool is_mine;    // exclusively
    bool is_open_elsewhere;
    uint64_t noted_at;   // the count of asks when a holder was last noted
    uint64_t last_doubt; // the answers to reads up to this one may be out of date
    uint64_t won_by;     // the serial of the ask that made it this mount's
    Nanos kept_until;    // the object counts as open here until then
    Ask *ask;
    GArray *locks; // of Lock: those that the grants have listed
} Lease;

typedef struct Sharing {
    Peer peers[MAX_MOUNTS];
    PeerSet present;
    PeerSet strangers; // they may hold anything
    StreamId stream;
    GHashTable *leases; // by key
    GQueue asking;      // those of them with an ask
    unsigned tidy_at;   // so many leases
    uint64_t asks;
    uint64_t clock;       // Lamport's; it gives calls their ages
    ObjectId born_from;   // the objects that it has made from this id on are its own
    BlockNumber born_end; // those before have all their changes up to here
    GQueue recalls;
    GHashTable *dropping; // a set of the ids that the kernel has yet to drop
    GQueue waiting;       // of Waiter
    Nanos lease_ends;     // as last seen
    bool has_lapsed;
    uint64_t free_bytes; // as another mount has seen it
    Nanos free_bytes_until;
    uint64_t times_dropped;
    uint64_t objects_lost;
    GHashTable *owed_errors; // a set of the ids whose loss no fsync has reported
    bool owes_sync_error;
    GHashTable *spoiled; // by id: the open files that fail until they are closed
} Sharing;

// peers.c
void sharing_init(Sharing *sharing);
void sharing_clear(Sharing *sharing);
// Follows the stream's tenants, and the mount's own lease.
void sharing_review(Fs *fs);
void sharing_receive(Fs *fs, BrickNumber via, const Message *message);
Nanos sharing_deadline(const Fs *fs);
void post_to_peer(Fs *fs, unsigned peer, BrickNumber via, Note note, GBytes *payload);
GBytes *own_description(const Fs *fs);
void drop_from_kernel(Fs *fs, ObjectId id, uint32_t mode);

// leases.c
// WAIT unless the mount may answer at all.
int need_standing(Fs *fs, Call *call);
// WAIT while the mount is between streams.
int need_stream(Fs *fs, Call *call);
int need_shared(Fs *fs, Call *call, LeaseKey key);
int need_exclusive(Fs *fs, Call *call, LeaseKey key);
bool has_exclusive(const Fs *fs, LeaseKey key);
Lease *lease_find(const Fs *fs, LeaseKey key);
Lease *lease_make(Fs *fs, LeaseKey key);
void lease_free(void *item);
// Whether the answer to the read with this number shows the object as it is.
bool lease_believes(const Fs *fs, ObjectId id, uint64_t read);
void lease_note_holder(Fs *fs, Lease *lease, unsigned peer);
// Its calls ask again.
void lease_cancel_ask(Fs *fs, Lease *lease);
void leases_give_up_born(Fs *fs);
void leases_give_up_all(Fs *fs);
// The peer holds nothing any more, or is gone.
void leases_forget_peer(Fs *fs, unsigned peer);
void leases_ask_for_all(Fs *fs, PeerSet peers);
// Whether an older call is using the lease in a way that the ask would spoil.
bool leases_are_in_use(const Fs *fs, const Note *ask, uint64_t asker);
void leases_on_reply(Fs *fs, unsigned peer, const Note *note, GBytes *payload);
void leases_advance(Fs *fs);
Nanos leases_deadline(const Fs *fs);

// recalls.c
void recalls_on_ask(Fs *fs, unsigned peer, BrickNumber via, const Note *ask);
void recalls_forget_peer(Fs *fs, unsigned peer);
void recalls_advance(Fs *fs);

// loss.c
// The other mounts have dropped this one: it says what is lost, and begins again as a new mount.
void start_anew(Fs *fs);
// A loss fails the next fsync of its object, and the next sync of the mount.
bool take_owed_error(Fs *fs, const Call *call);
