// A whole volume in memory, with no rules of its own. The model keeps one and so does each fake
// store, which lets them be compared.
#pragma once

#include "tree.h"
#include "wire/answer.h"

typedef struct Name {
    ObjectId child;
    Cookie cookie;
} Name;

typedef struct Node {
    Attributes attributes;
    GTree *names;  // text to Name
    GTree *xattrs; // text to GBytes
    GTree *pages;  // the number of each allocated page to its GBytes
    GBytes *target;
} Node;

typedef struct Volume {
    GTree *nodes; // id to Node
} Volume;

Volume *volume_new(void);
Volume *volume_copy(const Volume *volume);
void volume_free(Volume *volume);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Volume, volume_free)

Node *volume_find(const Volume *volume, ObjectId id);
Node *volume_add(Volume *volume, ObjectId id);
void volume_remove(Volume *volume, ObjectId id);
// Makes the object what it is in `source`, where it may be missing.
void volume_take_over(Volume *volume, const Volume *source, ObjectId id);
void volume_remove_orphans(Volume *volume);

// These two name the first difference, or give NULL. Cookies are not compared.
char *volume_difference(const Volume *actual, const Volume *expected);
char *attributes_difference(const Attributes *actual, const Attributes *expected);
// Of id and type alone.
char *identity_difference(const Attributes *actual, const Attributes *expected);

Name *node_find_name(const Node *directory, const char *text);
void node_set_name(Node *directory, const char *text, Name name);
void node_set_xattr(Node *node, const char *name, Bytes value);

// These change pages and leave the attributes alone.
void node_write(Node *file, uint64_t offset, Bytes data);
void node_allocate(Node *file, Range range);
void node_punch(Node *file, Range range);
void node_truncate(Node *file, uint64_t size);

// Stops at the file's size.
GBytes *node_read(const Node *file, Range range);
// The first run of allocated pages that ends after `offset`, from that offset's page on.
bool node_next_run(const Node *file, uint64_t offset, Range *run);
uint64_t node_allocated_bytes(const Node *file);
bool node_is_sparse(const Node *file);
