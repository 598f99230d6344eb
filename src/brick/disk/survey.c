// A crash can spoil anything that was not synced, in any order, so good entries after a bad one
// prove nothing. Only a SYNCED or an END does, or the START of the next segment, which has this
// one's size. A bad entry before such a proof is damage, and reading goes on behind it. Any other
// is a torn tail, and reading stops there.
//
// Each proof names the highest block before it, which bounds what the damage can have taken.
#include "brick/disk/survey.h"

#include "brick/disk/chunk.h"
#include "brick/disk/outline.h"

#include <sys/stat.h>

#define MAX_SEGMENT_BYTES (MAX_FULL_SEGMENT_BYTES + MAX_ENCODED_BLOCK_BYTES + MAX_LEDGER_BYTES)

typedef struct Reader {
    Survey *survey;
    Segment *segment;
    Descriptor file;
    Bytes bytes;
    uint64_t proven; // there is a proof at this offset
    uint64_t count;  // whole entries so far
} Reader;

static void raise_to(Position *position, Position least)
{
    if (position_within(*position, least))
        *position = least;
}

static void open_gap(Survey *survey, uint64_t number)
{
    survey->is_in_gap = survey->may_lack_ledger = true;
    survey->damaged = number;
}

static bool entry_at(const Reader *reader, uint64_t offset, Frame *frame, Bytes *body)
{
    Bytes rest = {reader->bytes.data + offset, reader->bytes.size - offset};
    return entry_read(rest, (Place){reader->segment->number, offset}, frame, body);
}

static bool is_same_file(const Origin *saved, Descriptor file)
{
    Origin found;
    if (!origin_of_file(file, &found) || found.inode != saved->inode)
        return false;
    return found.born.seconds == 0 || saved->born.seconds == 0 ||
           (found.born.seconds == saved->born.seconds &&
            found.born.nanoseconds == saved->born.nanoseconds);
}

static bool take_start(Reader *reader, Bytes body)
{
    Survey *survey = reader->survey;
    Origin origin;
    Codec codec = codec_reader(body);
    if (!codec_next(&codec, origin_fields, &origin, sizeof origin))
        return false;
    survey->is_copy = !is_same_file(&origin, reader->file);
    const Segment *previous = survey->previous;
    if (!previous || previous->number + 1 != reader->segment->number)
        survey->is_in_gap = true;
    else if (previous->size < origin.previous_size)
        open_gap(survey, previous->number);
    return true;
}

static bool take_ledger(Survey *survey, Bytes body)
{
    Ledger found = {0};
    Codec reader = codec_reader(body);
    codec_ledger(&reader, &found);
    if (reader.failed)
        return false;
    survey->ledger = found;
    survey->may_lack_ledger = false;
    return true;
}

static bool take_block(Reader *reader, Bytes body)
{
    g_autoptr(Block) block = block_parse(g_memdup2(body.data, body.size), body.size);
    if (!block)
        return false;
    segment_note_block(reader->segment, block->position);
    g_array_append_vals(reader->survey->blocks, &(JournalBlock){block->position, block->ends_call},
                        1);
    return true;
}

static bool take_outline(Reader *reader, Position position, Bytes body)
{
    if (outline_parts(body).failed)
        return false;
    segment_note_block(reader->segment, position);
    reader->segment->early_bytes += outline_early_bytes(body);
    g_array_append_vals(reader->survey->outlines,
                        &(FoundOutline){position, g_bytes_new(body.data, body.size)}, 1);
    return true;
}

static bool take_entry(Reader *reader)
{
    Survey *survey = reader->survey;
    Segment *segment = reader->segment;
    Frame frame;
    Bytes body;
    if (!entry_at(reader, segment->size, &frame, &body) ||
        (frame.kind == ENTRY_START && !take_start(reader, body)) ||
        (frame.kind == ENTRY_LEDGER && !take_ledger(survey, body)) ||
        (frame.kind == ENTRY_BLOCK && !take_block(reader, body)) ||
        (frame.kind == ENTRY_OUTLINE && !take_outline(reader, frame.position, body)))
        return false;
    if (frame.kind == ENTRY_PLACED)
        g_array_append_vals(survey->outlines, &(FoundOutline){frame.position, NULL}, 1);
    raise_to(&survey->highest, frame.position);
    if (!entry_holds_block(frame.kind) && frame.kind != ENTRY_PLACED && survey->is_in_gap) {
        raise_to(&survey->absent_through, frame.position);
        survey->is_in_gap = false;
    }
    survey->wants_next = frame.kind == ENTRY_END;
    segment->size += FRAME_BYTES + body.size;
    reader->count++;
    return true;
}

static bool is_proof(const Frame *frame)
{
    return frame->kind == ENTRY_SYNCED || frame->kind == ENTRY_END;
}

// The offset of the first whole entry after `offset`, or 0.
static uint64_t find_entry(const Reader *reader, uint64_t offset, Frame *frame)
{
    Bytes body;
    while (++offset < reader->bytes.size) {
        if (entry_at(reader, offset, frame, &body))
            return offset;
    }
    return 0;
}

static bool skip_damage(Reader *reader)
{
    Segment *segment = reader->segment;
    Frame frame;
    for (uint64_t offset = segment->size; reader->proven <= segment->size;) {
        offset = find_entry(reader, offset, &frame);
        if (offset == 0)
            return false;
        if (is_proof(&frame))
            reader->proven = offset;
    }
    open_gap(reader->survey, segment->number);
    segment_skip_to(segment, find_entry(reader, segment->size, &frame));
    return true;
}

// A write sets both times alike. Copying over the file, as `cp -a` does, sets one of them back.
static bool has_been_set_back(const struct stat *status)
{
    return status->st_mtim.tv_sec != status->st_ctim.tv_sec ||
           status->st_mtim.tv_nsec != status->st_ctim.tv_nsec;
}

Segment *survey_segment(Survey *survey, Descriptor file, uint64_t number)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return NULL;
    size_t wanted = MIN((uint64_t)status.st_size, MAX_SEGMENT_BYTES);
    g_autofree uint8_t *bytes = g_malloc(wanted + 1);
    ssize_t size = read_at(file, bytes, wanted, 0);
    if (size < 0)
        return NULL;

    Segment *segment = segment_new(number);
    Reader reader = {survey, segment, file, .bytes = {bytes, (size_t)size}};
    survey->is_copy = survey->wants_next = false;
    while (!survey->wants_next && (take_entry(&reader) || skip_damage(&reader)))
        continue;
    Bytes rest = {bytes + segment->size, (size_t)size - segment->size};
    if (size < status.st_size || without_trailing_zeros(rest).size > 0)
        segment->torn = (uint64_t)status.st_size - segment->size;
    // No crash tears what a segment is born with. The rename at its birth changes one time alone.
    if (reader.count < ENTRIES_AT_BIRTH - 1)
        open_gap(survey, number);
    if (reader.count > ENTRIES_AT_BIRTH && has_been_set_back(&status))
        survey->is_copy = true;
    survey->previous = segment;
    return segment;
}

void survey_finish(Survey *survey)
{
    if (!survey->previous || survey->wants_next)
        open_gap(survey, survey->previous ? survey->previous->number + 1 : FIRST_SEGMENT);
}
