// Little-endian fields in a buffer. A structure has one function that names its fields in order,
// and the codec's mode decides whether that measures, writes or reads it; so the three agree.
#pragma once

#include "base/bytes.h"
#include "base/clock.h"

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
// What these two read points into the codec's buffer.
void codec_bytes(Codec *codec, Bytes *value);
void codec_name(Codec *codec, const char **value); // 1 to 255 bytes
