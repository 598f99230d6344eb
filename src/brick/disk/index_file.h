// The index as a file: its schema, opening it, and putting a new one in its place.
#pragma once

#include "brick/disk/database.h"
#include "brick/disk/files.h"

bool index_create(const char *brick_path, GError **error);
// EUCLEAN if it is damaged or missing, and ENOTSUP if it has a newer format.
Database *index_open(const char *brick_path, Position *checkpoint, GError **error);
Database *index_open_to_read(const char *brick_path, Position *checkpoint, GError **error);
bool index_commit(Database *index, Position checkpoint, GError **error);

// An empty index beside the brick's own.
Database *index_begin_new(const char *brick_path, Descriptor private_directory, GError **error);
// For these three, what they touch must be closed.
bool index_discard(Descriptor private_directory, GError **error);
bool index_discard_new(Descriptor private_directory, GError **error);
bool index_switch_to_new(Descriptor private_directory, GError **error);
