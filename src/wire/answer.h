// What a mount may ask of a brick's store, and the items that answers are made of.
#pragma once

#include "wire/record.h"

#include <limits.h>

// An answer is a run of items with nothing between them. What does not exist gives an empty one.
// A list that holds `limit` items may have more after it.
typedef enum QueryType {
    QUERY_ATTRIBUTES, // Attributes of `id`
    QUERY_LOOKUP,     // the Entry for `name` in directory `id`
    QUERY_LIST,       // each Entry of directory `id` whose cookie is above `from`, in order
    QUERY_READ,       // `limit` raw bytes of file `id` at `from`; fewer where its size ends them
    QUERY_TARGET,     // the raw target of symbolic link `id`
    QUERY_XATTRS,     // each Xattr of `id`
    QUERY_RANGES,     // each longest Range of allocated pages of `id` at or after `from`, in order
    QUERY_ORPHANS,    // Attributes of each object with no links and an id above `from`, in order
    QUERY_SCRUB,      // checks and mends each Piece from (`id`, `from`) on; it may stop short
    QUERY_WEIGH,      // one Piece with the weight of `limit` objects from `id` on, and what is next
} QueryType;

typedef struct Query {
    QueryType type;
    ObjectId id;
    uint64_t from;
    uint32_t limit;
    char name[NAME_MAX + 1];
} Query;

typedef struct Entry {
    const char *name;
    Cookie cookie;
    Attributes attributes;
    bool is_outdated; // does not travel
} Entry;

typedef struct Xattr {
    const char *name;
    Bytes value;
} Xattr;

// Zero is the start of the volume.
typedef struct ScrubCursor {
    ObjectId id;
    uint64_t within; // a chunk's number, or a cookie
} ScrubCursor;

// The values travel.
typedef enum Flaw {
    FLAW_NONE,
    FLAW_DATA,  // the object's file is missing, or has wrong bytes
    FLAW_NAMES, // the plain tree lacks an entry of this directory, or has another file there
    FLAW_INDEX, // the index differs from those of the other bricks; only a mount finds this
} Flaw;

// Some of an object's rows. Two bricks cut an object alike if it has the same last change.
typedef struct Piece {
    ScrubCursor at;
    ScrubCursor next;
    Position changed; // the object's last change
    uint64_t digest;  // of the rows; 0 if the brick does not know them all
    uint64_t weight;  // a measure of the work of checking it
    Flaw flaw;
    Bytes path; // only with a flaw, or a `limit` of 1
} Piece;

static inline bool scrub_cursor_is_before(ScrubCursor one, ScrubCursor other)
{
    return one.id != other.id ? one.id < other.id : one.within < other.within;
}

void answer_add_attributes(GByteArray *answer, Attributes attributes);
void answer_add_entry(GByteArray *answer, Entry entry);
void answer_add_xattr(GByteArray *answer, Xattr xattr);
void answer_add_range(GByteArray *answer, Range range);
void answer_add_piece(GByteArray *answer, Piece piece);

// Each is false at the end, and on bad input, which sets `reader->failed`.
bool answer_next_attributes(Codec *reader, Attributes *attributes);
bool answer_next_entry(Codec *reader, Entry *entry);
bool answer_next_xattr(Codec *reader, Xattr *xattr);
bool answer_next_range(Codec *reader, Range *range);
bool answer_next_piece(Codec *reader, Piece *piece);
