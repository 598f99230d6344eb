// How a mount's bricks and stream stand, for people and tests.
#pragma once

#include "replica/config.h"

typedef enum MemberState {
    MEMBER_IN_SERVICE,
    MEMBER_ABSENT, // not there, silent, or its link is down
    MEMBER_BEHIND, // it missed more than the others' journals hold
    MEMBER_FAILED, // its disk failed
    MEMBER_FENCED, // it serves another mount now
    MEMBER_CATCHING_UP,
} MemberState;

typedef struct MemberStatus {
    MemberState state;
    const char *reason; // of MEMBER_FAILED; borrowed
    unsigned rank;      // from 1; 0 when out of service
    Nanos latency;      // of a probe; 0 until measured
    BrickSet unreachable;
    BlockNumber durable;
    BlockNumber applied;
    uint64_t bytes_sent; // by the mount itself
} MemberStatus;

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
    MemberStatus members[MAX_BRICKS]; // brick k is at k - 1
} ReplicaStatus;
