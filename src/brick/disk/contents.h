// The bytes of regular files: each change goes to the object's file and to its chunks in the index.
#pragma once

#include "brick/disk/chunks.h"
#include "brick/disk/objects.h"

typedef struct Contents Contents;

// Both are borrowed. Until the first contents_settle, the files may be ahead of the index.
Contents *contents_new(Database *index, Objects *objects);
void contents_free(Contents *contents);

// A regular file as a change finds it. The change keeps `length` true.
typedef struct File {
    ObjectId id;
    uint64_t length;
} File;

bool contents_write(Contents *contents, File *file, uint64_t offset, Bytes data, GError **error);
bool contents_grow(Contents *contents, File *file, uint64_t length, GError **error);
bool contents_truncate(Contents *contents, File *file, uint64_t offset, GError **error);
bool contents_punch(Contents *contents, const File *file, Range range, GError **error);
bool contents_allocate(Contents *contents, const File *file, Range range, GError **error);

// Does what was put off until a checkpoint. Afterwards every chunk has its sum.
bool contents_settle(Contents *contents, GError **error);

// `range` must be within the file. EIO if the bytes are not those that were written.
GBytes *contents_read(Contents *contents, const File *file, Range range, GError **error);
