// A block is consecutive records of one stream, under a checksum. Once finished it never changes,
// so threads share it by reference.
#pragma once

#include "wire/record.h"

#include <stdatomic.h>

#define MIN_BLOCK_BYTES (4 * KIB)
#define MAX_BLOCK_BYTES (4 * MIB)
// No encoded block is larger.
#define MAX_ENCODED_BLOCK_BYTES (MAX_BLOCK_BYTES + 4 * KIB)

typedef struct Block {
    atomic_uint references;
    Position position;
    Position dependency; // applies only after this; stream 0 for none
    BlockNumber serial;  // counts the blocks of the mount that made it; not encoded
    bool ends_call;      // false: the call goes on in the next block
    uint8_t *bytes;      // the encoding: a header, then the records
    size_t size;
    size_t capacity;
    size_t records_at;
} Block;

// An empty block with room for `record_bytes` of records.
Block *block_begin(Position position, Position dependency, size_t record_bytes);
size_t block_room(const Block *block);
// The record must fit. Its data then ends at `block->size`.
void block_add(Block *block, const Record *record);
// Grows the last record, a WRITE that starts at byte `at`, by `next`, which follows it in the file.
void block_extend_write(Block *block, size_t at, const Record *next);
// Writes the header and gives back unused room. `bytes` may move.
void block_finish(Block *block, bool ends_call);

// Gives a finished block its place. That is a new reference to the block itself if `in_place`
// and its header keeps its size, and otherwise a copy.
Block *block_place(Block *block, Position position, Position dependency, bool in_place);

// Takes `bytes`, from g_malloc, either way. NULL if they are not one whole block.
Block *block_parse(uint8_t *bytes, size_t size);

// A reader for record_next.
Codec block_records(const Block *block);

Block *block_ref(Block *block);
void block_unref(Block *block); // takes NULL
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Block, block_unref)
