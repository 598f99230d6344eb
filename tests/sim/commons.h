// What the mounts of one volume have in common, and the rules that hold only between them.
//
// A mount's changes are in the model from the moment that it makes them. Once any mount serves in a
// stream that does not list it, those that the bricks have not kept are taken out again.
#pragma once

#include "kernel.h"

struct Commons {
    Chronicle *chronicle; // NULL until a mount serves
    GPtrArray *kernels;   // borrowed
    bool may_drop;        // a mount that is alive and well
};

// Before anything that the kernel's mount has done in this event is looked at.
void commons_follow(Kernel *kernel);
void commons_note_call(Syscall *syscall);
// It has just entered the model.
void commons_check_change(Syscall *syscall);
// Whether the call may end with this error, whatever the model says. Fails the run if it had to
// end with another.
bool commons_excuses(Syscall *syscall, int error);
// Of a call that has succeeded, and agrees with the model.
void commons_check_answer(Syscall *syscall, const Call *call);
// Some locks have been set or cleared.
void commons_locks_changed(Commons *commons);
