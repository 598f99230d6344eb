#include "brick/disk/chunks.h"

#define STRETCH G_STRINGIFY(STRETCH_CHUNKS)
#define CHUNKS_TO_REMOVE "WHERE id = ? AND number >= ? AND number < ? AND (stream, block) < (?, ?)"

static bool count_wanted(Database *index, const char *sql, const Value *values, uint64_t *bytes,
                         GError **error)
{
    g_auto(Rows) rows = database_select(index, sql, values);
    for (*bytes = 0; rows_next(&rows);)
        *bytes += page_set_bytes((PageSet)rows_number(&rows, 0));
    return rows_check(&rows, error);
}

bool chunks_open(Chunks *chunks, Database *index, GError **error)
{
    chunks->index = index;
    return count_wanted(index, "SELECT wanted FROM chunks INDEXED BY wants WHERE wanted != 0", NULL,
                        &chunks->wanted_bytes, error);
}

bool rows_next_chunk(Rows *rows, Chunk *chunk)
{
    if (!rows_next(rows))
        return false;
    chunk->id = rows_number(rows, 0);
    chunk->number = rows_number(rows, 1);
    chunk->pages = (PageSet)rows_number(rows, 2);
    chunk->wanted = chunk->wanted_in_row = (PageSet)rows_number(rows, 3);
    chunk->changed = rows_position(rows, 4);
    return rows_require(rows, chunk_unpack_sums(chunk, rows_bytes(rows, 6)) &&
                                  (chunk->wanted & ~chunk->pages) == 0 &&
                                  chunk->number < MAX_CHUNKS);
}

static bool select_chunk(Chunks *chunks, const char *sql, ObjectId id, uint64_t number,
                         Chunk *chunk, GError **error)
{
    *chunk = (Chunk){.id = id, .number = number};
    g_auto(Rows) rows =
        database_select(chunks->index, sql, VALUES(number_value(id), number_value(number)));
    return rows_next_chunk(&rows, chunk) || rows_check(&rows, error);
}

bool chunks_get(Chunks *chunks, ObjectId id, uint64_t number, Chunk *chunk, GError **error)
{
    return select_chunk(chunks, SELECT_CHUNK "WHERE id = ? AND number = ?", id, number, chunk,
                        error);
}

bool chunks_next(Chunks *chunks, ObjectId id, uint64_t number, Chunk *chunk, GError **error)
{
    return select_chunk(chunks, SELECT_CHUNK "WHERE id = ? AND number >= ? ORDER BY number", id,
                        number, chunk, error);
}

bool chunks_next_wanted(Chunks *chunks, ChunkCursor from, Chunk *chunk, GError **error)
{
    return select_chunk(chunks,
                        SELECT_CHUNK
                        "INDEXED BY wants WHERE wanted != 0 AND (id, number) >= (?, ?) "
                        "ORDER BY id, number",
                        from.id, from.number, chunk, error);
}

// Starts the run or adds to it. False once a gap has ended it.
static bool extend_run(Range *run, uint64_t number, PageSet pages)
{
    if (run->length > 0 && pages == 0)
        return false;
    FOR_EACH_PAGE (page, pages) {
        uint64_t offset = page_range(number, page).offset;
        if (run->length == 0)
            run->offset = offset;
        if (range_end(*run) != offset)
            return false;
        run->length += PAGE_BYTES;
    }
    return true;
}

bool chunks_first_run(Chunks *chunks, ObjectId id, PageChoice *choose, Range within, Range *run,
                      GError **error)
{
    g_auto(Rows) rows = database_select(
        chunks->index, SELECT_CHUNK "WHERE id = ? AND number >= ? AND number < ? ORDER BY number",
        VALUES(number_value(id), number_value(within.offset / CHUNK_BYTES),
               number_value(chunks_end(within))));
    *run = (Range){0};
    for (Chunk chunk; rows_next_chunk(&rows, &chunk);) {
        if (!extend_run(run, chunk.number, choose(&chunk) & chunk_pages(chunk.number, within)))
            break;
    }
    return rows_check(&rows, error);
}

static bool stamp_stretch(Chunks *chunks, const Chunk *chunk, GError **error)
{
    return chunk->number < STRETCH_CHUNKS ||
           database_run(chunks->index,
                        "INSERT INTO stretches VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE "
                        "SET stream = ?3, block = ?4 WHERE (stream, block) < (?3, ?4)",
                        VALUES(number_value(chunk->id),
                               number_value(chunk->number / STRETCH_CHUNKS),
                               POSITION_VALUES(chunk->changed)),
                        error);
}

bool chunks_put(Chunks *chunks, Chunk *chunk, GError **error)
{
    PackedSums sums;
    if (!database_run(chunks->index, "INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?, ?)",
                      VALUES(number_value(chunk->id), number_value(chunk->number),
                             number_value(chunk->pages), number_value(chunk->wanted),
                             POSITION_VALUES(chunk->changed),
                             bytes_value(chunk_pack_sums(chunk, &sums))),
                      error) ||
        !stamp_stretch(chunks, chunk, error))
        return false;
    chunks->wanted_bytes += page_set_bytes(chunk->wanted) - page_set_bytes(chunk->wanted_in_row);
    chunk->wanted_in_row = chunk->wanted;
    return true;
}

// Those that CHUNKS_TO_REMOVE covers wholly.
static bool remove_stretches(Chunks *chunks, const Value *values, GError **error)
{
    return database_run(chunks->index,
                        "DELETE FROM stretches WHERE id = ?1 AND stretch >= (?2 + " STRETCH
                        " - 1) / " STRETCH " AND stretch < ?3 / " STRETCH
                        " AND (stream, block) < (?4, ?5)",
                        values, error);
}

bool chunks_remove(Chunks *chunks, ObjectId id, uint64_t first, uint64_t beyond, Position before,
                   GError **error)
{
    const Value *values = VALUES(number_value(id), number_value(first), number_value(beyond),
                                 POSITION_VALUES(before));
    uint64_t wanted_bytes = 0;
    if (!remove_stretches(chunks, values, error) ||
        (chunks->wanted_bytes > 0 &&
         !count_wanted(chunks->index, "SELECT wanted FROM chunks " CHUNKS_TO_REMOVE, values,
                       &wanted_bytes, error)) ||
        !database_run(chunks->index, "DELETE FROM chunks " CHUNKS_TO_REMOVE, values, error))
        return false;
    chunks->wanted_bytes -= wanted_bytes;
    return true;
}

bool chunks_remove_all(Chunks *chunks, ObjectId id, GError **error)
{
    return chunks_remove(chunks, id, 0, MAX_CHUNKS, END_OF_TIME, error);
}
