#include "brick/disk/chunk.h"

#include <string.h>
#include <xxhash.h>

Bytes without_trailing_zeros(Bytes bytes)
{
    static const uint8_t zeros[256];
    while (bytes.size >= sizeof zeros &&
           memcmp(bytes.data + bytes.size - sizeof zeros, zeros, sizeof zeros) == 0)
        bytes.size -= sizeof zeros;
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes;
}

uint64_t page_sum(Bytes bytes)
{
    bytes = without_trailing_zeros(bytes);
    if (bytes.size == 0)
        return SUM_OF_ZEROS;
    uint64_t sum = XXH3_64bits(bytes.data, bytes.size);
    return MAX(sum, SUM_UNKNOWN + 1);
}

PageSet chunk_allocated(const Chunk *chunk)
{
    return chunk->pages;
}

PageSet chunk_data(const Chunk *chunk)
{
    PageSet data = 0;
    FOR_EACH_PAGE (page, ALL_PAGES) {
        if (chunk->sums[page] != SUM_OF_ZEROS)
            data |= page_bit(page);
    }
    return data;
}

PageSet chunk_reserved(const Chunk *chunk)
{
    return chunk->pages & ~chunk_data(chunk);
}

Bytes chunk_pack_sums(const Chunk *chunk, PackedSums *room)
{
    size_t count = 0;
    FOR_EACH_PAGE (page, ALL_PAGES) {
        room->little_endian[page] = GUINT64_TO_LE(chunk->sums[page]);
        if (chunk->sums[page] != SUM_OF_ZEROS)
            count = page + 1;
    }
    return (Bytes){(const uint8_t *)room, count * sizeof(uint64_t)};
}

bool chunk_unpack_sums(Chunk *chunk, Bytes packed)
{
    PackedSums sums = {0};
    if (packed.size > sizeof sums || packed.size % sizeof(uint64_t) != 0)
        return false;
    if (packed.size > 0)
        memcpy(&sums, packed.data, packed.size);
    FOR_EACH_PAGE (page, ALL_PAGES)
        chunk->sums[page] = GUINT64_FROM_LE(sums.little_endian[page]);
    return chunk->pages != 0 && chunk->pages <= ALL_PAGES &&
           (chunk_data(chunk) & ~chunk->pages) == 0;
}

PageSet chunk_pages(uint64_t number, Range range)
{
    Range part = range_overlap(range, chunk_range(number));
    if (part.length == 0)
        return 0;
    unsigned first = part.offset / PAGE_BYTES % PAGES_PER_CHUNK;
    unsigned last = (range_end(part) - 1) / PAGE_BYTES % PAGES_PER_CHUNK;
    return page_bit(last + 1) - page_bit(first);
}

Range chunk_span(uint64_t number, PageSet pages)
{
    return range_between(page_range(number, page_set_next(pages, 0)).offset,
                         page_range(number, g_bit_storage(pages)).offset);
}
