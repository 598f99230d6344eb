// After a crash the plain tree may show any mixture of the changes since the checkpoint, but it can
// differ from the index only at the names that those changes touched. Each such name is compared
// with the index, ancestors first. A file is right if it is the object's own inode. A directory has
// no such mark and may be any other that had the name, so all below it is compared too.
#include "brick/disk/mend.h"

#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>

// Past this, the whole tree is compared instead.
#define MAX_DOUBT_BYTES (32 * MIB)
#define DIRECTORY_OVERHEAD_BYTES 320
#define NAME_OVERHEAD_BYTES 48

struct Doubts {
    GHashTable *names_by_directory; // ObjectId to a set of names
    uint64_t bytes;
    bool everything;
};

typedef struct Mender {
    Places *places;
    Doubts *doubts;
    GArray *unknown; // the ids of directories in which every name is in doubt
} Mender;

Doubts *doubts_new(void)
{
    Doubts *doubts = g_new0(Doubts, 1);
    doubts->names_by_directory =
        g_hash_table_new_full(hash_id, g_int64_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    return doubts;
}

void doubts_free(Doubts *doubts)
{
    g_hash_table_unref(doubts->names_by_directory);
    g_free(doubts);
}

// A lost+found goes only if it is in doubt by name, since it may be the filesystem's.
static bool is_spared(ObjectId directory, const char *name)
{
    return directory == ROOT_ID &&
           (g_str_equal(name, PRIVATE_NAME) || g_str_equal(name, LOST_FOUND_NAME));
}

static void note_doubt(Doubts *doubts, ObjectId directory, const char *name)
{
    GHashTable *names = g_hash_table_lookup(doubts->names_by_directory, &directory);
    if (!names) {
        names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(doubts->names_by_directory, g_memdup2(&directory, sizeof directory),
                            names);
        doubts->bytes += DIRECTORY_OVERHEAD_BYTES;
    }
    if (name && g_hash_table_add(names, g_strdup(name)))
        doubts->bytes += strlen(name) + NAME_OVERHEAD_BYTES;
}

static void forget_doubts(Doubts *doubts)
{
    g_hash_table_remove_all(doubts->names_by_directory);
    doubts->bytes = 0;
    doubts->everything = false;
}

void doubts_add(Doubts *doubts, ObjectId directory, const char *name)
{
    if (!doubts->everything || (name && is_spared(directory, name)))
        note_doubt(doubts, directory, name);
    if (doubts->bytes > MAX_DOUBT_BYTES)
        doubts_add_everything(doubts);
}

void doubts_add_everything(Doubts *doubts)
{
    GHashTable *in_root = g_hash_table_lookup(doubts->names_by_directory, &(ObjectId){ROOT_ID});
    bool has_lost_found = in_root && g_hash_table_contains(in_root, LOST_FOUND_NAME);
    forget_doubts(doubts);
    doubts->everything = true;
    if (has_lost_found)
        note_doubt(doubts, ROOT_ID, LOST_FOUND_NAME);
}

// The tree is only a copy, so a failure to read the index is reported like any other here.
static bool index_failed(void)
{
    errno = EIO;
    return false;
}

static bool mend_link(Mender *mender, const Link *link)
{
    Places *places = mender->places;
    const char *name = link->name.text;
    Descriptor holder = places_holder(places, link);
    if (holder < 0)
        return false;
    if (!type_is_shown(link->type))
        return remove_tree(holder, name);

    // If the object is lost, what the tree has may be the last copy, and it stays.
    struct stat object = {0};
    if (link->type != S_IFDIR && !objects_stat(places->objects, link->child, &object))
        return false;
    struct stat found;
    bool right = fstatat(holder, name, &found, AT_SYMLINK_NOFOLLOW) == 0 &&
                 (link->type == S_IFDIR ? S_ISDIR(found.st_mode) : found.st_ino == object.st_ino);
    if (!right && !(remove_tree(holder, name) && places_make(places, link)))
        return false;
    if (link->type == S_IFDIR)
        g_array_append_val(mender->unknown, link->child);
    return true;
}

static bool mend_name(Mender *mender, ObjectId directory, const char *name)
{
    Link link;
    if (!index_get_link(mender->places->index, directory, name, &link, NULL))
        return index_failed();
    return mend_link(mender, &link);
}

static bool mend_look(Mender *mender, ObjectId directory)
{
    Attributes attributes;
    if (!index_get_object(mender->places->index, directory, &attributes, NULL, NULL))
        return index_failed();
    return !attributes.id || places_change_look(mender->places, &attributes, &(Look){0});
}

static bool remove_strays(Mender *mender, ObjectId directory)
{
    Descriptor descriptor = places_directory(mender->places, directory);
    g_autoptr(Listing) listing = descriptor < 0 ? NULL : listing_open(descriptor);
    if (!listing)
        return false;
    for (const char *name; (name = listing_next(listing));) {
        Link link;
        if (!index_get_link(mender->places->index, directory, name, &link, NULL))
            return index_failed();
        if (!link.child && !is_spared(directory, name) && !remove_tree(descriptor, name))
            places_report(mender->places, directory, name);
    }
    return errno == 0;
}

static bool mend_links(Mender *mender, ObjectId directory)
{
    for (Link link = {0};;) {
        if (!index_next_link(mender->places->index, directory, link.cookie, &link, NULL))
            return index_failed();
        if (!link.child)
            return true;
        if (!mend_link(mender, &link))
            places_report(mender->places, directory, link.name.text);
    }
}

static void mend_unknown(Mender *mender)
{
    GArray *unknown = mender->unknown;
    while (unknown->len > 0) {
        ObjectId directory = g_array_index(unknown, ObjectId, unknown->len - 1);
        g_array_set_size(unknown, unknown->len - 1);
        g_hash_table_remove(mender->doubts->names_by_directory, &directory);
        if (!remove_strays(mender, directory) || !mend_links(mender, directory) ||
            !mend_look(mender, directory))
            places_report(mender->places, directory, NULL);
    }
}

// Its ancestors must be right.
static void mend_directory(Mender *mender, ObjectId directory)
{
    GHashTable *names = g_hash_table_lookup(mender->doubts->names_by_directory, &directory);
    if (!names)
        return;
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);) {
        if (!mend_name(mender, directory, name))
            places_report(mender->places, directory, name);
    }
    if (!mend_look(mender, directory))
        places_report(mender->places, directory, NULL);
    g_hash_table_remove(mender->doubts->names_by_directory, &directory);
    mend_unknown(mender);
}

static void mend_from_the_top(Mender *mender, ObjectId directory)
{
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autoptr(GError) error = NULL;
    if (!index_trace(mender->places->index, directory, NULL, NULL, links, &error)) {
        errno = error->code;
        // A directory that has been removed goes with its name.
        if (errno != ENOENT)
            places_report(mender->places, directory, NULL);
        return;
    }
    for (unsigned i = links->len; i-- > 0;)
        mend_directory(mender, g_array_index(links, Link, i).directory);
    mend_directory(mender, directory);
}

void mend(Places *places, Doubts *doubts)
{
    g_autoptr(GArray) directories = g_array_new(FALSE, FALSE, sizeof(ObjectId));
    GHashTableIter each;
    g_hash_table_iter_init(&each, doubts->names_by_directory);
    for (void *id; g_hash_table_iter_next(&each, &id, NULL);)
        g_array_append_vals(directories, id, 1);

    g_autoptr(GArray) unknown = g_array_new(FALSE, FALSE, sizeof(ObjectId));
    Mender mender = {places, doubts, unknown};
    descriptor_cache_clear(&places->directories);
    for (unsigned i = 0; i < directories->len; i++) {
        ObjectId directory = g_array_index(directories, ObjectId, i);
        if (g_hash_table_contains(doubts->names_by_directory, &directory))
            mend_from_the_top(&mender, directory);
    }
    if (doubts->everything) {
        g_array_append_vals(unknown, &(ObjectId){ROOT_ID}, 1);
        mend_unknown(&mender);
    }
    forget_doubts(doubts);
}
