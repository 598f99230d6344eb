// An outline is a block less its early data. The journal keeps it in the block's place, and can
// make the block again from it and the objects' files. docs/formats.md has the layout.
#pragma once

#include "brick/disk/files.h"
#include "wire/block.h"

// A stretch of the block's own bytes, and then a gap that `range` of object `id` fills.
typedef struct OutlinePart {
    Bytes kept;
    ObjectId id; // 0 in the last part, which has no gap
    Range range;
} OutlinePart;

// Whether the record may change bytes that a file has already.
bool record_overwrites(const Record *record);
// Whether its data is early, in a block that has an outline.
bool record_is_early(const Record *record);

// NULL if the block is better kept whole.
GBytes *outline_of(const Block *block);
// A reader for outline_next. It has failed if the outline is damaged.
Codec outline_parts(Bytes outline);
bool outline_next(Codec *reader, OutlinePart *part);
// The bytes in its gaps.
uint64_t outline_early_bytes(Bytes outline);
// NULL if the files do not have the block's data.
Block *outline_fill(Bytes outline, Descriptor private_directory);
