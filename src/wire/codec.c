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
