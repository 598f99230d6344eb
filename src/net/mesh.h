// One brick's links to its fellow members. It dials each whose address it knows, and also uses a
// link that a member dialled; so a directory brick, which has no address, can work with remote
// ones. Nothing is sent over a link before its other end has shown itself to be that member.
#pragma once

#include "net/peers.h"
#include "wire/identity.h"

typedef struct Mesh Mesh;

Mesh *mesh_new(Reactor *reactor, Trust trust, const Identity *self, PeerEvents events);
void mesh_free(Mesh *mesh);

// An empty address changes nothing.
void mesh_set_address(Mesh *mesh, BrickNumber member, const char *address);
// The caller owns the link and receives from it. NULL when it has gone.
void mesh_set_inbound(Mesh *mesh, BrickNumber member, Link *link);

Links mesh_links(Mesh *mesh);

// What a brick queues for one link; beyond that it drops, and the mount fills the gap.
#define MESH_QUEUE_BYTES (16 * MIB)
