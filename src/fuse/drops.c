// Emptying the kernel's caches of an object that another mount is about to change.
//
// The kernel keeps a page locked while it waits for a READ or WRITE of it, and a sweep stops at
// such a page. That request may be waiting for the very lease that this drop holds up, so a drop
// never waits for those pages:
// - A waiting READ's pages are empty, and will get what is true when it is answered. They are left.
// - A waiting WRITE's pages are either locked and unreadable, or free to be swept. They get a sweep
//   of their own, which is given a moment and then left to finish by itself.
// - If the sweep of the rest meets a request that came after it, another is sent around that one.
#include "fuse/sweeper.h"

#include "base/log.h"

#include <errno.h>
#include <inttypes.h>

// Enough for a thread that is not blocked to take a step.
#define MOMENT (2 * MILLISECOND)
#define GIVE_UP_TIME (500 * MILLISECOND)
#define MAX_ROUNDS 8

typedef struct Drop {
    ObjectId id; // first, as the key
    Nanos began_at;
    Nanos names_until;
    bool has_attributes;
    Sweep *rest;     // of the pages that no waiting request has; NULL once it is done
    Sweep *written;  // of the pages of waiting WRITEs, likewise
    Nanos swept_at;  // when `rest` was done
    Nanos replan_at; // NEVER unless a request has begun to wait since `rest` was planned
    unsigned rounds;
} Drop;

static Nanos now(const Session *session)
{
    return session->reactor->clock.steady;
}

static void abandon_sweeps(Drop *drop)
{
    if (drop->rest)
        drop->rest->owner = NULL;
    if (drop->written)
        drop->written->owner = NULL;
    drop->rest = drop->written = NULL;
}

static int compare_offsets(const void *a, const void *b)
{
    const Range *left = a, *right = b;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

static GArray *ranges_around(GArray *busy)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    g_array_sort(busy, compare_offsets);
    Range rest = {0};
    for (guint i = 0; i < busy->len; i++) {
        Range next = g_array_index(busy, Range, i);
        Range gap = range_between(rest.offset, next.offset);
        if (gap.length > 0)
            g_array_append_val(ranges, gap);
        rest.offset = MAX(rest.offset, range_end(next));
    }
    return g_array_append_val(ranges, rest);
}

static void start_sweeps(Session *session, Drop *drop)
{
    g_autoptr(GArray) busy = g_array_new(FALSE, FALSE, sizeof(Range));
    g_autoptr(GArray) written = g_array_new(FALSE, FALSE, sizeof(Range));
    for (const GList *link = session->waiting.head; link; link = link->next) {
        const Request *request = link->data;
        if (request->call.id != drop->id || request->pages.length == 0)
            continue;
        g_array_append_val(busy, request->pages);
        // Pages on their way from a mapping are sure to block, so they go last.
        if (request->call.type == CALL_WRITE)
            g_array_insert_val(written, request->file.writepage ? written->len : 0, request->pages);
    }
    abandon_sweeps(drop);
    drop->rounds++;
    drop->replan_at = NEVER;
    if (written->len > 0)
        drop->written = sweeper_submit(session->sweeper, drop->id, g_steal_pointer(&written), drop);
    drop->rest = sweeper_submit(session->sweeper, drop->id, ranges_around(busy), drop);
}

// Otherwise a sweep that takes long is only slow.
static bool may_be_stuck(const Session *session, const Drop *drop)
{
    // The kernel may then have locked pages for requests that it is holding back.
    if (session->waiting.length >= MAX_BACKGROUND_REQUESTS)
        return true;
    for (const GList *link = session->waiting.head; link; link = link->next)
        if (((const Request *)link->data)->call.id == drop->id)
            return true;
    return !drop->rest->began_at;
}

// Each `advance` returns when to look again, or a time that has come if its part is over.

static Nanos advance_attributes(Session *session, Drop *drop)
{
    // The kernel does not know an inode until the caller that was given it has run, nor once its
    // FORGET is on the way.
    if (drop->has_attributes)
        drop->has_attributes =
            inodes_find(session, drop->id) && now(session) < drop->began_at + GIVE_UP_TIME &&
            fuse_lowlevel_notify_inval_inode(session->fuse, drop->id, -1, 0) == -ENOENT;
    return drop->has_attributes ? now(session) + MOMENT / 8 : 0;
}

static Nanos give_up_time(const Session *session, const Sweep *sweep)
{
    return (sweep->began_at ? sweep->began_at : sweeper_moved_at(session->sweeper)) + GIVE_UP_TIME;
}

static Nanos advance_pages(Session *session, Drop *drop)
{
    if (drop->rest && now(session) >= drop->replan_at)
        start_sweeps(session, drop);
    if (!drop->rest)
        return drop->written ? drop->swept_at + MOMENT : 0;
    Nanos give_up_at = give_up_time(session, drop->rest);
    if (now(session) < give_up_at)
        return MIN(give_up_at, drop->replan_at);
    if (!may_be_stuck(session, drop))
        return now(session) + GIVE_UP_TIME / 8;
    log_warning("the kernel is slow to drop the pages of inode %" PRIu64
                "; descriptors that are open may read old data until it has",
                drop->id);
    return 0;
}

static Nanos advance(Session *session, Drop *drop)
{
    Nanos next = advance_attributes(session, drop);
    if (next <= now(session))
        next = advance_pages(session, drop);
    return next <= now(session) ? drop->names_until : next;
}

// True if the drop is over, and has been freed.
static bool step(Session *session, Drop *drop)
{
    Nanos next = advance(session, drop);
    if (next > now(session)) {
        session->drop_check_at = MIN(session->drop_check_at, next);
        return false;
    }
    KernelInode *inode = inodes_find(session, drop->id);
    if (inode && (drop->rest || drop->written))
        inode->has_pages = true;
    abandon_sweeps(drop);
    g_hash_table_remove(session->drops, drop);
    return true;
}

static void step_and_report(Session *session, ObjectId id)
{
    Drop *drop = g_hash_table_lookup(session->drops, &id);
    if (drop && step(session, drop))
        fs_kernel_has_dropped(session->fs, id);
}

static void on_swept(Session *session, const Sweep *sweep)
{
    Drop *drop = sweep->owner;
    if (sweep == drop->rest) {
        drop->rest = NULL;
        drop->swept_at = now(session);
    } else {
        drop->written = NULL;
    }
    step_and_report(session, drop->id);
}

static bool on_drop(void *context, ObjectId id, uint32_t mode)
{
    Session *session = context;
    KernelInode *inode = inodes_find(session, id);
    distrust_sizes(session);
    Drop *drop = g_hash_table_lookup(session->drops, &id);
    bool is_new = !drop;
    if (is_new) {
        if (session->state != SESSION_SERVING || (id && !inode))
            return true;
        drop = g_new(Drop, 1);
        *drop = (Drop){.id = id};
        g_hash_table_add(session->drops, drop);
    }
    drop->began_at = now(session);
    drop->rounds = 0;
    if (!id || (inode && S_ISDIR(mode)))
        drop->names_until = names_take_back(session, inode);
    if (inode) {
        inode->dropped_at = now(session);
        drop->has_attributes = true;
        if (inode->has_pages || drop->rest || drop->written)
            start_sweeps(session, drop);
        inode->has_pages = false;
    }
    if (is_new)
        return step(session, drop);
    // The core is owed a report for the earlier one.
    session->drop_check_at = now(session);
    return false;
}

void drops_note_waiting(const Request *request)
{
    Session *session = request->session;
    Drop *drop =
        request->pages.length > 0 ? g_hash_table_lookup(session->drops, &request->call.id) : NULL;
    if (!drop || !drop->rest || drop->rounds >= MAX_ROUNDS)
        return;
    drop->replan_at = MIN(drop->replan_at, now(session) + MOMENT);
    session->drop_check_at = MIN(session->drop_check_at, drop->replan_at);
}

static Nanos deadline(void *context)
{
    const Session *session = context;
    return session->drop_check_at;
}

static void check_drops(void *context)
{
    Session *session = context;
    session->drop_check_at = NEVER;
    // Reporting one may begin or end others.
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(ObjectId));
    GHashTableIter drops;
    g_hash_table_iter_init(&drops, session->drops);
    for (void *drop; g_hash_table_iter_next(&drops, &drop, NULL);)
        g_array_append_val(ids, ((Drop *)drop)->id);
    for (guint i = 0; i < ids->len; i++)
        step_and_report(session, g_array_index(ids, ObjectId, i));
}

void drops_start(Session *session)
{
    session->drops = g_hash_table_new_full(hash_id, g_int64_equal, g_free, NULL);
    session->sweeper = sweeper_new(session, on_swept);
    session->drop_check = (Timed){deadline, check_drops, session};
    session->drop_check_at = NEVER;
    reactor_add(session->reactor, &session->drop_check);
    fs_set_kernel(session->fs, (KernelCaches){on_drop, session});
}

bool drops_are_over(const Session *session)
{
    return g_hash_table_size(session->drops) == 0 && sweeper_is_idle(session->sweeper);
}

void drops_stop(Session *session)
{
    fs_set_kernel(session->fs, (KernelCaches){0});
    reactor_remove(session->reactor, &session->drop_check);
    sweeper_free(session->sweeper);
    g_hash_table_unref(session->drops);
}
