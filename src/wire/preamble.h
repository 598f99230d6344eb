// The first bytes that each end of a link sends, in the clear. Their layout never changes, so that
// any two releases can tell each other why they do not fit.
#pragma once

#include "base/error.h"
#include "wire/codec.h"

#define PREAMBLE_BYTES 12

typedef struct Versions {
    uint8_t lowest;
    uint8_t highest;
} Versions;

#define WIRE_VERSIONS ((Versions){1, 1})

typedef struct Preamble {
    Versions versions;
    bool tls;
    bool dialed;
} Preamble;

void codec_versions(Codec *codec, Versions *versions);
void preamble_encode(Preamble preamble, uint8_t bytes[PREAMBLE_BYTES]);

// Judges the peer's preamble by as much as has come, and fills `theirs` in once that is all of it.
// The error's code is EPROTO if the two ends cannot work together.
bool preamble_check(Preamble ours, Bytes received, Preamble *theirs, GError **error);
