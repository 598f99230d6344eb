// A frame's checksum covers the frame and its body, but of a block only the block's own checksum.
// It is seeded with the frame's place, so that bytes left from an older file never pass.
#include "brick/disk/entry.h"

#include "wire/block.h"
#include "wire/ledger.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#define JOURNAL_FORMAT 1
#define CHECKSUM_BYTES sizeof(uint64_t)

void origin_fields(Codec *codec, void *origin)
{
    Origin *fields = origin;
    codec_u64(codec, &fields->inode);
    codec_timestamp(codec, &fields->born);
    codec_u64(codec, &fields->previous_size);
}

bool origin_of_file(Descriptor file, Origin *origin)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) != 0)
        return false;
    origin->inode = status.stx_ino;
    origin->born = status.stx_mask & STATX_BTIME
                       ? (Timestamp){status.stx_btime.tv_sec, status.stx_btime.tv_nsec}
                       : (Timestamp){0};
    return true;
}

static void codec_frame(Codec *codec, Frame *frame)
{
    uint8_t format = JOURNAL_FORMAT;
    codec_u64(codec, &frame->checksum);
    codec_u8(codec, &format);
    frame->kind = codec_small(codec, frame->kind, ENTRY_PLACED);
    codec_u32(codec, &frame->body_size);
    codec_position(codec, &frame->position);
    codec_require(codec, format == JOURNAL_FORMAT && frame->kind >= ENTRY_LEDGER);
    codec_require(codec, entry_holds_block(frame->kind)
                             ? frame->body_size >= CHECKSUM_BYTES &&
                                   frame->body_size <= MAX_ENCODED_BLOCK_BYTES
                             : frame->body_size <= MAX_LEDGER_BYTES);
}

static uint64_t checksum_of(Frame frame, const uint8_t *body, Place place)
{
    uint8_t covered[FRAME_BYTES + MAX_LEDGER_BYTES];
    Codec writer = codec_writer(covered, FRAME_BYTES);
    codec_frame(&writer, &frame);
    size_t body_size = entry_holds_block(frame.kind) ? CHECKSUM_BYTES : frame.body_size;
    g_assert(body_size <= MAX_LEDGER_BYTES);
    if (body_size > 0)
        memcpy(covered + FRAME_BYTES, body, body_size);
    return XXH3_64bits_withSeed(covered + CHECKSUM_BYTES, FRAME_BYTES - CHECKSUM_BYTES + body_size,
                                place.segment << 32 | place.offset);
}

void frame_write(uint8_t *to, EntryKind kind, Position position, Bytes body, Place place)
{
    Frame frame = {.kind = kind, .body_size = (uint32_t)body.size, .position = position};
    frame.checksum = checksum_of(frame, body.data, place);
    Codec writer = codec_writer(to, FRAME_BYTES);
    codec_frame(&writer, &frame);
}

bool frame_read(Bytes bytes, Frame *frame)
{
    // The first test is for speed: a search past a bad entry tries every offset.
    if (bytes.size < FRAME_BYTES || bytes.data[CHECKSUM_BYTES] != JOURNAL_FORMAT)
        return false;
    Codec reader = codec_reader(bytes);
    *frame = (Frame){0};
    codec_frame(&reader, frame);
    return !reader.failed;
}

bool entry_read(Bytes bytes, Place place, Frame *frame, Bytes *body)
{
    if (!frame_read(bytes, frame) || frame->body_size > bytes.size - FRAME_BYTES)
        return false;
    *body = (Bytes){bytes.data + FRAME_BYTES, frame->body_size};
    return frame->checksum == checksum_of(*frame, body->data, place);
}
