// What the parts of src/fs share.
//
// A call's work is one function that may be run many times. It first gathers all that it needs,
// and returns WAIT if something must come from a brick; it is run again when that is in the cache.
// Only then does it change anything, all in one step. So calls need no locks, and none is ever
// half done.
#pragma once

#include "base/container.h"
#include "fs/cache.h"
#include "fs/fs.h"
#include "fs/sharing.h"
#include "wb/writeback.h"

#include <errno.h>
#include <sys/stat.h>

// Work and the need_ functions return 0, an errno value, or this.
#define WAIT (-1)
#define TRY(step)                                                                                  \
    do {                                                                                           \
        int result_ = (step);                                                                      \
        if (result_ != 0)                                                                          \
            return result_;                                                                        \
    } while (0)

typedef int Work(Fs *fs, Call *call);

typedef struct Prefetches {
    GHashTable *by_id;
    GQueue oldest_first;
    uint64_t bytes;
} Prefetches;

typedef struct Scout {
    ObjectId entered; // the last directory whose names had to be fetched
    Nanos entered_at;
    ObjectId last_read;
    ObjectId last_read_in;
    NamePlace place; // it goes on after this name
    bool has_asked_for_names;
    uint64_t credit;
    uint64_t lead_bytes; // that it is ahead of the reader
} Scout;

typedef struct Locks {
    GHashTable *by_id;
    GQueue waiting; // of Waiter
    Nanos retry_at;
} Locks;

typedef struct Orphans {
    GQueue suspects; // the earliest due first; no more than the cache has items
    GHashTable *ids; // of those
    bool must_search;
    ObjectId search_above;
    Nanos search_at;
    ObjectId last_seen; // by the search
    bool is_busy;
    Nanos interval; // that `call` has waited
    Call call;
} Orphans;

struct Fs {
    FsConfig config;
    FsState state;
    char *failure;
    Replica *replica;
    Writeback *wb; // NULL until the stream is open
    Cache cache;
    Prefetches prefetches;
    Scout scout;
    Sharing sharing;
    Locks locks;
    Orphans orphans;
    KernelCaches kernel;
    Handle last_handle;
    uint64_t first_id;
    uint64_t next_id;

    GQueue calls;     // all that are not done, oldest first
    GQueue runnable;  // their fetch is over
    GQueue held_back; // they wait for room in the commit buffer
    GQueue doomed;    // of Inode: orphans that nobody holds any more
    bool advancing;
    Call startup;
    Nanos closing_since;
    uint64_t lost_before_closing;
};

static inline Call *call_of_waiter(Waiter *waiter)
{
    return CONTAINER_OF(waiter, Call, progress.waiter);
}

// calls.c
// With no `work`, that of the call's type.
void calls_start(Fs *fs, Call *call, Work *work);
// Runs what can run, and ends what has waited too long.
void calls_advance(Fs *fs);
void calls_abandon(Fs *fs, Call *call, int error);
// Ends the call's wait, if it has one, and has it run again from the start.
void calls_restart(Fs *fs, Call *call);
// Has each call in a queue of Waiter run again.
void calls_wake(Fs *fs, GQueue *waiters);
Nanos calls_deadline(const Fs *fs);

// fetch.c
// Always WAIT. The answer goes into the cache; one that has no place there, to `progress.fetched`.
int fetch(Fs *fs, Call *call, const Query *query);
void fetch_cancel(Fs *fs, Call *call);
// An object that the caller holds.
int need_held(Fs *fs, Call *call, ObjectId id, Inode **inode);
int need_directory(Fs *fs, Call *call, ObjectId id, Inode **directory);
int need_inode(Fs *fs, Call *call, ObjectId id, Inode **inode);
// *child is NULL if there is no such name.
int need_child(Fs *fs, Call *call, Inode *directory, const char *name, Inode **child);
int need_xattrs(Fs *fs, Call *call, Inode *inode);
int need_pages(Fs *fs, Call *call, Inode *inode);
// `read` is the number of the read that gave the answer.
void learn_listing(Fs *fs, Inode *directory, const Query *query, Codec *answer, uint64_t read);
Work work_scrub;

// prefetch.c
// These two do nothing if the object is on its way already, or there is no room.
void prefetch_listing(Fs *fs, const Inode *directory, Cookie after);
void prefetch_file(Fs *fs, const Inode *file);
uint64_t prefetch_cost(const Inode *inode);
bool prefetch_has(const Fs *fs, ObjectId id);
// WAIT if the object's listing or bytes are on their way.
int prefetch_await(Fs *fs, Call *call, ObjectId id);
// NULL unless the bytes are here.
GBytes *prefetch_take(Fs *fs, const Inode *file, Range range);
void prefetch_forget_file(Fs *fs, ObjectId id);
// No call may be waiting.
void prefetch_cancel_all(Fs *fs);

// scout.c
// A call uses the directory's names; or reads the file, and cannot do so from its overlay.
void scout_enter(Fs *fs, Inode *directory);
void scout_read(Fs *fs, const Inode *file);
void scout_advance(Fs *fs);

// space.c
int need_space(Fs *fs, Call *call, uint64_t bytes, uint64_t inodes);
void cap_buffer_to_disks(Fs *fs);

// lifetime.c
void begin_ids(Fs *fs);
uint64_t take_id(Fs *fs);
// The last id or cookie of the mount that chose this one.
uint64_t last_id_beside(uint64_t id);
// Gives the call the inode's attributes and a reference.
void give_inode(Fs *fs, Call *call, Inode *inode);
void drop_references(Fs *fs, Inode *inode, uint64_t references);
void doom_if_unused(Fs *fs, Inode *inode);
void destroy_doomed(Fs *fs);
void drop_all_references(Fs *fs);
Work work_startup;
// Whether it must outlive its removal by another mount.
bool inode_is_in_use(const Fs *fs, const Inode *inode);
// All that are open now fail from here on.
void spoil_handles(Fs *fs, const Inode *inode);
bool handle_is_spoiled(const Fs *fs, ObjectId id, Handle handle);
void close_handle(Fs *fs, Inode *inode);

// orphans.c
void orphans_init(Orphans *orphans);
void orphans_clear(Orphans *orphans);
// It is destroyed in a while, if it is an orphan that no mount uses.
void orphans_suspect(Fs *fs, ObjectId id);
// Has the bricks asked for orphans, soon; the second does that.
void orphans_search(Fs *fs);
Work need_orphans_found;
void orphans_advance(Fs *fs);
Nanos orphans_deadline(const Fs *fs);

// locks.c
void locks_init(Locks *locks);
void locks_clear(Locks *locks);
Work work_lock, work_test_lock;
void locks_clear_owner(Fs *fs, ObjectId id, uint64_t owner);
void locks_clear_handle(Fs *fs, ObjectId id, Handle handle);
// NULL if there are none. The peer is told when one goes.
GBytes *locks_list_for(Fs *fs, ObjectId id, unsigned peer);
void locks_lose_all(Fs *fs);
// The calls that wait for a lock look again. They must, by the deadline.
void locks_wake(Fs *fs);
Nanos locks_deadline(const Fs *fs);

// names.c
Work work_lookup, work_make, work_link, work_remove, work_readlink;
int check_new_name(const Inode *directory, const char *name);
int check_removable(const Inode *inode, bool as_directory);
// rename.c
Work work_rename;
// listing.c
Work work_list;
Query listing_query(const Fs *fs, ObjectId directory, Cookie after);
// Whether all its names cost little more to fetch than one does.
bool is_small_directory(const Fs *fs, const Inode *directory);
// data.c
Work work_read, work_write, work_fallocate, work_seek;
bool is_small_file(const Inode *inode);
int check_file_range(Fs *fs, Range range);
// attributes.c
Work work_getattr, work_setattr;
// xattrs.c
Work work_getxattr, work_listxattr, work_setxattr, work_removexattr;
