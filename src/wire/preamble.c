#include "wire/preamble.h"

#include <errno.h>
#include <string.h>

// The line ends make a server of a text protocol answer, where it would wait for more.
static const uint8_t magic[] = {0x89, 'm', 'w', 'f', 's', '\r', '\n', '\n'};

void codec_versions(Codec *codec, Versions *versions)
{
    codec_u8(codec, &versions->lowest);
    codec_u8(codec, &versions->highest);
    codec_require(codec, versions->lowest <= versions->highest);
}

static void codec_preamble(Codec *codec, Preamble *preamble)
{
    codec_versions(codec, &preamble->versions);
    codec_bool(codec, &preamble->tls);
    codec_bool(codec, &preamble->dialed);
}

void preamble_encode(Preamble preamble, uint8_t bytes[PREAMBLE_BYTES])
{
    memcpy(bytes, magic, sizeof magic);
    Codec writer = codec_writer(bytes + sizeof magic, PREAMBLE_BYTES - sizeof magic);
    codec_preamble(&writer, &preamble);
}

static bool refuse_stranger(GError **error)
{
    return fail(error, EPROTO, "it does not speak the mwfs protocol; check the address and port");
}

static bool check_fit(Preamble ours, Preamble theirs, GError **error)
{
    bool newer = theirs.versions.lowest > ours.versions.highest;
    if (newer || theirs.versions.highest < ours.versions.lowest)
        return fail(error, EPROTO,
                    "it speaks protocol versions %u to %u, and this end %u to %u; upgrade mwfs %s",
                    theirs.versions.lowest, theirs.versions.highest, ours.versions.lowest,
                    ours.versions.highest, newer ? "here" : "there");
    // TCP joins a socket to itself if it happens to be given the very port that it dials.
    if (theirs.dialed == ours.dialed)
        return fail(error, ELOOP, "it sends back what it is sent; check the address and port");
    if (theirs.tls && !ours.tls)
        return fail(error, EPROTO,
                    "it uses a key, and this end is insecure; give both ends the same key");
    if (!theirs.tls && ours.tls)
        return fail(error, EPROTO,
                    "it is insecure, and this end uses a key; give both ends the same key");
    return true;
}

bool preamble_check(Preamble ours, Bytes received, Preamble *theirs, GError **error)
{
    if (memcmp(received.data, magic, MIN(received.size, sizeof magic)) != 0)
        return refuse_stranger(error);
    if (received.size < PREAMBLE_BYTES)
        return true;
    Codec reader = codec_reader(received);
    reader.at = sizeof magic;
    *theirs = (Preamble){0};
    codec_preamble(&reader, theirs);
    return reader.failed ? refuse_stranger(error) : check_fit(ours, *theirs, error);
}
