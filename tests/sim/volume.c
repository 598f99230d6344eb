#include "volume.h"

#include <inttypes.h>
#include <sys/stat.h>

static void node_free(void *pointer)
{
    Node *node = pointer;
    g_tree_unref(node->names);
    g_tree_unref(node->xattrs);
    g_tree_unref(node->pages);
    g_bytes_unref(node->target);
    g_free(node);
}

Volume *volume_new(void)
{
    Volume *volume = g_new(Volume, 1);
    volume->nodes = number_tree_new(node_free);
    return volume;
}

void volume_free(Volume *volume)
{
    g_tree_unref(volume->nodes);
    g_free(volume);
}

Node *volume_find(const Volume *volume, ObjectId id)
{
    return number_tree_find(volume->nodes, id);
}

Node *volume_add(Volume *volume, ObjectId id)
{
    Node *node = g_new0(Node, 1);
    node->attributes.id = id;
    node->names = text_tree_new(g_free);
    node->xattrs = text_tree_new((GDestroyNotify)g_bytes_unref);
    node->pages = number_tree_new((GDestroyNotify)g_bytes_unref);
    number_tree_put(volume->nodes, id, node);
    return node;
}

void volume_remove(Volume *volume, ObjectId id)
{
    number_tree_remove(volume->nodes, id);
}

void volume_remove_orphans(Volume *volume)
{
    GTreeNode *item = g_tree_node_first(volume->nodes);
    while (item) {
        const Node *node = g_tree_node_value(item);
        ObjectId id = node->attributes.id;
        if (node->attributes.links == 0)
            volume_remove(volume, id);
        item = number_tree_from(volume->nodes, id + 1);
    }
}

Name *node_find_name(const Node *directory, const char *text)
{
    return g_tree_lookup(directory->names, text);
}

void node_set_name(Node *directory, const char *text, Name name)
{
    g_tree_insert(directory->names, g_strdup(text), g_memdup2(&name, sizeof name));
}

void node_set_xattr(Node *node, const char *name, Bytes value)
{
    g_tree_insert(node->xattrs, g_strdup(name), g_bytes_new(value.data, value.size));
}

static void copy_node(Node *copy, const Node *node)
{
    copy->attributes = node->attributes;
    copy->target = node->target ? g_bytes_ref(node->target) : NULL;
    FOR_EACH_ITEM (item, node->names)
        node_set_name(copy, g_tree_node_key(item), *(Name *)g_tree_node_value(item));
    FOR_EACH_ITEM (item, node->xattrs)
        g_tree_insert(copy->xattrs, g_strdup(g_tree_node_key(item)),
                      g_bytes_ref(g_tree_node_value(item)));
    FOR_EACH_ITEM (item, node->pages)
        number_tree_put(copy->pages, item_number(item), g_bytes_ref(g_tree_node_value(item)));
}

void volume_take_over(Volume *volume, const Volume *source, ObjectId id)
{
    const Node *node = volume_find(source, id);
    if (node)
        copy_node(volume_add(volume, id), node);
    else
        volume_remove(volume, id);
}

Volume *volume_copy(const Volume *volume)
{
    Volume *copy = volume_new();
    FOR_EACH_ITEM (item, volume->nodes)
        copy_node(volume_add(copy, item_number(item)), g_tree_node_value(item));
    return copy;
}

char *attributes_difference(const Attributes *actual, const Attributes *expected)
{
#define FIELD(field)                                                                               \
    {                                                                                              \
#field, (uint64_t)actual->field, (uint64_t)expected->field                                 \
    }
    const struct {
        const char *name;
        uint64_t actual;
        uint64_t expected;
    } fields[] = {
        FIELD(id),
        FIELD(parent),
        FIELD(mode),
        FIELD(links),
        FIELD(uid),
        FIELD(gid),
        FIELD(device),
        FIELD(size),
        FIELD(allocated),
        FIELD(sparse),
        FIELD(has_xattrs),
        FIELD(atime.seconds),
        FIELD(atime.nanoseconds),
        FIELD(mtime.seconds),
        FIELD(mtime.nanoseconds),
        FIELD(ctime.seconds),
        FIELD(ctime.nanoseconds),
    };
#undef FIELD
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (fields[i].actual != fields[i].expected)
            return g_strdup_printf("%s of object %" PRIx64 " is %" PRIu64 ", not %" PRIu64,
                                   fields[i].name, expected->id, fields[i].actual,
                                   fields[i].expected);
    }
    return NULL;
}

char *identity_difference(const Attributes *actual, const Attributes *expected)
{
    return attributes_difference(
        &(Attributes){.id = actual->id, .mode = actual->mode & S_IFMT},
        &(Attributes){.id = expected->id, .mode = expected->mode & S_IFMT});
}

static gboolean same_child(const void *a, const void *b)
{
    return ((const Name *)a)->child == ((const Name *)b)->child;
}

static bool trees_equal(GTree *a, GTree *b, GEqualFunc values_equal)
{
    FOR_EACH_ITEM (item, a) {
        const void *other = g_tree_lookup(b, g_tree_node_key(item));
        if (!other || !values_equal(g_tree_node_value(item), other))
            return false;
    }
    return g_tree_nnodes(a) == g_tree_nnodes(b);
}

static const char *differing_part(const Node *actual, const Node *expected)
{
    if (!trees_equal(actual->names, expected->names, same_child))
        return "names";
    if (!trees_equal(actual->xattrs, expected->xattrs, g_bytes_equal))
        return "xattrs";
    if (!trees_equal(actual->pages, expected->pages, g_bytes_equal))
        return "pages";
    if (expected->target && !(actual->target && g_bytes_equal(actual->target, expected->target)))
        return "target";
    return NULL;
}

char *volume_difference(const Volume *actual, const Volume *expected)
{
    FOR_EACH_ITEM (item, expected->nodes) {
        const Node *wanted = g_tree_node_value(item);
        const Node *found = volume_find(actual, item_number(item));
        if (!found)
            return g_strdup_printf("object %" PRIx64 " is missing", item_number(item));
        char *difference = attributes_difference(&found->attributes, &wanted->attributes);
        if (difference)
            return difference;
        const char *part = differing_part(found, wanted);
        if (part)
            return g_strdup_printf("object %" PRIx64 " differs in its %s", item_number(item), part);
    }
    FOR_EACH_ITEM (item, actual->nodes) {
        if (!volume_find(expected, item_number(item)))
            return g_strdup_printf("object %" PRIx64 " should be gone", item_number(item));
    }
    return NULL;
}
