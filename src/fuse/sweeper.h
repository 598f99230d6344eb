// Threads that take a file's pages out of the kernel's cache. A sweep may block until some request
// is answered, so each has a thread to itself.
#pragma once

#include "fuse/state.h"

struct Sweep {
    ObjectId id;
    GArray *ranges; // of Range, swept in order; a length of 0 means all that follows
    Nanos began_at; // 0 while it waits for a thread
    void *owner;    // NULL if nobody waits for it
};

// `swept` runs on the loop, for each sweep that still has an owner. The sweep is then freed.
Sweeper *sweeper_new(Session *session, void (*swept)(Session *session, const Sweep *sweep));
// It must be idle.
void sweeper_free(Sweeper *sweeper);

// Takes `ranges`.
Sweep *sweeper_submit(Sweeper *sweeper, ObjectId id, GArray *ranges, void *owner);
bool sweeper_is_idle(const Sweeper *sweeper);
// When it last gave a sweep to a thread.
Nanos sweeper_moved_at(const Sweeper *sweeper);
