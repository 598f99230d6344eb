// Blocks are found through stretches: for each run of entries that start within STRETCH_BYTES,
// memory holds only the lowest and highest position. So it follows the journal's size, however
// small the blocks are.
#include "brick/disk/segment.h"

#include "brick/disk/outline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STRETCH_BYTES (16 * KIB)
#define NAME_DIGITS 16

typedef struct Stretch {
    uint32_t first; // the offsets of its first and last block's frames
    uint32_t last;
    uint64_t early_before; // the segment's early bytes before it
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

static void ledger_fields(Codec *codec, void *ledger)
{
    codec_ledger(codec, ledger);
}

static GBytes *encode_ledger(Ledger ledger)
{
    g_assert(ledger.stream_count <= LEDGER_STREAMS);
    return codec_encode(ledger_fields, &ledger);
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
    g_autoptr(GBytes) origin = codec_encode(origin_fields, &(Origin){0});
    g_autoptr(GBytes) ledger = encode_ledger((Ledger){0});
    size_t blank_size = (size_t)ENTRIES_AT_BIRTH * FRAME_BYTES + g_bytes_get_size(origin) +
                        g_bytes_get_size(ledger);
    struct stat first;
    return numbers->len == 1 &&
           fstatat(directory, name_of(FIRST_SEGMENT).text, &first, AT_SYMLINK_NOFOLLOW) == 0 &&
           (size_t)first.st_size <= blank_size;
}

static bool append(Segment *segment, Descriptor file, EntryKind kind, Position position, Bytes body)
{
    uint8_t frame[FRAME_BYTES];
    frame_write(frame, kind, position, body, (Place){segment->number, segment->size});
    struct iovec parts[] = {{frame, sizeof frame}, {(void *)body.data, body.size}};
    if (!write_parts_at(file, parts, G_N_ELEMENTS(parts), segment->size))
        return false;
    if (entry_holds_block(kind))
        segment_note_block(segment, position);
    segment->size += FRAME_BYTES + body.size;
    return true;
}

Segment *segment_publish(Descriptor directory, const Segment *previous, Position highest,
                         const Ledger *ledger)
{
    Origin origin = {.previous_size = previous ? previous->size : 0};
    g_auto(Descriptor) draft = open_draft(directory);
    if (draft < 0 || !origin_of_file(draft, &origin))
        return NULL;
    g_autoptr(GBytes) body = codec_encode(origin_fields, &origin);
    g_autoptr(Segment) segment = segment_new(previous ? previous->number + 1 : FIRST_SEGMENT);
    bool made = append(segment, draft, ENTRY_START, highest, bytes_of(body)) &&
                segment_append_ledger(segment, draft, highest, ledger) &&
                segment_append_proof(segment, draft, highest, ENTRY_SYNCED) &&
                publish_draft(directory, draft, name_of(segment->number).text);
    return made ? g_steal_pointer(&segment) : NULL;
}

Descriptor segment_open(Descriptor directory, uint64_t number, int flags)
{
    return open_file(directory, name_of(number).text, flags, 0);
}

bool segment_remove(Descriptor directory, uint64_t number)
{
    return unlinkat(directory, name_of(number).text, 0) == 0;
}

Segment *segment_new(uint64_t number)
{
    Segment *segment = g_new0(Segment, 1);
    segment->number = number;
    segment->stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    return segment;
}

// A stretch is read frame by frame, so none may span damage.
void segment_note_block(Segment *segment, Position position)
{
    GArray *stretches = segment->stretches;
    uint32_t offset = (uint32_t)segment->size;
    uint32_t first =
        stretches->len > 0 ? g_array_index(stretches, Stretch, stretches->len - 1).first : 0;
    if (stretches->len == 0 || offset - first >= STRETCH_BYTES || first < segment->resumed_at)
        g_array_append_vals(
            stretches,
            &(Stretch){.first = offset, .early_before = segment->early_bytes, .lowest = position},
            1);
    Stretch *stretch = &g_array_index(stretches, Stretch, stretches->len - 1);
    stretch->last = offset;
    if (position_within(position, stretch->lowest))
        stretch->lowest = position;
    if (position_within(stretch->highest, position))
        stretch->highest = position;
    if (position_within(segment->highest, position))
        segment->highest = position;
}

void segment_skip_to(Segment *segment, uint64_t offset)
{
    segment->size = segment->resumed_at = offset;
}

void segment_free(Segment *segment)
{
    g_array_unref(segment->stretches);
    g_free(segment);
}

bool segment_append_block(Segment *segment, Descriptor file, const Block *block)
{
    g_assert(block->size <= MAX_ENCODED_BLOCK_BYTES);
    return append(segment, file, ENTRY_BLOCK, block->position, (Bytes){block->bytes, block->size});
}

bool segment_append_outline(Segment *segment, Descriptor file, Position position, Bytes outline)
{
    bool appended = append(segment, file, ENTRY_OUTLINE, position, outline);
    segment->early_bytes += outline_early_bytes(outline);
    return appended;
}

bool segment_append_placed(Segment *segment, Descriptor file, Position position)
{
    return append(segment, file, ENTRY_PLACED, position, (Bytes){0});
}

bool segment_append_ledger(Segment *segment, Descriptor file, Position highest,
                           const Ledger *ledger)
{
    g_autoptr(GBytes) body = encode_ledger(*ledger);
    return append(segment, file, ENTRY_LEDGER, highest, bytes_of(body));
}

bool segment_append_proof(Segment *segment, Descriptor file, Position highest, EntryKind kind)
{
    return append(segment, file, kind, highest, (Bytes){0});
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

typedef struct Search {
    Descriptor file;
    Descriptor private_directory;
    Position position;
    Block *block;
    uint64_t offset;
    uint64_t early_before;
} Search;

static bool load_body(Search *search, const Frame *frame)
{
    g_autofree uint8_t *body = g_malloc(frame->body_size);
    if (!read_exactly(search->file, body, frame->body_size, search->offset + FRAME_BYTES))
        return false;
    bool is_outline = frame->kind == ENTRY_OUTLINE;
    g_autoptr(Block) found =
        is_outline ? outline_fill((Bytes){body, frame->body_size}, search->private_directory)
                   : block_parse(g_steal_pointer(&body), frame->body_size);
    if (!found || !position_equal(found->position, frame->position))
        return is_outline || damaged();
    search->block = g_steal_pointer(&found);
    return true;
}

static bool load_from(const Stretch *stretch, Search *search)
{
    uint8_t bytes[STRETCH_BYTES + FRAME_BYTES];
    size_t size = stretch->last - stretch->first + FRAME_BYTES;
    if (!read_exactly(search->file, bytes, size, stretch->first))
        return false;
    Frame frame;
    search->early_before = stretch->early_before;
    for (size_t at = 0; at < size && !search->block; at += FRAME_BYTES + frame.body_size) {
        if (!frame_read((Bytes){bytes + at, size - at}, &frame))
            return damaged();
        search->offset = stretch->first + at;
        if (entry_holds_block(frame.kind) && position_equal(frame.position, search->position) &&
            !load_body(search, &frame))
            return false;
        if (!search->block && frame.kind == ENTRY_OUTLINE &&
            frame.body_size <= size - at - FRAME_BYTES)
            search->early_before +=
                outline_early_bytes((Bytes){bytes + at + FRAME_BYTES, frame.body_size});
    }
    return true;
}

bool segment_load(const Segment *segment, Descriptor file, Descriptor private_directory,
                  Position position, Block **block, uint64_t *bytes_before)
{
    Search search = {file, private_directory, .position = position};
    for (unsigned i = 0; i < segment->stretches->len && !search.block; i++) {
        const Stretch *stretch = &g_array_index(segment->stretches, Stretch, i);
        if (stretch_spans(stretch, position) && !load_from(stretch, &search))
            return false;
    }
    if (search.block) {
        *block = search.block;
        *bytes_before = search.offset + search.early_before;
    }
    return true;
}
