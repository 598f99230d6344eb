// One file of the journal: a run of entries.
// A function that fails leaves the cause in errno; EUCLEAN means damage.
#pragma once

#include "brick/disk/entry.h"
#include "brick/job.h"

#define FIRST_SEGMENT 1
// A segment takes no more entries once it is this large.
#define MAX_FULL_SEGMENT_BYTES (8 * MIB)
// A START, a LEDGER and a SYNCED.
#define ENTRIES_AT_BIRTH 3

typedef struct Segment {
    uint64_t number;
    uint64_t size;        // up to the end of its last whole entry
    uint64_t torn;        // bytes after that
    uint64_t early_bytes; // that its outlines stand for
    Position highest;     // of its blocks; zero if it has none
    GArray *stretches;    // where its blocks are
    uint64_t resumed_at;  // the first whole entry after the last damage
} Segment;

// The numbers (uint64_t) of the segments in `directory`, in order; or NULL.
GArray *segment_numbers(Descriptor directory);
// Whether there is no more in `directory` than a new brick has.
bool segments_are_blank(Descriptor directory);

// Makes the segment that follows `previous`, or with NULL the first, durably. `highest` is of all
// the blocks before it.
Segment *segment_publish(Descriptor directory, const Segment *previous, Position highest,
                         const Ledger *ledger);
Descriptor segment_open(Descriptor directory, uint64_t number, int flags);
bool segment_remove(Descriptor directory, uint64_t number);

// For reading one: these three note what is found at `segment->size`.
Segment *segment_new(uint64_t number);
void segment_note_block(Segment *segment, Position position);
void segment_skip_to(Segment *segment, uint64_t offset);
void segment_free(Segment *segment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Segment, segment_free)

bool segment_append_block(Segment *segment, Descriptor file, const Block *block);
bool segment_append_outline(Segment *segment, Descriptor file, Position position, Bytes outline);
bool segment_append_placed(Segment *segment, Descriptor file, Position position);
bool segment_append_ledger(Segment *segment, Descriptor file, Position highest,
                           const Ledger *ledger);
// A SYNCED or an END.
bool segment_append_proof(Segment *segment, Descriptor file, Position highest, EntryKind kind);

// False if the segment surely lacks the block.
bool segment_may_hold(const Segment *segment, Position position);
// Leaves *block alone if the segment lacks it, or has an outline whose data has changed since;
// otherwise sets *bytes_before to how much comes before it, early data included.
bool segment_load(const Segment *segment, Descriptor file, Descriptor private_directory,
                  Position position, Block **block, uint64_t *bytes_before);
