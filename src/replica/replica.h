// The mount's side of the protocol: one stream, kept on N bricks. It makes no system call.
#pragma once

#include "base/error.h"
#include "replica/status.h"
#include "wire/message.h"

typedef struct Replica Replica;

typedef enum ReplicaState {
    REPLICA_OPENING, // also the next stream, in a change of members
    REPLICA_OPEN,
    REPLICA_ENDING,
    REPLICA_ENDED,
    REPLICA_FAILED, // could not open
} ReplicaState;

// None of these ever retreats, and each falls on the end of a call.
typedef struct Positions {
    BlockNumber confirmed;
    BlockNumber committed;
    BlockNumber released;
    Nanos moved_at;    // when `committed` or `released` last rose
    Nanos answered_at; // when a read last was
} Positions;

// What the open stream's blocks must keep to.
typedef struct StreamTerms {
    StreamId id;
    Position previous_end;
    uint64_t max_file_bytes;
} StreamTerms;

typedef struct ReplicaSetup {
    ReplicaConfig config;
    Members members;
    uint64_t token;
    const Clock *clock;
    Links links;
    void (*members_changed)(void *context, const Members *members); // may be NULL
    void *context;
} ReplicaSetup;

// Begins to open: seals what an earlier mount left, and waits for the bricks that it needs.
Replica *replica_new(const ReplicaSetup *setup);
void replica_free(Replica *replica);

ReplicaState replica_state(const Replica *replica);
const char *replica_failure(const Replica *replica);
StreamTerms replica_terms(const Replica *replica);
Positions replica_positions(const Replica *replica);
// Whether enough bricks are in service for a commit.
bool replica_can_commit(const Replica *replica);
// One brick's share of the tightest filesystem.
Space replica_space(const Replica *replica);
ReplicaStatus replica_status(const Replica *replica);

void replica_receive(Replica *replica, BrickNumber from, const Message *message);
// Call when a link to a brick has come or gone.
void replica_links_changed(Replica *replica);
void replica_tick(Replica *replica);
Nanos replica_deadline(const Replica *replica);

// Sends the stream's next block. With `stable`, a commit request rides on it.
void replica_send(Replica *replica, Block *block, bool stable);
// Asks for all that is sent to be committed.
void replica_commit(Replica *replica);
// Asks the bricks to apply what is committed without waiting for another commit.
void replica_apply(Replica *replica);
// The commit buffer is nearly full: stops waiting for bricks that lag, if the rest can commit.
void replica_shed_laggards(Replica *replica);
// Whether a commit has been awaited for longer than the time-out.
bool replica_is_stalled(const Replica *replica);
// Ends the stream. All that was sent must be released.
void replica_end(Replica *replica);

// Tells a brick to copy another's index afresh. The message may be lost.
void replica_distrust_index(Replica *replica, BrickNumber brick);

// A change of members ends the stream and opens the next, whose positions count from 0 again.
bool replica_change_members(Replica *replica, const MemberChange *change, GError **error);
void replica_cancel_change(Replica *replica);
// Whether no block may be begun, for the sake of such a change.
bool replica_is_pausing(const Replica *replica);
// Call while it pauses, once the last block has been sent.
void replica_switch_if_ready(Replica *replica);

// `answer` is borrowed, and NULL if no brick could give one. It shows the volume at or after the
// position that was released when the read began.
typedef void ReadDone(void *context, const Query *query, GBytes *answer);
typedef struct Read Read;
// `done` never runs inside this call, and may neither begin nor cancel a read. With `only`, no
// other brick is asked, and that one is not waited for if it is out of service.
Read *replica_read(Replica *replica, BrickNumber only, const Query *query, ReadDone *done,
                   void *context);
void replica_cancel_read(Replica *replica, Read *read);
// No answer, now or later, shows the volume as it was before this block.
BlockNumber replica_read_floor(const Replica *replica);
