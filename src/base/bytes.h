// A borrowed run of bytes.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

// NULL gives an empty run.
static inline Bytes bytes_of(GBytes *owner)
{
    Bytes bytes = {0};
    if (owner)
        bytes.data = g_bytes_get_data(owner, &bytes.size);
    return bytes;
}
