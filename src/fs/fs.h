// The mount's core: POSIX rules and the cache, over write-behind, over the replicas.
// It makes no system call and reads no clock. Calls, messages and the time come in; answers and
// messages go out.
#pragma once

#include "base/error.h"
#include "fs/call.h"
#include "replica/status.h"
#include "wb/config.h"
#include "wire/message.h"

// How the core has the kernel's caches emptied, before another mount changes an object.
typedef struct KernelCaches {
    // The kernel must drop the object's attributes, and its pages or the names in it; `mode` has
    // its type, or is 0 to spare the names. With id 0 the mount is no longer alone, or its lease is
    // cut short, and whatever `drop` could not take back must have expired. Returns true if that is
    // done. Otherwise fs_kernel_has_dropped follows, once no drop of that id is under way; that may
    // not wait for any call to be answered. It may not use the filesystem. NULL if there is no
    // kernel.
    bool (*drop)(void *context, ObjectId id, uint32_t mode);
    void *context;
} KernelCaches;

typedef struct FsConfig {
    WbConfig wb;
    ReplicaConfig replica;
    Members members; // the newest that any brick's identity shows
    // Runs when the mount finds or makes newer ones. From then on a number must lead to the brick
    // that has its id. It may not use the filesystem, and may be NULL.
    void (*members_changed)(void *context, const Members *members);
    void *context;
    uint32_t uid; // these two own the root of a new volume
    uint32_t gid;
    bool stable_names;       // a change of names is answered only once it is committed
    bool stable_changes;     // and so is any change
    unsigned cache_items;    // inodes and names kept beyond those in use; at least 32
    uint64_t token;          // random and not 0; tells this mount from any other
    const char *description; // for the other mounts to show; it must outlive the filesystem
    const Clock *clock;
    Links links;
} FsConfig;

typedef enum FsState {
    FS_OPENING, // sealing what the last mount left, and opening a stream
    FS_SERVING,
    FS_CLOSING,
    FS_CLOSED,
    FS_FAILED, // could not open, or closed with changes that are not committed; see fs_failure
} FsState;

#define MAX_DESCRIPTION_BYTES 512

typedef struct PeerStatus {
    uint64_t token;
    const char *description; // borrowed; empty until it has said
    uint64_t leases;         // objects that it has taken from this mount, and still has
    uint64_t asks_sent;      // for leases, by this mount
    uint64_t asks_received;
    Nanos awaited_for; // the time that this mount has been waiting for its answer, or 0
} PeerStatus;

typedef struct SharingStatus {
    unsigned peer_count; // the other mounts
    PeerStatus peers[MAX_MOUNTS - 1];
    bool has_turn;
    bool has_lapsed; // too few bricks have renewed its lease, so it answers nothing
    unsigned calls_waiting;
    uint64_t times_dropped;
    uint64_t objects_lost; // whose changes it lost by that
} SharingStatus;

typedef struct FsStatus {
    uint64_t pending_bytes;  // answered and not confirmed
    uint64_t buffered_bytes; // in the commit buffer
    unsigned waiting_calls;
    ReplicaStatus replica;
} FsStatus;

Fs *fs_new(const FsConfig *config);
// Calls that are still waiting are done with EIO.
void fs_free(Fs *fs);

FsState fs_state(const Fs *fs);
const char *fs_failure(const Fs *fs);
// Drops every reference, drains, and ends the stream.
void fs_close(Fs *fs);

void fs_receive(Fs *fs, BrickNumber from, const Message *message);
// Call when a link to a brick has come or gone.
void fs_links_changed(Fs *fs);
// Call fs_tick once the clock reaches fs_deadline, which any event may change.
void fs_tick(Fs *fs);
Nanos fs_deadline(const Fs *fs);

// Only while serving; in any other state the call is done with EIO.
void fs_submit(Fs *fs, Call *call);
// Ends a waiting call with `error` now. A change that is in the stream stays there.
void fs_abandon(Fs *fs, Call *call, int error);
// Whether making a waiting call again, after abandoning it, would have the same result.
bool fs_call_is_repeatable(const Call *call);

// A reference keeps an object alive after its last link has gone. fs_retain takes one to an object
// that is held already, or that is in the `entries` of a call being done.
void fs_retain(Fs *fs, ObjectId id);
void fs_forget(Fs *fs, ObjectId id, uint64_t references);
// Ends what CALL_OPEN or CALL_MAKE began, and clears the locks taken through it. A file that is
// open outlives its removal by another mount; a reference alone does not keep it for long.
void fs_release(Fs *fs, ObjectId id, Handle handle);
// As closing any descriptor does: clears the owner's locks, but not those of flock.
void fs_clear_locks(Fs *fs, ObjectId id, uint64_t owner);
// Whether this mount has any lock on it.
bool fs_has_locks(Fs *fs, ObjectId id);

void fs_set_kernel(Fs *fs, KernelCaches kernel);
void fs_kernel_has_dropped(Fs *fs, ObjectId id);
// Until then no other mount can change anything without `drop` being called first. The kernel may
// keep nothing longer, since this process may be stopped.
Nanos fs_lease_ends(const Fs *fs);
// Whether there are other mounts.
bool fs_is_shared(const Fs *fs);

// Of the root or a held object; valid until the next event.
const Attributes *fs_attributes(Fs *fs, ObjectId id);

// Above the cookie of every entry that this mount has made so far. No cookie is below FIRST_COOKIE.
Cookie fs_next_cookie(const Fs *fs);
#define FIRST_COOKIE 3

// Begins a change of members, which FsStatus then follows; or fails, saying why it cannot be made.
// A new brick must be the peer RECRUIT, and have the change's id.
bool fs_change_members(Fs *fs, const MemberChange *change, GError **error);
// Gives it up, unless the bricks have been asked to agree to it already.
void fs_cancel_change(Fs *fs);

// For a brick whose index a scrub has found wrong. It may be used inside a call's `done`.
void fs_distrust_index(Fs *fs, BrickNumber brick);

// What the volume can still take.
Space fs_space(const Fs *fs);
FsStatus fs_status(const Fs *fs);
SharingStatus fs_sharing_status(const Fs *fs);
