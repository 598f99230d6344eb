// A frame's checksum covers the frame and a ledger's bytes, but of a block only the block's own
// checksum. It is seeded with the frame's place, so that bytes left from an older file never pass.
//
// Blocks are found through stretches: for each run of entries that start within STRETCH_BYTES,
// memory holds only the lowest and highest position. So it follows the journal's size, however
// small the blocks are.
#include "brick/disk/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define JOURNAL_FORMAT 1
#define FRAME_BYTES 30
#define CHECKSUM_BYTES sizeof(uint64_t)
#define MAX_SEGMENT_BYTES (MAX_FULL_SEGMENT_BYTES + FRAME_BYTES + MAX_ENCODED_BLOCK_BYTES)
#define STRETCH_BYTES (16 * KIB)
#define NAME_DIGITS 16

enum {
    ENTRY_LEDGER = 1,
    ENTRY_BLOCK = 2
};

typedef struct Frame {
    uint64_t checksum;
    uint8_t kind;
    uint32_t body_size;
    Position position; // of a block
} Frame;

typedef struct Stretch {
    uint32_t first; // the offsets of its first and last block's frames
    uint32_t last;
    Position lowest;
    Position highest;
} Stretch;

typedef struct SegmentName {
    char text[NAME_DIGITS + 1];
} SegmentName;

static SegmentName name_of(uint64_t number)
{
    SegmentName name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, number);
    return name;
}

static void codec_frame(Codec *codec, Frame *frame)
{
    uint8_t format = JOURNAL_FORMAT;
    codec_u64(codec, &frame->checksum);
    codec_u8(codec, &format);
    codec_u8(codec, &frame->kind);
    codec_u32(codec, &frame->body_size);
    codec_u64(codec, &frame->position.stream);
    codec_u64(codec, &frame->position.block);
    size_t most = frame->kind == ENTRY_BLOCK ? MAX_ENCODED_BLOCK_BYTES : MAX_LEDGER_BYTES;
    codec_require(codec, format == JOURNAL_FORMAT);
    codec_require(codec, frame->kind == ENTRY_LEDGER || frame->kind == ENTRY_BLOCK);
    codec_require(codec, frame->body_size >= CHECKSUM_BYTES && frame->body_size <= most);
}

static uint64_t checksum_of(Frame frame, const uint8_t *body, uint64_t number, uint64_t offset)
{
    uint8_t covered[FRAME_BYTES + MAX_LEDGER_BYTES];
    Codec writer = codec_writer(covered, FRAME_BYTES);
    codec_frame(&writer, &frame);
    size_t body_size = frame.kind == ENTRY_BLOCK ? CHECKSUM_BYTES : frame.body_size;
    memcpy(covered + FRAME_BYTES, body, body_size);
    return XXH3_64bits_withSeed(covered + CHECKSUM_BYTES, FRAME_BYTES - CHECKSUM_BYTES + body_size,
                                number << 32 | offset);
}

static void write_frame(uint8_t *to, Frame frame, const uint8_t *body, const Segment *segment)
{
    frame.checksum = checksum_of(frame, body, segment->number, segment->size);
    Codec writer = codec_writer(to, FRAME_BYTES);
    codec_frame(&writer, &frame);
}

typedef struct LedgerEntry {
    uint8_t bytes[FRAME_BYTES + MAX_LEDGER_BYTES];
    size_t size;
} LedgerEntry;

static LedgerEntry ledger_entry(const Segment *segment, Ledger ledger)
{
    g_assert(ledger.stream_count <= LEDGER_STREAMS);
    LedgerEntry entry;
    Codec writer = codec_writer(entry.bytes + FRAME_BYTES, MAX_LEDGER_BYTES);
    codec_ledger(&writer, &ledger);
    Frame frame = {.kind = ENTRY_LEDGER, .body_size = (uint32_t)writer.at};
    write_frame(entry.bytes, frame, writer.bytes, segment);
    entry.size = FRAME_BYTES + writer.at;
    return entry;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

GArray *segment_numbers(Descriptor directory)
{
    g_autoptr(Listing) listing = listing_open(directory);
    if (!listing)
        return NULL;
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const char *name; (name = listing_next(listing));) {
        uint64_t number = g_ascii_strtoull(name, NULL, 16);
        if (g_str_equal(name, name_of(number).text))
            g_array_append_val(numbers, number);
    }
    if (errno != 0)
        return NULL;
    g_array_sort(numbers, compare_numbers);
    return g_steal_pointer(&numbers);
}

bool segments_are_blank(Descriptor directory)
{
    g_autoptr(GArray) numbers = segment_numbers(directory);
    if (!numbers || numbers->len == 0)
        return numbers != NULL;
    struct stat first;
    return numbers->len == 1 &&
           fstatat(directory, name_of(FIRST_SEGMENT).text, &first, AT_SYMLINK_NOFOLLOW) == 0 &&
           (size_t)first.st_size <= ledger_entry(&(Segment){0}, (Ledger){0}).size;
}

bool segment_publish(Descriptor directory, uint64_t number, const Ledger *ledger)
{
    LedgerEntry entry = ledger_entry(&(Segment){.number = number}, *ledger);
    return publish_file(directory, name_of(number).text, (Bytes){entry.bytes, entry.size});
}

Descriptor segment_open(Descriptor directory, uint64_t number)
{
    return open_file(directory, name_of(number).text, O_RDWR, 0);
}

bool segment_remove(Descriptor directory, uint64_t number)
{
    return unlinkat(directory, name_of(number).text, 0) == 0;
}

// The block's frame is at `segment->size`.
static void note_block(Segment *segment, Position position)
{
    GArray *stretches = segment->stretches;
    uint32_t offset = (uint32_t)segment->size;
    if (stretches->len == 0 ||
        offset - g_array_index(stretches, Stretch, stretches->len - 1).first >= STRETCH_BYTES)
        g_array_append_vals(stretches, &(Stretch){.first = offset, .lowest = position}, 1);
    Stretch *stretch = &g_array_index(stretches, Stretch, stretches->len - 1);
    stretch->last = offset;
    if (position_within(position, stretch->lowest))
        stretch->lowest = position;
    if (position_within(stretch->highest, position))
        stretch->highest = position;
    if (position_within(segment->highest, position))
        segment->highest = position;
}

static bool read_frame(Bytes bytes, Frame *frame)
{
    Codec reader = codec_reader(bytes);
    *frame = (Frame){0};
    codec_frame(&reader, frame);
    return !reader.failed;
}

static bool scan_ledger(Bytes body, Ledger *ledger)
{
    Ledger found = {0};
    Codec reader = codec_reader(body);
    codec_ledger(&reader, &found);
    if (!reader.failed)
        *ledger = found;
    return !reader.failed;
}

static bool scan_block(Segment *segment, Bytes body, GArray *blocks)
{
    g_autoptr(Block) block = block_parse(g_memdup2(body.data, body.size), body.size);
    if (!block)
        return false;
    note_block(segment, block->position);
    g_array_append_vals(blocks, &(JournalBlock){block->position, block->ends_call}, 1);
    return true;
}

static bool scan_entry(Segment *segment, Bytes rest, Ledger *ledger, GArray *blocks)
{
    Frame frame;
    if (!read_frame(rest, &frame) || frame.body_size > rest.size - FRAME_BYTES)
        return false;
    Bytes body = {rest.data + FRAME_BYTES, frame.body_size};
    if (frame.checksum != checksum_of(frame, body.data, segment->number, segment->size))
        return false;
    if (frame.kind == ENTRY_LEDGER ? !scan_ledger(body, ledger)
                                   : !scan_block(segment, body, blocks))
        return false;
    segment->size += FRAME_BYTES + body.size;
    return true;
}

Segment *segment_scan(Descriptor file, uint64_t number, Ledger *ledger, GArray *blocks)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return NULL;
    size_t wanted = MIN((uint64_t)status.st_size, MAX_SEGMENT_BYTES);
    g_autofree uint8_t *bytes = g_malloc(wanted);
    ssize_t size = read_at(file, bytes, wanted, 0);
    if (size < 0)
        return NULL;

    Segment *segment = g_new0(Segment, 1);
    segment->number = number;
    segment->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    while (segment->size < (size_t)size) {
        Bytes rest = {bytes + segment->size, (size_t)size - segment->size};
        if (!scan_entry(segment, rest, ledger, blocks))
            break;
    }
    segment->torn = (uint64_t)status.st_size - segment->size;
    return segment;
}

void segment_free(Segment *segment)
{
    g_array_unref(segment->stretches);
    g_free(segment);
}

bool segment_append_block(Segment *segment, Descriptor file, const Block *block)
{
    g_assert(segment->torn == 0 && block->size <= MAX_ENCODED_BLOCK_BYTES);
    uint8_t header[FRAME_BYTES];
    Frame frame = {
        .kind = ENTRY_BLOCK, .body_size = (uint32_t)block->size, .position = block->position};
    write_frame(header, frame, block->bytes, segment);
    struct iovec parts[] = {{header, sizeof header}, {block->bytes, block->size}};
    if (!write_parts_at(file, parts, G_N_ELEMENTS(parts), segment->size))
        return false;
    note_block(segment, block->position);
    segment->size += FRAME_BYTES + block->size;
    return true;
}

bool segment_append_ledger(Segment *segment, Descriptor file, const Ledger *ledger)
{
    g_assert(segment->torn == 0);
    LedgerEntry entry = ledger_entry(segment, *ledger);
    if (!write_at(file, (Bytes){entry.bytes, entry.size}, segment->size))
        return false;
    segment->size += entry.size;
    return true;
}

static bool stretch_spans(const Stretch *stretch, Position position)
{
    return position_within(stretch->lowest, position) &&
           position_within(position, stretch->highest);
}

bool segment_may_hold(const Segment *segment, Position position)
{
    if (!position_within(position, segment->highest))
        return false;
    for (unsigned i = 0; i < segment->stretches->len; i++) {
        if (stretch_spans(&g_array_index(segment->stretches, Stretch, i), position))
            return true;
    }
    return false;
}

static bool damaged(void)
{
    errno = EUCLEAN;
    return false;
}

static bool read_exactly(Descriptor file, void *bytes, size_t size, uint64_t offset)
{
    ssize_t count = read_at(file, bytes, size, offset);
    return count >= 0 && ((size_t)count == size || damaged());
}

static bool same_position(Position a, Position b)
{
    return a.stream == b.stream && a.block == b.block;
}

static bool load_body(Descriptor file, const Frame *frame, uint64_t offset, Block **block)
{
    g_autofree uint8_t *body = g_malloc(frame->body_size);
    if (!read_exactly(file, body, frame->body_size, offset))
        return false;
    g_autoptr(Block) found = block_parse(g_steal_pointer(&body), frame->body_size);
    if (!found || !same_position(found->position, frame->position))
        return damaged();
    *block = g_steal_pointer(&found);
    return true;
}

static bool load_from(const Stretch *stretch, Descriptor file, Position position, Block **block)
{
    uint8_t bytes[STRETCH_BYTES + FRAME_BYTES];
    size_t size = stretch->last - stretch->first + FRAME_BYTES;
    if (!read_exactly(file, bytes, size, stretch->first))
        return false;
    Frame frame;
    for (size_t at = 0; at < size; at += FRAME_BYTES + frame.body_size) {
        if (!read_frame((Bytes){bytes + at, size - at}, &frame))
            return damaged();
        if (frame.kind == ENTRY_BLOCK && same_position(frame.position, position))
            return load_body(file, &frame, stretch->first + at + FRAME_BYTES, block);
    }
    return true;
}

bool segment_load(const Segment *segment, Descriptor file, Position position, Block **block)
{
    for (unsigned i = 0; i < segment->stretches->len && !*block; i++) {
        const Stretch *stretch = &g_array_index(segment->stretches, Stretch, i);
        if (stretch_spans(stretch, position) && !load_from(stretch, file, position, block))
            return false;
    }
    return true;
}
