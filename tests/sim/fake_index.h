// A volume with what healing needs to know of it. A page's true bytes stand in for its checksum, so
// a wanted page is one that is there and may not be read.
#pragma once

#include "volume.h"
#include "wire/heal.h"
#include "wire/record.h"

typedef struct WantedPage {
    ChunkCursor place;
    GBytes *bytes;
    bool is_unknown; // it was changed in part while wanted, so only its version can identify it
} WantedPage;

typedef struct FakeIndex {
    Volume *volume;
    GTree *stamps;      // id to the Position of its last change, which may be its destruction
    Position forgotten; // destructions up to here may have no stamp
    GTree *wanted;      // ChunkCursor to WantedPage
} FakeIndex;

FakeIndex *fake_index_new(void);
FakeIndex *fake_index_copy(const FakeIndex *index);
void fake_index_free(FakeIndex *index);

// Zero for an object that is not known.
Position fake_index_stamp(const FakeIndex *index, ObjectId id);
void fake_index_set_stamp(FakeIndex *index, ObjectId id, Position position);
// Call once the record has been applied to the volume.
void fake_index_note(FakeIndex *index, const Record *record, Position position);
void fake_index_forget(FakeIndex *index, Position kept);

// NULL if it is not allocated.
GBytes *fake_index_page(const FakeIndex *index, ChunkCursor place);
WantedPage *fake_index_want(FakeIndex *index, ChunkCursor place);
// The first at or after `place`, or NULL.
WantedPage *fake_index_next_wanted(const FakeIndex *index, ChunkCursor place);
