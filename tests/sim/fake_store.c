#include "fake_store.h"

#include "describe.h"
#include "world.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

FakeStore *fake_store_new(void)
{
    FakeStore *store = g_new0(FakeStore, 1);
    store->index = fake_index_new();
    store->saved = fake_index_new();
    store->replaying = true;
    return store;
}

FakeStore *fake_store_duplicate(const FakeStore *store)
{
    FakeStore *twin = g_memdup2(store, sizeof *store);
    twin->index = fake_index_new();
    twin->saved = fake_index_copy(store->saved);
    twin->copy = NULL;
    twin->has_changed = true;
    fake_store_crash(twin);
    return twin;
}

void fake_store_free(FakeStore *store)
{
    fake_index_free(store->index);
    fake_index_free(store->saved);
    g_clear_pointer(&store->copy, fake_index_free);
    g_free(store);
}

static bool is_a(const Node *node, uint32_t type)
{
    return node && (node->attributes.mode & S_IFMT) == type;
}

static bool is_live_directory(const Node *node)
{
    return is_a(node, S_IFDIR) && node->attributes.links > 0;
}

static bool may_add_name(const Node *directory, const char *text, Cookie cookie)
{
    if (!is_live_directory(directory) ||
        (directory->attributes.id == ROOT_ID && strcmp(text, RESERVED_NAME) == 0))
        return false;
    FOR_EACH_ITEM (item, directory->names) {
        if (((const Name *)g_tree_node_value(item))->cookie == cookie &&
            strcmp(g_tree_node_key(item), text) != 0)
            return false;
    }
    return true;
}

// From here to apply_record, false means that the record makes no sense.

static bool apply_attributes(Volume *volume, Node *node, const Attributes *attributes)
{
    if (node && !is_a(node, attributes->mode & S_IFMT))
        return false;
    (node ? node : volume_add(volume, attributes->id))->attributes = *attributes;
    return true;
}

static bool apply_to_file(Node *file, const Record *record)
{
    if (!is_a(file, S_IFREG))
        return false;
    if (record->type == RECORD_TRUNCATE) {
        node_truncate(file, record->range.offset);
    } else if (record->type == RECORD_PUNCH) {
        node_punch(file, record->range);
    } else if (record->type == RECORD_ALLOCATE) {
        node_allocate(file, record->range);
    } else {
        node_write(file, record->write.offset, record->data);
        file->attributes.size = record->write.size;
        file->attributes.allocated = record->write.allocated;
        file->attributes.sparse = record->write.sparse;
        file->attributes.mtime = file->attributes.ctime = record->write.time;
    }
    return true;
}

static bool apply_link(Volume *volume, Node *directory, const LinkRecord *link)
{
    if (!may_add_name(directory, link->name, link->cookie) ||
        node_find_name(directory, link->name) || !volume_find(volume, link->child))
        return false;
    node_set_name(directory, link->name, (Name){link->child, link->cookie});
    return true;
}

static bool apply_move(Volume *volume, Node *directory, const MoveRecord *move)
{
    Node *new_directory = volume_find(volume, move->new_directory);
    if (!is_live_directory(new_directory))
        return false;
    Name *from = node_find_name(directory, move->name);
    Name *to = node_find_name(new_directory, move->new_name);
    if (!from || from == to || (move->exchange && !to))
        return false;
    ObjectId child = from->child;
    if (move->exchange) {
        from->child = to->child;
        to->child = child;
        return true;
    }
    g_tree_remove(directory->names, move->name);
    if (!may_add_name(new_directory, move->new_name, move->cookie))
        return false;
    node_set_name(new_directory, move->new_name, (Name){child, move->cookie});
    return true;
}

static bool apply_record(Volume *volume, const Record *record)
{
    Node *node = volume_find(volume, record->id);
    if (!node && record->type != RECORD_ATTRIBUTES)
        return false;
    switch (record->type) {
    case RECORD_ATTRIBUTES:
        return apply_attributes(volume, node, &record->attributes);
    case RECORD_TARGET:
        if (!is_a(node, S_IFLNK) || node->target)
            return false;
        node->target = g_bytes_new(record->data.data, record->data.size);
        return true;
    case RECORD_DESTROY:
        if (node->attributes.links > 0 || g_tree_nnodes(node->names) > 0)
            return false;
        volume_remove(volume, record->id);
        return true;
    case RECORD_WRITE:
    case RECORD_TRUNCATE:
    case RECORD_PUNCH:
    case RECORD_ALLOCATE:
        return apply_to_file(node, record);
    case RECORD_LINK:
        return apply_link(volume, node, &record->link);
    case RECORD_UNLINK:
        return g_tree_remove(node->names, record->link.name);
    case RECORD_MOVE:
        return apply_move(volume, node, &record->move);
    case RECORD_SET_XATTR:
        node_set_xattr(node, record->xattr_name, record->data);
        return true;
    case RECORD_REMOVE_XATTR:
        return g_tree_remove(node->xattrs, record->xattr_name);
    }
    return false;
}

static bool comes_next(Position last, Position next)
{
    return next.stream == last.stream ? next.block == last.block + 1
                                      : next.stream > last.stream && next.block == 1;
}

static void apply_block(FakeStore *store, const Block *block)
{
    REQUIRE(comes_next(store->applied, block->position),
            "a store at " POSITION_FORMAT " is given block " POSITION_FORMAT,
            POSITION_PARTS(store->applied), POSITION_PARTS(block->position));
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        REQUIRE(apply_record(store->index->volume, &record),
                "record %s of object %" PRIx64 " in block " POSITION_FORMAT " makes no sense",
                record_type_name(record.type), record.id, POSITION_PARTS(block->position));
        fake_index_note(store->index, &record, block->position);
    }
    store->has_changed = true;
    REQUIRE(!reader.failed, "block " POSITION_FORMAT " holds a malformed record",
            POSITION_PARTS(block->position));
    store->applied = block->position;
    store->blocks_since_checkpoint++;
}

void fake_store_apply(FakeStore *store, const GPtrArray *blocks)
{
    REQUIRE(blocks->len > 0 && ((const Block *)blocks->pdata[blocks->len - 1])->ends_call,
            "a store is given part of a call");
    for (unsigned i = 0; i < blocks->len; i++)
        apply_block(store, blocks->pdata[i]);
    if (position_within(store->furthest, store->applied))
        store->furthest = store->applied;
}

void fake_store_checkpoint(FakeStore *store, Position position, Position kept)
{
    bool same = position.stream == store->applied.stream && position.block == store->applied.block;
    bool opens_stream = position.stream > store->applied.stream && position.block == 0;
    REQUIRE(same || opens_stream,
            "a store at " POSITION_FORMAT " is checkpointed as " POSITION_FORMAT,
            POSITION_PARTS(store->applied), POSITION_PARTS(position));
    REQUIRE(position_within(store->furthest, position),
            "a replay stops at " POSITION_FORMAT ", but the objects are at " POSITION_FORMAT,
            POSITION_PARTS(position), POSITION_PARTS(store->furthest));
    if (store->has_changed) {
        fake_index_forget(store->index, kept);
        fake_index_free(store->saved);
        store->saved = fake_index_copy(store->index);
    }
    store->has_changed = false;
    store->applied = store->checkpoint = position;
    store->replaying = false;
    store->blocks_since_checkpoint = 0;
}

void fake_store_crash(FakeStore *store)
{
    g_clear_pointer(&store->copy, fake_index_free);
    if (store->has_changed) {
        fake_index_free(store->index);
        store->index = fake_index_copy(store->saved);
    }
    store->has_changed = false;
    store->applied = store->checkpoint;
    store->replaying = true;
    store->blocks_since_checkpoint = 0;
}

static void add_entry(GByteArray *answer, const Volume *volume, const Node *directory,
                      const char *text)
{
    const Name *name = node_find_name(directory, text);
    if (!name)
        return;
    const Node *child = volume_find(volume, name->child);
    REQUIRE(child, "the name %s leads to a destroyed object", text);
    answer_add_entry(answer, (Entry){text, name->cookie, child->attributes, false});
}

static void add_entries(GByteArray *answer, const Volume *volume, const Node *directory,
                        const Query *query)
{
    g_autoptr(GTree) by_cookie = number_tree_new(NULL);
    FOR_EACH_ITEM (item, directory->names) {
        const Name *name = g_tree_node_value(item);
        number_tree_put(by_cookie, name->cookie, g_tree_node_key(item));
    }
    GTreeNode *item = number_tree_from(by_cookie, query->from + 1);
    for (uint32_t count = 0; item && count < query->limit; count++, item = g_tree_node_next(item))
        add_entry(answer, volume, directory, g_tree_node_value(item));
}

static void add_ranges(GByteArray *answer, const Node *file, const Query *query)
{
    Range run = {query->from, 0};
    for (uint32_t count = 0;
         count < query->limit && node_next_run(file, run.offset + run.length, &run); count++)
        answer_add_range(answer, run);
}

static void add_orphans(GByteArray *answer, const Volume *volume, const Query *query)
{
    GTreeNode *item = number_tree_from(volume->nodes, query->from + 1);
    for (uint32_t count = 0; item && count < query->limit; item = g_tree_node_next(item)) {
        const Node *node = g_tree_node_value(item);
        if (node->attributes.links == 0) {
            answer_add_attributes(answer, node->attributes);
            count++;
        }
    }
}

static void add_xattrs(GByteArray *answer, const Node *node)
{
    FOR_EACH_ITEM (item, node->xattrs)
        answer_add_xattr(answer, (Xattr){g_tree_node_key(item), bytes_of(g_tree_node_value(item))});
}

static bool reads_wanted_page(const FakeIndex *index, const Query *query)
{
    const WantedPage *page =
        fake_index_next_wanted(index, (ChunkCursor){query->id, query->from / PAGE_BYTES});
    return page && page->place.id == query->id &&
           page->place.number * PAGE_BYTES < query->from + query->limit;
}

GBytes *fake_store_query(const FakeStore *store, const Query *query)
{
    REQUIRE(!store->replaying, "a store is queried before its first checkpoint");
    const Node *node = volume_find(store->index->volume, query->id);
    if (!node && query->type != QUERY_ORPHANS)
        return g_bytes_new(NULL, 0);
    g_autoptr(GByteArray) answer = g_byte_array_new();
    switch (query->type) {
    case QUERY_READ:
        return reads_wanted_page(store->index, query)
                   ? NULL
                   : node_read(node, (Range){query->from, query->limit});
    case QUERY_TARGET:
        return node->target ? g_bytes_ref(node->target) : g_bytes_new(NULL, 0);
    case QUERY_ATTRIBUTES:
        answer_add_attributes(answer, node->attributes);
        break;
    case QUERY_LOOKUP:
        add_entry(answer, store->index->volume, node, query->name);
        break;
    case QUERY_LIST:
        add_entries(answer, store->index->volume, node, query);
        break;
    case QUERY_XATTRS:
        add_xattrs(answer, node);
        break;
    case QUERY_RANGES:
        add_ranges(answer, node, query);
        break;
    case QUERY_ORPHANS:
        add_orphans(answer, store->index->volume, query);
        break;
    case QUERY_SCRUB:
    case QUERY_WEIGH:
        g_assert_not_reached();
    }
    return g_bytes_new(answer->data, answer->len);
}

void fake_store_rot(FakeStore *store, ChunkCursor place)
{
    GTreeNode *object = number_tree_from(store->index->volume->nodes, place.id);
    for (; object; object = g_tree_node_next(object), place.number = 0) {
        const Node *node = g_tree_node_value(object);
        GTreeNode *page = number_tree_from(node->pages, place.number);
        if (!page)
            continue;
        place = (ChunkCursor){item_number(object), item_number(page)};
        fake_index_want(store->index, place);
        if (fake_index_page(store->saved, place))
            fake_index_want(store->saved, place);
        return;
    }
}

uint64_t fake_store_wanted_bytes(const FakeStore *store)
{
    return store->is_lost ? 0 : (uint64_t)g_tree_nnodes(store->index->wanted) * PAGE_BYTES;
}
