// Little-endian fields in a buffer. A structure has one function that names its fields in order,
// and the codec's mode decides whether that measures, writes or reads it; so the three agree.
#pragma once

#include "base/bytes.h"
#include "base/clock.h"
#include "wire/ids.h"

#include <stdbool.h>

typedef enum CodecMode {
    CODEC_MEASURE,
    CODEC_WRITE,
    CODEC_READ,
} CodecMode;

typedef struct Codec {
    CodecMode mode;
    uint8_t *bytes;
    size_t size;
    size_t at;
    bool failed; // stays set; fields read after it are zero
} Codec;

Codec codec_measurer(void);
Codec codec_writer(uint8_t *bytes, size_t size);
Codec codec_reader(Bytes bytes);

// Whether a reader has unread bytes and has not failed.
bool codec_has_more(const Codec *codec);
// Fails a reader whose input breaks a rule.
void codec_require(Codec *codec, bool rule);

void codec_bool(Codec *codec, bool *value);
void codec_u8(Codec *codec, uint8_t *value);
void codec_u32(Codec *codec, uint32_t *value);
void codec_u64(Codec *codec, uint64_t *value);
void codec_timestamp(Codec *codec, Timestamp *value);
void codec_position(Codec *codec, Position *position);
void codec_brick_set(Codec *codec, BrickSet *set); // of members
// A number that fits a byte. One that is out of range reads as 0.
unsigned codec_small(Codec *codec, unsigned value, unsigned highest);
// To read, pass zeroed text.
void codec_text(Codec *codec, char *text, size_t capacity);
// What these two read points into the codec's buffer.
void codec_bytes(Codec *codec, Bytes *value);
void codec_name(Codec *codec, const char **value); // 1 to 255 bytes

// Names the fields of one kind of value.
typedef void Fields(Codec *codec, void *value);

void codec_append(GByteArray *list, Fields *fields, void *value);
// Reads the next item of a list. False at the end, and on bad input, which sets `reader->failed`.
bool codec_next(Codec *reader, Fields *fields, void *value, size_t value_size);
GBytes *codec_encode(Fields *fields, void *value);
// False unless `payload` is exactly one value.
bool codec_decode(GBytes *payload, Fields *fields, void *value, size_t value_size);
