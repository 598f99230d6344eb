// Giving an index the rows of one object, from its file and from what an older index still knows.
#pragma once

#include "brick/disk/chunks.h"
#include "brick/disk/index.h"
#include "brick/disk/objects.h"
#include "rescue/import.h"

typedef struct Describer {
    Chunks chunks;     // of the index that is being made
    Position position; // for every row
    Database *former;  // or NULL. It may fail at any read, and is then done without
    bool privileged;   // the files were made by a brick that could give them owners

    // With an import the files are the truth, and `former` only spares reading them.
    const Import *import;
    uint64_t work; // done so far
    uint64_t saved_work;
} Describer;

// A file, and what the former index has for it; `former.id` is 0 for nothing.
typedef struct Found {
    Descriptor parent;
    const char *name;
    struct stat status;
    Attributes former;
} Found;

// Sets `*attributes`, which has no links or entries yet, and adds all of its rows but that one.
bool describe_object(Describer *describer, ObjectId id, const Found *found, Attributes *attributes,
                     GError **error);
// The same for one that has no file.
bool describe_former_object(Describer *describer, ObjectId id, const Attributes *former,
                            Attributes *attributes, GError **error);
