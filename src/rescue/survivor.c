#include "rescue/survivor.h"

#include "brick/disk/chunks.h"
#include "brick/disk/directory.h"
#include "brick/disk/identity_file.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool open_directories(Survivor *survivor, GError **error)
{
    g_auto(Descriptor) root = open_brick(survivor->path);
    if (root < 0)
        return directory_explain_unopened(errno, error);
    survivor->private_directory = open_directory(root, PRIVATE_NAME);
    if (survivor->private_directory >= 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return directory_explain_unopened(errno, error);
    return fail(error, ENOENT,
                "has no " PRIVATE_NAME
                ", so it is not a brick; check the path, and that its disk is mounted");
}

static bool read_identity(Survivor *survivor, GError **error)
{
    g_autoptr(GError) unread = NULL;
    if (identity_file_read(survivor->private_directory, &survivor->identity, &unread) ||
        unread->code == EUCLEAN || unread->code == ENOENT || unread->code == EIO)
        return true;
    g_propagate_error(error, g_steal_pointer(&unread));
    return false;
}

static bool read_index(Survivor *survivor, GError **error)
{
    g_autoptr(GError) failure = NULL;
    Chunks chunks = {0};
    survivor->index = index_open_to_read(survivor->path, &survivor->image.checkpoint, &failure);
    if (survivor->index && database_verify(survivor->index, &failure))
        chunks_open(&chunks, survivor->index, &failure);
    survivor->wanted_bytes = chunks.wanted_bytes;
    if (!failure)
        return true;
    if (failure->code != EUCLEAN && failure->code != EIO)
        return fail(error, failure->code, "cannot be read: %s", failure->message);
    survivor->index_problem = g_strdup(failure->message);
    survivor->image.store_is_lost = true;
    return true;
}

static bool read_parts(Survivor *survivor, GError **error)
{
    // A salvage would drop the xattrs that an import keeps.
    if (has_name(survivor->private_directory, IMPORTING_NAME))
        return fail(error, EUCLEAN, HALF_IMPORTED);
    survivor->was_interrupted = has_name(survivor->private_directory, RECOVERING_NAME);
    if (!read_index(survivor, error))
        return false;
    survivor->journal = journal_open_to_read(survivor->path, &survivor->image, error);
    if (!survivor->journal) {
        g_prefix_error(error, "cannot be read: ");
        return false;
    }
    journal_check_against_store(survivor->journal, &survivor->image);
    return true;
}

Survivor *survivor_open(const char *path, GError **error)
{
    g_autoptr(Survivor) survivor = g_new(Survivor, 1);
    *survivor = (Survivor){
        .path = g_strdup(path),
        .private_directory = -1,
        .lock = -1,
        .image.blocks = g_array_new(FALSE, FALSE, sizeof(JournalBlock)),
    };
    if (!open_directories(survivor, error) || !read_identity(survivor, error))
        return NULL;
    survivor->lock = directory_share_lock(survivor->private_directory, &survivor->holder);
    return survivor->holder || read_parts(survivor, error) ? g_steal_pointer(&survivor) : NULL;
}

void survivor_close(Survivor *survivor)
{
    database_close(survivor->index);
    journal_close(survivor->journal);
    descriptor_close(survivor->lock);
    descriptor_close(survivor->private_directory);
    g_array_unref(survivor->image.blocks);
    g_free(survivor->index_problem);
    g_free(survivor->holder);
    g_free(survivor->path);
    g_free(survivor);
}

static StreamState newest_stream(const Survivor *survivor)
{
    Ledger ledger = survivor->image.ledger;
    return *ledger_newest(&ledger);
}

Position survivor_committed(const Survivor *survivor)
{
    StreamState stream = newest_stream(survivor);
    Position committed = {stream.id, stream.committed};
    return position_within(committed, survivor->image.checkpoint) ? survivor->image.checkpoint
                                                                  : committed;
}

// A recovery takes the index past the ledger before it writes a new one.
bool survivor_has_lost_journal(const Survivor *survivor)
{
    StreamState stream = newest_stream(survivor);
    Position furthest = stream.ended || stream.id == 0 ? (Position){stream.id + 1, 0}
                                                       : (Position){stream.id, stream.committed};
    return (survivor->image.ledger.rebuild && !survivor->index_problem) ||
           !(survivor->was_interrupted || position_within(survivor->image.checkpoint, furthest));
}

bool survivor_is_sound(const Survivor *survivor)
{
    return !survivor->index_problem && !survivor_has_lost_journal(survivor);
}
