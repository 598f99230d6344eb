// The mount's side of the protocol: one stream, kept on N bricks. It makes no system call.
#pragma once

#include "base/error.h"
#include "replica/status.h"
#include "wire/message.h"

typedef struct Replica Replica;

typedef enum ReplicaState {
    REPLICA_OPENING, // also a later stream, once this one is sealed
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
    StreamId since;   // as in its Tenant. It changes if the mount has been dropped
    Position own_end; // of the stream that the mount was in before; zero if no brick knows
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

// Sharing

const Tenants *replica_tenants(const Replica *replica);
bool replica_is_shared(const Replica *replica);
// Until then no other mount can drop this one.
Nanos replica_lease_ends(const Replica *replica);
// Whether the bricks are well enough that another mount has no excuse for making this one wait.
bool replica_is_well(const Replica *replica);
// Asks the bricks to let that mount's lease run out; 0 for none.
void replica_shun(Replica *replica, uint64_t token);
// By way of that brick, or ANY_BRICK or EVERY_BRICK. It may be lost, and is unless the stream is
// open.
#define ANY_BRICK 0
#define EVERY_BRICK RECRUIT
void replica_post(Replica *replica, BrickNumber via, const Note *note, GBytes *payload);
// Whether the message is a note from another mount in this one's stream.
bool replica_accepts_note(const Replica *replica, const Message *message);
Nanos replica_note_interval(const Replica *replica);
// Another mount has seen the block released. Reads will show it.
void replica_learn_released(Replica *replica, BlockNumber number);

// Only a mount that has the turn may send blocks, and ask for commits.
bool replica_has_turn(const Replica *replica);
void replica_want_turn(Replica *replica, bool wants);
bool replica_awaits_turn(const Replica *replica);
bool replica_turn_is_wanted(const Replica *replica); // by another
// All that was sent must be released.
void replica_pass_turn(Replica *replica);
BlockNumber replica_last_sent(const Replica *replica);

// Sends the stream's next block. With `stable`, a commit request rides on it.
void replica_send(Replica *replica, Block *block, bool stable);
// Asks for all that is sent to be committed.
void replica_commit(Replica *replica);
// Asks the bricks to apply what is committed without waiting for another commit.
void replica_apply(Replica *replica);
// The commit buffer is nearly full: stops waiting for bricks that lag, if the rest can commit.
void replica_shed_laggards(Replica *replica);
// Leaves the volume, and ends the stream if it has the turn. All that was sent must be released.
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
// Each read from now on bears this mark. The second gives that of the oldest that is not done.
void replica_mark_reads(Replica *replica, uint64_t mark);
uint64_t replica_oldest_mark(const Replica *replica);
// Reads are numbered as they begin. These give the last so far, and the oldest that is not done.
uint64_t replica_last_read(const Replica *replica);
uint64_t replica_oldest_read(const Replica *replica);
