// The directory is locked and marked first, and until its index is whole no file is changed, but
// for getting a link among the objects. Then the files are given the looks of a plain tree, which
// loses nothing now. The mark goes last.
#include "rescue/import.h"

#include "brick/disk/directory.h"
#include "brick/disk/index_file.h"
#include "brick/disk/journal.h"
#include "brick/disk/layout.h"
#include "brick/disk/store.h"
#include "rescue/gluster.h"
#include "rescue/salvage.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARTIAL_INDEX_NAME "index-partial"

static bool holds_only(Descriptor directory, const char *allowed)
{
    g_autoptr(Listing) listing = listing_open(directory);
    for (const char *name; listing && (name = listing_next(listing));)
        if (!g_str_equal(name, allowed))
            return false;
    return listing && errno == 0;
}

bool import_check_not_seed(const char *path, GError **error)
{
    g_auto(Descriptor) private_directory = open_private_directory(path);
    return private_directory < 0 || !has_name(private_directory, SEED_NAME) ||
           !holds_only(private_directory, SEED_NAME) ||
           fail(error, EEXIST,
                "is a seed, waiting for `mwfsctl add-brick`; to undo that, move all that is in "
                "its " PRIVATE_NAME "/" SEED_NAME " back, and remove the empty folders");
}

static bool check_private_directory(Descriptor root, bool *resumes, GError **error)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    *resumes = private_directory >= 0 && has_name(private_directory, IMPORTING_NAME);
    if (*resumes || !has_name(root, PRIVATE_NAME) ||
        (private_directory >= 0 && holds_only(private_directory, LOCK_NAME)))
        return true;
    return fail(error, EEXIST,
                private_directory >= 0 && has_name(private_directory, IDENTITY_NAME)
                    ? "it is a brick already"
                    : "it has a " PRIVATE_NAME
                      ", a name that a brick needs; see `mwfsctl inspect`");
}

static bool is_indexed(Descriptor root)
{
    g_auto(Descriptor) private_directory = open_directory(root, PRIVATE_NAME);
    return private_directory >= 0 && has_name(private_directory, INDEX_NAME);
}

static bool check_root(const char *path, GError **error)
{
    g_autoptr(GError) why = NULL;
    if (import_check_not_seed(path, &why))
        directory_probe(path, &why);
    return !why || why->code == ENOTEMPTY || why->code == EUCLEAN ||
           fail(error, why->code, "it %s", why->message);
}

bool import_plan(Import *import, GError **error)
{
    g_auto(Descriptor) root = open_brick(import->path);
    if (!check_root(import->path, error) ||
        !check_private_directory(root, &import->resumes, error) ||
        !census_check_above(import->path, error))
        return false;
    import->census.is_gluster = gluster_is_brick(root);
    return is_indexed(root) || census_take(root, &import->census, error);
}

// The root keeps its times, which become the volume's.
static Descriptor make_private_directory(Descriptor root)
{
    struct stat before;
    if (fstat(root, &before) != 0)
        return -1;
    g_auto(Descriptor) private_directory = open_or_make_directory(root, PRIVATE_NAME);
    bool made = private_directory >= 0 &&
                futimens(root, (struct timespec[]){before.st_atim, before.st_mtim}) == 0;
    return made ? g_steal_fd(&private_directory) : -1;
}

static off_t size_of(Descriptor parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, 0) == 0 ? status.st_size : 0;
}

// Of two tries, the one that got further. NULL if there is none that can be read.
static Database *open_earlier_try(const char *path, Descriptor private_directory)
{
    g_autofree char *real = realpath(path, NULL);
    g_autofree char *unfinished = g_build_filename(real, PRIVATE_NAME, NEW_INDEX_NAME, NULL);
    g_autofree char *partial = g_build_filename(real, PRIVATE_NAME, PARTIAL_INDEX_NAME, NULL);
    if (has_name(private_directory, NEW_INDEX_NAME))
        database_close(database_open(unfinished, NULL)); // takes in its log
    if (size_of(private_directory, NEW_INDEX_NAME) > size_of(private_directory, PARTIAL_INDEX_NAME))
        renameat(private_directory, NEW_INDEX_NAME, private_directory, PARTIAL_INDEX_NAME);
    return has_name(private_directory, PARTIAL_INDEX_NAME) ? database_open_to_read(partial, NULL)
                                                           : NULL;
}

typedef bool NameTest(const char *name);

static bool move_entries(Descriptor root, NameTest *chosen, Descriptor private_directory,
                         const char *folder)
{
    g_auto(Descriptor) target = open_or_make_directory(private_directory, folder);
    g_autoptr(Listing) listing = target < 0 ? NULL : listing_open(root);
    for (const char *name; listing && (name = listing_next(listing));)
        if (chosen(name) && renameat2(root, name, target, name, RENAME_NOREPLACE) != 0)
            return false;
    return listing && errno == 0 && fsync(target) == 0 && fsync(root) == 0;
}

static bool prepare_tree(const Import *import, Descriptor root, Descriptor private_directory)
{
    g_auto(Descriptor) displaced = has_name(root, LOST_FOUND_NAME)
                                       ? open_or_make_directory(private_directory, DISPLACED_NAME)
                                       : -1;
    return (displaced >= 0 || !has_name(root, LOST_FOUND_NAME)) && fchmod(root, 0700) == 0 &&
           remove_tree(private_directory, PARTIAL_INDEX_NAME) &&
           (!import->census.is_gluster ||
            move_entries(root, gluster_owns_name, private_directory, LEFT_OUT_NAME));
}

static bool make_brick(const char *path, Uuid *volume, GError **error)
{
    Identity identity = {.volume = *volume = uuid_random(), .id = uuid_random(), .number = 1};
    identity.members.ids[0] = identity.id;
    DiskImage image = {0};
    Store *store = directory_rewrite_identity(path, &identity, error)
                       ? store_open(path, NULL, &image, error)
                       : NULL;
    Position position = image.checkpoint;
    bool is_settled = store && store_checkpoint(store, position, (Position){0}, error);
    store_close(store);

    Ledger ledger = {.stream_count = 1};
    ledger.streams[0] = (StreamState){position.stream, .committed = position.block, .ended = true};
    return is_settled && journal_restart(path, &ledger, error);
}

bool import_perform(const Import *import, Uuid *volume, GError **error)
{
    const char *path = import->path;
    g_auto(Descriptor) root = open_brick(path);
    g_auto(Descriptor) private_directory = make_private_directory(root);
    if (private_directory < 0)
        return fail_errno(error, "cannot write " PRIVATE_NAME);
    g_autofree char *note = g_strdup_printf("%ld mwfsctl import", (long)getpid());
    g_auto(Descriptor) lock = directory_lock(path, note, NULL, error);
    // Another import may have finished since the plan was made.
    if (lock < 0 || !check_private_directory(root, &(bool){false}, error))
        return false;
    if (!publish_file(private_directory, IMPORTING_NAME, (Bytes){0}))
        return fail_errno(error, "cannot write " PRIVATE_NAME);
    if (!is_indexed(root) &&
        !import_index(import, open_earlier_try(path, private_directory), error))
        return false;
    if (!prepare_tree(import, root, private_directory))
        return fail_errno(error, "cannot prepare it");
    return make_brick(path, volume, error) &&
           ((remove_tree(private_directory, IMPORTING_NAME) && fsync(private_directory) == 0) ||
            fail_errno(error, "cannot remove " IMPORTING_NAME));
}

static bool is_for_seed(const char *name)
{
    return !g_str_equal(name, PRIVATE_NAME) && !g_str_equal(name, LOST_FOUND_NAME);
}

// GlusterFS's folder has a further link to every file, which would keep the brick from taking it.
bool import_as_seed(const char *path, GError **error)
{
    g_autoptr(GError) why = NULL;
    if (directory_probe(path, &why).finding == FOUND_BRICK)
        return fail(error, EEXIST, "it is a brick already");
    g_auto(Descriptor) root = open_brick(path);
    if (why && why->code != ENOTEMPTY)
        return fail(error, why->code, "it %s", why->message);
    if (!census_check_above(path, error) || !census_check_below(root, error))
        return false;
    g_auto(Descriptor) private_directory = open_or_make_directory(root, PRIVATE_NAME);
    if (private_directory < 0 || !move_entries(root, is_for_seed, private_directory, SEED_NAME))
        return fail_errno(error, "cannot move its files to " PRIVATE_NAME "/" SEED_NAME);
    g_auto(Descriptor) seed = open_directory(private_directory, SEED_NAME);
    return gluster_remove_links(seed) || fail_errno(error, "cannot remove GlusterFS's own folder");
}
