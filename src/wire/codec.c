#include "wire/codec.h"

#include <limits.h>
#include <string.h>

Codec codec_measurer(void)
{
    return (Codec){.mode = CODEC_MEASURE, .size = SIZE_MAX};
}

Codec codec_writer(uint8_t *bytes, size_t size)
{
    return (Codec){.mode = CODEC_WRITE, .bytes = bytes, .size = size};
}

Codec codec_reader(Bytes bytes)
{
    return (Codec){.mode = CODEC_READ, .bytes = (uint8_t *)bytes.data, .size = bytes.size};
}

bool codec_has_more(const Codec *codec)
{
    return !codec->failed && codec->at < codec->size;
}

void codec_require(Codec *codec, bool rule)
{
    if (codec->mode == CODEC_READ && !rule)
        codec->failed = true;
}

// The next `size` bytes, or NULL if there are none to touch.
static uint8_t *advance(Codec *codec, size_t size)
{
    if (codec->failed || size > codec->size - codec->at) {
        g_assert(codec->mode == CODEC_READ);
        codec->failed = true;
        return NULL;
    }
    codec->at += size;
    return codec->bytes ? codec->bytes + codec->at - size : NULL;
}

static uint64_t integer(Codec *codec, uint64_t value, size_t size)
{
    uint8_t *field = advance(codec, size);
    if (codec->mode == CODEC_READ) {
        uint64_t little = 0;
        if (field)
            memcpy(&little, field, size);
        return GUINT64_FROM_LE(little);
    }
    if (field) {
        uint64_t little = GUINT64_TO_LE(value);
        memcpy(field, &little, size);
    }
    return value;
}

void codec_bool(Codec *codec, bool *value)
{
    uint64_t number = integer(codec, *value, 1);
    codec_require(codec, number <= 1);
    *value = number == 1;
}

void codec_u8(Codec *codec, uint8_t *value)
{
    *value = (uint8_t)integer(codec, *value, sizeof *value);
}

void codec_u32(Codec *codec, uint32_t *value)
{
    *value = (uint32_t)integer(codec, *value, sizeof *value);
}

void codec_u64(Codec *codec, uint64_t *value)
{
    *value = integer(codec, *value, sizeof *value);
}

void codec_timestamp(Codec *codec, Timestamp *value)
{
    value->seconds = (int64_t)integer(codec, (uint64_t)value->seconds, sizeof value->seconds);
    codec_u32(codec, &value->nanoseconds);
    codec_require(codec, value->nanoseconds < SECOND);
}

void codec_bytes(Codec *codec, Bytes *value)
{
    size_t size = integer(codec, value->size, sizeof(uint32_t));
    uint8_t *field = advance(codec, size);
    if (codec->mode == CODEC_READ)
        *value = (Bytes){field, field ? size : 0};
    else if (field && size > 0 && field != value->data)
        memcpy(field, value->data, size);
}

// The terminator travels too, so that a reader can use the name where it lies.
void codec_name(Codec *codec, const char **value)
{
    if (codec->mode != CODEC_READ) {
        codec_bytes(codec, &(Bytes){(const uint8_t *)*value, strlen(*value) + 1});
        return;
    }
    Bytes field = {0};
    codec_bytes(codec, &field);
    codec_require(codec, field.size >= 2 && field.size <= NAME_MAX + 1 &&
                             memchr(field.data, 0, field.size) == field.data + field.size - 1);
    *value = codec->failed ? "" : (const char *)field.data;
}

void codec_position(Codec *codec, Position *position)
{
    codec_u64(codec, &position->stream);
    codec_u64(codec, &position->block);
}

void codec_brick_set(Codec *codec, BrickSet *set)
{
    codec_u32(codec, set);
    codec_require(codec, *set <= brick_set_all(MAX_BRICKS));
    if (codec->failed)
        *set = 0;
}

unsigned codec_small(Codec *codec, unsigned value, unsigned highest)
{
    uint8_t byte = (uint8_t)value;
    codec_u8(codec, &byte);
    codec_require(codec, byte <= highest);
    return codec->failed ? 0 : byte;
}

void codec_text(Codec *codec, char *text, size_t capacity)
{
    Bytes field = {(const uint8_t *)text, strlen(text)};
    codec_bytes(codec, &field);
    if (codec->mode != CODEC_READ || field.size == 0)
        return;
    codec_require(codec, field.size < capacity && !memchr(field.data, 0, field.size));
    if (!codec->failed)
        memcpy(text, field.data, field.size);
}

void codec_append(GByteArray *list, Fields *fields, void *value)
{
    Codec measurer = codec_measurer();
    fields(&measurer, value);
    size_t at = list->len;
    g_byte_array_set_size(list, (guint)(at + measurer.at));
    Codec writer = codec_writer(list->data + at, measurer.at);
    fields(&writer, value);
}

bool codec_next(Codec *reader, Fields *fields, void *value, size_t value_size)
{
    if (!codec_has_more(reader))
        return false;
    memset(value, 0, value_size);
    fields(reader, value);
    return !reader->failed;
}

GBytes *codec_encode(Fields *fields, void *value)
{
    GByteArray *encoding = g_byte_array_new();
    codec_append(encoding, fields, value);
    return g_byte_array_free_to_bytes(encoding);
}

bool codec_decode(GBytes *payload, Fields *fields, void *value, size_t value_size)
{
    Codec reader = codec_reader(bytes_of(payload));
    return codec_next(&reader, fields, value, value_size) && !codec_has_more(&reader);
}
