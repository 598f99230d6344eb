// What the mount knows of the volume: inodes, and the names in directories.
//
// An item that has been changed is pinned until its block is settled, that is until no answer from
// a brick can show the volume without it. So what is in the cache is always right, and what is not
// in it is right in any answer. Other items stay while the kernel holds them, or as room allows.
#pragma once

#include "fs/name_filter.h"
#include "fs/overlay.h"

typedef enum ItemKind {
    ITEM_INODE,
    ITEM_DETAILS,
    ITEM_NAME,
} ItemKind;

typedef struct CacheItem {
    GList link;
    BlockNumber changed; // 0 once settled
    ItemKind kind;
} CacheItem;

typedef struct Directory {
    GHashTable *by_text;
    GTree *by_cookie;
    // Every name whose cookie is above `known_from` and at most `known_through` is here.
    Cookie known_from;
    Cookie known_through;
    // While this is the generation of the cache's `evicted`, every name is here or in that.
    uint64_t whole_in;
    bool is_unvisited; // it was listed ahead, and no call has used it since
} Directory;

typedef struct NamePlace {
    ObjectId directory;
    Cookie cookie;
} NamePlace;

typedef struct Inode Inode;

// The rest of what is known of an inode. It may go even while the kernel holds the inode.
typedef struct Details {
    CacheItem item;
    Inode *inode;
    // Each of these is NULL until it is needed.
    Directory *directory;
    GTree *overlay;
    GArray *pages;         // of a sparse file
    uint64_t pages_loaded; // `pages` is right below this offset
    GTree *xattrs;         // GBytes by name
    GBytes *target;
} Details;

// The kernel may hold millions, so every byte counts.
struct Inode {
    CacheItem item;
    Attributes attributes;
    uint64_t references;
    NamePlace seen_at;      // a hint: where a brick last showed a name of it
    const Details *details; // never NULL; change them through details_of
    uint32_t opens;
    bool is_outdated; // another mount has had it, so only its id and type are known
    bool is_destroyed;
    bool has_only_grown; // since this mount made it; see WriteRecord
};

typedef struct Name {
    CacheItem item;
    Inode *parent;
    ObjectId child; // 0: there is no such name
    Cookie cookie;
    char text[];
} Name;

typedef struct Cache {
    GHashTable *inodes; // a set of the addresses of their ids
    Overlays overlays;
    GQueue changed; // in the order of their blocks
    GQueue spare;   // least recently used first
    GQueue charges; // oldest first
    uint64_t charged_bytes;
    NameFilter evicted;
} Cache;

// `items` is about as many as it will be trimmed to.
void cache_init(Cache *cache, unsigned items);
void cache_clear(Cache *cache);

// A walk over all the inodes, in which none may be added or removed. It ends with NULL.
GHashTableIter cache_walk(const Cache *cache);
Inode *cache_next(GHashTableIter *walk);

Inode *cache_peek(const Cache *cache, ObjectId id);
// These two count as a use.
Inode *cache_find(Cache *cache, ObjectId id);
Name *cache_find_name(Cache *cache, Inode *parent, const char *text);
// For a name that is not cached: whether the directory is sure to lack it.
bool cache_rules_out(Cache *cache, Inode *parent, const char *text);
// Gives the inode that is there already, if one is; unchanged, unless it is outdated.
Inode *cache_add(Cache *cache, const Attributes *attributes);
// The same for one of which only the type is known, if that.
Inode *cache_add_unknown(Cache *cache, ObjectId id, uint32_t mode);
// Forgets all that another mount could change. It must not be pinned.
void cache_outdate(Cache *cache, Inode *inode);
Name *cache_set_name(Cache *cache, Inode *parent, const char *text, ObjectId child, Cookie cookie);

void cache_set_references(Cache *cache, Inode *inode, uint64_t references);
void cache_pin(Cache *cache, CacheItem *item, BlockNumber changed);
void cache_settle(Cache *cache, BlockNumber settled);
// Call when an inode's xattrs or target are loaded or grow. They have their own bound, in bytes.
void cache_charge(Cache *cache, const Inode *inode, size_t bytes);
void cache_trim(Cache *cache, unsigned spare_limit);

Details *details_of(Cache *cache, Inode *inode);
Directory *directory_of(Cache *cache, Inode *inode);
bool directory_is_whole(const Directory *directory);
void directory_learn(Directory *directory, Cookie from, Cookie through);
// The first cached name with a cookie above `after`, or NULL.
Name *directory_next(const Directory *directory, Cookie after);

GTree *xattrs_new(void);
