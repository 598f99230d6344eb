#include "wire/ledger.h"

void codec_stream_state(Codec *codec, StreamState *stream)
{
    codec_u64(codec, &stream->id);
    codec_u64(codec, &stream->owner);
    codec_u64(codec, &stream->committed);
    codec_u64(codec, &stream->fence);
    codec_u64(codec, &stream->accepted_ballot);
    codec_u64(codec, &stream->accepted_end);
    codec_member_change(codec, &stream->accepted_change);
    codec_bool(codec, &stream->ended);
    codec_u64(codec, &stream->sole_turn);
}

void codec_ledger(Codec *codec, Ledger *ledger)
{
    codec_u32(codec, &ledger->starts);
    codec_bool(codec, &ledger->doubted);
    codec_bool(codec, &ledger->incomplete);
    codec_bool(codec, &ledger->rebuild);
    codec_members(codec, &ledger->members);
    codec_u32(codec, &ledger->stream_count);
    codec_require(codec, ledger->stream_count <= LEDGER_STREAMS);
    for (uint32_t i = 0; i < ledger->stream_count && !codec->failed; i++)
        codec_stream_state(codec, &ledger->streams[i]);
    // A ledger with no tenants ends here.
    if (codec->mode == CODEC_READ ? codec_has_more(codec) : ledger->tenants.stream != 0)
        codec_tenants(codec, &ledger->tenants);
}
