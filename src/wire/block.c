#include "wire/block.h"

#include <string.h>
#include <xxhash.h>

#define BLOCK_FORMAT 1
#define CHECKSUM_BYTES sizeof(uint64_t)

static void codec_header(Codec *codec, Block *block, uint64_t *checksum)
{
    uint8_t format = BLOCK_FORMAT;
    uint8_t dependencies = block->dependency.stream != 0;
    codec_u64(codec, checksum);
    codec_u8(codec, &format);
    codec_bool(codec, &block->ends_call);
    codec_u64(codec, &block->position.stream);
    codec_u64(codec, &block->position.block);
    codec_u8(codec, &dependencies);
    codec_require(codec, format == BLOCK_FORMAT && dependencies <= 1);
    codec_require(codec, block->position.stream != 0 && block->position.block != 0);
    if (dependencies > 0) {
        codec_u64(codec, &block->dependency.stream);
        codec_u64(codec, &block->dependency.block);
    }
}

static uint64_t checksum_of(const Block *block)
{
    return XXH3_64bits(block->bytes + CHECKSUM_BYTES, block->size - CHECKSUM_BYTES);
}

static Block *block_new(void)
{
    Block *block = g_new0(Block, 1);
    atomic_init(&block->references, 1);
    return block;
}

Block *block_begin(Position position, Position dependency, size_t record_bytes)
{
    Block *block = block_new();
    block->position = position;
    block->dependency = dependency;
    Codec measurer = codec_measurer();
    codec_header(&measurer, block, &(uint64_t){0});
    block->size = block->records_at = measurer.at;
    block->capacity = block->size + record_bytes;
    block->bytes = g_malloc(block->capacity);
    return block;
}

size_t block_room(const Block *block)
{
    return block->capacity - block->size;
}

void block_add(Block *block, const Record *record)
{
    Codec writer = codec_writer(block->bytes + block->size, block_room(block));
    Record copy = *record;
    codec_record(&writer, &copy);
    block->size += writer.at;
}

void block_extend_write(Block *block, size_t at, const Record *next)
{
    Codec reader = codec_reader((Bytes){block->bytes + at, block->size - at});
    Record last;
    bool found = record_next(&reader, &last);
    g_assert(found && last.type == RECORD_WRITE && next->data.size <= block_room(block));

    memcpy(block->bytes + block->size, next->data.data, next->data.size);
    Record merged = *next;
    merged.write.offset = last.write.offset;
    merged.write.fresh &= last.write.fresh;
    merged.data = (Bytes){last.data.data, last.data.size + next->data.size};
    // The data is where it belongs already, so this rewrites only the fields before it.
    block->size = at;
    block_add(block, &merged);
}

void block_finish(Block *block, bool ends_call)
{
    // A copy, where realloc would leave the heap full of gaps just too small for the next block.
    if (block_room(block) > block->capacity / 8) {
        uint8_t *roomy = block->bytes;
        block->bytes = g_memdup2(roomy, block->size);
        g_free(roomy);
    }
    block->capacity = block->size;
    block->ends_call = ends_call;
    Codec writer = codec_writer(block->bytes, block->records_at);
    codec_header(&writer, block, &(uint64_t){0});
    writer.at = 0;
    codec_u64(&writer, &(uint64_t){checksum_of(block)});
}

Block *block_place(Block *block, Position position, Position dependency, bool in_place)
{
    if (position_equal(block->position, position) && position_equal(block->dependency, dependency))
        return block_ref(block);
    Block *placed;
    if (in_place && position_equal(block->dependency, dependency)) {
        placed = block_ref(block);
        placed->position = position;
    } else {
        size_t record_bytes = block->size - block->records_at;
        placed = block_begin(position, dependency, record_bytes);
        memcpy(placed->bytes + placed->size, block->bytes + block->records_at, record_bytes);
        placed->size += record_bytes;
        placed->serial = block->serial;
    }
    block_finish(placed, block->ends_call);
    return placed;
}

Block *block_parse(uint8_t *bytes, size_t size)
{
    Block *block = block_new();
    block->bytes = bytes;
    block->size = block->capacity = size;
    Codec reader = codec_reader((Bytes){bytes, size});
    uint64_t checksum = 0;
    codec_header(&reader, block, &checksum);
    block->records_at = reader.at;
    if (reader.failed || size > MAX_ENCODED_BLOCK_BYTES || checksum != checksum_of(block)) {
        block_unref(block);
        return NULL;
    }
    return block;
}

Codec block_records(const Block *block)
{
    return codec_reader((Bytes){block->bytes + block->records_at, block->size - block->records_at});
}

Block *block_ref(Block *block)
{
    atomic_fetch_add_explicit(&block->references, 1, memory_order_relaxed);
    return block;
}

void block_unref(Block *block)
{
    if (block && atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) == 1) {
        g_free(block->bytes);
        g_free(block);
    }
}
