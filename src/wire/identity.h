// Who a brick is, and who its fellow members are.
#pragma once

#include "wire/codec.h"
#include "wire/ids.h"

#include <string.h>

// A UUID in its text form. An empty one stands for none.
typedef struct Uuid {
    char text[37];
} Uuid;

// The bricks of each stream that follows `after`. A stream's members never change: new ones are
// agreed together with the end of the stream before, so to know them is to know that end.
typedef struct Members {
    Position after;       // zero for those that the volume was made with
    Uuid ids[MAX_BRICKS]; // brick k's is at k - 1; numbers may be unused
} Members;

// Brick `number` becomes `id`, or with no id is removed. Number 0 changes nothing.
typedef struct MemberChange {
    BrickNumber number;
    Uuid id;
} MemberChange;

typedef struct Identity {
    Uuid volume;
    Uuid former_volume; // the one that this was recovered from, if any
    Uuid id;
    BrickNumber number; // RECRUIT until it is a member; a brick that has been removed keeps its own
    Members members;
} Identity;

// What is found where a brick should be.
typedef enum Finding {
    FOUND_BRICK,
    FOUND_EMPTY,
    FOUND_UNUSABLE, // missing, unwritable, damaged, too new, or holding other files
} Finding;

typedef struct Probe {
    Finding finding;
    Identity identity; // of FOUND_BRICK
    uint64_t device;   // these two tell one directory under two names; 0 if it is missing
    uint64_t inode;
} Probe;

Uuid uuid_random(void); // the core never calls this

static inline bool uuid_equal(const Uuid *a, const Uuid *b)
{
    return strcmp(a->text, b->text) == 0;
}

static inline bool members_are_newer(const Members *members, const Members *than)
{
    return members->after.stream > than->after.stream;
}

BrickSet members_numbers(const Members *members);
unsigned members_count(const Members *members);
// 0 if `id` is not among them.
BrickNumber members_find(const Members *members, const Uuid *id);
Members members_changed(const Members *members, const MemberChange *change, Position after);

// Takes `members` if they are newer, and its number among them. Returns whether they were.
bool identity_learn(Identity *identity, const Members *members);
// Whether it has been removed or replaced, as far as it knows.
bool identity_is_retired(const Identity *identity);

void codec_uuid(Codec *codec, Uuid *uuid, bool may_be_empty);
void codec_members(Codec *codec, Members *members);
void codec_member_change(Codec *codec, MemberChange *change);
void codec_identity(Codec *codec, Identity *identity);

GBytes *members_encode(const Members *members);
// False on bad input, and on NULL.
bool members_decode(GBytes *payload, Members *members);
