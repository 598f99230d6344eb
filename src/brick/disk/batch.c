#include "brick/disk/batch.h"

#include "brick/disk/repair.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

Batch batch_begin(Parts parts)
{
    return (Batch){
        .parts = parts,
        .nodes_by_id = g_hash_table_new(hash_id, g_int64_equal),
        .nodes = g_ptr_array_new_with_free_func(g_free),
    };
}

void batch_clear(Batch *batch)
{
    g_hash_table_unref(batch->nodes_by_id);
    g_ptr_array_unref(batch->nodes);
}

static Node *add(Batch *batch, const Attributes *attributes)
{
    Node *node = g_new(Node, 1);
    *node = (Node){
        .attributes = *attributes,
        .file = {.id = attributes->id},
        .changed = batch->position,
        .has_name = attributes->id == ROOT_ID,
    };
    g_hash_table_insert(batch->nodes_by_id, &node->file.id, node);
    g_ptr_array_add(batch->nodes, node);
    return node;
}

static bool load(Batch *batch, ObjectId id, Node **node, bool *destroyed, GError **error)
{
    Attributes attributes;
    if (!index_get_object(batch->parts.index, id, &attributes, destroyed, error))
        return false;
    if (attributes.id) {
        *node = add(batch, &attributes);
        (*node)->file.length = attributes.size;
        if (!batch->parts.contents->replaying)
            (*node)->shown = tree_look_of(batch->parts.tree, &attributes);
    }
    return true;
}

bool batch_find(Batch *batch, ObjectId id, Node **node, GError **error)
{
    *node = g_hash_table_lookup(batch->nodes_by_id, &id);
    bool destroyed = *node && (*node)->destroyed;
    if (!*node && !load(batch, id, node, &destroyed, error))
        return false;
    if (destroyed)
        return fail(error, EINVAL, "object %016" PRIx64 " has been destroyed", id);
    if (*node)
        (*node)->changed = batch->position;
    return true;
}

Node *batch_touch(Batch *batch, ObjectId id, uint32_t type, GError **error)
{
    Node *node;
    if (!batch_find(batch, id, &node, error))
        return NULL;
    if (node && (type == 0 || (node->attributes.mode & S_IFMT) == type))
        return node;
    fail(error, EINVAL, "object %016" PRIx64 " %s", id,
         node ? "is of the wrong type" : "does not exist");
    return NULL;
}

static void show(Batch *batch, Node *node)
{
    if (node->destroyed ||
        look_is_same(tree_look_of(batch->parts.tree, &node->attributes), node->shown))
        return;
    // This remakes a file that has gone. Any other failure is the tree's to report.
    if (S_ISREG(node->attributes.mode))
        repair_open(batch->parts.contents, &node->file, NULL);
    tree_change_look(batch->parts.tree, &node->attributes, &node->shown);
}

Node *batch_make(Batch *batch, const Attributes *attributes)
{
    // Most programs finish one file before they make the next, and that one is still open here.
    if (batch->last_made && S_ISREG(batch->last_made->attributes.mode))
        show(batch, batch->last_made);
    batch->highest = MAX(batch->highest, attributes->id);
    batch->last_made = add(batch, attributes);
    return batch->last_made;
}

bool batch_finish(Batch *batch, GError **error)
{
    for (unsigned i = 0; i < batch->nodes->len; i++) {
        Node *node = batch->nodes->pdata[i];
        if (node->destroyed)
            continue;
        if (S_ISREG(node->attributes.mode) && node->file.length != node->attributes.size)
            return fail(error, EINVAL, "object %016" PRIx64 " is truncated but keeps its size",
                        node->attributes.id);
        if (!index_put_object(batch->parts.index, &node->attributes, node->changed, error))
            return false;
        show(batch, node);
    }
    return batch->highest == 0 || index_raise_highest(batch->parts.index, batch->highest, error);
}
