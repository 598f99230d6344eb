// Reads all of a survivor's file data, and checks it against its index.
#pragma once

#include "rescue/survivor.h"

#define MAX_NAMED_FILES 20

typedef struct Audit {
    uint64_t objects;
    uint64_t checked_bytes;
    uint64_t unsettled_files; // changed since the checkpoint, so the index cannot judge them
    uint64_t bad_files;
    GPtrArray *bad_paths; // in the volume, of the first MAX_NAMED_FILES
} Audit;

// The index must be sound. Bad data is no failure. Clear the audit either way.
bool audit_survivor(const Survivor *survivor, Audit *audit, GError **error);
void audit_clear(Audit *audit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Audit, audit_clear)
