// One file of the journal: a ledger, then blocks and ledgers, each in a frame.
// A function that fails leaves the cause in errno; EUCLEAN means damage.
#pragma once

#include "brick/disk/files.h"
#include "brick/job.h"

#define FIRST_SEGMENT 1
// A segment takes no more entries once it is this large.
#define MAX_FULL_SEGMENT_BYTES (8 * MIB)

typedef struct Segment {
    uint64_t number;
    uint64_t size;     // of its whole entries
    uint64_t torn;     // bytes after them
    Position highest;  // of its blocks; zero if it has none
    GArray *stretches; // where its blocks are
} Segment;

// The numbers (uint64_t) of the segments in `directory`, in order; or NULL.
GArray *segment_numbers(Descriptor directory);
// Whether there is no more in `directory` than a new brick has.
bool segments_are_blank(Descriptor directory);

// Makes a segment that holds just `ledger`, durably.
bool segment_publish(Descriptor directory, uint64_t number, const Ledger *ledger);
Descriptor segment_open(Descriptor directory, uint64_t number);
bool segment_remove(Descriptor directory, uint64_t number);

// Reads up to the first bad entry. Sets `*ledger` to each ledger in turn, and appends a
// JournalBlock to `blocks` for each block.
Segment *segment_scan(Descriptor file, uint64_t number, Ledger *ledger, GArray *blocks);
void segment_free(Segment *segment);

bool segment_append_block(Segment *segment, Descriptor file, const Block *block);
bool segment_append_ledger(Segment *segment, Descriptor file, const Ledger *ledger);

// False if the segment surely lacks the block.
bool segment_may_hold(const Segment *segment, Position position);
// Leaves *block alone if the segment lacks it.
bool segment_load(const Segment *segment, Descriptor file, Position position, Block **block);
