// One brick's links to its fellow members. It dials each whose address it knows, and also uses a
// link that a member dialled; so a directory brick, which has no address, can work with remote
// ones. Nothing is sent over a link before its other end has shown itself to be that member.
// Nobody dials a recruit.
#pragma once

#include "net/peers.h"
#include "wire/address_book.h"

typedef struct Mesh Mesh;

typedef struct MeshConfig {
    Reactor *reactor;
    Trust trust;
    bool inside_mount; // so the mount's addresses are the ones that work
    PeerEvents events;
    void (*reached)(void *context); // see mesh_reached_at; may be NULL
    void *context;
} MeshConfig;

Mesh *mesh_new(const MeshConfig *config);
void mesh_free(Mesh *mesh);

// Says who the brick is now, and dials that one's fellows and no others. With no books, none.
// Where the books differ, it tries each address in turn, the first book's first, and stays with one
// that works.
void mesh_update(Mesh *mesh, const Identity *self, const AddressBook *const *books,
                 unsigned book_count);
// Where it has dialled that fellow and found it; NULL while it has no such link.
const char *mesh_reached_at(const Mesh *mesh, BrickNumber fellow);

// Tells the brick of any newer members that `other`, a brick of the same volume, knows.
void mesh_learn_from(Mesh *mesh, const Identity *other);
// The peer that `other` is to this brick; 0 if it is none, as after a removal.
BrickNumber mesh_number_of(const Mesh *mesh, const Identity *other);
// The caller owns the link and receives from it. NULL when it has gone.
void mesh_set_inbound(Mesh *mesh, BrickNumber fellow, Link *link);

Links mesh_links(Mesh *mesh);

// What a brick queues for one link; beyond that it drops, and the mount fills the gap.
#define MESH_QUEUE_BYTES (16 * MIB)
