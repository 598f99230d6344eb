// A record is the result of one change. The mount has checked it, so a brick just assigns it.
//
// Only ATTRIBUTES and WRITE change attributes. A call that changes link counts, sizes or times
// carries an ATTRIBUTES record for each object it touches: first for an object that it makes,
// otherwise after the records that it describes.
#pragma once

#include "wire/attributes.h"

// The values are stored in journals.
typedef enum RecordType {
    RECORD_ATTRIBUTES = 1, // makes the object if it is new; a symbolic link's TARGET follows
    RECORD_TARGET = 2,     // symbolic link `id` points to `data`
    RECORD_DESTROY = 3,    // orphan `id` is gone
    RECORD_WRITE = 4,      // allocates each page that it touches
    RECORD_TRUNCATE = 5,   // all from `range.offset` on is a hole; frees each page wholly within
    RECORD_PUNCH = 6,      // `range` is a hole; frees each page wholly within
    RECORD_ALLOCATE = 7,   // allocates each page that `range` touches; no byte changes
    RECORD_LINK = 8,       // the new `link.name` in directory `id` is `link.child`
    RECORD_UNLINK = 9,     // `link.name` in directory `id` is gone
    RECORD_MOVE = 10,      // see MoveRecord
    RECORD_SET_XATTR = 11, // `xattr_name` of `id` is `data`
    RECORD_REMOVE_XATTR = 12,
} RecordType;

typedef struct Range {
    uint64_t offset;
    uint64_t length;
} Range;

// `data` is at `offset`. The other fields are the file's attributes afterwards.
typedef struct WriteRecord {
    uint64_t offset;
    uint64_t size;
    uint64_t allocated;
    Timestamp time; // mtime and ctime
    bool sparse;
    // The offset is at or past the old size, and since the file was made it has only had such
    // writes, and only grown. So no earlier state of the volume has anything there.
    bool fresh;
} WriteRecord;

typedef struct LinkRecord {
    const char *name;
    ObjectId child;
    Cookie cookie;
} LinkRecord;

// `name` in directory `id` becomes `new_name` in `new_directory`, with `cookie`, replacing what
// was there. With `exchange` the two names swap objects instead, and each keeps its cookie.
typedef struct MoveRecord {
    const char *name;
    ObjectId new_directory;
    const char *new_name;
    Cookie cookie;
    bool exchange;
} MoveRecord;

// Names and data are borrowed: from the caller when encoding, from the block when decoding.
typedef struct Record {
    RecordType type;
    ObjectId id;
    Bytes data;
    union {
        Attributes attributes;
        WriteRecord write;
        Range range;
        LinkRecord link;
        MoveRecord move;
        const char *xattr_name;
    };
} Record;

// A record's data is its last field. To read, pass a zeroed record.
void codec_record(Codec *codec, Record *record);
void codec_range(Codec *codec, Range *range);

size_t record_size(const Record *record);
// Reads the next record. False at the end, and on bad input, which sets `reader->failed`.
bool record_next(Codec *reader, Record *record);

static inline uint64_t range_end(Range range)
{
    return range.offset + range.length;
}

// Empty unless `end` is past `offset`.
static inline Range range_between(uint64_t offset, uint64_t end)
{
    return (Range){offset, end > offset ? end - offset : 0};
}

static inline Range range_overlap(Range a, Range b)
{
    return range_between(MAX(a.offset, b.offset), MIN(range_end(a), range_end(b)));
}
