// The store's part in healing.
//
// A copy is one transaction of the index, or afresh, a new index beside it. Its commit, or the
// rename of the new index, is the moment of adoption. With it are committed the chores that bring
// the files into line, and those are done before the store is used again.
//
// The copy's own removals are not logged, as it has not been told of all. Its log starts anew.
#include "brick/disk/store_state.h"

#include "brick/disk/conform.h"
#include "brick/disk/index_file.h"
#include "brick/disk/layout.h"
#include "brick/disk/list_changes.h"
#include "brick/disk/removals.h"
#include "brick/disk/take_changes.h"
#include "brick/disk/wanted.h"

#include <errno.h>

// In a replay the files may be ahead of the index, and some pages have no sum.
static bool is_settled(const Store *store, GError **error)
{
    return store_is_usable(store, error) &&
           (!store->parts.contents->replaying || fail(error, EBUSY, "it is replaying its journal"));
}

GBytes *store_list_changes(Store *store, ChangeCursor *cursor, bool *at_end, bool *too_old,
                           GError **error)
{
    return is_settled(store, error)
               ? list_changes(store->parts.index, cursor, at_end, too_old, error)
               : NULL;
}

static bool is_afresh(const Store *store)
{
    return store->copy.index != store->parts.index;
}

static bool begin_afresh(Store *store, GError **error)
{
    store->copy =
        (Chunks){.index = index_begin_new(store->brick_path, store->private_directory, error)};
    return store->copy.index != NULL;
}

// An abort must not undo what has been found or filled since the checkpoint.
static bool begin_in_place(Store *store, uint64_t *highest, GError **error)
{
    if (!store_is_usable(store, error))
        return false;
    if (store->backlog.records > 0)
        return fail(error, EINVAL, "a copy cannot begin before a checkpoint");
    if (!store_checkpoint(store, store->checkpoint, (Position){0}, error))
        return false;
    GError *failure = NULL;
    if (index_get_highest(store->parts.index, highest, &failure))
        store->copy = store->parts.contents->chunks;
    return store_conclude(store, failure, error);
}

bool store_begin_copy(Store *store, bool afresh, uint64_t *highest, GError **error)
{
    *highest = 0;
    return store_abort_copy(store, error) &&
           (afresh ? begin_afresh(store, error) : begin_in_place(store, highest, error));
}

// A copy in place ends when it meets damage.
static bool is_copying(const Store *store, GError **error)
{
    return store->copy.index ||
           (store_is_usable(store, error) && fail(error, EINVAL, "no copy has begun"));
}

bool store_take_changes(Store *store, GBytes *page, uint64_t *highest, GError **error)
{
    if (!is_copying(store, error))
        return false;
    GError *failure = NULL;
    if (take_changes(&store->copy, bytes_of(page), &failure))
        index_get_highest(store->copy.index, highest, &failure);
    return store_conclude(store, failure, error);
}

bool store_abort_copy(Store *store, GError **error)
{
    if (!store->copy.index)
        return true;
    if (!is_afresh(store))
        return database_roll_back(g_steal_pointer(&store->copy.index), error);
    database_close(g_steal_pointer(&store->copy.index));
    return index_discard_new(store->private_directory, error);
}

static bool commit_copy(Database *copy, Position position, unsigned chores, GError **error)
{
    return conform_add_chores(copy, CHORE_NOTED | chores, error) &&
           removals_restart(copy, position, error) && index_commit(copy, position, error);
}

static bool adopt_in_place(Store *store, Position position, GError **error)
{
    store->parts.contents->chunks = store->copy;
    store->checkpoint = position;
    return commit_copy(g_steal_pointer(&store->copy.index), position, 0, error) &&
           store_finish_adoption(store, error);
}

// Only the old index can tell that the plain tree's lost+found is not the filesystem's.
static bool note_lost_found(Store *store, GError **error)
{
    Link link;
    return !store->parts.index ||
           !index_get_link(store->parts.index, ROOT_ID, LOST_FOUND_NAME, &link, NULL) ||
           !link.child || conform_note_name(store->copy.index, &link, error);
}

static bool adopt_afresh(Store *store, Position position, GError **error)
{
    bool committed =
        note_lost_found(store, error) &&
        commit_copy(store->copy.index, position, CHORE_EVERYTHING | CHORE_STRAYS, error);
    database_close(g_steal_pointer(&store->copy.index));
    if (!committed)
        return false;
    store_close_index(store);
    g_clear_pointer(&store->loss, g_free);
    return index_switch_to_new(store->private_directory, error) && store_open_index(store, error) &&
           contents_settle(store->parts.contents, error);
}

bool store_adopt_copy(Store *store, Position position, GError **error)
{
    if (!is_copying(store, error))
        return false;
    GError *failure = NULL;
    (is_afresh(store) ? adopt_afresh : adopt_in_place)(store, position, &failure);
    return store_conclude(store, failure, error);
}

bool store_list_wanted(Store *store, ChunkCursor *cursor, GBytes **request, bool *at_end,
                       GError **error)
{
    *request = NULL;
    if (!is_settled(store, error))
        return false;
    GError *failure = NULL;
    wanted_list(store->parts.contents, cursor, request, at_end, &failure);
    return store_conclude(store, failure, error);
}

GBytes *store_read_wanted(Store *store, GBytes *request, Position *newest, GError **error)
{
    return is_settled(store, error)
               ? wanted_read(store->parts.contents, bytes_of(request), newest, error)
               : NULL;
}

bool store_fill_wanted(Store *store, GBytes *reply, unsigned *unmatched, GError **error)
{
    *unmatched = 0;
    if (!is_settled(store, error))
        return false;
    GError *failure = NULL;
    wanted_fill(store->parts.contents, bytes_of(reply), unmatched, &failure);
    return store_conclude(store, failure, error);
}
