// A brick that no daemon has open, as far as it can be read. Opening it changes nothing.
#pragma once

#include "brick/disk/database.h"
#include "brick/disk/files.h"
#include "brick/disk/journal.h"

typedef struct Survivor {
    char *path;
    Descriptor private_directory;
    Descriptor lock;   // shared, so that no daemon starts on it
    Identity identity; // zero if it is lost
    char *holder;      // the note of the process that has the brick; then what follows is not set

    bool was_interrupted; // in a recovery
    Journal *journal;
    DiskImage image;
    Database *index;     // to read; NULL if it cannot be opened
    char *index_problem; // why it is not sound, or NULL
    uint64_t wanted_bytes;
} Survivor;

// Damage is no failure. Messages are worded to follow "brick PATH ".
Survivor *survivor_open(const char *path, GError **error);
void survivor_close(Survivor *survivor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survivor, survivor_close)

static inline bool survivor_has_identity(const Survivor *survivor)
{
    return survivor->identity.number != 0;
}

// The last change that it is known to have had committed.
Position survivor_committed(const Survivor *survivor);
// Whether the journal has lost what the files may have had, so that no replay can account for them.
bool survivor_has_lost_journal(const Survivor *survivor);
// Whether a replay would leave its index and its files in agreement.
bool survivor_is_sound(const Survivor *survivor);
