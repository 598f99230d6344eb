// The names that a brick keeps for itself. docs/formats.md describes what they hold.
#pragma once

#include "wire/attributes.h"

// In the brick's root.
#define PRIVATE_NAME RESERVED_NAME
#define LOST_FOUND_NAME "lost+found"

// In the private directory.
#define IDENTITY_NAME "identity"
#define ADDRESSES_NAME "addresses"
#define LOCK_NAME "lock"
#define JOURNAL_NAME "journal"
#define INDEX_NAME "index"
#define NEW_INDEX_NAME "index-new"   // while it is being copied afresh
#define RECOVERING_NAME "recovering" // until `mwfsctl recover` is done with the brick
#define IMPORTING_NAME "importing"   // likewise, for `mwfsctl import`
#define LEFT_OUT_NAME "left-out"     // what an import found that is not the volume's
#define SEED_NAME "seed"             // files that a new brick may start from
#define OBJECTS_NAME "objects"
#define CLAIMS_NAME "claims" // an empty file for each object that may have early data
// Only where the brick's filesystem has a lost+found: the volume's own is shown in here instead.
#define DISPLACED_NAME "displaced"
