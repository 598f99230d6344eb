#include "open_file.h"

#include <string.h>

#define CELL_BYTES 10
#define FLOCK_OWNER (LOCK_OWNERS - 1)

static unsigned cell_of(uint64_t offset)
{
    return (unsigned)MIN(offset / CELL_BYTES, LOCK_CELLS - 1);
}

static uint64_t last_byte_of(uint64_t cell)
{
    return cell == LOCK_CELLS - 1 ? INT64_MAX : (cell + 1) * CELL_BYTES - 1;
}

Lock open_file_random_lock(const OpenFile *file, World *world)
{
    static const LockType types[] = {LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_EXCLUSIVE};
    Lock lock = {.type = RANDOM_ITEM(world, types), .last = INT64_MAX, .pid = 1};
    uint64_t owner = random_between(world, 0, LOCK_OWNERS - 1);
    lock.owner = file->first_owner + owner;
    lock.is_flock = owner == FLOCK_OWNER;
    if (!lock.is_flock) {
        uint64_t first = random_between(world, 0, LOCK_CELLS - 1);
        lock.first = first * CELL_BYTES;
        lock.last = last_byte_of(random_between(world, first, LOCK_CELLS - 1));
    }
    return lock;
}

void open_file_set_lock(OpenFile *file, Lock lock)
{
    for (unsigned cell = cell_of(lock.first); cell <= cell_of(lock.last); cell++)
        file->locks[lock.owner - file->first_owner][cell] = lock.type;
}

void open_file_clear_locks(OpenFile *file, uint64_t owner)
{
    if (owner != file->first_owner + FLOCK_OWNER)
        open_file_set_lock(file, (Lock){LOCK_NONE, .last = INT64_MAX, .owner = owner});
}

void open_file_lose_locks(OpenFile *file)
{
    memset(file->locks, 0, sizeof file->locks);
}

bool open_file_has_locks(const OpenFile *file)
{
    static const LockType none[LOCK_OWNERS][LOCK_CELLS];
    return memcmp(file->locks, none, sizeof none) != 0;
}

bool open_file_blocks(const OpenFile *file, Lock lock)
{
    for (unsigned owner = 0; owner < LOCK_OWNERS && lock.type != LOCK_NONE; owner++) {
        if (lock.is_flock != (owner == FLOCK_OWNER) || lock.owner == file->first_owner + owner)
            continue;
        for (unsigned cell = cell_of(lock.first); cell <= cell_of(lock.last); cell++) {
            LockType held = file->locks[owner][cell];
            if (held == LOCK_EXCLUSIVE || (held == LOCK_SHARED && lock.type == LOCK_EXCLUSIVE))
                return true;
        }
    }
    return false;
}
