#include "brick/disk/verify.h"

#include "brick/disk/repair.h"

#include <errno.h>
#include <inttypes.h>

static bool restore_length(Contents *contents, const File *file, GError **error)
{
    repair_report(contents, file->id, "has been cut short");
    return repair_length(contents, file, error) &&
           repair_reserve(contents, file, WHOLE_FILE, error) &&
           repair_look(contents, file->id, error);
}

// What cannot be read is left as zeros, and so fails its checksum unless it is zeros.
static bool load(Contents *contents, const File *file, Range span, uint8_t *bytes, GError **error)
{
    Descriptor descriptor = repair_open(contents, file, error);
    if (descriptor < 0)
        return false;
    Range stored = file_part(file, span);
    ssize_t size = read_at(descriptor, bytes, stored.length, stored.offset);
    size_t loaded = (size_t)MAX(size, 0);
    memset(bytes + loaded, 0, span.length - loaded);
    return size < 0 || loaded == stored.length || restore_length(contents, file, error);
}

// The index says all there is to know of a page of zeros.
static bool restore_zeros(Contents *contents, const File *file, Range span, GError **error)
{
    repair_report(contents, file->id, "has bytes where there should be none");
    return repair_holes(contents, file, span, error) &&
           repair_reserve(contents, file, span, error) && repair_look(contents, file->id, error);
}

bool verify_chunk(Contents *contents, const File *file, uint64_t number, PageSet pages,
                  Chunk *chunk, uint8_t *bytes, GError **error)
{
    g_assert(pages != 0 && pages <= ALL_PAGES);
    Range span = chunk_span(number, pages);
    if (!load(contents, file, span, bytes + span.offset % CHUNK_BYTES, error) ||
        !chunks_get(&contents->chunks, file->id, number, chunk, error))
        return false;
    PageSet wrong = 0;
    FOR_EACH_PAGE (page, pages) {
        if (page_sum((Bytes){bytes + page * PAGE_BYTES, PAGE_BYTES}) != chunk->sums[page])
            wrong |= page_bit(page);
    }
    PageSet data = chunk_data(chunk);
    FOR_EACH_PAGE (page, wrong & ~data)
        memset(bytes + page * PAGE_BYTES, 0, PAGE_BYTES);
    if (wrong & ~data && !restore_zeros(contents, file, span, error))
        return false;

    PageSet settled = chunk->wanted & pages & ~wrong;
    contents->repairs.settled_bytes += page_set_bytes(settled);
    chunk->wanted &= ~settled;
    repair_want(contents, chunk, wrong & data);
    return chunk->wanted == chunk->wanted_in_row || chunks_put(&contents->chunks, chunk, error);
}

GBytes *verify_read(Contents *contents, const File *file, Range range, GError **error)
{
    g_assert(range.length > 0 && range_end(range) <= file->length);
    Range span = range_between(round_down(range.offset, CHUNK_BYTES),
                               round_up(range_end(range), CHUNK_BYTES));
    g_autofree uint8_t *bytes = g_malloc(span.length);
    Range bad = {0};
    for (size_t at = 0; at < span.length; at += CHUNK_BYTES) {
        uint64_t number = (span.offset + at) / CHUNK_BYTES;
        PageSet pages = chunk_pages(number, range);
        Chunk chunk;
        if (!verify_chunk(contents, file, number, pages, &chunk, bytes + at, error))
            return NULL;
        if (bad.length == 0 && chunk.wanted & pages)
            bad = chunk_span(number, chunk.wanted & pages);
    }
    if (bad.length > 0) {
        fail(error, EIO, "object %016" PRIx64 " fails its checksum at offset %" PRIu64, file->id,
             bad.offset);
        return NULL;
    }
    // A copy, so that whoever keeps a small answer does not keep whole chunks.
    if (range.length < span.length)
        return g_bytes_new(bytes + (range.offset - span.offset), range.length);
    return g_bytes_new_take(g_steal_pointer(&bytes), span.length);
}
