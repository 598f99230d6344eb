#include "wire/ledger.h"

void codec_stream_state(Codec *codec, StreamState *stream)
{
    codec_u64(codec, &stream->id);
    codec_u64(codec, &stream->owner);
    codec_u64(codec, &stream->committed);
    codec_u64(codec, &stream->fence);
    codec_u64(codec, &stream->accepted_ballot);
    codec_u64(codec, &stream->accepted_end);
    codec_bool(codec, &stream->ended);
}

void codec_ledger(Codec *codec, Ledger *ledger)
{
    codec_u32(codec, &ledger->starts);
    codec_u32(codec, &ledger->stream_count);
    codec_require(codec, ledger->stream_count <= LEDGER_STREAMS);
    for (uint32_t i = 0; i < ledger->stream_count && !codec->failed; i++)
        codec_stream_state(codec, &ledger->streams[i]);
}
