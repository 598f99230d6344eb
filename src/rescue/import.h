// Making a directory of files a brick where they are: the first of a new volume, or the seed of a
// further one. No file is copied.
#pragma once

#include "rescue/census.h"
#include "wire/identity.h"

typedef struct Import {
    const char *path;
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;

    // Set by import_plan.
    Census census;
    bool resumes;
} Import;

// Changes nothing. Messages are worded to follow "cannot import PATH: ".
bool import_plan(Import *import, GError **error);
// After a failure or a crash the directory is refused as a brick until it is imported again, which
// does not read again what was read before.
bool import_perform(const Import *import, Uuid *volume, GError **error);

// Moves all that is in the directory to its seed, so that it counts as empty.
bool import_as_seed(const char *path, GError **error);
// Fails if it is a seed and no brick yet. The message is worded to follow the path.
bool import_check_not_seed(const char *path, GError **error);
