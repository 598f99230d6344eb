// A file that is open, and a plain model of the locks taken through it.
//
// Locks begin and end only at the edges of a few cells of bytes, so the model is a type per cell.
#pragma once

#include "fs/call.h"
#include "world.h"

#define LOCK_CELLS 6
// The last is that of flock.
#define LOCK_OWNERS 3

typedef struct OpenFile {
    ObjectId id;
    Handle handle;
    uint64_t first_owner; // no other file of its mount has these
    LockType locks[LOCK_OWNERS][LOCK_CELLS];
    bool is_old;    // its mount has been dropped since it was opened
    bool must_fail; // and lost changes to the file by that, or these locks
} OpenFile;

Lock open_file_random_lock(const OpenFile *file, World *world);
void open_file_set_lock(OpenFile *file, Lock lock);
void open_file_clear_locks(OpenFile *file, uint64_t owner);
void open_file_lose_locks(OpenFile *file);
bool open_file_has_locks(const OpenFile *file);

// Whether one of its locks is in the way of `lock`. The owner of another mount's is 0.
bool open_file_blocks(const OpenFile *file, Lock lock);
