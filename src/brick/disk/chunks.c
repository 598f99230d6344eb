#include "brick/disk/chunks.h"

#include <xxhash.h>

#define PAGES_PER_CHUNK (CHUNK_BYTES / PAGE_BYTES)
#define SELECT_CHUNK "SELECT id, number, pages, sum FROM chunks "
#define INSERT_CHUNK                                                                               \
    "INSERT INTO chunks VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET pages = pages | "            \
    "excluded.pages"

uint64_t chunk_sum(Bytes bytes)
{
    static const uint8_t zeros[256];
    size_t size = bytes.size;
    while (size >= sizeof zeros &&
           memcmp(bytes.data + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    while (size > 0 && bytes.data[size - 1] == 0)
        size--;
    return XXH3_64bits(bytes.data, size);
}

uint32_t chunk_pages(uint64_t number, Range range)
{
    Range part = range_overlap(range, chunk_range(number));
    if (part.length == 0)
        return 0;
    unsigned first = part.offset / PAGE_BYTES % PAGES_PER_CHUNK;
    unsigned last = (range_end(part) - 1) / PAGE_BYTES % PAGES_PER_CHUNK;
    return (UINT32_C(2) << last) - (UINT32_C(1) << first);
}

static bool insert(Database *index, const char *sql, const Chunk *chunk, GError **error)
{
    return database_run(index, sql,
                        VALUES(number_value(chunk->id), number_value(chunk->number),
                               number_value(chunk->pages),
                               chunk->summed ? number_value(chunk->sum) : NULL_VALUE),
                        error);
}

bool chunks_put(Database *index, const Chunk *chunk, GError **error)
{
    return insert(index, INSERT_CHUNK ", sum = excluded.sum", chunk, error);
}

bool chunks_allocate(Database *index, ObjectId id, Range range, GError **error)
{
    Chunk chunk = {.id = id, .summed = true, .sum = chunk_sum((Bytes){0})};
    for (chunk.number = range.offset / CHUNK_BYTES; chunk.number < chunks_end(range);
         chunk.number++) {
        chunk.pages = chunk_pages(chunk.number, range);
        if (!insert(index, INSERT_CHUNK, &chunk, error))
            return false;
    }
    return true;
}

static bool remove_chunks(Database *index, ObjectId id, uint64_t first, uint64_t end,
                          GError **error)
{
    return database_run(index, "DELETE FROM chunks WHERE id = ? AND number >= ? AND number < ?",
                        VALUES(number_value(id), number_value(first), number_value(end)), error);
}

// For a chunk at either end of the range, which may keep some of its bytes.
static bool free_part(Database *index, ObjectId id, uint64_t number, Range range, GError **error)
{
    Chunk chunk;
    if (!chunks_get(index, id, number, &chunk, error))
        return false;
    if ((chunk.pages & chunk_pages(number, range)) == 0)
        return true;
    Range whole_pages =
        range_between(round_up(range.offset, PAGE_BYTES), round_down(range_end(range), PAGE_BYTES));
    chunk.pages &= ~chunk_pages(number, whole_pages);
    chunk.summed = false;
    return remove_chunks(index, id, number, number + 1, error) &&
           (chunk.pages == 0 || chunks_put(index, &chunk, error));
}

bool chunks_free(Database *index, ObjectId id, Range range, GError **error)
{
    if (range.length == 0)
        return true;
    uint64_t first = range.offset / CHUNK_BYTES;
    uint64_t last = chunks_end(range) - 1;
    return free_part(index, id, first, range, error) &&
           (last == first || (free_part(index, id, last, range, error) &&
                              remove_chunks(index, id, first + 1, last, error)));
}

static bool next_chunk(Rows *rows, Chunk *chunk)
{
    *chunk = (Chunk){0};
    if (!rows_next(rows))
        return false;
    chunk->id = rows_number(rows, 0);
    chunk->number = rows_number(rows, 1);
    chunk->pages = (uint32_t)rows_number(rows, 2);
    chunk->summed = !rows_is_null(rows, 3);
    chunk->sum = rows_number(rows, 3);
    return rows_require(rows, chunk->pages > 0 && chunk->pages >> PAGES_PER_CHUNK == 0);
}

bool chunks_get(Database *index, ObjectId id, uint64_t number, Chunk *chunk, GError **error)
{
    g_auto(Rows) rows = database_select(index, SELECT_CHUNK "WHERE id = ? AND number = ?",
                                        VALUES(number_value(id), number_value(number)));
    return next_chunk(&rows, chunk) || rows_check(&rows, error);
}

bool chunks_first_unsummed(Database *index, Chunk *chunk, GError **error)
{
    g_auto(Rows) rows =
        database_select(index, SELECT_CHUNK "INDEXED BY unsummed WHERE sum IS NULL", NULL);
    return next_chunk(&rows, chunk) || rows_check(&rows, error);
}

// Starts the run or adds to it. False once a hole has ended it.
static bool extend_run(Range *run, uint64_t number, uint32_t pages)
{
    for (unsigned page = 0; page < PAGES_PER_CHUNK; page++) {
        if (!(pages & UINT32_C(1) << page))
            continue;
        uint64_t offset = number * CHUNK_BYTES + page * PAGE_BYTES;
        if (run->length == 0)
            run->offset = offset;
        if (range_end(*run) != offset)
            return false;
        run->length += PAGE_BYTES;
    }
    return true;
}

bool chunks_first_run(Database *index, ObjectId id, Range within, Range *run, GError **error)
{
    g_auto(Rows) rows = database_select(
        index, SELECT_CHUNK "WHERE id = ? AND number >= ? AND number < ? ORDER BY number",
        VALUES(number_value(id), number_value(within.offset / CHUNK_BYTES),
               number_value(chunks_end(within))));
    *run = (Range){0};
    for (Chunk chunk; next_chunk(&rows, &chunk);) {
        if (!extend_run(run, chunk.number, chunk.pages & chunk_pages(chunk.number, within)))
            break;
    }
    return rows_check(&rows, error);
}
