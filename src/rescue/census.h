// A first look at a directory that is to be imported. It changes nothing.
#pragma once

#include "base/error.h"
#include "brick/disk/files.h"

typedef struct Census {
    bool is_gluster;
    uint64_t names;
    uint64_t files_with_data;
    uint64_t empty_files;
    uint64_t bytes; // of data, counted for each of a file's names
} Census;

// Whether this name in the root stays out of the volume.
bool census_leaves_out(const Census *census, const char *name);
// Fails, naming the file, at the first thing that an import could not take.
bool census_take(Descriptor root, Census *census, GError **error);

// These fail, naming the brick, if the directory lies inside one, or holds one at any depth.
// census_take does the second as it goes.
bool census_check_above(const char *path, GError **error);
bool census_check_below(Descriptor root, GError **error);
