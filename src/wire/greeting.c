#include "wire/greeting.h"

static void introduction_fields(Codec *codec, void *value)
{
    Introduction *introduction = value;
    codec_bool(codec, &introduction->is_brick);
    if (introduction->is_brick)
        codec_identity(codec, &introduction->identity);
}

static void presence_fields(Codec *codec, void *value)
{
    Presence *presence = value;
    presence->probe.finding = codec_small(codec, presence->probe.finding, FOUND_UNUSABLE);
    codec_u64(codec, &presence->probe.device);
    codec_u64(codec, &presence->probe.inode);
    codec_text(codec, presence->advertised, sizeof presence->advertised);
    codec_text(codec, presence->problem, sizeof presence->problem);
    if (presence->probe.finding != FOUND_BRICK)
        return;
    codec_identity(codec, &presence->probe.identity);
    codec_address_book(codec, &presence->book);
    codec_bool(codec, &presence->is_being_made);
}

static void join_fields(Codec *codec, void *value)
{
    Join *join = value;
    codec_uuid(codec, &join->volume, false);
    codec_u64(codec, &join->token);
    codec_require(codec, join->token != 0);
    codec_text(codec, join->description, sizeof join->description);
    codec_address_book(codec, &join->book);
}

GBytes *introduction_encode(Introduction introduction)
{
    return codec_encode(introduction_fields, &introduction);
}

GBytes *presence_encode(Presence presence)
{
    return codec_encode(presence_fields, &presence);
}

GBytes *join_encode(const Join *join)
{
    Join copy = *join;
    return codec_encode(join_fields, &copy);
}

bool introduction_decode(GBytes *payload, Introduction *introduction)
{
    return codec_decode(payload, introduction_fields, introduction, sizeof *introduction);
}

bool presence_decode(GBytes *payload, Presence *presence)
{
    return codec_decode(payload, presence_fields, presence, sizeof *presence);
}

bool join_decode(GBytes *payload, Join *join)
{
    return codec_decode(payload, join_fields, join, sizeof *join);
}
