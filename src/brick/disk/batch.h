// The objects that one store_apply touches. Their attributes gather in memory, so that each costs
// one row and one change of look, however many records it has.
#pragma once

#include "brick/disk/contents.h"

// The parts of an open store.
typedef struct Parts {
    Database *index;
    Objects *objects;
    Contents *contents;
    Tree *tree;
} Parts;

typedef struct Node {
    Attributes attributes;
    File file;        // of a regular file
    Look shown;       // in the plain tree
    Position changed; // by the last block that touched it
    bool has_name;    // of a directory: it is known to be in the namespace
    bool destroyed;
} Node;

typedef struct Batch {
    Parts parts;
    Position position; // of the block being applied
    uint64_t highest;  // of the ids and cookies that it has made
    GHashTable *nodes_by_id;
    GPtrArray *nodes; // in the order first touched, which puts new parents before their children
    Node *last_made;
} Batch;

Batch batch_begin(Parts parts);
// Gives every node to the index and the plain tree.
bool batch_finish(Batch *batch, GError **error);
void batch_clear(Batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

// *node is NULL if the id is new. It fails for one that has been destroyed.
bool batch_find(Batch *batch, ObjectId id, Node **node, GError **error);
// Fails unless the object exists and has `type`, S_IFMT bits or 0 for any.
Node *batch_touch(Batch *batch, ObjectId id, uint32_t type, GError **error);
Node *batch_make(Batch *batch, const Attributes *attributes);
