// One filesystem call: what is asked, and what comes back.
//
// The kernel has checked permissions and resolved paths. `id` and `other` must be the root or
// objects that the caller holds a reference to.
#pragma once

#include "wb/waiter.h"
#include "wire/answer.h"
#include "wire/lock.h"

typedef enum CallType {
    // These three give `attributes`, and a reference to that object.
    CALL_LOOKUP, // `name` in directory `id`
    CALL_MAKE,   // `name` in `id`, from make; a symbolic link's target is `data`
    CALL_LINK,   // `name` in `id` becomes another link to `other`

    CALL_UNLINK,   // `name` in `id`
    CALL_RMDIR,    // `name` in `id`
    CALL_RENAME,   // `name` in `id` to `other_name` in `other`; RENAME_* in `flags`
    CALL_LIST,     // gives `entries` of `id`, from list; none at the end, and never . or ..
    CALL_READLINK, // gives `output`
    CALL_GETATTR,  // gives `attributes`
    CALL_SETATTR,  // from change; gives `attributes`

    CALL_READ,      // range; gives `output`
    CALL_WRITE,     // `data` at range.offset; WRITE_* in `flags` (the offset stands)
    CALL_FALLOCATE, // range; FALLOC_FL_* in `flags`
    CALL_SEEK,      // SEEK_DATA or SEEK_HOLE in `flags`, from range.offset; gives `found_offset`

    CALL_GETXATTR,    // `name`; gives `output`
    CALL_LISTXATTR,   // gives `output`: the names, each with its terminator
    CALL_SETXATTR,    // `name` is `data`; XATTR_* in `flags`
    CALL_REMOVEXATTR, // `name`

    CALL_OPEN,      // gives `attributes`, and a `handle` for fs_release
    CALL_LOCK,      // sets or clears `lock`; EAGAIN if another is in the way, unless `waits`
    CALL_TEST_LOCK, // sets `lock` to one that is in its way, or its type to LOCK_NONE

    CALL_FLUSH, // waits until the changes to `id` are confirmed
    CALL_FSYNC, // waits until all earlier changes are committed
    CALL_SYNC,  // waits until every brick in service has applied all earlier changes

    CALL_SCRUB, // from scrub; gives the brick's answer as `output`
} CallType;

#define WRITE_SYNCS 1U   // as with O_DSYNC
#define WRITE_APPENDS 2U // as with O_APPEND

#define KERNEL_CALL_TYPES (CALL_SYNC + 1)

typedef struct Caller {
    uint32_t uid;
    uint32_t gid;
    uint32_t umask;
    // The call clears set-id bits: the caller is unprivileged (for an ACL, outside the group too).
    bool drops_set_id;
} Caller;

typedef enum ChangeField {
    CHANGE_MODE = 1 << 0,
    CHANGE_UID = 1 << 1,
    CHANGE_GID = 1 << 2,
    CHANGE_SIZE = 1 << 3, // sets mtime too, unless that is given
    CHANGE_ATIME = 1 << 4,
    CHANGE_MTIME = 1 << 5,
} ChangeField;

typedef struct AttributeChange {
    unsigned fields;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    Timestamp atime;
    Timestamp mtime;
} AttributeChange;

typedef struct MakeArguments {
    uint32_t mode; // with the type, before the umask
    uint32_t device;
} MakeArguments;

typedef struct ListArguments {
    Cookie after;
    Cookie before; // from fs_next_cookie, so that a listing ends though names keep coming
    uint32_t limit;
} ListArguments;

typedef struct ScrubArguments {
    BrickNumber brick; // 0 asks any for a weight, and not for a check
    ScrubCursor from;
    uint32_t limit;
} ScrubArguments;

// Names one opening of a file. 0 is none.
typedef uint64_t Handle;

typedef struct Call Call;
typedef struct Fs Fs;

// The filesystem's own notes on a call in progress. The caller leaves them zero.
typedef struct CallProgress {
    GList link;
    int (*work)(Fs *fs, Call *call);
    Waiter waiter;
    struct Fetch *fetch;
    GBytes *fetched;
    void *owned_arguments;
    GBytes *owned_output;
    Nanos started;
    ObjectId referenced;
    Cookie listed;
    bool awaited;
    uint8_t space_waits;
    bool has_tried_listing;
    bool has_awaited_prefetch;
    bool has_root;
    uint64_t age;  // orders the calls of all mounts; 0 until it needs a lease
    GArray *uses;  // the leases that it has needed
    uint64_t asks; // the serial of the first ask since it began to look at the locks
} CallProgress;

struct Call {
    CallType type;
    Caller caller;
    ObjectId id;
    ObjectId other;
    // These three are borrowed only until fs_submit returns.
    const char *name;
    const char *other_name;
    Bytes data;
    unsigned flags;
    bool at_end; // a write goes to the end of the file, wherever range.offset is
    bool opens;  // CALL_MAKE gives a `handle` too
    bool waits;  // for a lock, with no time-out
    // What the call is made through. It fails with EIO if the mount has lost changes or locks that
    // were made while this was open.
    Handle handle;
    union {
        MakeArguments make;
        AttributeChange change;
        ListArguments list;
        ScrubArguments scrub;
        Range range;
        Lock lock;
    };

    // Runs exactly once, perhaps inside fs_submit. It may free the call, and use fs_retain,
    // fs_forget and fs_release, but nothing else of the filesystem.
    void (*done)(Call *call);

    // The results are valid only inside `done`.
    int error;
    bool changed;      // the change is in the stream; with `error`, it may yet take effect or not
    bool mode_changed; // as a side effect
    Attributes attributes;
    bool is_outdated;   // another mount may have changed `attributes`, so they must not be cached
    bool tells_of_loss; // the error is for changes that were lost earlier
    Bytes output;
    GArray *entries; // of Entry; one that `is_outdated` has only its id and type right
    uint64_t found_offset;

    CallProgress progress;
};
