// The fields of each type of message, as a frame carries them.
#pragma once

#include "wire/message.h"

#define MAX_QUERY_READ_BYTES (4 * MIB)
#define MAX_QUERY_ITEMS 65536

// The values travel.
typedef enum BulkKind {
    BULK_NONE,
    BULK_BLOCK,
    BULK_PAYLOAD,
} BulkKind;

// Types count from 0 up to this.
unsigned message_type_count(void);
BulkKind message_bulk_kind(const Message *message);

// All but the block or payload. To read, pass a zeroed message; `bulk` must suit its type.
void codec_message(Codec *codec, Message *message, BulkKind bulk);
