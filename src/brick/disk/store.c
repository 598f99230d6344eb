// All that is applied between two checkpoints is one transaction of the index, so after a crash the
// index is exactly at the last checkpoint, and the files have all up to there and perhaps more.
//
// A checkpoint syncs the files, then commits the index, and only then removes the files of
// destroyed objects, which a replay would need. Their rows go in the next transaction, whose
// checkpoint syncs the removals first; so no crash leaks a file.
#include "brick/disk/store.h"

#include "brick/disk/apply.h"
#include "brick/disk/layout.h"
#include "brick/disk/query.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

// Data goes to the disk twice, by the journal and by its object. Up to this much of a burst is
// spared the second write until it is over; a replay takes as long as applying it.
#define CHECKPOINT_BYTES (256 * MIB)
#define CHECKPOINT_RECORDS 50000
#define CHECKPOINT_DESTROYED_BYTES MIB
#define NEARLY_FULL_BYTES (4 * GIB)
#define NEARLY_FULL_INODES 4096

struct Store {
    char *brick_path;
    Descriptor root; // open from the start, so that syncfs reports every failed write-back
    Descriptor private_directory;
    Parts parts;
    uint64_t filesystem;
    bool replaying;
    bool has_unsynced_files;
    Position checkpoint;
    Backlog backlog;
};

// lseek refuses an offset past the largest file that the filesystem can have.
static bool probe_max_file_bytes(Descriptor private_directory, uint64_t *bytes)
{
    g_auto(Descriptor) file = open_file(private_directory, IDENTITY_NAME, O_RDONLY, 0);
    struct rlimit limit;
    if (file < 0 || getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return false;
    uint64_t allowed = 0;
    uint64_t refused = MIN(MAX_FILE_BYTES, limit.rlim_cur) + 1;
    while (refused - allowed > 1) {
        uint64_t middle = allowed + (refused - allowed) / 2;
        if (lseek(file, (off_t)middle, SEEK_SET) >= 0)
            allowed = middle;
        else
            refused = middle;
    }
    *bytes = allowed;
    return true;
}

static bool remove_destroyed_files(Store *store, GError **error)
{
    g_auto(Rows) rows =
        database_select(store->parts.index,
                        "SELECT id FROM objects INDEXED BY destroyed WHERE links IS NULL", NULL);
    while (rows_next(&rows)) {
        ObjectId id = rows_number(&rows, 0);
        store->has_unsynced_files = true;
        if (!objects_remove(store->parts.objects, id))
            return fail_errno(error, "cannot remove object %016" PRIx64, id);
    }
    return rows_check(&rows, error);
}

// Only while the index has nothing uncommitted.
static bool sweep(Store *store, GError **error)
{
    return remove_destroyed_files(store, error) &&
           database_run(store->parts.index,
                        "DELETE FROM objects INDEXED BY destroyed WHERE links IS NULL", NULL,
                        error);
}

static bool open_parts(Store *store, DiskImage *image, GError **error)
{
    Parts *parts = &store->parts;
    struct stat root;
    if (store->root < 0 || fstat(store->root, &root) != 0)
        return fail_errno(error, "cannot open the directory");
    store->filesystem = filesystem_id(root.st_dev);
    Descriptor private_directory = store->private_directory =
        open_directory(store->root, PRIVATE_NAME);
    if (private_directory < 0 || !probe_max_file_bytes(private_directory, &image->max_file_bytes))
        return fail_errno(error, "cannot open " PRIVATE_NAME);
    parts->objects = objects_open(private_directory);
    if (!parts->objects)
        return fail_errno(error, "cannot open the objects");
    parts->index = index_open(store->brick_path, &store->checkpoint, error);
    if (!parts->index)
        return false;
    image->checkpoint = store->checkpoint;
    parts->contents = contents_new(parts->index, parts->objects);
    parts->tree =
        tree_open(store->brick_path, store->root, private_directory, parts->index, parts->objects);
    return parts->tree || fail_errno(error, "cannot open the plain tree");
}

Store *store_open(const char *brick_path, DiskImage *image, GError **error)
{
    Store *store = g_new0(Store, 1);
    store->brick_path = g_strdup(brick_path);
    store->replaying = true;
    store->private_directory = -1;
    store->root = open_brick(brick_path);
    if (open_parts(store, image, error) && sweep(store, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(Store *store)
{
    if (!store)
        return;
    tree_close(store->parts.tree);
    contents_free(store->parts.contents);
    objects_close(store->parts.objects);
    database_close(store->parts.index);
    descriptor_close(store->private_directory);
    descriptor_close(store->root);
    g_free(store->brick_path);
    g_free(store);
}

bool store_apply(Store *store, const GPtrArray *blocks, GError **error)
{
    uint64_t records_before = store->backlog.records;
    if (!apply_blocks(store->parts, store->replaying, blocks, &store->backlog, error))
        return false;
    store->has_unsynced_files |= store->backlog.records > records_before;
    if (!store->replaying)
        tree_mend(store->parts.tree);
    return true;
}

// Whether a call may be waiting for the little that destroyed objects hold.
static bool is_nearly_full(const Store *store)
{
    Space space = store_space(store);
    return space.free_bytes < MIN(space.total_bytes / 4, NEARLY_FULL_BYTES) ||
           (space.total_inodes > 0 && space.free_inodes < NEARLY_FULL_INODES);
}

bool store_has_space_to_free(const Store *store)
{
    const Backlog *backlog = &store->backlog;
    return backlog->destroyed_bytes > CHECKPOINT_DESTROYED_BYTES ||
           (backlog->destroyed_objects > 0 && is_nearly_full(store));
}

// Never within a replay: the files may still be ahead, and the checkpoint would sum them so.
bool store_wants_checkpoint(const Store *store)
{
    const Backlog *backlog = &store->backlog;
    return !store->replaying &&
           (backlog->bytes >= CHECKPOINT_BYTES || backlog->records >= CHECKPOINT_RECORDS ||
            store_has_space_to_free(store));
}

bool store_checkpoint(Store *store, Position position, Position kept G_GNUC_UNUSED, GError **error)
{
    if (!contents_settle(store->parts.contents, error))
        return false;
    tree_mend(store->parts.tree);
    store->replaying = false;
    store->backlog = (Backlog){0};
    if (!store->has_unsynced_files && position.stream == store->checkpoint.stream &&
        position.block == store->checkpoint.block)
        return true;

    if (store->has_unsynced_files && syncfs(store->root) != 0)
        return fail_errno(error, "cannot sync the objects");
    store->has_unsynced_files = false;
    store->checkpoint = position;
    return index_commit(store->parts.index, position, error) && sweep(store, error);
}

GBytes *store_query(Store *store, const Query *query, GError **error)
{
    g_assert(!store->replaying);
    return query_answer(store->parts.index, store->parts.contents, query, error);
}

Space store_space(const Store *store)
{
    Space space = {.filesystem = store->filesystem};
    struct statvfs disk;
    if (fstatvfs(store->root, &disk) == 0) {
        space.total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
        space.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
        space.total_inodes = disk.f_files;
        space.free_inodes = disk.f_favail;
    }
    return space;
}
