// What the files of the store share.
#pragma once

#include "brick/disk/apply.h"
#include "brick/disk/store.h"

struct Store {
    char *brick_path;
    Descriptor root; // open from the start, so that syncfs reports every failed write-back
    Descriptor private_directory;
    uint64_t filesystem;
    Claims *claims;
    Parts parts; // while the index is lost, it has only the objects
    char *loss;  // why the index is lost, or NULL
    bool has_unsynced_files;
    Position checkpoint;
    Backlog backlog;
    Chunks copy; // `index` is NULL unless a copy is under way, and is not the store's if afresh
};

// Fails with EUCLEAN if the index is lost, and with EBUSY during a copy.
bool store_is_usable(const Store *store, GError **error);
// Passes on the `failure` of a change, or NULL for none, and takes it. EUCLEAN loses the index.
bool store_conclude(Store *store, GError *failure, GError **error);

// Opens the index with all that rests on it, and finishes an adoption. A replay may follow.
bool store_open_index(Store *store, GError **error);
void store_close_index(Store *store);
// What follows the commit of a copy.
bool store_finish_adoption(Store *store, GError **error);
