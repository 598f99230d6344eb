// The directories stay a tree, whatever the records say: a directory has at most one name, one
// with no name has no entries, and none moves below itself.
#include "brick/disk/names.h"

#include "brick/disk/removals.h"
#include "brick/disk/repair.h"

#include <errno.h>
#include <sys/stat.h>

// A directory whose entries are about to change.
static bool touch_parent(Batch *batch, ObjectId directory, GError **error)
{
    Node *node = batch_touch(batch, directory, S_IFDIR, error);
    if (!node)
        return false;
    node->shown.knows_times = false;
    if (node->has_name)
        return true;
    Link link;
    if (!index_get_link_to(batch->parts.index, directory, &link, error))
        return false;
    node->has_name = link.child != 0;
    return node->has_name || fail(error, EINVAL, "the directory has been removed");
}

static bool add_link(Batch *batch, Link *link, GError **error)
{
    if (link->directory == ROOT_ID && g_str_equal(link->name.text, RESERVED_NAME))
        return fail(error, EINVAL, "the name " RESERVED_NAME " is reserved");
    if (link->cookie == 0 || link->cookie > MAX_INDEX_KEY)
        return fail(error, EINVAL, "the cookie is out of range");
    link->changed = batch->position;
    batch->highest = MAX(batch->highest, link->cookie);
    return index_add_link(batch->parts.index, link, error);
}

static bool remove_link(Batch *batch, const Link *link, GError **error)
{
    Removal removal = {REMOVAL_OF_ENTRY, link->directory, link->cookie,
                       .position = batch->position};
    return index_remove_link(batch->parts.index, link, error) &&
           removals_add(batch->parts.index, &removal, error);
}

static bool get_existing(Batch *batch, ObjectId directory, const char *name, Link *link,
                         GError **error)
{
    return touch_parent(batch, directory, error) &&
           index_get_link(batch->parts.index, directory, name, link, error) &&
           (link->child || fail(error, EINVAL, "the name does not exist"));
}

// Removes an entry whose child gets no other in its place.
static bool drop_link(Batch *batch, const Link *link, GError **error)
{
    if (link->type == S_IFDIR) {
        Link first;
        Node *child = batch_touch(batch, link->child, S_IFDIR, error);
        if (!child || !index_next_link(batch->parts.index, link->child, 0, &first, error))
            return false;
        if (first.child)
            return fail(error, EINVAL, "the directory is not empty");
        child->has_name = false;
    }
    return remove_link(batch, link, error);
}

bool names_link(Batch *batch, ObjectId directory, const LinkRecord *record, GError **error)
{
    if (!touch_parent(batch, directory, error))
        return false;
    Node *child = batch_touch(batch, record->child, 0, error);
    if (!child)
        return false;
    if (record->child == ROOT_ID)
        return fail(error, EINVAL, "the root cannot have a name");
    Link link = link_at(directory, record->name);
    link.cookie = record->cookie;
    link.child = record->child;
    link.type = child->attributes.mode & S_IFMT;
    if (link.type == S_IFREG && repair_open(batch->parts.contents, &child->file, error) < 0)
        return false;
    if (!add_link(batch, &link, error))
        return false;
    if (link.type == S_IFDIR) {
        child->has_name = true;
        child->shown = (Look){0};
    }
    tree_link(batch->parts.tree, &link);
    return true;
}

bool names_unlink(Batch *batch, ObjectId directory, const char *name, GError **error)
{
    Link link;
    if (!get_existing(batch, directory, name, &link, error) || !drop_link(batch, &link, error))
        return false;
    tree_unlink(batch->parts.tree, &link);
    return true;
}

// Readies the child of `link` for a move into `destination`.
static bool prepare_move(Batch *batch, const Link *link, ObjectId destination, GError **error)
{
    if (link->type != S_IFDIR || link->directory == destination)
        return true;
    Node *child = batch_touch(batch, link->child, S_IFDIR, error);
    g_autoptr(GArray) above = g_array_new(FALSE, FALSE, sizeof(Link));
    if (!child || !index_trace(batch->parts.index, destination, NULL, NULL, above, error))
        return false;
    for (unsigned i = 0; i < above->len; i++) {
        if (g_array_index(above, Link, i).child == link->child)
            return fail(error, EINVAL, "a directory would be inside itself");
    }
    // Some filesystems count the new ".." as a modification.
    child->shown.knows_times = false;
    return true;
}

static bool add_with_child(Batch *batch, Link link, const Link *source, GError **error)
{
    link.child = source->child;
    link.type = source->type;
    return add_link(batch, &link, error);
}

static bool exchange(Batch *batch, const Link *from, const Link *to, GError **error)
{
    if (!to->child)
        return fail(error, EINVAL, "the name does not exist");
    return prepare_move(batch, from, to->directory, error) &&
           prepare_move(batch, to, from->directory, error) &&
           index_remove_link(batch->parts.index, from, error) &&
           index_remove_link(batch->parts.index, to, error) &&
           add_with_child(batch, *from, to, error) && add_with_child(batch, *to, from, error);
}

static bool replace(Batch *batch, const Link *from, Link to, Cookie cookie, GError **error)
{
    if (to.child && (from->type == S_IFDIR) != (to.type == S_IFDIR))
        return fail(error, EINVAL, "only a directory can replace a directory");
    Link arrival = to;
    arrival.cookie = cookie;
    return prepare_move(batch, from, to.directory, error) &&
           (!to.child || drop_link(batch, &to, error)) && remove_link(batch, from, error) &&
           add_with_child(batch, arrival, from, error);
}

bool names_move(Batch *batch, ObjectId directory, const MoveRecord *record, GError **error)
{
    if (directory == record->new_directory && g_str_equal(record->name, record->new_name))
        return fail(error, EINVAL, "a name moves to itself");
    Link from;
    Link to;
    if (!get_existing(batch, directory, record->name, &from, error) ||
        !touch_parent(batch, record->new_directory, error) ||
        !index_get_link(batch->parts.index, record->new_directory, record->new_name, &to, error))
        return false;
    if (record->exchange ? !exchange(batch, &from, &to, error)
                         : !replace(batch, &from, to, record->cookie, error))
        return false;
    tree_move(batch->parts.tree, &from, &to, record->exchange);
    return true;
}
