#include "fs/cache.h"

#include "base/container.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_CHARGED_BYTES (16 * MIB)
#define CHARGE_OVERHEAD_BYTES 256
#define CHARGES_AT_ONCE 8
#define FILTER_WORDS_AN_ITEM 16

typedef struct Charge {
    ObjectId id;
    size_t bytes;
} Charge;

static const Details no_details;

static Details *own_details(const Inode *inode)
{
    return inode->details == &no_details ? NULL : (Details *)inode->details;
}

static void forget_charged(Details *details)
{
    g_clear_pointer(&details->xattrs, g_tree_unref);
    g_clear_pointer(&details->target, g_bytes_unref);
}

static void free_details(Inode *inode)
{
    Details *details = own_details(inode);
    if (!details)
        return;
    if (details->directory) {
        g_tree_unref(details->directory->by_cookie);
        g_hash_table_unref(details->directory->by_text);
        g_free(details->directory);
    }
    g_clear_pointer(&details->pages, g_array_unref);
    forget_charged(details);
    g_free(details);
    inode->details = &no_details;
}

static Inode *inode_with(void *id)
{
    return id ? CONTAINER_OF(id, Inode, attributes.id) : NULL;
}

static void inode_free(void *id)
{
    free_details(inode_with(id));
    g_free(inode_with(id));
}

void cache_init(Cache *cache, unsigned items)
{
    *cache = (Cache){.inodes = g_hash_table_new_full(hash_id, g_int64_equal, inode_free, NULL),
                     .evicted = name_filter_new((size_t)items * FILTER_WORDS_AN_ITEM)};
}

void cache_clear(Cache *cache)
{
    overlays_settle(&cache->overlays, UINT64_MAX);
    g_hash_table_unref(cache->inodes);
    g_queue_clear_full(&cache->charges, g_free);
    name_filter_clear(&cache->evicted);
}

GHashTableIter cache_walk(const Cache *cache)
{
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, cache->inodes);
    return walk;
}

Inode *cache_next(GHashTableIter *walk)
{
    void *id;
    return g_hash_table_iter_next(walk, &id, NULL) ? inode_with(id) : NULL;
}

// The queue that the item belongs in as it stands, if any.
static GQueue *queue_of(Cache *cache, const CacheItem *item)
{
    if (item->changed)
        return &cache->changed;
    bool stays = (item->kind == ITEM_INODE && ((const Inode *)item)->references > 0) ||
                 (item->kind == ITEM_DETAILS && ((const Details *)item)->inode->item.changed);
    return stays ? NULL : &cache->spare;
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

Inode *cache_peek(const Cache *cache, ObjectId id)
{
    return inode_with(g_hash_table_lookup(cache->inodes, &id));
}

Inode *cache_find(Cache *cache, ObjectId id)
{
    Inode *inode = cache_peek(cache, id);
    if (inode)
        use(cache, (CacheItem *)own_details(inode));
    return use(cache, (CacheItem *)inode);
}

Details *details_of(Cache *cache, Inode *inode)
{
    if (!own_details(inode)) {
        Details *details = g_new(Details, 1);
        *details = (Details){.item.kind = ITEM_DETAILS, .inode = inode};
        inode->details = details;
        enqueue(cache, &details->item);
    }
    return own_details(inode);
}

// The details hold the names, so they must be the last to go.
Name *cache_find_name(Cache *cache, Inode *parent, const char *text)
{
    Name *name = use(cache, g_hash_table_lookup(directory_of(cache, parent)->by_text, text));
    use(cache, &own_details(parent)->item);
    return name;
}

bool cache_rules_out(Cache *cache, Inode *parent, const char *text)
{
    const Directory *directory = directory_of(cache, parent);
    return directory_is_whole(directory) ||
           (directory->whole_in == cache->evicted.generation &&
            !name_filter_may_have(&cache->evicted, parent->attributes.id, text));
}

Inode *cache_add_unknown(Cache *cache, ObjectId id, uint32_t mode)
{
    Inode *inode = cache_find(cache, id);
    if (!inode) {
        inode = g_new0(Inode, 1);
        inode->attributes.id = id;
        inode->is_outdated = true;
        inode->details = &no_details;
        g_hash_table_add(cache->inodes, &inode->attributes.id);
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
    Directory *directory = directory_of(cache, parent);
    Name *name = cache_find_name(cache, parent, text);
    if (!name) {
        size_t size = strlen(text) + 1;
        name = g_malloc0(sizeof(Name) + size);
        name->item.kind = ITEM_NAME;
        name->parent = parent;
        memcpy(name->text, text, size);
        g_hash_table_insert(directory->by_text, name->text, name);
        enqueue(cache, &name->item);
        use(cache, &own_details(parent)->item);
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

static bool is_empty(const Details *details)
{
    return !details->directory && !details->overlay && !details->pages && !details->xattrs &&
           !details->target;
}

void cache_pin(Cache *cache, CacheItem *item, BlockNumber changed)
{
    Details *details = item->kind == ITEM_INODE ? own_details((Inode *)item) : NULL;
    if (details)
        dequeue(cache, &details->item);
    dequeue(cache, item);
    item->changed = changed;
    if (details && !changed && is_empty(details))
        free_details(details->inode);
    else if (details)
        enqueue(cache, &details->item);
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
    Directory *directory = name->parent->details->directory;
    if (name->child) {
        if (directory_is_whole(directory))
            directory->whole_in = cache->evicted.generation;
        if (directory->whole_in == cache->evicted.generation)
            name_filter_add(&cache->evicted, name->parent->attributes.id, name->text);
        g_tree_remove(directory->by_cookie, &name->cookie);
        // Listings go forward, so it is the part behind the name that is given up.
        if (name->cookie <= directory->known_through)
            directory->known_from = MAX(directory->known_from, name->cookie);
    }
    dequeue(cache, &name->item);
    g_hash_table_remove(directory->by_text, name->text);
}

// A change of a name changes its directory too, so a spare directory has only spare names.
static void evict_details(Cache *cache, Inode *inode)
{
    Details *details = own_details(inode);
    if (!details)
        return;
    if (details->directory) {
        GHashTableIter names;
        g_hash_table_iter_init(&names, details->directory->by_text);
        for (void *name; g_hash_table_iter_next(&names, NULL, &name);) {
            g_assert(((CacheItem *)name)->changed == 0);
            dequeue(cache, name);
        }
    }
    g_assert(!details->overlay);
    dequeue(cache, &details->item);
    free_details(inode);
}

void cache_outdate(Cache *cache, Inode *inode)
{
    evict_details(cache, inode);
    inode->is_outdated = true;
    inode->has_only_grown = false;
}

static void evict_inode(Cache *cache, Inode *inode)
{
    evict_details(cache, inode);
    dequeue(cache, &inode->item);
    g_hash_table_remove(cache->inodes, &inode->attributes.id);
}

void cache_charge(Cache *cache, const Inode *inode, size_t bytes)
{
    Charge charge = {inode->attributes.id, bytes + CHARGE_OVERHEAD_BYTES};
    g_queue_push_tail(&cache->charges, g_memdup2(&charge, sizeof charge));
    cache->charged_bytes += charge.bytes;
}

// A changed inode keeps what it has, and goes to the back of the queue.
static void trim_charged(Cache *cache)
{
    for (unsigned tries = 0; tries < CHARGES_AT_ONCE && cache->charged_bytes > MAX_CHARGED_BYTES;
         tries++) {
        Charge *charge = g_queue_pop_head(&cache->charges);
        Inode *inode = cache_peek(cache, charge->id);
        if (inode && inode->item.changed) {
            g_queue_push_tail(&cache->charges, charge);
            continue;
        }
        if (inode && own_details(inode))
            forget_charged(own_details(inode));
        cache->charged_bytes -= charge->bytes;
        g_free(charge);
    }
}

void cache_trim(Cache *cache, unsigned spare_limit)
{
    trim_charged(cache);
    while (cache->spare.length > spare_limit) {
        CacheItem *item = g_queue_peek_head(&cache->spare);
        if (item->kind == ITEM_NAME)
            evict_name(cache, (Name *)item);
        else if (item->kind == ITEM_DETAILS)
            evict_details(cache, ((Details *)item)->inode);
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

Directory *directory_of(Cache *cache, Inode *inode)
{
    Details *details = details_of(cache, inode);
    if (!details->directory) {
        details->directory = g_new0(Directory, 1);
        details->directory->by_text = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        details->directory->by_cookie = g_tree_new(compare_cookies);
    }
    return details->directory;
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
