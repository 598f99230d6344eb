#include "brick/disk/outline.h"

#include "brick/disk/objects.h"

#include <string.h>
#include <xxhash.h>

#define CHECKSUM_BYTES sizeof(uint64_t)
// A commit must sync each file with early data too, which small files and writes do not repay.
#define MIN_EARLY_OFFSET MIB
#define MIN_EARLY_BYTES (16 * KIB)

bool record_overwrites(const Record *record)
{
    return record->type == RECORD_TRUNCATE || record->type == RECORD_PUNCH ||
           (record->type == RECORD_WRITE && !record->write.fresh);
}

bool record_is_early(const Record *record)
{
    return record->type == RECORD_WRITE && record->write.fresh && record->id != 0 &&
           record->write.offset >= MIN_EARLY_OFFSET && record->data.size >= MIN_EARLY_BYTES;
}

static void part_fields(Codec *codec, void *item)
{
    OutlinePart *part = item;
    codec_bytes(codec, &part->kept);
    codec_u64(codec, &part->id);
    codec_range(codec, &part->range);
    codec_require(codec, part->range.length <= MAX_BLOCK_BYTES);
}

// Early data must stay as it is until a checkpoint has covered its block, and none can fall between
// two records of one block.
static bool is_worth_outlining(const Block *block)
{
    uint64_t early_bytes = 0;
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        if (record_overwrites(&record))
            return false;
        early_bytes += record_is_early(&record) ? record.data.size : 0;
    }
    return early_bytes > 0 && !reader.failed;
}

static uint64_t checksum_of(Bytes outline)
{
    return XXH3_64bits(outline.data + CHECKSUM_BYTES, outline.size - CHECKSUM_BYTES);
}

GBytes *outline_of(const Block *block)
{
    if (block->size < MIN_EARLY_BYTES || !is_worth_outlining(block))
        return NULL;
    GByteArray *outline = g_byte_array_set_size(g_byte_array_new(), CHECKSUM_BYTES);
    const uint8_t *rest = block->bytes;
    Codec reader = block_records(block);
    for (Record record; record_next(&reader, &record);) {
        if (!record_is_early(&record))
            continue;
        OutlinePart part = {{rest, (size_t)(record.data.data - rest)},
                            record.id,
                            {record.write.offset, record.data.size}};
        codec_append(outline, part_fields, &part);
        rest = record.data.data + record.data.size;
    }
    codec_append(outline, part_fields,
                 &(OutlinePart){.kept = {rest, (size_t)(block->bytes + block->size - rest)}});
    Codec writer = codec_writer(outline->data, CHECKSUM_BYTES);
    codec_u64(&writer, &(uint64_t){checksum_of((Bytes){outline->data, outline->len})});
    return g_byte_array_free_to_bytes(outline);
}

Codec outline_parts(Bytes outline)
{
    Codec reader = codec_reader(outline);
    uint64_t checksum = 0;
    codec_u64(&reader, &checksum);
    codec_require(&reader, !reader.failed && checksum == checksum_of(outline));
    return reader;
}

bool outline_next(Codec *reader, OutlinePart *part)
{
    return codec_next(reader, part_fields, part, sizeof *part);
}

uint64_t outline_early_bytes(Bytes outline)
{
    uint64_t bytes = 0;
    Codec reader = outline_parts(outline);
    for (OutlinePart part; outline_next(&reader, &part);)
        bytes += part.range.length;
    return bytes;
}

static bool read_gap(const OutlinePart *part, Descriptor private_directory, uint8_t *into)
{
    g_auto(Descriptor) file = object_open_to_read(private_directory, part->id);
    return file >= 0 && read_at(file, into, part->range.length, part->range.offset) ==
                            (ssize_t)part->range.length;
}

Block *outline_fill(Bytes outline, Descriptor private_directory)
{
    uint64_t early_bytes = outline_early_bytes(outline);
    if (early_bytes == 0 || early_bytes > MAX_BLOCK_BYTES)
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(outline.size + early_bytes);
    size_t size = 0;
    Codec reader = outline_parts(outline);
    for (OutlinePart part; outline_next(&reader, &part); size += part.range.length) {
        if (part.kept.size > 0)
            memcpy(bytes + size, part.kept.data, part.kept.size);
        size += part.kept.size;
        if (part.range.length > 0 && !read_gap(&part, private_directory, bytes + size))
            return NULL;
    }
    return block_parse(g_steal_pointer(&bytes), size);
}
