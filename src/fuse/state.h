// What the parts of src/fuse share.
#pragma once

#define FUSE_USE_VERSION 314

#include "fuse/session.h"
#include "net/worker.h"

#include <fuse_lowlevel.h>

#define MAX_BACKGROUND_REQUESTS 64

// What the kernel may have cached of an object that it holds.
typedef struct KernelInode {
    ObjectId id; // first, as the key
    uint64_t references;
    Nanos dropped_at;  // 0 if it never was
    Nanos names_until; // a directory's names have all timed out by then,
    uint32_t epoch;    // and none was given after this epoch
    bool has_pages;
} KernelInode;

typedef struct Sweep Sweep;
typedef struct Sweeper Sweeper;

struct Session {
    Reactor *reactor;
    Fs *fs;
    bool close_wait;
    struct fuse_session *fuse;
    struct fuse_buf buffer; // the request in hand, as the kernel sent it
    ev_io readable;
    SessionState state;
    SessionCounters counters;
    Histogram latencies[KERNEL_CALL_TYPES];

    uint64_t offered_flags; // in the kernel's INIT
    bool awaits_init_reply;

    GHashTable *listings; // each open directory's Cookie limit, by its handle
    uint64_t last_listing;

    struct FuseRequest *submitting; // until it is answered
    GQueue waiting;                 // the other unanswered requests, except blocking locks
    GQueue interrupted;
    Timed interrupt_check;
    Nanos interrupt_check_at;
    Worker *notifier;
    GHashTable *notices; // that it has
    // In the kernel, since another mount has come, or a change that it took for failed was made.
    bool sizes_may_be_stale;

    GQueue unclaimed; // open files whose replies the kernel did not take
    Timed unclaimed_check;

    GHashTable *inodes; // of KernelInode
    bool has_epochs;
    uint32_t epoch;
    Nanos names_until; // the latest of any directory's

    GHashTable *drops; // those under way, by id
    Timed drop_check;
    Nanos drop_check_at;
    Sweeper *sweeper;
    Sweeper *write_sweeper; // apart, so that a drop never waits for its threads
};

typedef struct FuseRequest Request;
typedef void Reply(Request *request);

struct FuseRequest {
    Call call; // first, so that a Call is its Request
    Session *session;
    fuse_req_t handle;
    Reply *reply; // on success
    size_t reply_limit;
    struct fuse_file_info file;
    Range pages; // those of the kernel's cache that a READ or WRITE is for, if any
    GList link;  // in `waiting`, if it has data
    Nanos read_at;
    Nanos interrupted_at; // 0 if it has not been
};

// operations.c
extern const struct fuse_lowlevel_ops operations;

// opening.c
void opening_start(Session *session);
void on_open(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file);
void on_create(fuse_req_t handle, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file);
void on_flush(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file);
void on_release(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file);

// locks.c
void on_getlk(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, struct flock *asked);
void on_setlk(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, struct flock *asked,
              int waits);
void on_flock(fuse_req_t handle, fuse_ino_t id, struct fuse_file_info *file, int operation);

// request.c
Request *request_new(fuse_req_t handle, CallType type, fuse_ino_t id, Reply *reply);
// For a call that is made through an open file. `file` may be NULL.
Request *request_through(fuse_req_t handle, CallType type, fuse_ino_t id,
                         const struct fuse_file_info *file, Reply *reply);
// The request is answered and freed, now or later.
void request_submit(Request *request);
// From now on the core chooses the offset of each append, also of those that are in hand.
void distrust_sizes(Session *session);

// replies.c
Reply reply_ok, reply_entry, reply_attributes, reply_data, reply_written, reply_offset, reply_xattr,
    reply_names, reply_names_plus;
void reply_error(Request *request);
void reply_swept_write(Session *session, const Sweep *sweep);
void reply_space(fuse_req_t handle, Space space);
// The call's object, for a reply. If the kernel does not take that, inodes_forget must follow.
struct fuse_entry_param give_entry(const Request *request);

// inodes.c
void inodes_start(Session *session);
KernelInode *inodes_find(const Session *session, ObjectId id);
void inodes_give(Session *session, ObjectId id);
// The core forgets them too.
void inodes_forget(Session *session, ObjectId id, uint64_t references);
void inodes_note_pages(const Request *request);

// timeouts.c
// Only once the kernel has the reply to its INIT.
void timeouts_start(Session *session);
// In seconds, for the reply to this request. The names are those in the call's directory.
double attributes_timeout(const Request *request);
double names_timeout(const Request *request);
// A name keeps its time-out when it is renamed.
void names_may_move_to(Session *session, ObjectId id);
// Returns the time by which the directory's names are gone. With NULL, the time from which that
// will always be at once.
Nanos names_take_back(Session *session, const KernelInode *directory);

// drops.c
void drops_start(Session *session);
bool drops_are_over(const Session *session);
void drops_stop(Session *session);
void drops_note_waiting(const Request *request);

// handshake.c
void negotiate(void *context, struct fuse_conn_info *connection);
bool install_handshake_hook(Session *session);
// Whether the WRITE in hand must clear set-id bits.
bool write_drops_set_id(const Session *session);
// Whether the READ or WRITE in hand is for pages of the kernel's cache.
bool is_for_page_cache(const Session *session);
// Whether a file that is opened with direct_io can have shared mappings.
bool can_map_direct_files(const Session *session);
// Whether the kernel drops the cached pages that a write past the cache is about to change.
bool direct_writes_drop_pages(const Session *session);

// interrupts.c
void interrupts_start(Session *session);
void interrupts_watch(Request *request);
// For a request whose reply comes only after it has been freed.
void interrupts_unwatch(Request *request);

// notifier.c
void notifier_start(Session *session);
void notifier_stop(Session *session);
// Makes the kernel ask again about an object's attributes and pages.
void notify_object(Session *session, ObjectId id);
// Makes the kernel ask again about all that a call may have changed.
void notify_unknown_outcome(Session *session, const Call *call);
