#include "wire/identity.h"

Uuid uuid_random(void)
{
    Uuid uuid = {0};
    g_autofree char *text = g_uuid_string_random();
    g_strlcpy(uuid.text, text, sizeof uuid.text);
    return uuid;
}

BrickSet members_numbers(const Members *members)
{
    BrickSet numbers = 0;
    for (unsigned i = 0; i < MAX_BRICKS; i++)
        if (*members->ids[i].text)
            numbers |= brick_bit(i + 1);
    return numbers;
}

unsigned members_count(const Members *members)
{
    return brick_set_size(members_numbers(members));
}

BrickNumber members_find(const Members *members, const Uuid *id)
{
    for (unsigned i = 0; i < MAX_BRICKS && *id->text; i++)
        if (uuid_equal(&members->ids[i], id))
            return i + 1;
    return 0;
}

Members members_changed(const Members *members, const MemberChange *change, Position after)
{
    g_assert(change->number >= 1 && change->number <= MAX_BRICKS);
    Members changed = *members;
    changed.after = after;
    changed.ids[change->number - 1] = change->id;
    return changed;
}

bool identity_learn(Identity *identity, const Members *members)
{
    if (!members_are_newer(members, &identity->members))
        return false;
    identity->members = *members;
    BrickNumber number = members_find(members, &identity->id);
    identity->number = number ? number : identity->number;
    return true;
}

bool identity_is_retired(const Identity *identity)
{
    return identity->number != RECRUIT && members_find(&identity->members, &identity->id) == 0;
}

void codec_uuid(Codec *codec, Uuid *uuid, bool may_be_empty)
{
    codec_text(codec, uuid->text, sizeof uuid->text);
    codec_require(codec, (may_be_empty && !*uuid->text) || g_uuid_string_is_valid(uuid->text));
}

void codec_members(Codec *codec, Members *members)
{
    BrickSet numbers = members_numbers(members);
    codec_position(codec, &members->after);
    codec_brick_set(codec, &numbers);
    FOR_EACH_BRICK (brick, numbers)
        codec_uuid(codec, &members->ids[brick - 1], false);
}

void codec_member_change(Codec *codec, MemberChange *change)
{
    change->number = codec_small(codec, change->number, MAX_BRICKS);
    if (change->number != 0)
        codec_uuid(codec, &change->id, true);
}

void codec_identity(Codec *codec, Identity *identity)
{
    codec_uuid(codec, &identity->volume, false);
    codec_uuid(codec, &identity->former_volume, true);
    codec_uuid(codec, &identity->id, false);
    identity->number = codec_small(codec, identity->number, RECRUIT);
    codec_members(codec, &identity->members);
    BrickNumber found = members_find(&identity->members, &identity->id);
    codec_require(codec, identity->number >= 1 && members_count(&identity->members) >= 1 &&
                             (found == 0 || found == identity->number));
}

static void members_fields(Codec *codec, void *value)
{
    codec_members(codec, value);
    codec_require(codec, members_count(value) >= 1);
}

GBytes *members_encode(const Members *members)
{
    Members copy = *members;
    return codec_encode(members_fields, &copy);
}

bool members_decode(GBytes *payload, Members *members)
{
    return codec_decode(payload, members_fields, members, sizeof *members);
}
