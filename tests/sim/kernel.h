// The kernel's side of one mount: it makes calls, holds references, and checks every answer
// against the model and against the promise that goes with it.
#pragma once

#include "cluster.h"
#include "history.h"

typedef struct Kernel Kernel;
typedef struct Syscall Syscall;

// It lasts as long as its kernel.
struct Syscall {
    Kernel *kernel;
    Call asked;           // owns its names and data
    struct Waiting *live; // until it is answered
    Change *change;       // once it is in the stream
    Nanos began;
    unsigned changes_before;
    bool changes_mode;
    int abandoned_with;
    struct Listing *listing;
    void (*answered)(void *context); // runs inside the call's `done`
    void *context;

    int error;
    ObjectId given; // the object that it gave a reference to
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
};

Kernel *kernel_new(Mount *mount);
// The mount must be killed first.
void kernel_free(Kernel *kernel);
// The mount serves, and must show `base`. Takes it; if it is empty, the volume is new.
void kernel_begin(Kernel *kernel, Volume *base);
void kernel_after_event(Kernel *kernel);
bool kernel_is_serving(const Kernel *kernel);

// Copies the call. Set the hook or the listing, if any, before kernel_submit.
Syscall *kernel_prepare(Kernel *kernel, const Call *call);
void kernel_submit(Syscall *syscall);
void kernel_abandon(Syscall *syscall, int error);

uint64_t kernel_references(const Kernel *kernel, ObjectId id);
// Notes a reference that the mount has given.
void kernel_hold(Kernel *kernel, ObjectId id);
void kernel_forget(Kernel *kernel, ObjectId id, uint64_t references);
void kernel_close(Kernel *kernel);
void kernel_kill(Kernel *kernel);
