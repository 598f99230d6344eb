// How a mount's bricks and stream stand, for people and tests.
#pragma once

#include "replica/config.h"
#include "wire/message.h"

typedef enum MemberState {
    MEMBER_IN_SERVICE,
    MEMBER_ABSENT,      // not there, silent, or its link is down
    MEMBER_CATCHING_UP, // it is fetching blocks, or waits to be trusted again
    MEMBER_HEALING,     // it is copying what has changed
    MEMBER_STALLED,     // its disk hangs
    MEMBER_FAILED,      // its disk failed
} MemberState;

typedef struct MemberStatus {
    MemberState state;
    const char *reason; // of MEMBER_FAILED; borrowed
    unsigned rank;      // from 1; 0 when out of service
    Nanos latency;      // of a probe; 0 until measured
    LinkHealth link;    // the mount's
    bool has_slow_link; // far slower than another brick's
    bool was_too_slow;  // that is why it is out of service
    BrickSet unreachable;
    BlockNumber durable;
    BlockNumber applied;
    uint64_t bytes_sent; // by the mount itself
    Health health;
    uint64_t heal_speed; // bytes a second, lately; 0 unless it is fetching wanted bytes
    bool sole;
} MemberStatus;

typedef enum ChangeStep {
    CHANGE_NONE,      // there has been none, or the last one was made
    CHANGE_FILLING,   // the recruit is catching up
    CHANGE_DRAINING,  // calls that change the volume wait, until the bricks have all before them
    CHANGE_SWITCHING, // the stream is being sealed, and the next one opened
    CHANGE_FAILED,    // the last one was not made
} ChangeStep;

typedef struct ReplicaStatus {
    StreamId stream;
    BlockNumber sent;
    BlockNumber confirmed;
    BlockNumber committed;
    BlockNumber released;
    unsigned confirms; // W and C as they stand now
    unsigned commits;
    uint64_t commit_requests;
    uint64_t blocks_resent;
    BrickSet numbers;                  // of the members
    MemberStatus members[BRICK_SLOTS]; // brick k is at k - 1; the recruit only during a change
    ChangeStep change;
    const char *change_failure; // of CHANGE_FAILED: the cause and the cure; borrowed
} ReplicaStatus;
