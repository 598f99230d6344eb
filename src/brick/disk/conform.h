// Bringing the objects and the plain tree into line with an index that has changed without them.
// What is to be done is noted in the index, so it is committed with the change, and may be done
// again after a crash.
#pragma once

#include "brick/disk/batch.h"

// The values are stored.
typedef enum Chore {
    CHORE_NOTED = 1,      // see to the objects and names that have been noted
    CHORE_EVERYTHING = 2, // see to every object, and the whole tree
    CHORE_STRAYS = 4,     // remove the files of objects that the index does not have
} Chore;

// The object's length and look may be wrong, and so may the holes from chunk `first` up to
// `beyond`.
bool conform_note_object(Database *index, ObjectId id, uint64_t first, uint64_t beyond,
                         GError **error);
bool conform_note_name(Database *index, const Link *link, GError **error);
bool conform_add_chores(Database *index, unsigned chores, GError **error);
bool conform_get_chores(Database *index, unsigned *chores, GError **error);

// Does the chores, and strikes them out. The files must not be ahead of the index, and must be
// synced before it is committed.
bool conform(Parts parts, GError **error);
// Takes early data that will never be applied out of the files whose claims are no longer live.
// Gives those objects' ids, for claims_drop once the files are synced; or NULL.
GArray *conform_claimed(Parts parts, GError **error);
// Gives one object's file its type, length, holes, space and look. A directory's needs tree_mend.
bool conform_object(Parts parts, const Attributes *attributes, GError **error);
