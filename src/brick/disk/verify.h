// Reading a file's bytes, and checking them against the index.
#pragma once

#include "brick/disk/contents.h"

// Reads `pages` of chunk `number` to their places in `bytes`, which has room for a chunk. Those
// that are right are not in `chunk->wanted` afterwards, and the others are. Bad data is no failure.
bool verify_chunk(Contents *contents, const File *file, uint64_t number, PageSet pages,
                  Chunk *chunk, uint8_t *bytes, GError **error);

// `range` must be within the file. EIO if the bytes are not those that were written.
GBytes *verify_read(Contents *contents, const File *file, Range range, GError **error);
