#include "samples.h"

GBytes *sample_bytes(size_t size, uint32_t seed)
{
    uint8_t *bytes = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(seed + i + i / 251);
    return g_bytes_new_take(bytes, size);
}

Block *sample_block(BlockNumber number, size_t data_size)
{
    g_autoptr(GBytes) data = sample_bytes(data_size, (uint32_t)number);
    Record write = {.type = RECORD_WRITE, .id = 2, .data = bytes_of(data), .write.size = data_size};
    Block *block = block_begin((Position){1, number}, (Position){0}, record_size(&write));
    block_add(block, &write);
    block_finish(block, true);
    return block;
}

void append_frame(GByteArray *stream, const Frame *frame)
{
    uint8_t head[MAX_FRAME_HEAD_BYTES];
    g_byte_array_append(stream, head, (guint)frame_encode_head(frame, head));
    Bytes bulk = frame_bulk(frame);
    g_byte_array_append(stream, bulk.data, (guint)bulk.size);
}
