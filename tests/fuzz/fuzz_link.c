// The bytes of a link: a preamble, then frames. Each that is accepted must encode to the same
// bytes.
#include "samples.h"
#include "target.h"
#include "wire/frame.h"
#include "wire/message_codec.h"

static const Preamble ours = {.versions = {1, 1}};

// Only the reader knows which bulk suits a type.
static bool is_readable(Bytes stream)
{
    FrameReader reader = {0};
    Frame frame = {0};
    FrameStatus status = FRAME_INCOMPLETE;
    for (size_t at = 0, size; status == FRAME_INCOMPLETE; at += size) {
        uint8_t *room = frame_reader_room(&reader, &size);
        memcpy(room, stream.data + at, size);
        status = frame_reader_advance(&reader, size, &frame);
    }
    frame_clear(&frame);
    frame_reader_clear(&reader);
    return status == FRAME_COMPLETE;
}

static void append_frame(GByteArray *stream, const Frame *frame)
{
    uint8_t head[MAX_FRAME_HEAD_BYTES];
    g_byte_array_append(stream, head, (guint)frame_encode_head(frame, head));
    Bytes bulk = frame_bulk(frame);
    g_byte_array_append(stream, bulk.data, (guint)bulk.size);
}

static void add_seed(GPtrArray *seeds, Frame frame)
{
    g_autoptr(GByteArray) stream = g_byte_array_set_size(g_byte_array_new(), PREAMBLE_BYTES);
    preamble_encode((Preamble){WIRE_VERSIONS, .dialed = true}, stream->data);
    append_frame(stream, &frame);
    append_frame(stream, &(Frame){.kind = FRAME_PING});
    if (is_readable((Bytes){stream->data + PREAMBLE_BYTES, stream->len - PREAMBLE_BYTES}))
        g_ptr_array_add(seeds, g_bytes_new(stream->data, stream->len));
}

static Message sample_message(MessageType type)
{
    Message message = {.type = type, .stream = 2};
    if (type == MESSAGE_WELCOME)
        message.standing = (Standing){.id = sample_uuid(1), .roll.tenants = sample_tenants()};
    else if (type == MESSAGE_OPEN)
        message.tenants = sample_tenants();
    else if (type == MESSAGE_CONFIRM)
        message.confirm.holders.bricks = brick_set_all(2);
    else if (type == MESSAGE_QUERY)
        message.question.query = (Query){QUERY_LOOKUP, ROOT_ID, .name = "a"};
    else if (type == MESSAGE_ACCEPT)
        message.proposal.change = (MemberChange){1, sample_uuid(1)};
    return message;
}

void make_seeds(GPtrArray *seeds)
{
    g_autoptr(Block) block = block_of((Position){2, 1}, &(Record){RECORD_DESTROY, .id = 2}, 1);
    g_autoptr(GBytes) payload = g_bytes_new_static("payload", 7);
    for (MessageType type = 0; type < message_type_count(); type++) {
        Message message = sample_message(type);
        add_seed(seeds, (Frame){.message = message});
        message.payload = payload;
        add_seed(seeds, (Frame){.message = message});
        message.payload = NULL;
        message.block = block;
        add_seed(seeds, (Frame){.message = message});
    }
    add_seed(seeds, (Frame){.message = {MESSAGE_NOTE, .note.kind = NOTE_TURN}});
    add_seed(seeds, (Frame){FRAME_VERSIONS, .versions = WIRE_VERSIONS});
    add_seed(seeds, (Frame){FRAME_RECEIPT, .receipts = 1});
}

static void check_round_trip(const Frame *frame, Bytes received)
{
    g_autoptr(GByteArray) again = g_byte_array_new();
    append_frame(again, frame);
    assert_same_bytes((Bytes){again->data, again->len}, received);
}

static void read_frames(Bytes stream, size_t piece_bytes)
{
    FrameReader reader = {0};
    FrameStatus status = FRAME_INCOMPLETE;
    for (size_t start = 0, at = 0; at < stream.size && status <= FRAME_COMPLETE;) {
        size_t size;
        uint8_t *room = frame_reader_room(&reader, &size);
        size = MIN(size, MIN(piece_bytes, stream.size - at));
        memcpy(room, stream.data + at, size);
        at += size;
        Frame frame;
        status = frame_reader_advance(&reader, size, &frame);
        if (status == FRAME_COMPLETE) {
            check_round_trip(&frame, (Bytes){stream.data + start, at - start});
            frame_clear(&frame);
            start = at;
        }
    }
    frame_reader_clear(&reader);
}

void try_input(Bytes input)
{
    Preamble theirs;
    Bytes received = {input.data, MIN(input.size, PREAMBLE_BYTES)};
    if (!preamble_check(ours, received, &theirs, NULL) || received.size < PREAMBLE_BYTES)
        return;
    uint8_t again[PREAMBLE_BYTES];
    preamble_encode(theirs, again);
    assert_same_bytes((Bytes){again, sizeof again}, received);
    // Any highest version fits, so that byte is free to say how the stream is cut up.
    size_t piece_bytes = theirs.versions.highest == 1 ? SIZE_MAX : theirs.versions.highest - 1U;
    read_frames((Bytes){input.data + PREAMBLE_BYTES, input.size - PREAMBLE_BYTES}, piece_bytes);
}
