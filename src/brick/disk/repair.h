// Making a regular object's file what the index says, as far as that needs no other brick.
#pragma once

#include "brick/disk/contents.h"

#define WHOLE_FILE ((Range){0, MAX_FILE_BYTES})

// The file, as objects_file gives it; or -1. One that has gone is remade, which changes its chunks.
Descriptor repair_open(Contents *contents, const File *file, GError **error);
// Gives the object another file, of the right length, in which all data is wanted. The caller sees
// to its reserved space and its look.
bool repair_remake(Contents *contents, const File *file, GError **error);
// Gives the file its length, and frees all space past that. What it lacked is wanted.
bool repair_length(Contents *contents, const File *file, GError **error);
// Within `range`: makes a hole of all but the data; or reserves the allocated pages of zeros.
bool repair_holes(Contents *contents, const File *file, Range range, GError **error);
bool repair_reserve(Contents *contents, const File *file, Range range, GError **error);
// Each of the above changes the file's times.
bool repair_look(Contents *contents, ObjectId id, GError **error);

// Notes that pages have been found bad. The caller puts the chunk.
void repair_want(Contents *contents, Chunk *chunk, PageSet pages);
// Logs, unless the last report was of the same object, and asks for a checkpoint.
void repair_report(Contents *contents, ObjectId id, const char *what);

// Fails with errno's cause.
bool fail_file(GError **error, const char *action, ObjectId id);
