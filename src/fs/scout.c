// Guesses what a program that walks a tree will want next, and has it fetched ahead.
//
// After a directory come its later siblings. After a small file come the next ones in the order of
// a listing, depth first. That walk costs credit, which each guess that comes true earns, so a
// program that reads at random wastes little.

#include "fs/state.h"

#define SIBLINGS_AHEAD 12
#define NAMES_SEARCHED 64
// Two directories that are entered within this time belong to one walk.
#define WALK_PAUSE SECOND
#define CREDIT_FOR_MISS 2
#define CREDIT_FOR_HIT 3
#define MAX_LEAD_BYTES (2 * MIB)

static bool knows_names_after(Fs *fs, Inode *directory, Cookie after)
{
    const Directory *known = directory_of(&fs->cache, directory);
    return after >= known->known_from && after < known->known_through;
}

static void list_siblings(Fs *fs, const Inode *directory)
{
    Inode *parent = cache_find(&fs->cache, directory->seen_at.directory);
    Cookie after = directory->seen_at.cookie;
    for (unsigned names = 0, found = 0; parent && names < NAMES_SEARCHED && found < SIBLINGS_AHEAD;
         names++) {
        const Name *name = directory_next(directory_of(&fs->cache, parent), after);
        if (!name)
            return;
        after = name->cookie;
        Inode *sibling = cache_find(&fs->cache, name->child);
        if (!sibling || !S_ISDIR(sibling->attributes.mode))
            continue;
        found++;
        if (is_small_directory(fs, sibling) && !knows_names_after(fs, sibling, 0))
            prefetch_listing(fs, sibling, 0);
    }
}

void scout_enter(Fs *fs, Inode *directory)
{
    Scout *scout = &fs->scout;
    Directory *known = directory_of(&fs->cache, directory);
    if (scout->entered == directory->attributes.id ||
        (directory_is_whole(known) && !known->is_unvisited))
        return;
    Nanos now = fs->config.clock->steady;
    if (known->is_unvisited || (scout->entered && now - scout->entered_at < WALK_PAUSE))
        list_siblings(fs, directory);
    known->is_unvisited = false;
    scout->entered = directory->attributes.id;
    scout->entered_at = now;
}

void scout_read(Fs *fs, const Inode *file)
{
    Scout *scout = &fs->scout;
    if (!is_small_file(file) || scout->last_read == file->attributes.id)
        return;
    uint64_t cost = prefetch_cost(file);
    if (prefetch_has(fs, file->attributes.id)) {
        scout->lead_bytes -= MIN(scout->lead_bytes, cost);
        scout->credit = MIN(scout->credit + CREDIT_FOR_HIT * cost, MAX_LEAD_BYTES);
    } else {
        bool is_walk = file->seen_at.directory == scout->last_read_in;
        scout->place = file->seen_at;
        scout->credit = is_walk ? CREDIT_FOR_MISS * cost : 0;
        scout->lead_bytes = 0;
        scout->has_asked_for_names = false;
    }
    scout->last_read = file->attributes.id;
    scout->last_read_in = file->seen_at.directory;
}

// False if it must wait, or can go no further.
static bool take_step(Fs *fs, Scout *scout)
{
    Inode *directory = cache_find(&fs->cache, scout->place.directory);
    if (!directory)
        return false;
    if (!knows_names_after(fs, directory, scout->place.cookie)) {
        if (!scout->has_asked_for_names)
            prefetch_listing(fs, directory, scout->place.cookie);
        scout->has_asked_for_names = true;
        return false;
    }
    scout->has_asked_for_names = false;
    Cookie known_through = directory_of(&fs->cache, directory)->known_through;
    const Name *name = directory_next(directory_of(&fs->cache, directory), scout->place.cookie);
    Inode *child = NULL;
    if (name && name->cookie <= known_through) {
        scout->place.cookie = name->cookie;
        child = cache_find(&fs->cache, name->child);
    } else if (known_through < UINT64_MAX) {
        scout->place.cookie = known_through;
    } else {
        scout->place = directory->seen_at;
    }
    uint64_t cost = prefetch_cost(child && is_small_file(child) ? child : directory);
    scout->credit -= MIN(scout->credit, cost);
    if (child && is_small_file(child)) {
        prefetch_file(fs, child);
        scout->lead_bytes += cost;
    } else if (child && S_ISDIR(child->attributes.mode)) {
        scout->place = (NamePlace){child->attributes.id, 0};
        list_siblings(fs, child);
    }
    return true;
}

void scout_advance(Fs *fs)
{
    Scout *scout = &fs->scout;
    while (scout->credit > 0 && scout->lead_bytes < MAX_LEAD_BYTES && take_step(fs, scout))
        continue;
}
