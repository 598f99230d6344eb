// The index's rows of chunks. A chunk with no allocated page has none, so the cost follows the data
// and not the length.
#pragma once

#include "brick/disk/chunk.h"
#include "brick/disk/database.h"
#include "wire/heal.h"

#define SELECT_CHUNK "SELECT id, number, pages, wanted, stream, block, sums FROM chunks "

// Each stretch of a file but its first has a row with the latest stamp of its chunks.
#define STRETCH_CHUNKS 64

typedef struct Chunks {
    Database *index; // borrowed
    uint64_t wanted_bytes;
} Chunks;

bool chunks_open(Chunks *chunks, Database *index, GError **error);

// `chunk->pages` is 0 if there is none. The second and third look from the given chunk on.
bool chunks_get(Chunks *chunks, ObjectId id, uint64_t number, Chunk *chunk, GError **error);
bool chunks_next(Chunks *chunks, ObjectId id, uint64_t number, Chunk *chunk, GError **error);
bool chunks_next_wanted(Chunks *chunks, ChunkCursor from, Chunk *chunk, GError **error);
// As rows_next, for a SELECT_CHUNK.
bool rows_next_chunk(Rows *rows, Chunk *chunk);
// The first longest run of chosen pages among those that `within` touches; length 0 if none.
bool chunks_first_run(Chunks *chunks, ObjectId id, PageChoice *choose, Range within, Range *run,
                      GError **error);

// The chunk must have an allocated page.
bool chunks_put(Chunks *chunks, Chunk *chunk, GError **error);
// Of those from `first` up to `beyond`, the ones last changed before the position. Afterwards
// database_has_changed_rows tells whether there were any.
bool chunks_remove(Chunks *chunks, ObjectId id, uint64_t first, uint64_t beyond, Position before,
                   GError **error);
bool chunks_remove_all(Chunks *chunks, ObjectId id, GError **error);
#define END_OF_TIME ((Position){INT64_MAX, INT64_MAX})
