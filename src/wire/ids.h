// The numbers that name things.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// An object is a file, directory or other inode. Its id is its inode number.
typedef uint64_t ObjectId;
#define ROOT_ID ((ObjectId)1)
// Any other id is its stream's number above a counter, so no two mounts ever choose the same one.
#define ID_COUNTER_BITS 40
// Ids must stay below 2^63. No mount joins past this stream, which leaves room for those that run.
#define MAX_STREAMS 8000000

// For a table of ids. g_int64_hash may keep only the low half, which is the same in every stream.
static inline unsigned hash_id(const void *key)
{
    ObjectId id = *(const ObjectId *)key;
    return (unsigned)(id ^ (id >> (ID_COUNTER_BITS / 2)));
}

// A directory entry's readdir offset. Listings go in this order.
typedef uint64_t Cookie;

// Streams count from 1, and so do the blocks of each. 0 is "before the first".
typedef uint64_t StreamId;
typedef uint64_t BlockNumber;

typedef struct Position {
    StreamId stream;
    BlockNumber block;
} Position;

// Whether `a` is at or before `b` in the volume's history.
static inline bool position_within(Position a, Position b)
{
    return a.stream < b.stream || (a.stream == b.stream && a.block <= b.block);
}

static inline bool position_equal(Position a, Position b)
{
    return a.stream == b.stream && a.block == b.block;
}

// Bricks count from 1. In a set, brick k is bit k-1.
#define MAX_BRICKS 16
typedef unsigned BrickNumber;
typedef uint32_t BrickSet;

static inline BrickSet brick_bit(BrickNumber brick)
{
    return brick == 0 ? 0 : (BrickSet)1 << (brick - 1);
}

static inline BrickSet brick_set_all(unsigned count)
{
    return ((BrickSet)1 << count) - 1;
}

static inline unsigned brick_set_size(BrickSet set)
{
    return (unsigned)__builtin_popcount(set);
}

// The lowest brick of the set that is above `brick`, or 0.
static inline BrickNumber brick_set_next(BrickSet set, BrickNumber brick)
{
    return (BrickNumber)__builtin_ffs((int)(set & ~brick_set_all(brick)));
}

// NOLINTBEGIN(bugprone-macro-parentheses): `brick` is being declared
#define FOR_EACH_BRICK(brick, set)                                                                 \
    for (BrickNumber brick = brick_set_next(set, 0); brick; brick = brick_set_next(set, brick))
// NOLINTEND(bugprone-macro-parentheses)

// The number of a brick that is being filled, to become a member. There is one at a time.
#define RECRUIT ((BrickNumber)MAX_BRICKS + 1)
// The size of an array that has brick k at k - 1, the recruit included.
#define BRICK_SLOTS (MAX_BRICKS + 1)

// The other end of a link: a brick's number, or above those a mount.
typedef unsigned PeerId;
#define FIRST_MOUNT_PEER ((PeerId)RECRUIT + 1)
