// A file's overlay is its bytes that a brick may not show yet: written data, which lies in the
// commit buffer, and holes. A read is a brick's answer with the overlay laid over it.
//
// An overlay is a GTree pointer, NULL while it is empty. It must stay at one address.
#pragma once

#include "wire/block.h"

// The extents of all overlays, in the order of their blocks.
typedef struct Overlays {
    GQueue extents;
} Overlays;

// `range` is at byte `at` of `block`, which must outlive the extent.
void overlay_put_data(Overlays *all, GTree **overlay, Range range, const Block *block, size_t at);
void overlay_put_hole(Overlays *all, GTree **overlay, Range range, BlockNumber number);

bool overlay_covers(GTree *overlay, Range range);
// `bytes` holds `range` of the file.
void overlay_apply(GTree *overlay, Range range, uint8_t *bytes);

// Drops the extents of blocks up to `number`.
void overlays_settle(Overlays *all, BlockNumber number);
