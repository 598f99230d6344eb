// What the parts of src/replica share.
#pragma once

#include "replica/plan.h"
#include "replica/replica.h"
#include "wire/links.h"

// What makes a brick that may have forgotten its promises fit to count again; see trust.c.
typedef struct MemberTrust {
    Verifier checked;        // under this one it has been seen to keep what it had
    uint64_t verifier_round; // the last probe before its present verifier was seen
    Verifier suspect;        // it has gone back, and has yet to say that it knows; or 0
    Verifier doubted;        // the two below are of the doubt under this one; or 0
    uint64_t doubt_round;
    BlockNumber doubt_mark;
    bool tolerated; // the stream was opened on every brick, so no doubt matters
} MemberTrust;

typedef struct HealSpeed {
    Nanos sampled_at;
    Health sample;
    uint64_t bytes_per_second;
} HealSpeed;

typedef struct Member {
    MemberState state; // never MEMBER_HEALING or MEMBER_STALLED, which follow from `health`
    char *reason;
    Standing standing;
    Progress opened; // its reply to MESSAGE_OPEN
    Progress progress;
    Health health;
    MemberTrust trust;
    HealSpeed heal_speed;
    uint64_t sole_turn; // as asked
    Nanos heard_at;
    Nanos held_moved_at;      // when `progress.held` last rose, or had no need to
    BlockNumber lost_through; // its gaps up to here are real, and not blocks on their way
    BlockNumber refilled;     // those up to here have been sent again since
    Nanos probed_at;          // of the probe that awaits its reply, or NEVER
    Nanos latency;
    Nanos down_since;     // or NEVER
    BlockNumber lag_mark; // it keeps up, or has caught up, once it holds this
    Nanos lag_since;
    bool has_late_read;
    bool was_too_slow; // when it last left service
    Space own_space;   // these two are of when it left service: its own, and that of the rest
    Space others_space;
    uint64_t bytes_sent;
    Nanos renewed_until; // with time asleep; 0 if it has not renewed the mount's lease
    bool lists_others;   // by its last renewal
    bool renewed_as_sole;
    Roll roll; // with its last renewal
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
    uint64_t round;
    bool lacks_bricks; // and has said so
} Committing;

typedef struct Reading {
    GQueue reads; // oldest first
    GHashTable *by_tag;
    uint64_t last_tag;
    uint64_t last_turn;
    uint64_t mark;
    uint64_t asked_bytes; // that the answers on their way may hold
    Nanos check_at;
} Reading;

typedef struct Seal Seal;

typedef struct Opening {
    StreamTerms terms; // of the last stream that it has tried to open
    Tenants tenants;   // likewise
    Position own_end;
    unsigned contests;
    Nanos defers_until; // to another mount that may be opening a stream
    bool waits;         // for bricks, until the round's next repeat
    Nanos moved_at;
    Ballot last_ballot;
    uint64_t rounds;        // of MESSAGE_OPEN
    BrickSet known_doubted; // when the last of those began
} Opening;

typedef struct Changing {
    ChangeStep step;
    MemberChange change;
    Nanos step_began;
    char *failure;
} Changing;

typedef struct Renewal {
    Nanos asked_at;
    uint64_t shunned;
} Renewal;

typedef struct TurnTaking {
    bool is_held;
    Turn last;                   // as this mount last had it, or passed it on
    uint64_t passed_to;          // a token
    uint64_t wishes[MAX_MOUNTS]; // the latest of each tenant
    bool is_wanted;
    Nanos wanted_since;
    Nanos asked_at;
    Nanos promised_at; // by its holder
} TurnTaking;

struct Replica {
    ReplicaSetup setup;
    ReplicaConfig config; // fitted to the members
    const Clock *clock;
    Links links;
    ReplicaState state;
    char *failure;

    Members membership;
    BrickSet numbers;
    Member members[BRICK_SLOTS];
    BrickSet in_service;
    BrickSet routed; // those of them whose link is up
    BrickSet slow;   // those of these whose link is far slower than another's
    Ranking ranking;
    Plan plan;

    Round round;
    Seal *seal;
    Opening opening;
    Changing changing;
    StreamTerms terms;
    Tenants tenants;
    Renewal renewal;
    TurnTaking turn;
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
void members_init(Replica *replica);
void reset_member(Replica *replica, BrickNumber brick);
// Takes them if they are newer, and returns whether they were.
bool adopt_members(Replica *replica, const Members *members);
void send_to(Replica *replica, BrickNumber brick, const Message *message);
void drop_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason);
// And sends again whatever that has lost.
void lose_members(Replica *replica, BrickSet bricks, MemberState state, const char *reason);
// Whether these bricks may seal and open a stream, by what they have last said.
bool is_quorum(Replica *replica, BrickSet bricks);
// How long a message goes unanswered before it is taken for lost.
Nanos repeat_interval(const Replica *replica);

// space.c
// Call just after it has left service.
void remember_space(Replica *replica, BrickNumber brick);

// routing.c
void replan(Replica *replica);
unsigned choose_sequence(Replica *replica);

// health.c
// `pressed`: the commit buffer is nearly full, and cannot wait for a brick that lags.
void review_members(Replica *replica, bool pressed);
// After a change of routes, sends again whatever that has lost.
void mend_routes(Replica *replica);
bool is_silent(const Replica *replica, const Member *member);
bool is_stuck(const Replica *replica, const Member *member);
void note_health(Replica *replica, BrickNumber brick, Verifier verifier, Health health);
// A brick's MESSAGE_WELCOME, while the stream is open.
void note_standing(Replica *replica, BrickNumber brick, const Standing *standing);
void order_catch_up(Replica *replica, BrickNumber brick);
void admit_if_caught_up(Replica *replica, BrickNumber brick);
Position kept_position(const Replica *replica);

// trust.c
// Takes a verifier that a brick has shown. False if it is from before the brick's last start.
bool note_verifier(Replica *replica, BrickNumber brick, Verifier verifier);
// The same for a report from the brick itself, which may show that it has gone back.
bool check_progress(Replica *replica, BrickNumber brick, const Progress *told);
void check_standing(Replica *replica, BrickNumber brick, const Standing *told);
void note_doubt(Replica *replica, BrickNumber brick, Verifier verifier);
bool is_trusted(const Member *member);
bool deserves_vouching(Replica *replica, BrickNumber brick);
void settle_trust(Replica *replica, BrickNumber brick);

// sole.c
void review_sole(Replica *replica);
bool may_be_sole(const Member *member);
bool is_marked_sole(const Member *member);
// The bricks in service whose copies count.
BrickSet voters_of(const Replica *replica);
bool awaits_sole_mark(const Replica *replica);

// changing.c
void review_change(Replica *replica);
bool has_recruit(const Replica *replica);
// The change to propose with this end, if any.
MemberChange change_to_propose(const Replica *replica, Position end);
// Call when the mount has entered a stream, and when it learns of new members.
void end_switch(Replica *replica);
void note_foreign_change(Replica *replica);

// round.c
// Takes the reference to the request's payload.
void round_begin(Replica *replica, Message request);
// Whether this is the brick's first reply to the round's request, which must be of type `request`.
bool round_take_reply(Replica *replica, BrickNumber from, MessageType request,
                      const Message *reply);
bool round_is_complete(const Replica *replica);
void round_repeat(Replica *replica);
// Whether it was time to ask again. Bricks that stay silent are dropped: after brick-timeout if the
// rest are a quorum, and otherwise after the time-out.
bool round_tick(Replica *replica);

// opening.c
void opening_begin(Replica *replica);
// Leaves the stream for the next. For `delay` it only looks for one that another mount has opened.
void reopen(Replica *replica, Nanos delay);
// How long to leave that to a mount that has fenced the stream.
Nanos sealer_patience(const Replica *replica);
void opening_receive(Replica *replica, BrickNumber from, const Message *message);
void opening_tick(Replica *replica);
void opening_advance(Replica *replica);

// tenants.c, of what the bricks in service have said in their welcomes
// The list of a stream that a quorum has open, if the mount may follow the others there; or NULL.
const Tenants *find_stream_to_follow(Replica *replica, BrickSet *bricks);
// Whether some mount is neither alive nor expired, as far as the bricks can tell.
bool has_silent_tenant(Replica *replica);
// The list for a new stream, and the bricks that would take it. False if there is no room.
bool draw_up_tenants(Replica *replica, StreamId stream, Tenants *tenants, BrickSet *willing);

// renewal.c
Nanos lease_of(const Replica *replica);
void renew(Replica *replica);
void announce_leaving(Replica *replica);
Nanos next_renewal(const Replica *replica);
void on_renewed(Replica *replica, BrickNumber from, const Message *message);
// Call when links have come or gone.
void review_renewals(Replica *replica);
// The mounts wait for different times, so that they seldom seal at once.
Nanos stagger_of(const Replica *replica);

// turn.c
void begin_turns(Replica *replica, bool is_opener);
void on_turn_note(Replica *replica, BrickNumber via, const Message *message);
void turn_tick(Replica *replica);
Nanos turn_deadline(const Replica *replica);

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
// With SEAL_DONE, sets the end, and the members that follow it.
SealResult seal_advance(Seal *seal, Position *end, Members *next);

// sending.c
void sending_init(Replica *replica);
void sending_restart(Replica *replica);
void on_confirm_report(Replica *replica, const Confirm *confirm);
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
void tell_members(Replica *replica);
void probe_members(Replica *replica);
Nanos next_probe(const Replica *replica);

// reading.c
void reading_init(Replica *replica);
void reading_clear(Replica *replica);
void on_answer(Replica *replica, BrickNumber from, const Message *message);
// The stream that they were asked in has ended.
void restart_reads(Replica *replica);
// Moves each read whose brick is silent or gone to the next one.
void reroute_reads(Replica *replica);
