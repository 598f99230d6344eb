#include "wire/tenants.h"

int tenants_find(const Tenants *tenants, uint64_t token)
{
    for (uint32_t i = 0; i < tenants->count; i++)
        if (tenants->list[i].token == token)
            return (int)i;
    return -1;
}

bool tenants_have(const Tenants *tenants, uint64_t token, StreamId since)
{
    int at = tenants_find(tenants, token);
    return at >= 0 && tenants->list[at].since == since && tenants->list[at].lease_ms > 0;
}

void codec_tenants(Codec *codec, Tenants *tenants)
{
    codec_u64(codec, &tenants->stream);
    codec_u64(codec, &tenants->owner);
    tenants->count = codec_small(codec, tenants->count, MAX_MOUNTS);
    for (Tenant *tenant = tenants->list; tenant < tenants->list + tenants->count; tenant++) {
        codec_u64(codec, &tenant->token);
        codec_u64(codec, &tenant->since);
        codec_u32(codec, &tenant->lease_ms);
        codec_require(codec, tenant->token != 0);
    }
}

void codec_roll(Codec *codec, Roll *roll)
{
    codec_tenants(codec, &roll->tenants);
    codec_u32(codec, &roll->alive);
    codec_u32(codec, &roll->expired);
    codec_bool(codec, &roll->is_synced);
}
