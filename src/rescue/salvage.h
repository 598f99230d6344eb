// Making an index from a tree of files: a brick's plain tree, or one that is imported. No file is
// copied.
#pragma once

#include "brick/disk/database.h"
#include "rescue/import.h"

typedef struct Salvage {
    Position position; // of the new index: the first block of a stream that nothing has used
    uint64_t objects;
    uint64_t nameless_files; // that were among the objects, and not in the tree
    char shelter[32];        // the directory in the root where those are now
} Salvage;

// Replaces the index, at a stream after `last_stream`. The caller holds the lock, and then opens
// the store and checkpoints it, which brings the files into line. Each file that may have early
// data is kept as it is, and named in a warning.
//
// `former` is the old index, or NULL. As far as it can be read it adds what the tree does not show:
// xattrs, device nodes, set-id bits, owners and checksums. It is closed, whatever the outcome.
bool salvage_index(const char *brick_path, Database *former, StreamId last_stream, Salvage *salvage,
                   GError **error);
// The same, for an import. `former` is what an interrupted one had, or NULL. The checkpoint touches
// only files that a plain tree would show otherwise.
bool import_index(const Import *import, Database *former, GError **error);
