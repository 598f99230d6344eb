// Messages and frames for tests.
#pragma once

#include "check_main.h"
#include "wire/frame.h"

// `size` bytes that depend on the seed.
GBytes *sample_bytes(size_t size, uint32_t seed);
// Block `number` of stream 1, which writes `data_size` sample bytes.
Block *sample_block(BlockNumber number, size_t data_size);

void append_frame(GByteArray *stream, const Frame *frame);
