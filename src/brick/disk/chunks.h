// What the index knows of a file's data: for each chunk, which pages are allocated, and a checksum.
// A chunk with no allocated page has no row, so the cost follows the data and not the length.
#pragma once

#include "brick/disk/database.h"
#include "wire/record.h"

#define CHUNK_BYTES (64 * KIB)

typedef struct Chunk {
    ObjectId id;
    uint64_t number;
    uint32_t pages; // page k is bit k
    bool summed;    // false until `sum` has been taken from the file
    uint64_t sum;
} Chunk;

// Trailing zeros do not count, so the sum does not depend on where the file ends.
uint64_t chunk_sum(Bytes bytes);
// The pages of chunk `number` that `range` touches.
uint32_t chunk_pages(uint64_t number, Range range);

// Adds the chunk's pages to those that it has, and sets its sum.
bool chunks_put(Database *index, const Chunk *chunk, GError **error);
// Allocates each page that `range` touches; no byte changes.
bool chunks_allocate(Database *index, ObjectId id, Range range, GError **error);
// `range` is now zeros. Frees each page wholly within it.
bool chunks_free(Database *index, ObjectId id, Range range, GError **error);

// `chunk->pages` is 0 if there is none.
bool chunks_get(Database *index, ObjectId id, uint64_t number, Chunk *chunk, GError **error);
bool chunks_first_unsummed(Database *index, Chunk *chunk, GError **error);
// The first longest run of allocated pages among those that `within` touches; length 0 if none.
bool chunks_first_run(Database *index, ObjectId id, Range within, Range *run, GError **error);

static inline Range chunk_range(uint64_t number)
{
    return (Range){number * CHUNK_BYTES, CHUNK_BYTES};
}

// One past the last chunk that `range` touches.
static inline uint64_t chunks_end(Range range)
{
    return range.length == 0 ? 0 : (range_end(range) - 1) / CHUNK_BYTES + 1;
}
