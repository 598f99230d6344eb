// The last resort: making the bricks that are left the only members of a new volume.
#pragma once

#include "rescue/history.h"
#include "rescue/salvage.h"

typedef enum Treatment {
    TREATMENT_REPLAY,  // it is sound: it gets what the journals hold, and any more by healing
    TREATMENT_SALVAGE, // no brick is sound: its index is made anew from its plain tree
    TREATMENT_REBUILD, // its index is dropped, and it heals from the others
} Treatment;

typedef struct Step {
    Survivor *survivor;
    Treatment treatment;
    Position position; // that it will be at, as far as is known before a salvage or a replay
    Identity identity; // the new one
} Step;

typedef struct Recovery {
    GPtrArray *survivors;
    History *history;
    Step steps[MAX_BRICKS]; // one for each of those
    Step *leader;           // the volume will be as this one has it
    Identity former;        // that which knows the newest members; zero if all are lost
    Salvage salvage;        // once it has been done
} Recovery;

// Changes nothing.
Recovery *recovery_plan(const GPtrArray *paths, GError **error);
// After a failure or a crash the bricks refuse to open until they are recovered again.
bool recovery_perform(Recovery *recovery, GError **error);
void recovery_free(Recovery *recovery);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recovery, recovery_free)
