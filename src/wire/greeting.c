#include "wire/greeting.h"

#include <string.h>

typedef void Fields(Codec *codec, void *value);

static void codec_text(Codec *codec, char *text, size_t capacity)
{
    Bytes field = {(const uint8_t *)text, strlen(text)};
    codec_bytes(codec, &field);
    if (codec->mode != CODEC_READ || field.size == 0)
        return;
    codec_require(codec, field.size < capacity && !memchr(field.data, 0, field.size));
    if (!codec->failed)
        memcpy(text, field.data, field.size);
}

static void codec_uuid(Codec *codec, Uuid *uuid, bool may_be_empty)
{
    codec_text(codec, uuid->text, sizeof uuid->text);
    codec_require(codec, (may_be_empty && !*uuid->text) || g_uuid_string_is_valid(uuid->text));
}

static void codec_small(Codec *codec, unsigned *value, unsigned least, unsigned most)
{
    uint8_t byte = (uint8_t)*value;
    codec_u8(codec, &byte);
    codec_require(codec, byte >= least && byte <= most);
    *value = codec->failed ? 0 : byte;
}

static void introduction_fields(Codec *codec, void *value)
{
    Introduction *introduction = value;
    codec_small(codec, &introduction->number, 0, MAX_BRICKS);
    codec_uuid(codec, &introduction->volume, introduction->number == 0);
    codec_uuid(codec, &introduction->id, introduction->number == 0);
}

static void codec_identity(Codec *codec, Identity *identity)
{
    codec_uuid(codec, &identity->volume, false);
    codec_small(codec, &identity->brick_count, 1, MAX_BRICKS);
    codec_small(codec, &identity->number, 1, identity->brick_count);
    for (unsigned i = 0; i < identity->brick_count; i++)
        codec_uuid(codec, &identity->members[i], false);
}

static void presence_fields(Codec *codec, void *value)
{
    Presence *presence = value;
    unsigned finding = presence->probe.finding;
    codec_small(codec, &finding, FOUND_BRICK, FOUND_UNUSABLE);
    presence->probe.finding = finding;
    codec_u64(codec, &presence->probe.device);
    codec_u64(codec, &presence->probe.inode);
    codec_text(codec, presence->advertised, sizeof presence->advertised);
    codec_text(codec, presence->problem, sizeof presence->problem);
    if (finding == FOUND_BRICK)
        codec_identity(codec, &presence->probe.identity);
}

static void tenant_fields(Codec *codec, void *value)
{
    Tenant *tenant = value;
    codec_u64(codec, &tenant->token);
    codec_text(codec, tenant->description, sizeof tenant->description);
    codec_bool(codec, &tenant->draining);
    codec_u64(codec, &tenant->silent_nanos);
    codec_require(codec, tenant->silent_nanos <= INT64_MAX / 2);
}

static void join_fields(Codec *codec, void *value)
{
    Join *join = value;
    codec_uuid(codec, &join->volume, false);
    tenant_fields(codec, &join->tenant);
    codec_u64(codec, &join->lease_nanos);
    codec_require(codec, join->tenant.token != 0 && join->lease_nanos <= INT64_MAX / 2);
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        codec_text(codec, join->addresses[i], sizeof join->addresses[i]);
}

static GBytes *encode(Fields *fields, void *value)
{
    Codec measurer = codec_measurer();
    fields(&measurer, value);
    Codec writer = codec_writer(g_malloc(measurer.at), measurer.at);
    fields(&writer, value);
    return g_bytes_new_take(writer.bytes, writer.size);
}

static bool decode(GBytes *payload, Fields *fields, void *value, size_t size)
{
    Codec reader = codec_reader(bytes_of(payload));
    memset(value, 0, size);
    fields(&reader, value);
    return !reader.failed && !codec_has_more(&reader);
}

GBytes *introduction_encode(Introduction introduction)
{
    return encode(introduction_fields, &introduction);
}

GBytes *presence_encode(Presence presence)
{
    return encode(presence_fields, &presence);
}

GBytes *tenant_encode(Tenant tenant)
{
    return encode(tenant_fields, &tenant);
}

GBytes *join_encode(const Join *join)
{
    Join copy = *join;
    return encode(join_fields, &copy);
}

bool introduction_decode(GBytes *payload, Introduction *introduction)
{
    return decode(payload, introduction_fields, introduction, sizeof *introduction);
}

bool presence_decode(GBytes *payload, Presence *presence)
{
    return decode(payload, presence_fields, presence, sizeof *presence);
}

bool tenant_decode(GBytes *payload, Tenant *tenant)
{
    return decode(payload, tenant_fields, tenant, sizeof *tenant);
}

bool join_decode(GBytes *payload, Join *join)
{
    return decode(payload, join_fields, join, sizeof *join);
}
