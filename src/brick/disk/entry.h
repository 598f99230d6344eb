// One entry of the journal: a frame and a body. docs/formats.md has the layout.
#pragma once

#include "brick/disk/files.h"

#define FRAME_BYTES 30

// The values are stored. Each kind's position is of the highest block before it in the whole
// journal, but those of one block have its own.
typedef enum EntryKind {
    ENTRY_LEDGER = 1,
    ENTRY_BLOCK = 2,
    ENTRY_START = 3,   // a segment's first; its body is an Origin
    ENTRY_SYNCED = 4,  // all before it was on disk when it was written
    ENTRY_END = 5,     // so was that, and so was the next segment
    ENTRY_OUTLINE = 6, // in place of a block; its early data may not have reached the disk
    ENTRY_PLACED = 7,  // the early data of an earlier outline is on disk
} EntryKind;

// The body of such an entry begins with a checksum of its own.
static inline bool entry_holds_block(EntryKind kind)
{
    return kind == ENTRY_BLOCK || kind == ENTRY_OUTLINE;
}

typedef struct Frame {
    uint64_t checksum;
    EntryKind kind;
    uint32_t body_size;
    Position position;
} Frame;

// Where a frame is. Its checksum holds only there.
typedef struct Place {
    uint64_t segment;
    uint64_t offset;
} Place;

// How a segment came to be.
typedef struct Origin {
    uint64_t inode;         // of its file
    Timestamp born;         // likewise; zero if the filesystem does not say
    uint64_t previous_size; // of the segment before
} Origin;

void origin_fields(Codec *codec, void *origin);
// Sets the fields that describe the file. The cause of a failure is in errno.
bool origin_of_file(Descriptor file, Origin *origin);

void frame_write(uint8_t *to, EntryKind kind, Position position, Bytes body, Place place);
// Without looking at the checksum.
bool frame_read(Bytes bytes, Frame *frame);
// Whether `bytes` start with a whole entry. A block must still pass its own checksum.
bool entry_read(Bytes bytes, Place place, Frame *frame, Bytes *body);
