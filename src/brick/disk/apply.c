#include "brick/disk/apply.h"

#include "brick/disk/names.h"
#include "brick/disk/removals.h"
#include "wire/block.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static bool make_object(Batch *batch, Node *node, GError **error)
{
    const Attributes *attributes = &node->attributes;
    uint32_t type = attributes->mode & S_IFMT;
    if (attributes->id > MAX_INDEX_KEY || (attributes->id == ROOT_ID && type != S_IFDIR))
        return fail(error, EINVAL, "the id cannot be used");
    switch (type) {
    case S_IFREG:
        return objects_make_file(batch->parts.objects, attributes->id,
                                 tree_look_of(batch->parts.tree, attributes).mode, &node->shown) ||
               fail_errno(error, "cannot make its file");
    case S_IFIFO:
    case S_IFSOCK:
        tree_make_special(batch->parts.tree, attributes->id, type);
        return true;
    case S_IFDIR: // made along with its name
    case S_IFLNK: // made along with its target
    case S_IFCHR:
    case S_IFBLK:
        return true;
    default:
        return fail(error, EINVAL, "the mode has no known type");
    }
}

static bool follow_size(Batch *batch, Node *node, GError **error)
{
    uint64_t size = node->attributes.size;
    if (size < node->file.length)
        return fail(error, EINVAL, "the file shrinks without being truncated");
    if (size > node->file.length)
        node->shown.knows_times = false;
    return contents_grow(batch->parts.contents, &node->file, size, error);
}

static bool apply_attributes(Batch *batch, const Attributes *attributes, GError **error)
{
    Node *node;
    if (!batch_find(batch, attributes->id, &node, error))
        return false;
    if (!node) {
        node = batch_make(batch, attributes);
        if (!make_object(batch, node, error))
            return false;
    }
    if ((node->attributes.mode & S_IFMT) != (attributes->mode & S_IFMT))
        return fail(error, EINVAL, "the object changes its type");
    node->attributes = *attributes;
    return !S_ISREG(attributes->mode) || follow_size(batch, node, error);
}

static bool apply_target(Batch *batch, const Record *record, GError **error)
{
    Node *node = batch_touch(batch, record->id, S_IFLNK, error);
    if (!node || !database_run(batch->parts.index, "INSERT INTO targets VALUES (?, ?)",
                               VALUES(number_value(record->id), bytes_value(record->data)), error))
        return false;
    node->shown = (Look){0};
    tree_make_symlink(batch->parts.tree, record->id, record->data);
    return true;
}

static bool apply_destroy(Batch *batch, ObjectId id, Backlog *backlog, GError **error)
{
    Node *node = batch_touch(batch, id, 0, error);
    if (!node)
        return false;
    Link link = {0};
    if (S_ISDIR(node->attributes.mode) && !index_get_link_to(batch->parts.index, id, &link, error))
        return false;
    if (id == ROOT_ID || node->attributes.links > 0 || link.child)
        return fail(error, EINVAL, "the object is not an orphan");
    node->destroyed = true;
    backlog->destroyed_bytes += node->attributes.allocated;
    backlog->destroyed_objects++;
    Removal removal = {REMOVAL_OF_OBJECT, id, .position = batch->position};
    return (!S_ISREG(node->attributes.mode) ||
            chunks_remove_all(&batch->parts.contents->chunks, id, error)) &&
           index_destroy_object(batch->parts.index, &node->attributes, error) &&
           removals_add(batch->parts.index, &removal, error);
}

static bool apply_write(Batch *batch, Node *node, const Record *record, GError **error)
{
    const WriteRecord *write = &record->write;
    node->attributes.size = write->size;
    node->attributes.allocated = write->allocated;
    node->attributes.sparse = write->sparse;
    node->attributes.mtime = node->attributes.ctime = write->time;
    return contents_write(batch->parts.contents, &node->file, record, error) &&
           follow_size(batch, node, error);
}

static bool apply_to_contents(Batch *batch, const Record *record, GError **error)
{
    Node *node = batch_touch(batch, record->id, S_IFREG, error);
    if (!node)
        return false;
    node->shown.knows_times = false;
    Contents *contents = batch->parts.contents;
    switch (record->type) {
    case RECORD_WRITE:
        return apply_write(batch, node, record, error);
    case RECORD_TRUNCATE:
        return contents_truncate(contents, &node->file, record->range.offset, error);
    case RECORD_PUNCH:
        return contents_punch(contents, &node->file, record->range, error);
    default:
        return contents_allocate(contents, &node->file, record->range, error);
    }
}

static bool apply_xattr(Batch *batch, const Record *record, GError **error)
{
    return batch_touch(batch, record->id, 0, error) &&
           database_run(batch->parts.index,
                        record->type == RECORD_SET_XATTR
                            ? "INSERT OR REPLACE INTO xattrs VALUES (?, ?, ?)"
                            : "DELETE FROM xattrs WHERE id = ? AND name = ?",
                        VALUES(number_value(record->id), name_value(record->xattr_name),
                               bytes_value(record->data)),
                        error);
}

static bool apply_record(Batch *batch, const Record *record, Backlog *backlog, GError **error)
{
    switch (record->type) {
    case RECORD_ATTRIBUTES:
        return apply_attributes(batch, &record->attributes, error);
    case RECORD_TARGET:
        return apply_target(batch, record, error);
    case RECORD_DESTROY:
        return apply_destroy(batch, record->id, backlog, error);
    case RECORD_WRITE:
    case RECORD_TRUNCATE:
    case RECORD_PUNCH:
    case RECORD_ALLOCATE:
        return apply_to_contents(batch, record, error);
    case RECORD_LINK:
        return names_link(batch, record->id, &record->link, error);
    case RECORD_UNLINK:
        return names_unlink(batch, record->id, record->link.name, error);
    case RECORD_MOVE:
        return names_move(batch, record->id, &record->move, error);
    case RECORD_SET_XATTR:
    case RECORD_REMOVE_XATTR:
        return apply_xattr(batch, record, error);
    }
    g_assert_not_reached();
}

static bool apply_block(Batch *batch, const Block *block, Backlog *backlog, GError **error)
{
    batch->position = batch->parts.contents->position = block->position;
    backlog->bytes += block->size;
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record); backlog->records++) {
        if (!apply_record(batch, &record, backlog, error)) {
            g_prefix_error(error, "record of type %d for object %016" PRIx64 ": ", record.type,
                           record.id);
            return false;
        }
    }
    return !reader.failed || fail(error, EINVAL, "a record is malformed");
}

bool apply_blocks(Parts parts, Block *const *blocks, unsigned count, Backlog *backlog,
                  GError **error)
{
    g_auto(Batch) batch = batch_begin(parts);
    for (unsigned i = 0; i < count; i++) {
        if (!apply_block(&batch, blocks[i], backlog, error)) {
            g_prefix_error(error, "cannot apply block %" PRIu64 " of stream %" PRIu64 ": ",
                           batch.position.block, batch.position.stream);
            return false;
        }
    }
    return batch_finish(&batch, error);
}
