// All that is applied between two checkpoints is one transaction of the index, so after a crash the
// index is exactly at the last checkpoint, and the files have all up to there and perhaps more.
//
// A checkpoint syncs the files, then commits the index, and only then removes the files of
// destroyed objects, which a replay would need. Their rows go in the next transaction, whose
// checkpoint syncs the removals first; so no crash leaks a file.
#include "brick/disk/store_state.h"

#include "base/log.h"
#include "brick/disk/conform.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"
#include "brick/disk/outline.h"
#include "brick/disk/query.h"
#include "brick/disk/removals.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

// A replay takes as long as applying this much.
#define CHECKPOINT_BYTES (256 * MIB)
#define CHECKPOINT_RECORDS 50000
#define CHECKPOINT_DESTROYED_BYTES (32 * MIB)
#define DESTROYED_SHARE_OF_DISK 256
#define NEARLY_FULL_BYTES (4 * GIB)
#define NEARLY_FULL_INODES 4096
// An interrupted heal repeats no more than this.
#define CHECKPOINT_SETTLED_BYTES (64 * MIB)
// A removal takes some 40 bytes, so the log stays below half a percent of the disk.
#define MAX_REMOVALS 4000000
#define DISK_BYTES_PER_REMOVAL (8 * KIB)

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
           index_forget_destroyed(store->parts.index, error);
}

// Syncs the files, commits the index as of `store->checkpoint`, and removes what is destroyed.
static bool store_commit(Store *store, GError **error)
{
    Repairs *repairs = &store->parts.contents->repairs;
    if ((store->has_unsynced_files || repairs->need_sync || repairs->settled_bytes > 0) &&
        syncfs(store->root) != 0)
        return fail(error, errno == EUCLEAN || errno == EBADMSG ? EIO : errno,
                    "cannot sync the objects: %s", g_strerror(errno));
    store->has_unsynced_files = false;
    *repairs = (Repairs){0};
    store->backlog = (Backlog){0};
    return index_commit(store->parts.index, store->checkpoint, error) && sweep(store, error);
}

// The files must not be ahead of the index, but for early data.
static bool conform_and_commit(Store *store, GError **error)
{
    claims_raise_floor(store->claims, store->checkpoint);
    g_autoptr(GArray) lapsed =
        conform(store->parts, error) ? conform_claimed(store->parts, error) : NULL;
    if (!lapsed)
        return false;
    tree_mend(store->parts.tree);
    return store_commit(store, error) &&
           (claims_drop(store->claims, lapsed) ||
            fail(error, EIO, "cannot drop a claim: %s", g_strerror(errno)));
}

// It is committed before any block is applied, since it could not be done again on files that are
// ahead of the index.
bool store_finish_adoption(Store *store, GError **error)
{
    return sweep(store, error) && conform_and_commit(store, error);
}

bool store_open_index(Store *store, GError **error)
{
    Parts *parts = &store->parts;
    Chunks chunks;
    unsigned chores;
    parts->index = index_open(store->brick_path, &store->checkpoint, error);
    if (!parts->index || !chunks_open(&chunks, parts->index, error) ||
        !conform_get_chores(parts->index, &chores, error))
        return false;
    parts->tree = tree_open(store->brick_path, store->root, store->private_directory, parts->index,
                            parts->objects);
    if (!parts->tree)
        return fail_errno(error, "cannot open the plain tree");
    parts->contents = contents_new(store->brick_path, chunks, parts->objects, parts->tree);
    claims_raise_floor(store->claims, store->checkpoint);
    return chores & CHORE_NOTED ? store_finish_adoption(store, error) : sweep(store, error);
}

void store_close_index(Store *store)
{
    if (store->copy.index == store->parts.index)
        store->copy.index = NULL;
    contents_free(g_steal_pointer(&store->parts.contents));
    tree_close(g_steal_pointer(&store->parts.tree));
    database_close(g_steal_pointer(&store->parts.index));
    store->backlog = (Backlog){0};
}

bool store_is_usable(const Store *store, GError **error)
{
    if (store->copy.index)
        return fail(error, EBUSY, "its index is being copied");
    return !store->loss || fail(error, EUCLEAN, "%s", store->loss);
}

bool store_conclude(Store *store, GError *failure, GError **error)
{
    if (!failure)
        return true;
    if (failure->code == EUCLEAN && !store->loss) {
        store->loss = g_strdup(failure->message);
        store_close_index(store);
    }
    g_propagate_error(error, failure);
    return false;
}

static bool open_directories(Store *store, DiskImage *image, GError **error)
{
    struct stat root;
    if (store->root < 0 || fstat(store->root, &root) != 0)
        return fail_errno(error, "cannot open the directory");
    store->filesystem = filesystem_id(root.st_dev);
    store->private_directory = open_directory(store->root, PRIVATE_NAME);
    if (store->private_directory < 0 ||
        !probe_max_file_bytes(store->private_directory, &image->max_file_bytes))
        return fail_errno(error, "cannot open " PRIVATE_NAME);
    if (!store->claims)
        store->claims = claims_open(store->private_directory);
    if (store->claims)
        store->parts.objects = objects_open(store->private_directory, store->claims);
    return store->parts.objects || fail_errno(error, "cannot open the objects");
}

static bool open_or_lose_index(Store *store, DiskImage *image, GError **error)
{
    g_autoptr(GError) failure = NULL;
    // The mending must not be forgotten in a crash, when the brick may no longer know it is a copy.
    if (store_open_index(store, &failure) && image->is_copy &&
        conform_add_chores(store->parts.index, CHORE_EVERYTHING, &failure))
        store_commit(store, &failure);
    image->store_is_lost = failure && failure->code == EUCLEAN;
    image->checkpoint = image->store_is_lost ? (Position){0} : store->checkpoint;
    if (image->store_is_lost)
        log_warning("brick %s: %s", store->brick_path, failure->message);
    return store_conclude(store, g_steal_pointer(&failure), image->store_is_lost ? NULL : error) ||
           image->store_is_lost;
}

Store *store_open(const char *brick_path, Claims *claims, DiskImage *image, GError **error)
{
    Store *store = g_new0(Store, 1);
    store->brick_path = g_strdup(brick_path);
    store->private_directory = -1;
    store->claims = claims ? claims_ref(claims) : NULL;
    store->root = open_brick(brick_path);
    if (open_directories(store, image, error) && open_or_lose_index(store, image, error) &&
        index_discard_new(store->private_directory, error))
        return store;
    store_close(store);
    return NULL;
}

void store_close(Store *store)
{
    if (!store)
        return;
    store_close_index(store);
    database_close(store->copy.index);
    objects_close(store->parts.objects);
    claims_unref(store->claims);
    descriptor_close(store->private_directory);
    descriptor_close(store->root);
    g_free(store->loss);
    g_free(store->brick_path);
    g_free(store);
}

static bool checkpoint(Store *store, Position position, Position kept, GError **error)
{
    Parts parts = store->parts;
    store->checkpoint = position;
    uint64_t most_removals = MIN(MAX_REMOVALS, disk_bytes(store->root) / DISK_BYTES_PER_REMOVAL);
    return contents_settle(parts.contents, error) &&
           removals_purge(parts.index, kept, most_removals, error) &&
           conform_and_commit(store, error);
}

static bool apply_run(Store *store, Block *const *blocks, unsigned count, GError **error)
{
    uint64_t records_before = store->backlog.records;
    bool applied = apply_blocks(store->parts, blocks, count, &store->backlog, error);
    if (applied && !store->parts.contents->replaying)
        tree_mend(store->parts.tree);
    store->has_unsynced_files |= store->backlog.records > records_before;
    return applied;
}

static bool overwrites_early_data(const Store *store, const Block *block)
{
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        if (record_overwrites(&record) && claims_is_live(store->claims, record.id))
            return true;
    }
    return false;
}

// A replay reads early data back from the files, so a checkpoint must cover it before it changes.
// If a replay comes to such a block, the files have not had that one, and are ahead no longer.
static bool apply_with_checkpoints(Store *store, Block *const *blocks, unsigned count,
                                   GError **error)
{
    unsigned applied = 0;
    unsigned call = 0; // its first block
    for (unsigned i = 0; i < count; i++) {
        if (overwrites_early_data(store, blocks[i])) {
            if (!apply_run(store, blocks + applied, call - applied, error) ||
                (store->backlog.records > 0 &&
                 !checkpoint(store, store->parts.contents->position, (Position){0}, error)))
                return false;
            applied = call;
        }
        call = blocks[i]->ends_call ? i + 1 : call;
    }
    return apply_run(store, blocks + applied, count - applied, error);
}

bool store_apply(Store *store, const GPtrArray *blocks, GError **error)
{
    if (!store_is_usable(store, error))
        return false;
    GError *failure = NULL;
    if (blocks->len > 0)
        apply_with_checkpoints(store, (Block **)blocks->pdata, blocks->len, &failure);
    return store_conclude(store, failure, error);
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
    return backlog->destroyed_objects > 0 &&
           (backlog->destroyed_bytes > MIN(CHECKPOINT_DESTROYED_BYTES,
                                           disk_bytes(store->root) / DESTROYED_SHARE_OF_DISK) ||
            is_nearly_full(store));
}

// Never within a replay: the files may still be ahead, and the checkpoint would sum them so.
bool store_wants_checkpoint(const Store *store)
{
    const Backlog *backlog = &store->backlog;
    const Contents *contents = store->parts.contents;
    if (!contents || contents->replaying || store->copy.index)
        return false;
    return backlog->bytes >= CHECKPOINT_BYTES || backlog->records >= CHECKPOINT_RECORDS ||
           contents->repairs.found_damage ||
           contents->repairs.settled_bytes >= CHECKPOINT_SETTLED_BYTES ||
           store_has_space_to_free(store);
}

void store_end_stream(Store *store, StreamId stream)
{
    claims_raise_floor(store->claims, (Position){stream + 1, 0});
}

bool store_checkpoint(Store *store, Position position, Position kept, GError **error)
{
    if (!store_is_usable(store, error))
        return false;
    GError *failure = NULL;
    checkpoint(store, position, kept, &failure);
    return store_conclude(store, failure, error);
}

GBytes *store_query(Store *store, const Query *query, GError **error)
{
    if (!store_is_usable(store, error))
        return NULL;
    g_assert(!store->parts.contents->replaying);
    return query_answer(store->parts, query, error);
}

uint64_t store_wanted_bytes(const Store *store)
{
    return store->parts.contents ? store->parts.contents->chunks.wanted_bytes : 0;
}

Space store_space(const Store *store)
{
    Space space = {.filesystem = store->filesystem};
    struct statvfs disk;
    if (fstatvfs(store->root, &disk) == 0) {
        space.total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
        space.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
        space.free_bytes -= MIN(space.free_bytes, store_wanted_bytes(store));
        space.total_inodes = disk.f_files;
        space.free_inodes = disk.f_favail;
    }
    return space;
}
