// The bytes of regular files: each change goes to the object's file and to its chunks in the index.
#pragma once

#include "brick/disk/chunks.h"
#include "brick/disk/tree.h"

// What has happened to the files since the last checkpoint, other than by blocks.
typedef struct Repairs {
    bool need_sync;
    bool found_damage;
    uint64_t settled_bytes; // that were wanted, and are no longer
} Repairs;

typedef struct Contents {
    Chunks chunks;
    // These three are borrowed.
    const char *brick_path;
    Objects *objects;
    Tree *tree;

    Position position; // of the block being applied
    bool replaying;    // the files may be ahead of the index, until the first contents_settle
    GArray *postponed; // until then
    Repairs repairs;
    uint64_t damage_reports;
    ObjectId last_damaged; // the log has told of this one
    // The last page that was changed in part. Its sum says what it may stand in for.
    struct {
        uint64_t sum;
        uint8_t bytes[PAGE_BYTES];
    } recent;
} Contents;

Contents *contents_new(const char *brick_path, Chunks chunks, Objects *objects, Tree *tree);
void contents_free(Contents *contents);

// A regular file as a change finds it. The change keeps `length` true.
typedef struct File {
    ObjectId id;
    uint64_t length;
} File;

bool contents_write(Contents *contents, File *file, const Record *write, GError **error);
bool contents_grow(Contents *contents, File *file, uint64_t length, GError **error);
bool contents_truncate(Contents *contents, File *file, uint64_t offset, GError **error);
bool contents_punch(Contents *contents, const File *file, Range range, GError **error);
bool contents_allocate(Contents *contents, const File *file, Range range, GError **error);

// Ends a replay. Afterwards every page that is not wanted has its sum.
bool contents_settle(Contents *contents, GError **error);

// The part of `range` that is within the file.
static inline Range file_part(const File *file, Range range)
{
    return range_overlap(range, (Range){0, file->length});
}
