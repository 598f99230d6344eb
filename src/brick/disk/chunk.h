// What the index knows of 64 KiB of a file. Each page has a checksum of its own, so a write of
// whole pages need read nothing, and two bricks can tell which of their pages differ.
#pragma once

#include "wire/record.h"

#define CHUNK_BYTES (64 * KIB)
#define PAGES_PER_CHUNK (CHUNK_BYTES / PAGE_BYTES)
#define MAX_CHUNKS (MAX_FILE_BYTES / CHUNK_BYTES)

// Page k of a chunk is bit k.
typedef uint32_t PageSet;
#define ALL_PAGES (((PageSet)1 << PAGES_PER_CHUNK) - 1)

// Two sums that no other page has.
#define SUM_OF_ZEROS 0
#define SUM_UNKNOWN 1 // part of the page was overwritten while the rest could not be verified

typedef struct Chunk {
    ObjectId id;
    uint64_t number;
    Position changed;
    PageSet pages;         // those that are allocated
    PageSet wanted;        // the file may have other bytes. Never a page of zeros
    PageSet wanted_in_row; // for chunks_put, which keeps count
    uint64_t sums[PAGES_PER_CHUNK];
} Chunk;

Bytes without_trailing_zeros(Bytes bytes);
// Trailing zeros do not count, so the sum does not depend on where the file ends.
uint64_t page_sum(Bytes bytes);

typedef PageSet PageChoice(const Chunk *chunk);
PageSet chunk_allocated(const Chunk *chunk);
PageSet chunk_data(const Chunk *chunk);     // the pages that are not known to be zeros
PageSet chunk_reserved(const Chunk *chunk); // the other allocated ones

// The sums, as they are stored and sent. Reading needs `chunk->pages`, and fails on nonsense.
typedef struct PackedSums {
    uint64_t little_endian[PAGES_PER_CHUNK];
} PackedSums;
Bytes chunk_pack_sums(const Chunk *chunk, PackedSums *room);
bool chunk_unpack_sums(Chunk *chunk, Bytes packed);

// The pages of chunk `number` that `range` touches.
PageSet chunk_pages(uint64_t number, Range range);
// From the first of the pages to the last.
Range chunk_span(uint64_t number, PageSet pages);

static inline PageSet page_bit(unsigned page)
{
    return (PageSet)1 << page;
}

// The first of the pages from `page` on, or PAGES_PER_CHUNK.
static inline unsigned page_set_next(PageSet pages, unsigned page)
{
    return (unsigned)__builtin_ctz((pages | page_bit(PAGES_PER_CHUNK)) >> page) + page;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `page` is being declared
#define FOR_EACH_PAGE(page, pages)                                                                 \
    for (unsigned page = page_set_next(pages, 0); page < PAGES_PER_CHUNK;                          \
         page = page_set_next(pages, page + 1))
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t page_set_bytes(PageSet pages)
{
    return (uint64_t)__builtin_popcount(pages) * PAGE_BYTES;
}

static inline Range chunk_range(uint64_t number)
{
    return (Range){number * CHUNK_BYTES, CHUNK_BYTES};
}

static inline Range page_range(uint64_t number, unsigned page)
{
    return (Range){number * CHUNK_BYTES + page * PAGE_BYTES, PAGE_BYTES};
}

// One past the last chunk that `range` touches.
static inline uint64_t chunks_end(Range range)
{
    return range.length == 0 ? 0 : (range_end(range) - 1) / CHUNK_BYTES + 1;
}
