// What the parts of src/replica share.
#pragma once

#include "replica/plan.h"
#include "replica/replica.h"
#include "wire/links.h"

#define BEYOND_JOURNALS "it has missed more than the other bricks' journals hold"

typedef struct Member {
    MemberState state;
    char *reason;
    Welcome welcome;
    Progress progress;
    Nanos held_moved_at;      // when `progress.held` last rose, or had no need to
    BlockNumber lost_through; // its gaps up to here are real, and not blocks on their way
    BlockNumber refilled;     // those up to here have been sent again since
    Nanos probed_at;          // of the probe that awaits its reply, or NEVER
    Nanos latency;
    Nanos down_since;     // or NEVER
    BlockNumber lag_mark; // it keeps up, or has caught up, once it holds this
    Nanos lag_since;
    BrickSet useless_sources; // they lack what it needs to catch up
    uint64_t bytes_sent;
} Member;

// One request to every brick in service, repeated until each has replied.
typedef struct Round {
    Message request;
    BrickSet awaited;
    Nanos repeat_at;
    Nanos heard_at;
} Round;

typedef struct Sending {
    GHashTable *flights; // each block that is not released, by number
    BlockNumber sent;
    uint64_t unconfirmed_bytes[MAX_BRICKS]; // by sequence
    uint64_t blocks_resent;
} Sending;

typedef struct Committing {
    BlockNumber wanted;
    Nanos wanted_since;
    BlockNumber apply_wanted;
    Nanos probed_at;
    BlockNumber sent_at_last_probe;
    BlockNumber committed_at_last_probe;
    uint64_t requests;
} Committing;

typedef struct Reading {
    GQueue reads; // oldest first
    GHashTable *by_tag;
    uint64_t last_tag;
    uint64_t last_turn;
    uint64_t asked_bytes; // that the answers on their way may hold
    Nanos check_at;
} Reading;

typedef struct Seal Seal;

struct Replica {
    ReplicaConfig config;
    uint64_t token;
    const Clock *clock;
    Links links;
    ReplicaState state;
    char *failure;

    Member members[MAX_BRICKS];
    BrickSet in_service;
    BrickSet routed; // those of them whose link is up
    BrickSet slow;   // those of these whose link is far slower than another's
    Ranking ranking;
    Plan plan;

    Round round;
    Seal *seal;
    unsigned open_attempts;
    StreamTerms terms;
    Positions positions;
    Sending sending;
    Committing committing;
    Reading reading;
};

static inline Member *member_of(Replica *replica, BrickNumber brick)
{
    return &replica->members[brick - 1];
}

// members.c
void members_init(Replica *replica, BrickSet reachable);
void send_to(Replica *replica, BrickNumber brick, const Message *message);
void drop_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason);
// How long a message goes unanswered before it is taken for lost.
Nanos repeat_interval(const Replica *replica);

// routing.c
void replan(Replica *replica);
unsigned choose_sequence(Replica *replica);

// health.c
// `pressed`: the commit buffer is nearly full, and cannot wait for a brick that lags.
void review_members(Replica *replica, bool pressed);
// After a change of routes, sends again whatever that has lost.
void mend_routes(Replica *replica);
void order_catch_up(Replica *replica, BrickNumber brick);
void relay_pull(Replica *replica, BrickNumber from, const Message *message);
void admit_if_caught_up(Replica *replica, BrickNumber brick);
void on_stuck(Replica *replica, BrickNumber brick, BlockNumber source);
Position kept_position(const Replica *replica);

// round.c
void round_begin(Replica *replica, Message request);
// Whether this is the brick's first reply to the round's request, which must be of type `request`.
bool round_take_reply(Replica *replica, BrickNumber from, MessageType request,
                      const Message *reply);
bool round_is_complete(const Replica *replica);
void round_repeat(Replica *replica);
// Whether it was time to ask again. Bricks that stay silent past the time-out are dropped.
bool round_tick(Replica *replica);

// opening.c
void opening_begin(Replica *replica);
void opening_receive(Replica *replica, BrickNumber from, const Message *message);
void opening_advance(Replica *replica);

// seal.c
typedef enum SealResult {
    SEAL_RUNNING,
    SEAL_DONE,      // every brick in service has finished the stream
    SEAL_CONTESTED, // other sealers keep getting in the way
} SealResult;

Seal *seal_new(Replica *replica, StreamId stream);
void seal_free(Seal *seal);
void seal_receive(Seal *seal, BrickNumber from, const Message *message);
void seal_repeat(Seal *seal);
SealResult seal_advance(Seal *seal, Position *end);

// sending.c
void sending_init(Replica *replica);
void on_confirm_report(Replica *replica, const Confirm *confirm);
// Takes a verifier that a brick has shown. False if it is from before the brick's last start.
bool note_verifier(Replica *replica, BrickNumber brick, Verifier verifier);
void forget_holder(Replica *replica, BrickNumber brick);
// Takes whatever the brick lacks of the blocks sent so far for lost.
void presume_lost(Replica *replica, BrickNumber brick);
void fill_gaps(Replica *replica, BrickNumber brick, GBytes *gaps);
void advance_confirmed(Replica *replica);
void release_flights(Replica *replica, BlockNumber through);

// committing.c
Marks marks_of(const Replica *replica);
void note_commit_request(Replica *replica);
void on_progress(Replica *replica, BrickNumber from, const Message *message);
void advance_positions(Replica *replica);
void probe_members(Replica *replica);
Nanos next_probe(const Replica *replica);

// reading.c
void reading_init(Replica *replica);
void reading_clear(Replica *replica);
void on_answer(Replica *replica, BrickNumber from, const Message *message);
// Moves each read whose brick is silent or gone to the next one.
void reroute_reads(Replica *replica);
