// Feeds a mount's blocks into the stream. They are counted by their serials, and get their places
// only as they are sent; so they can wait for the turn, and be sent again after a seal.
#pragma once

#include "replica/replica.h"

typedef struct Feed {
    Replica *replica;
    const Clock *clock;
    Nanos timeout;
    StreamId stream; // of the blocks in flight
    StreamId since;
    GQueue waiting;
    GQueue flying;       // sent, and not released
    Positions positions; // by serial
    BlockNumber last;
    BlockNumber last_placed; // those up to here may be in other hands, and must not change
    BlockNumber sealed;      // those up to here were kept by a seal
    BlockNumber commit_wanted;
    Nanos wanted_since;
    BlockNumber first_held_back; // unless 0, the first serial that must wait for a later turn
    bool has_lost_blocks;        // those that are not released; nothing moves until feed_start_anew
} Feed;

// The replica must be open.
void feed_init(Feed *feed, Replica *replica, const Clock *clock, Nanos timeout);
void feed_clear(Feed *feed);

// With `stable`, it asks for a commit too.
void feed_add(Feed *feed, Block *block, bool stable);
void feed_commit(Feed *feed);
// Call after each event.
void feed_advance(Feed *feed);
// Whether a commit has been awaited for longer than the time-out.
bool feed_is_stalled(const Feed *feed);
// Whether every block so far is in the stream that is open.
bool feed_has_sent_all(const Feed *feed);
// Lets every block go, and counts them all as released.
void feed_start_anew(Feed *feed);
