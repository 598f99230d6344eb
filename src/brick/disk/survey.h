// Reading the journal when its brick starts, and telling what a crash left from damage.
#pragma once

#include "brick/disk/segment.h"

// An outline, or with no `bytes` the entry that says that its early data was on disk.
typedef struct FoundOutline {
    Position position;
    GBytes *bytes;
} FoundOutline;

// What the segments so far have shown. Start with `blocks`, `outlines` and zeros.
typedef struct Survey {
    Ledger ledger;           // the last that can be read
    GArray *blocks;          // borrowed; a JournalBlock is appended for each
    GArray *outlines;        // likewise, of FoundOutline
    Position highest;        // of all the blocks that were ever written
    Position absent_through; // blocks up to here have been trimmed, or lost
    bool may_lack_ledger;    // a later one may have been lost
    bool is_copy;            // the last segment's file is not as this brick left it
    uint64_t damaged;        // the number of the last segment seen to be damaged, or 0

    // The survey's own.
    const Segment *previous;
    bool is_in_gap;  // something is missing, and nothing since has said how much
    bool wants_next; // the last segment has named a successor
} Survey;

// Segments must come in order, and outlive the survey. NULL with the cause in errno.
Segment *survey_segment(Survey *survey, Descriptor file, uint64_t number);
void survey_finish(Survey *survey);
