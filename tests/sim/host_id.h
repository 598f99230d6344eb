// A host is one brick's disk and address. Host k begins as brick k; those that come later take the
// next free host, whatever their number among the members. Sets of hosts are BrickSets.
#pragma once

#include "wire/identity.h"

#include <stdio.h>

typedef PeerId HostId;

static inline Uuid uuid_of_host(HostId host)
{
    Uuid id;
    snprintf(id.text, sizeof id.text, "%08x-0000-4000-8000-000000000000", host);
    return id;
}

static inline unsigned hex_value(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

// 0 for an empty id.
static inline HostId host_of_uuid(const Uuid *id)
{
    return *id->text ? hex_value(id->text[6]) << 4 | hex_value(id->text[7]) : 0;
}

static inline BrickSet hosts_of(const Members *members)
{
    BrickSet hosts = 0;
    FOR_EACH_BRICK (brick, members_numbers(members))
        hosts |= brick_bit(host_of_uuid(&members->ids[brick - 1]));
    return hosts;
}

static inline Members first_members(unsigned bricks)
{
    Members members = {0};
    FOR_EACH_BRICK (brick, brick_set_all(bricks))
        members.ids[brick - 1] = uuid_of_host(brick);
    return members;
}
