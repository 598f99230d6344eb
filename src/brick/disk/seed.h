// A seed is a tree of files that a new brick takes in place of fetching them. Nothing in it is
// trusted: each page must still pass its checksum. What the volume does not have stays there.
#pragma once

#include "brick/disk/places.h"

// Moves the file that has these names (Link) in the seed to the objects. False if there is none.
bool seed_take(Places *places, ObjectId id, const GArray *links);
