// The tree is walked one directory at a time, and each is reached through the rows made so far. A
// file that is a link to an object keeps that id, so another brick can heal from this one without
// fetching what it has. Any other gets a new id, and becomes an object by a new link.
//
// Nothing is removed, and the new index takes the place of the old only when it is whole.
#include "rescue/salvage.h"

#include "base/log.h"
#include "brick/disk/conform.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"
#include "brick/disk/places.h"
#include "brick/disk/removals.h"
#include "rescue/describe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct Inode {
    uint64_t number; // first, as the key
    ObjectId id;
    bool is_indexed;
    bool has_content;
} Inode;

typedef struct Pending {
    Attributes attributes;
    ObjectId former_id;
} Pending;

typedef struct Walk {
    Describer describer;
    Places places;
    Salvage *salvage;
    uint64_t next_id;       // and cookie
    GHashTable *inodes;     // a set of Inode: all but the directories
    GHashTable *superseded; // ids of objects whose names lead to other files now
    GArray *pending;        // of directories that have yet to be listed
} Walk;

static Inode *add_inode(Walk *walk, const struct stat *status, ObjectId id)
{
    Inode inode = {status->st_ino, id,
                   .has_content = S_ISREG(status->st_mode) && status->st_size > 0};
    Inode *kept = g_memdup2(&inode, sizeof inode);
    g_hash_table_add(walk->inodes, kept);
    return kept;
}

static bool note_objects(Walk *walk, StreamId *last_stream, GError **error)
{
    g_autoptr(GArray) ids = objects_list(walk->places.objects);
    if (!ids)
        return fail_errno(error, "cannot list the objects");
    for (unsigned i = 0; i < ids->len; i++) {
        ObjectId id = g_array_index(ids, ObjectId, i);
        struct stat status;
        // The salvage needs the next stream's ids for itself.
        if (id <= ROOT_ID || id >= MAX_INDEX_KEY >> ID_COUNTER_BITS << ID_COUNTER_BITS ||
            !objects_stat(walk->places.objects, id, &status) || S_ISDIR(status.st_mode))
            continue;
        add_inode(walk, &status, id);
        *last_stream = MAX(*last_stream, id >> ID_COUNTER_BITS);
    }
    return true;
}

static Attributes former_object(Walk *walk, ObjectId id, uint32_t mode)
{
    Attributes former;
    bool is_known = id && walk->describer.former &&
                    index_get_object(walk->describer.former, id, &former, NULL, NULL) &&
                    (former.mode & S_IFMT) == (mode & S_IFMT);
    return is_known ? former : (Attributes){0};
}

static ObjectId former_child(Walk *walk, const Pending *directory, const char *name)
{
    Link link;
    return directory->former_id &&
                   index_get_link(walk->describer.former, directory->former_id, name, &link, NULL)
               ? link.child
               : 0;
}

static bool add_entry(Walk *walk, Pending *directory, const char *name, Attributes *child,
                      GError **error)
{
    Database *index = walk->places.index;
    Link link = link_at(directory->attributes.id, name);
    link.cookie = walk->next_id++;
    link.child = child->id;
    link.type = child->mode & S_IFMT;
    link.changed = walk->describer.position;
    directory->attributes.size++;
    walk->salvage->objects += child->links++ == 0;
    return index_add_link(index, &link, error) &&
           index_put_object(index, child, link.changed, error);
}

// A salvage has every file seen to in any case.
static bool note_look(Walk *walk, const Attributes *attributes, const Found *found, GError **error)
{
    Look wanted = look_of(attributes, walk->describer.privileged);
    return !walk->describer.import || look_is_same(wanted, look_found(&found->status, wanted)) ||
           conform_note_object(walk->places.index, attributes->id, 0, 0, error);
}

static bool add_directory(Walk *walk, Pending *directory, Found *found, GError **error)
{
    found->former = former_object(walk, former_child(walk, directory, found->name), S_IFDIR);
    Pending child = {.former_id = found->former.id};
    if (!describe_object(&walk->describer, walk->next_id++, found, &child.attributes, error) ||
        !note_look(walk, &child.attributes, found, error) ||
        !add_entry(walk, directory, found->name, &child.attributes, error))
        return false;
    child.attributes.parent = directory->attributes.id;
    child.attributes.links++;
    directory->attributes.links++;
    g_array_append_val(walk->pending, child);
    return true;
}

static bool add_file(Walk *walk, Pending *directory, Found *found, GError **error)
{
    Inode *inode = g_hash_table_lookup(walk->inodes, &(uint64_t){found->status.st_ino});
    ObjectId former_id = inode ? inode->id : former_child(walk, directory, found->name);
    if (!inode) {
        inode = add_inode(walk, &found->status, walk->next_id++);
        if (type_is_shown(found->status.st_mode & S_IFMT) &&
            !objects_take_back(walk->places.objects, inode->id, found->parent, found->name))
            return fail_errno(error, "cannot be linked");
    }
    Attributes attributes;
    found->former = former_object(walk, former_id, found->status.st_mode);
    bool described = inode->is_indexed
                         ? index_get_object(walk->places.index, inode->id, &attributes, NULL, error)
                         : describe_object(&walk->describer, inode->id, found, &attributes, error);
    inode->is_indexed = true;
    if (found->former.id && former_id != inode->id)
        g_hash_table_add(walk->superseded, g_memdup2(&former_id, sizeof former_id));
    Link link = link_at(directory->attributes.id, found->name);
    return described &&
           (type_is_shown(found->status.st_mode & S_IFMT)
                ? note_look(walk, &attributes, found, error)
                : conform_note_name(walk->places.index, &link, error)) &&
           add_entry(walk, directory, found->name, &attributes, error);
}

static bool add_name(Walk *walk, Pending *directory, const char *name, GError **error)
{
    Link link = link_at(directory->attributes.id, name);
    const Import *import = walk->describer.import;
    if (link.directory == ROOT_ID &&
        (import ? census_leaves_out(&import->census, name) : g_str_equal(name, PRIVATE_NAME)))
        return true;
    Found found = {places_holder(&walk->places, &link), .name = name};
    bool added = fstatat(found.parent, name, &found.status, AT_SYMLINK_NOFOLLOW) != 0
                     ? errno == ENOENT || fail_errno(error, "cannot be read")
                     : (S_ISDIR(found.status.st_mode) ? add_directory : add_file)(walk, directory,
                                                                                  &found, error);
    if (!added)
        g_prefix_error(error, "\"%s\" in its tree: ", name);
    return added;
}

// The tree has none.
static bool add_former_devices(Walk *walk, Pending *directory, GError **error)
{
    Database *index = walk->places.index;
    for (Link link = {0};
         directory->former_id &&
         index_next_link(walk->describer.former, directory->former_id, link.cookie, &link, NULL) &&
         link.child;) {
        Attributes former =
            type_is_shown(link.type) ? (Attributes){0} : former_object(walk, link.child, link.type);
        if (!former.id)
            continue;
        Link taken;
        Attributes device;
        if (!index_get_link(index, directory->attributes.id, link.name.text, &taken, error) ||
            !index_get_object(index, former.id, &device, NULL, error))
            return false;
        if (!taken.child && !((device.id || describe_former_object(&walk->describer, former.id,
                                                                   &former, &device, error)) &&
                              add_entry(walk, directory, link.name.text, &device, error)))
            return false;
    }
    return true;
}

static bool put_directory(Walk *walk, const Pending *directory, GError **error)
{
    return index_put_object(walk->places.index, &directory->attributes, walk->describer.position,
                            error);
}

static bool list_directory(Walk *walk, Pending *directory, GError **error)
{
    Descriptor descriptor = places_directory(&walk->places, directory->attributes.id);
    g_autoptr(Listing) listing = descriptor < 0 ? NULL : listing_open(descriptor);
    for (const char *name; listing && (name = listing_next(listing));) {
        if (!add_name(walk, directory, name, error))
            return false;
    }
    if (!listing || errno != 0)
        return fail_errno(error, "cannot list a directory of its plain tree");
    return (walk->describer.import || add_former_devices(walk, directory, error)) &&
           put_directory(walk, directory, error);
}

static bool list_pending(Walk *walk, GError **error)
{
    while (walk->pending->len > 0) {
        Pending directory = g_array_index(walk->pending, Pending, walk->pending->len - 1);
        g_array_set_size(walk->pending, walk->pending->len - 1);
        if (!list_directory(walk, &directory, error))
            return false;
    }
    return true;
}

// They were removed while open, or just before the crash; or the tree has lost them.
static bool shelter_nameless_files(Walk *walk, GError **error)
{
    Salvage *salvage = walk->salvage;
    // A salvage that was cut short may have left one.
    uint64_t number = salvage->position.stream;
    do
        snprintf(salvage->shelter, sizeof salvage->shelter, "recovered-%" PRIu64, number++);
    while (has_name(walk->places.root, salvage->shelter));
    g_auto(Descriptor) shelter = -1;
    GHashTableIter each;
    g_hash_table_iter_init(&each, walk->inodes);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        const Inode *inode = key;
        if (inode->is_indexed || !inode->has_content ||
            g_hash_table_contains(walk->superseded, &inode->id))
            continue;
        if (shelter < 0 && mkdirat(walk->places.root, salvage->shelter, S_IRWXU) == 0)
            shelter = open_directory(walk->places.root, salvage->shelter);
        g_autofree char *name = g_strdup_printf("%016" PRIx64, inode->id);
        if (shelter < 0 || !objects_link(walk->places.objects, inode->id, shelter, name))
            return fail_errno(error, "cannot put a nameless file in %s", salvage->shelter);
        salvage->nameless_files++;
    }
    return true;
}

static bool walk_tree(Walk *walk, GError **error)
{
    Found found = {walk->places.root, ".", .former = former_object(walk, ROOT_ID, S_IFDIR)};
    if (fstat(walk->places.root, &found.status) != 0)
        return fail_errno(error, "cannot read the directory");
    walk->describer.privileged =
        walk->describer.import ? look_is_privileged() : found.status.st_uid == 0;
    Pending root = {.former_id = found.former.id};
    if (!describe_object(&walk->describer, ROOT_ID, &found, &root.attributes, error))
        return false;
    root.attributes.parent = ROOT_ID;
    root.attributes.links = 2;
    walk->salvage->objects++;
    return list_directory(walk, &root, error) && list_pending(walk, error) &&
           (walk->describer.import ? conform_note_object(walk->places.index, ROOT_ID, 0, 0, error)
                                   : shelter_nameless_files(walk, error)) &&
           (walk->salvage->nameless_files == 0 ||
            (add_name(walk, &root, walk->salvage->shelter, error) &&
             put_directory(walk, &root, error) && list_pending(walk, error)));
}

// They are not cut. The journal may have lost the outline of such data, or the ledger that
// committed it, so no length is sure to be right.
static bool name_claimed_files(Walk *walk, GError **error)
{
    g_autoptr(Claims) claims = claims_open(walk->places.private_directory);
    if (!claims)
        return fail_errno(error, "cannot list the claims");
    g_autoptr(GArray) ids = claims_list(claims);
    for (unsigned i = 0; i < ids->len; i++) {
        Attributes file;
        if (!index_get_object(walk->places.index, g_array_index(ids, ObjectId, i), &file, NULL,
                              error))
            return false;
        if (!file.id)
            continue;
        g_autofree char *path = index_path_of(walk->places.index, file.id);
        log_warning("%s was being appended to, and may end in data that was never committed, or "
                    "have zeros in place of some; check it",
                    path);
    }
    return true;
}

static bool fill_index(Walk *walk, StreamId last_stream, GError **error)
{
    Database *index = walk->places.index;
    if (!note_objects(walk, &last_stream, error))
        return false;
    Position position = {last_stream + 1, 1};
    walk->describer.position = walk->salvage->position = position;
    walk->describer.chunks.index = index;
    walk->next_id = position.stream << ID_COUNTER_BITS | 1;
    return walk_tree(walk, error) && name_claimed_files(walk, error) &&
           index_raise_highest(index, walk->next_id, error) &&
           removals_restart(index, position, error) &&
           conform_add_chores(index, CHORE_STRAYS | (walk->describer.import ? 0 : CHORE_EVERYTHING),
                              error) &&
           (syncfs(walk->places.root) == 0 || fail_errno(error, "cannot sync its files")) &&
           index_commit(index, position, error);
}

static bool make_index(const char *brick_path, const Import *import, Database *former,
                       StreamId last_stream, Salvage *salvage, GError **error)
{
    *salvage = (Salvage){0};
    g_auto(Descriptor) root = open_brick(brick_path);
    g_auto(Descriptor) private_directory = open_private_directory(brick_path);
    g_auto(Descriptor) displaced = open_directory(private_directory, DISPLACED_NAME);
    g_autoptr(GHashTable) inodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) superseded =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Pending));
    Walk walk = {
        .describer = {.former = former, .import = import},
        .places = {brick_path, root, private_directory,
                   .objects = objects_open(private_directory, NULL), .displaced = displaced},
        .salvage = salvage,
        .inodes = inodes,
        .superseded = superseded,
        .pending = pending,
    };
    if (walk.places.objects)
        walk.places.index = index_begin_new(brick_path, private_directory, error);
    else
        fail_errno(error, "cannot open the objects");
    bool filled = walk.places.index && fill_index(&walk, last_stream, error);
    descriptor_cache_clear(&walk.places.directories);
    objects_close(walk.places.objects);
    database_close(walk.places.index);
    database_close(former);
    return filled && index_switch_to_new(private_directory, error);
}

bool salvage_index(const char *brick_path, Database *former, StreamId last_stream, Salvage *salvage,
                   GError **error)
{
    return make_index(brick_path, NULL, former, last_stream, salvage, error);
}

bool import_index(const Import *import, Database *former, GError **error)
{
    return make_index(import->path, import, former, 0, &(Salvage){0}, error);
}
