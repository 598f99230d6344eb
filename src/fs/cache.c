#include "fs/cache.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_XATTR_BYTES (16 * MIB)
#define XATTR_OVERHEAD_BYTES 256
#define XATTR_TRIMS_AT_ONCE 8

typedef struct XattrCharge {
    ObjectId id;
    size_t bytes;
} XattrCharge;

static void forget_contents(Inode *inode)
{
    if (inode->directory) {
        g_tree_unref(inode->directory->by_cookie);
        g_hash_table_unref(inode->directory->by_text);
        g_clear_pointer(&inode->directory, g_free);
    }
    g_clear_pointer(&inode->pages, g_array_unref);
    g_clear_pointer(&inode->xattrs, g_tree_unref);
}

static void inode_free(void *item)
{
    Inode *inode = item;
    forget_contents(inode);
    g_bytes_unref(inode->target);
    g_free(inode);
}

// Ids differ in their low bits within a stream, and in their high bits between streams.
guint hash_id(const void *key)
{
    ObjectId id = *(const ObjectId *)key;
    return (guint)(id ^ (id >> 20));
}

void cache_init(Cache *cache)
{
    *cache = (Cache){.inodes = g_hash_table_new_full(hash_id, g_int64_equal, NULL, inode_free)};
}

void cache_clear(Cache *cache)
{
    overlays_settle(&cache->overlays, UINT64_MAX);
    g_hash_table_unref(cache->inodes);
    g_queue_clear_full(&cache->xattr_charges, g_free);
}

// The queue that the item belongs in as it stands, if any.
static GQueue *queue_of(Cache *cache, const CacheItem *item)
{
    if (item->changed)
        return &cache->changed;
    return item->is_name || ((const Inode *)item)->references == 0 ? &cache->spare : NULL;
}

static void enqueue(Cache *cache, CacheItem *item)
{
    GQueue *queue = queue_of(cache, item);
    item->link.data = item;
    if (queue)
        g_queue_push_tail_link(queue, &item->link);
}

static void dequeue(Cache *cache, CacheItem *item)
{
    GQueue *queue = queue_of(cache, item);
    if (queue)
        g_queue_unlink(queue, &item->link);
}

static void *use(Cache *cache, CacheItem *item)
{
    if (item && !item->changed) {
        dequeue(cache, item);
        enqueue(cache, item);
    }
    return item;
}

Inode *cache_find(Cache *cache, ObjectId id)
{
    return use(cache, g_hash_table_lookup(cache->inodes, &id));
}

Name *cache_find_name(Cache *cache, Inode *parent, const char *text)
{
    return use(cache, g_hash_table_lookup(directory_of(parent)->by_text, text));
}

Inode *cache_add_unknown(Cache *cache, ObjectId id, uint32_t mode)
{
    Inode *inode = cache_find(cache, id);
    if (!inode) {
        inode = g_new0(Inode, 1);
        inode->attributes.id = id;
        inode->is_outdated = true;
        g_hash_table_insert(cache->inodes, &inode->attributes.id, inode);
        enqueue(cache, &inode->item);
    }
    if (inode->attributes.mode == 0)
        inode->attributes = (Attributes){.id = id, .mode = mode & S_IFMT, .links = 1};
    return inode;
}

Inode *cache_add(Cache *cache, const Attributes *attributes)
{
    Inode *inode = cache_add_unknown(cache, attributes->id, attributes->mode);
    if (inode->is_outdated && !inode->is_destroyed)
        inode->attributes = *attributes;
    inode->is_outdated = false;
    return inode;
}

Name *cache_set_name(Cache *cache, Inode *parent, const char *text, ObjectId child, Cookie cookie)
{
    Directory *directory = directory_of(parent);
    Name *name = cache_find_name(cache, parent, text);
    if (!name) {
        size_t size = strlen(text) + 1;
        name = g_malloc0(sizeof(Name) + size);
        name->item.is_name = true;
        name->parent = parent;
        memcpy(name->text, text, size);
        g_hash_table_insert(directory->by_text, name->text, name);
        enqueue(cache, &name->item);
    }
    if (name->child)
        g_tree_remove(directory->by_cookie, &name->cookie);
    name->child = child;
    name->cookie = cookie;
    if (name->child)
        g_tree_insert(directory->by_cookie, &name->cookie, name);
    return name;
}

void cache_set_references(Cache *cache, Inode *inode, uint64_t references)
{
    bool pinned = inode->item.changed != 0;
    if (!pinned)
        dequeue(cache, &inode->item);
    inode->references = references;
    if (!pinned)
        enqueue(cache, &inode->item);
}

void cache_pin(Cache *cache, CacheItem *item, BlockNumber changed)
{
    dequeue(cache, item);
    item->changed = changed;
    enqueue(cache, item);
}

void cache_settle(Cache *cache, BlockNumber settled)
{
    overlays_settle(&cache->overlays, settled);
    for (CacheItem *item; (item = g_queue_peek_head(&cache->changed)) && item->changed <= settled;)
        cache_pin(cache, item, 0);
}

static void evict_name(Cache *cache, Name *name)
{
    Directory *directory = name->parent->directory;
    if (name->child) {
        g_tree_remove(directory->by_cookie, &name->cookie);
        // Listings go forward, so it is the part behind the name that is given up.
        if (name->cookie <= directory->known_through)
            directory->known_from = MAX(directory->known_from, name->cookie);
    }
    dequeue(cache, &name->item);
    g_hash_table_remove(directory->by_text, name->text);
}

// A change of a name changes its directory too, so a spare directory has only spare names.
static void dequeue_names(Cache *cache, Inode *inode)
{
    if (inode->directory) {
        GHashTableIter names;
        g_hash_table_iter_init(&names, inode->directory->by_text);
        for (void *name; g_hash_table_iter_next(&names, NULL, &name);) {
            g_assert(((CacheItem *)name)->changed == 0);
            dequeue(cache, name);
        }
    }
    g_assert(!inode->overlay);
}

void cache_outdate(Cache *cache, Inode *inode)
{
    dequeue_names(cache, inode);
    forget_contents(inode);
    inode->is_outdated = true;
    inode->has_only_grown = false;
}

static void evict_inode(Cache *cache, Inode *inode)
{
    dequeue_names(cache, inode);
    dequeue(cache, &inode->item);
    g_hash_table_remove(cache->inodes, &inode->attributes.id);
}

void cache_charge_xattrs(Cache *cache, const Inode *inode, size_t bytes)
{
    XattrCharge charge = {inode->attributes.id, bytes + XATTR_OVERHEAD_BYTES};
    g_queue_push_tail(&cache->xattr_charges, g_memdup2(&charge, sizeof charge));
    cache->xattr_bytes += charge.bytes;
}

// A changed inode keeps its xattrs, and goes to the back of the queue.
static void trim_xattrs(Cache *cache)
{
    for (unsigned tries = 0; tries < XATTR_TRIMS_AT_ONCE && cache->xattr_bytes > MAX_XATTR_BYTES;
         tries++) {
        XattrCharge *charge = g_queue_pop_head(&cache->xattr_charges);
        Inode *inode = g_hash_table_lookup(cache->inodes, &charge->id);
        if (inode && inode->item.changed) {
            g_queue_push_tail(&cache->xattr_charges, charge);
            continue;
        }
        if (inode)
            g_clear_pointer(&inode->xattrs, g_tree_unref);
        cache->xattr_bytes -= charge->bytes;
        g_free(charge);
    }
}

void cache_trim(Cache *cache, unsigned spare_limit)
{
    trim_xattrs(cache);
    while (cache->spare.length > spare_limit) {
        CacheItem *item = g_queue_peek_head(&cache->spare);
        if (item->is_name)
            evict_name(cache, (Name *)item);
        else
            evict_inode(cache, (Inode *)item);
    }
}

static int compare_cookies(const void *a, const void *b)
{
    Cookie left = *(const Cookie *)a;
    Cookie right = *(const Cookie *)b;
    return (left > right) - (left < right);
}

Directory *directory_of(Inode *inode)
{
    if (!inode->directory) {
        inode->directory = g_new0(Directory, 1);
        inode->directory->by_text = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        inode->directory->by_cookie = g_tree_new(compare_cookies);
    }
    return inode->directory;
}

bool directory_is_whole(const Directory *directory)
{
    return directory->known_from == 0 && directory->known_through == UINT64_MAX;
}

void directory_learn(Directory *directory, Cookie from, Cookie through)
{
    bool joins = from <= directory->known_through && through >= directory->known_from;
    directory->known_from = joins ? MIN(from, directory->known_from) : from;
    directory->known_through = joins ? MAX(through, directory->known_through) : through;
}

Name *directory_next(const Directory *directory, Cookie after)
{
    GTreeNode *node = g_tree_upper_bound(directory->by_cookie, &after);
    return node ? g_tree_node_value(node) : NULL;
}

static int compare_names(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

GTree *xattrs_new(void)
{
    return g_tree_new_full(compare_names, NULL, g_free, (GDestroyNotify)g_bytes_unref);
}
