// Messages as bytes on a link; docs/protocol.md has the layout. A frame is a head (a fixed header,
// then the fields) and a bulk (a block or a payload), which is never copied.
#pragma once

#include "wire/message.h"
#include "wire/preamble.h"

#define FRAME_HEADER_BYTES 18
#define MAX_FRAME_FIELD_BYTES 1024
#define MAX_FRAME_HEAD_BYTES (FRAME_HEADER_BYTES + MAX_FRAME_FIELD_BYTES)
#define MAX_PAYLOAD_BYTES (16 * MIB)

// The values travel. All kinds but the first are the link's own.
typedef enum FrameKind {
    FRAME_MESSAGE,
    FRAME_VERSIONS, // the first frame, which repeats the preamble's
    FRAME_PING,
    FRAME_RECEIPT,
} FrameKind;

typedef struct Frame {
    FrameKind kind;
    Message message;
    Versions versions;
    uint32_t receipts; // how many more large frames have arrived
} Frame;

// Returns the size of the head. The bulk follows it as it is.
size_t frame_encode_head(const Frame *frame, uint8_t head[MAX_FRAME_HEAD_BYTES]);
Bytes frame_bulk(const Frame *frame);
// Gives up the references of a frame that was read.
void frame_clear(Frame *frame);

typedef enum FrameStatus {
    FRAME_INCOMPLETE,
    FRAME_COMPLETE,
    // After any of these the reader can only be cleared.
    FRAME_OVERSIZED,
    FRAME_BAD_CHECKSUM,
    FRAME_MALFORMED,
} FrameStatus;

typedef struct FrameHeader {
    uint64_t checksum;
    uint32_t field_bytes;
    uint32_t bulk_bytes;
    uint8_t kind;
    uint8_t bulk_kind;
} FrameHeader;

// Takes frames in pieces of any size. It starts zeroed.
typedef struct FrameReader {
    size_t at; // bytes of the present frame so far
    FrameHeader header;
    uint64_t payload_checksum;
    Frame frame;
    uint8_t *bulk;
    uint8_t head[MAX_FRAME_HEAD_BYTES];
} FrameReader;

// Where the next bytes belong. `*size` is at least 1, and never reaches into the next frame.
uint8_t *frame_reader_room(FrameReader *reader, size_t *size);
// `size` bytes were put there. On FRAME_COMPLETE the caller owns `*frame`.
FrameStatus frame_reader_advance(FrameReader *reader, size_t size, Frame *frame);
void frame_reader_clear(FrameReader *reader);

static inline bool frame_reader_is_between_frames(const FrameReader *reader)
{
    return reader->at == 0;
}
