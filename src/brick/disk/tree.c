// The tree is either in step, and each change is one system call, or adrift, and a change only
// notes the names that it touches, for tree_mend. It is adrift during a replay, since it may be
// ahead or behind, and from any call that fails, since later ones could hit the wrong file.
#include "brick/disk/tree.h"

#include "brick/disk/layout.h"
#include "brick/disk/mend.h"
#include "brick/disk/seed.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct Tree {
    Places places;
    Doubts *doubts;
    bool adrift;
};

Tree *tree_open(const char *brick_path, Descriptor root, Descriptor private_directory,
                Database *index, Objects *objects)
{
    Descriptor displaced = open_directory(private_directory, DISPLACED_NAME);
    if (displaced < 0 && errno != ENOENT)
        return NULL;
    Tree *tree = g_new(Tree, 1);
    *tree = (Tree){
        .places = {.brick_path = brick_path,
                   .root = root,
                   .private_directory = private_directory,
                   .index = index,
                   .objects = objects,
                   .privileged = look_is_privileged(),
                   .displaced = displaced},
        .doubts = doubts_new(),
        .adrift = true,
    };
    return tree;
}

void tree_close(Tree *tree)
{
    if (!tree)
        return;
    descriptor_cache_clear(&tree->places.directories);
    descriptor_close(tree->places.displaced);
    doubts_free(tree->doubts);
    g_free(tree);
}

Look tree_look_of(const Tree *tree, const Attributes *attributes)
{
    return look_of(attributes, tree->places.privileged);
}

// The index has all there is to these objects, so their files are only for the tree.
void tree_make_special(Tree *tree, ObjectId id, uint32_t type)
{
    if (!objects_make_special(tree->places.objects, id, type))
        places_report(&tree->places, id, NULL);
}

void tree_make_symlink(Tree *tree, ObjectId id, Bytes target)
{
    if (!objects_make_symlink(tree->places.objects, id, target))
        places_report(&tree->places, id, NULL);
}

void tree_doubt(Tree *tree, ObjectId directory, const char *name)
{
    tree->adrift = true;
    doubts_add(tree->doubts, directory, name);
    Link *blocked = &tree->places.blocked;
    if (blocked->child)
        doubts_add(tree->doubts, blocked->directory, blocked->name.text);
    blocked->child = 0;
}

void tree_doubt_all(Tree *tree)
{
    tree_doubt(tree, ROOT_ID, tree->places.displaced >= 0 ? LOST_FOUND_NAME : NULL);
    doubts_add_everything(tree->doubts);
}

static GArray *names_of(Tree *tree, ObjectId id)
{
    GArray *links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autoptr(GError) error = NULL;
    if (!index_get_names(tree->places.index, id, links, &error)) {
        errno = error->code;
        places_report(&tree->places, id, NULL);
    }
    return links;
}

static bool stat_name(Tree *tree, const Link *link, struct stat *found)
{
    Descriptor holder = places_holder(&tree->places, link);
    return holder >= 0 && fstatat(holder, link->name.text, found, AT_SYMLINK_NOFOLLOW) == 0;
}

void tree_forget(Tree *tree)
{
    descriptor_cache_clear(&tree->places.directories);
}

bool tree_shows(Tree *tree, const Link *link)
{
    struct stat found;
    struct stat object;
    if (!type_is_shown(link->type))
        return true;
    return stat_name(tree, link, &found) && (found.st_mode & S_IFMT) == link->type &&
           (link->type == S_IFDIR || !objects_stat(tree->places.objects, link->child, &object) ||
            found.st_ino == object.st_ino);
}

// With any other link it could be another object's file.
static bool has_only_these_names(Tree *tree, const struct stat *file, const GArray *links)
{
    nlink_t count = 0;
    for (unsigned i = 0; i < links->len && count < file->st_nlink; i++) {
        struct stat found;
        count +=
            stat_name(tree, &g_array_index(links, Link, i), &found) && found.st_ino == file->st_ino;
    }
    return count == file->st_nlink;
}

bool tree_give_back(Tree *tree, ObjectId id)
{
    g_autoptr(GArray) links = names_of(tree, id);
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        struct stat found;
        if (stat_name(tree, link, &found) && S_ISREG(found.st_mode))
            return has_only_these_names(tree, &found, links) &&
                   objects_take_back(tree->places.objects, id, places_holder(&tree->places, link),
                                     link->name.text);
    }
    return seed_take(&tree->places, id, links);
}

void tree_relink(Tree *tree, ObjectId id)
{
    bool was_adrift = tree->adrift;
    g_autoptr(GArray) links = names_of(tree, id);
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = &g_array_index(links, Link, i);
        tree_doubt(tree, link->directory, link->name.text);
    }
    if (!was_adrift)
        tree_mend(tree);
}

void tree_link(Tree *tree, const Link *link)
{
    if (tree->adrift || (type_is_shown(link->type) && !places_make(&tree->places, link)))
        tree_doubt(tree, link->directory, link->name.text);
}

static bool remove_name(Places *places, const Link *link)
{
    if (!type_is_shown(link->type))
        return true;
    descriptor_cache_drop(&places->directories, link->child);
    Descriptor holder = places_holder(places, link);
    return holder >= 0 &&
           unlinkat(holder, link->name.text, link->type == S_IFDIR ? AT_REMOVEDIR : 0) == 0;
}

void tree_unlink(Tree *tree, const Link *link)
{
    if (tree->adrift || !remove_name(&tree->places, link))
        tree_doubt(tree, link->directory, link->name.text);
}

static bool rename_name(Places *places, const Link *from, const Link *to, unsigned flags)
{
    Descriptor source = places_holder(places, from);
    Descriptor destination = source < 0 ? -1 : places_holder(places, to);
    return destination >= 0 &&
           renameat2(source, from->name.text, destination, to->name.text, flags) == 0;
}

static bool move_name(Places *places, const Link *from, const Link *to)
{
    if (!type_is_shown(from->type))
        return remove_name(places, to);
    // rename does nothing to two names of one file.
    if (from->child == to->child)
        return remove_name(places, from);
    descriptor_cache_drop(&places->directories, to->child);
    return rename_name(places, from, to, 0);
}

static bool exchange_names(Places *places, const Link *one, const Link *other)
{
    if (!type_is_shown(one->type))
        return !type_is_shown(other->type) || rename_name(places, other, one, 0);
    return rename_name(places, one, other, type_is_shown(other->type) ? RENAME_EXCHANGE : 0);
}

void tree_move(Tree *tree, const Link *from, const Link *to, bool exchange)
{
    if (!tree->adrift && (exchange ? exchange_names : move_name)(&tree->places, from, to))
        return;
    tree_doubt(tree, from->directory, from->name.text);
    tree_doubt(tree, to->directory, to->name.text);
}

void tree_change_look(Tree *tree, const Attributes *attributes, Look *shown)
{
    // Any other object is reached by its id, whatever state the tree is in.
    if (!S_ISDIR(attributes->mode)) {
        if (!places_change_look(&tree->places, attributes, shown))
            places_report(&tree->places, attributes->id, NULL);
    } else if (tree->adrift || !places_change_look(&tree->places, attributes, shown)) {
        tree_doubt(tree, attributes->id, NULL);
    }
}

void tree_mend(Tree *tree)
{
    if (!tree->adrift)
        return;
    mend(&tree->places, tree->doubts);
    places_avoid_lost_found(&tree->places);
    tree->adrift = false;
}
