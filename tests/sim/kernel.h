// The kernel's side of one mount: it makes calls, holds references, and checks every answer
// against the model and against the promise that goes with it.
#pragma once

#include "cluster.h"
#include "describe.h"
#include "history.h"
#include "kernel_cache.h"
#include "open_file.h"

#define REQUIRE_OF(syscall, condition, format, ...)                                                \
    REQUIRE(condition, "%s: " format, describe_call(&(syscall)->asked), __VA_ARGS__)

typedef struct Commons Commons;
typedef struct Kernel Kernel;
typedef struct Syscall Syscall;

// It lasts as long as its kernel.
struct Syscall {
    Kernel *kernel;
    Call asked;           // owns its names and data
    struct Waiting *live; // until it is answered
    Change *change;       // once it is in the stream
    Nanos began;
    History *history; // as it began
    unsigned changes_before;
    OpenFile *file;   // that it is made through, if any
    bool was_blocked; // these two: its lock, at some time since it began
    bool was_free;
    bool changes_mode;
    int abandoned_with;
    struct Listing *listing;
    void (*answered)(void *context); // runs inside the call's `done`
    void *context;

    int error;
    ObjectId given; // the object that it gave a reference to
    OpenFile *opened;
};

struct Kernel {
    Mount *mount;
    History *history;  // NULL until the mount serves
    GTree *references; // by id; the root has none
    GPtrArray *syscalls;
    GPtrArray *waiting;
    GPtrArray *just_answered;
    bool found_no_root; // so the root may be in this mount's first block
    int excused_error;  // any call may end with this, whatever the model says

    // The rest is for a mount that shares its volume.
    Commons *commons;
    KernelCache *cache;
    GPtrArray *files;
    GPtrArray *old_histories; // each ended by a drop
    uint64_t owners;          // of locks, so far
    StreamId since;           // as the bricks list it
    uint64_t times_dropped;
    bool is_out;     // the others have dropped it, and it has yet to learn that
    bool is_suspect; // it gives them reason to
    bool has_closed;
};

// `commons` is NULL for a mount that has the model to itself.
Kernel *kernel_new(Mount *mount, Commons *commons);
// The mount must be killed first.
void kernel_free(Kernel *kernel);
// The mount serves, and must show `base`. Takes it; if it is empty, the volume is new.
void kernel_begin(Kernel *kernel, Volume *base);
// The mount serves beside others, or has learnt that it was dropped.
void kernel_begin_again(Kernel *kernel);
void kernel_after_event(Kernel *kernel);
bool kernel_is_serving(const Kernel *kernel);

// Copies the call. Set the hook, the listing or the file, if any, before kernel_submit.
Syscall *kernel_prepare(Kernel *kernel, const Call *call);
void kernel_submit(Syscall *syscall);
void kernel_abandon(Syscall *syscall, int error);

uint64_t kernel_references(const Kernel *kernel, ObjectId id);
// Notes a reference that the mount has given.
void kernel_hold(Kernel *kernel, ObjectId id);
void kernel_forget(Kernel *kernel, ObjectId id, uint64_t references);
// Frees the file.
void kernel_release(Kernel *kernel, OpenFile *file);
void kernel_clear_locks(Kernel *kernel, OpenFile *file, uint64_t owner);
void kernel_close(Kernel *kernel);
void kernel_kill(Kernel *kernel);
