#include "wire/frame.h"

#include "wire/message_codec.h"

#include <xxhash.h>

#define CHECKSUM_BYTES sizeof(uint64_t)

static void codec_header(Codec *codec, FrameHeader *header)
{
    codec_u64(codec, &header->checksum);
    codec_u32(codec, &header->field_bytes);
    codec_u32(codec, &header->bulk_bytes);
    codec_u8(codec, &header->kind);
    codec_u8(codec, &header->bulk_kind);
}

static void codec_fields(Codec *codec, Frame *frame, BulkKind bulk, uint64_t *payload_checksum)
{
    codec_require(codec, frame->kind <= FRAME_RECEIPT);
    codec_require(codec, frame->kind == FRAME_MESSAGE || bulk == BULK_NONE);
    if (frame->kind == FRAME_MESSAGE)
        codec_message(codec, &frame->message, bulk);
    else if (frame->kind == FRAME_VERSIONS)
        codec_versions(codec, &frame->versions);
    else if (frame->kind == FRAME_RECEIPT)
        codec_u32(codec, &frame->receipts);
    if (bulk == BULK_PAYLOAD)
        codec_u64(codec, payload_checksum);
}

static size_t head_size(const FrameHeader *header)
{
    return FRAME_HEADER_BYTES + (size_t)header->field_bytes;
}

static uint64_t head_checksum(const uint8_t *head, const FrameHeader *header)
{
    return XXH3_64bits(head + CHECKSUM_BYTES, head_size(header) - CHECKSUM_BYTES);
}

Bytes frame_bulk(const Frame *frame)
{
    const Block *block = frame->message.block;
    return block ? (Bytes){block->bytes, block->size} : bytes_of(frame->message.payload);
}

size_t frame_encode_head(const Frame *frame, uint8_t head[MAX_FRAME_HEAD_BYTES])
{
    Frame copy = *frame;
    Bytes bulk = frame_bulk(frame);
    BulkKind bulk_kind = message_bulk_kind(&frame->message);
    uint64_t payload_checksum = bulk_kind == BULK_PAYLOAD ? XXH3_64bits(bulk.data, bulk.size) : 0;
    Codec fields = codec_writer(head + FRAME_HEADER_BYTES, MAX_FRAME_FIELD_BYTES);
    codec_fields(&fields, &copy, bulk_kind, &payload_checksum);

    FrameHeader header = {.field_bytes = (uint32_t)fields.at,
                          .bulk_bytes = (uint32_t)bulk.size,
                          .kind = (uint8_t)frame->kind,
                          .bulk_kind = (uint8_t)bulk_kind};
    Codec writer = codec_writer(head, FRAME_HEADER_BYTES);
    codec_header(&writer, &header);
    writer.at = 0;
    codec_u64(&writer, &(uint64_t){head_checksum(head, &header)});
    return head_size(&header);
}

void frame_clear(Frame *frame)
{
    g_clear_pointer(&frame->message.block, block_unref);
    g_clear_pointer(&frame->message.payload, g_bytes_unref);
}

uint8_t *frame_reader_room(FrameReader *reader, size_t *size)
{
    size_t head_bytes = head_size(&reader->header);
    if (reader->at < head_bytes) {
        *size = head_bytes - reader->at;
        return reader->head + reader->at;
    }
    *size = head_bytes + reader->header.bulk_bytes - reader->at;
    return reader->bulk + (reader->at - head_bytes);
}

static FrameStatus take_header(FrameReader *reader)
{
    Codec codec = codec_reader((Bytes){reader->head, FRAME_HEADER_BYTES});
    codec_header(&codec, &reader->header);
    return reader->header.field_bytes > MAX_FRAME_FIELD_BYTES ? FRAME_OVERSIZED : FRAME_INCOMPLETE;
}

// The bulk gets its memory only once all of the head has proved sound.
static FrameStatus take_fields(FrameReader *reader)
{
    const FrameHeader *header = &reader->header;
    if (header->checksum != head_checksum(reader->head, header))
        return FRAME_BAD_CHECKSUM;
    if (header->bulk_bytes >
        (header->bulk_kind == BULK_BLOCK ? MAX_ENCODED_BLOCK_BYTES : MAX_PAYLOAD_BYTES))
        return FRAME_OVERSIZED;

    Codec codec = codec_reader((Bytes){reader->head + FRAME_HEADER_BYTES, header->field_bytes});
    reader->frame = (Frame){.kind = header->kind};
    codec_require(&codec, header->bulk_kind != BULK_NONE || header->bulk_bytes == 0);
    codec_fields(&codec, &reader->frame, header->bulk_kind, &reader->payload_checksum);
    if (codec.failed || codec_has_more(&codec))
        return FRAME_MALFORMED;
    reader->bulk = g_malloc(header->bulk_bytes);
    return FRAME_INCOMPLETE;
}

static FrameStatus take_bulk(FrameReader *reader, Frame *frame)
{
    size_t size = reader->header.bulk_bytes;
    Message *message = &reader->frame.message;
    if (reader->header.bulk_kind == BULK_BLOCK) {
        message->block = block_parse(g_steal_pointer(&reader->bulk), size);
        if (!message->block)
            return FRAME_BAD_CHECKSUM;
    } else if (reader->header.bulk_kind == BULK_PAYLOAD) {
        if (XXH3_64bits(reader->bulk, size) != reader->payload_checksum)
            return FRAME_BAD_CHECKSUM;
        message->payload = g_bytes_new_take(g_steal_pointer(&reader->bulk), size);
    }
    *frame = reader->frame;
    frame_reader_clear(reader);
    return FRAME_COMPLETE;
}

FrameStatus frame_reader_advance(FrameReader *reader, size_t size, Frame *frame)
{
    g_assert(size > 0);
    reader->at += size;
    FrameStatus status = FRAME_INCOMPLETE;
    if (reader->at == FRAME_HEADER_BYTES)
        status = take_header(reader);
    size_t head_bytes = head_size(&reader->header);
    if (status == FRAME_INCOMPLETE && reader->at == head_bytes)
        status = take_fields(reader);
    if (status == FRAME_INCOMPLETE && reader->at == head_bytes + reader->header.bulk_bytes)
        status = take_bulk(reader, frame);
    return status;
}

void frame_reader_clear(FrameReader *reader)
{
    g_clear_pointer(&reader->bulk, g_free);
    reader->at = 0;
    reader->header = (FrameHeader){0};
    reader->frame = (Frame){0};
}
