// The mounts that use a volume. Each stream is opened with a list of them.
#pragma once

#include "wire/codec.h"

#define MAX_MOUNTS 16

typedef struct Tenant {
    uint64_t token;
    StreamId since;    // it has been listed in every stream from this one on
    uint32_t lease_ms; // 0 once it has left
} Tenant;

typedef struct Tenants {
    StreamId stream;
    uint64_t owner; // the token of the mount that opened it
    uint32_t count;
    Tenant list[MAX_MOUNTS];
} Tenants;

// Entry k of a list is bit k.
typedef uint32_t TenantSet;

// A brick's list, and what it has lately heard of them.
typedef struct Roll {
    Tenants tenants;
    TenantSet alive;
    TenantSet expired; // it would let these be dropped
    bool is_synced;    // the list will outlast a crash
} Roll;

// The entry's index, or -1.
int tenants_find(const Tenants *tenants, uint64_t token);
// Whether the mount is listed with this `since`, and has not left.
bool tenants_have(const Tenants *tenants, uint64_t token, StreamId since);

void codec_tenants(Codec *codec, Tenants *tenants);
void codec_roll(Codec *codec, Roll *roll);
