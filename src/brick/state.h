// What the parts of a brick's protocol side share.
//
// A block is held, then durable (synced, with all before it), then applied, then checkpointed.
// It is applied only once the journal durably has both the block and a commit position that covers
// it. So a replay always reaches whatever the objects have seen, and the store is always a prefix
// of the one history.
//
// Streams follow one another. The brick takes up a stream only when the one before is finished:
// ended, applied to its end, and checkpointed. A copy of another brick's index lets it skip ahead.
#pragma once

#include "brick/brick.h"
#include "brick/holding.h"
#include "wire/links.h"

#define LONG_AGO (INT64_MIN / 4)
// Of quiet. Under load it is the store that says when a checkpoint is worth its stall.
#define CHECKPOINT_DELAY (5 * SECOND)

typedef enum BrickPhase {
    BRICK_REPLAYING,
    BRICK_SERVING,
    BRICK_FAILED,
} BrickPhase;

// A reply that may not leave yet.
typedef struct Postponed {
    PeerId to;
    Message *message;
} Postponed;

// Past this the oldest goes. Its mount asks again, if it is still there.
#define MAX_PROMISES 256

typedef struct Syncing {
    bool running;
    bool wanted;         // for the ledger's sake, whatever blocks there are
    BlockNumber first;   // the oldest commit request that is not met
    BlockNumber last;    // the newest one
    BlockNumber through; // what the running sync covers
    Ledger ledger;       // what the running sync writes
    GQueue promises;     // replies that wait for the next sync
    GQueue kept;         // wait for the running one
} Syncing;

typedef struct Applying {
    unsigned jobs;        // loads, or one apply, or one checkpoint
    BlockNumber reported; // applied, and the space that this freed is in `space`
    BlockNumber awaited;  // the mount has asked for this to be applied now
    Nanos gathers_until;
    Position checkpoint;
    Nanos checkpoint_due;
    uint64_t bytes_since_checkpoint;
    Position trimmed;
    StreamId closed; // the store has checkpointed this one, knowing that it has ended
} Applying;

typedef struct Fellow {
    Standing standing;
    Nanos heard_at;
    Nanos answered_directly_at;
    unsigned strikes; // requests in a row that came to nothing
} Fellow;

typedef struct Following {
    Fellow fellows[MAX_BRICKS];
    Nanos polled_at;
    Nanos fed_at;     // when a mount last counted on the brick
    Nanos ordered_at; // when one last told it to catch up
    StreamId target;  // that mount's stream
    CatchUp order;
    PeerId mount;
    uint64_t last_tag;
    uint64_t healed_bytes;
    Nanos paced_until; // by the rate limit
} Following;

typedef struct Pulling {
    BrickNumber source;
    BlockNumber requested;
    bool asked_for_end;
    Nanos due; // for the next reply; NEVER if none is awaited
    Nanos resume_at;
    Nanos gained_at;
} Pulling;

typedef enum CopyStep {
    COPY_NONE,
    COPY_SETTLING, // the store is being checkpointed
    COPY_STORING,  // a job of the copy is with the store
    COPY_READY,    // for the next page
    COPY_ASKING,
    COPY_LEAPING, // the ledger is going to disk
    COPY_ADOPTING,
} CopyStep;

typedef struct Copying {
    CopyStep step;
    bool afresh;
    bool is_settled;
    bool must_start_afresh;
    bool index_is_suspect; // it is to be copied afresh, when a whole brick can be had
    BrickNumber source;
    uint64_t tag;
    ChangeCursor cursor;
    Position reached; // no page may show less
    Position pass_began;
    bool in_pass;
    bool is_exact;
    Nanos due;
    Nanos gained_at;
} Copying;

#define MAX_WANTS 8

typedef struct Want {
    uint64_t tag; // 0 if the slot is free
    Nanos asked_at;
    Message *reply; // waits until the store has applied as far
} Want;

typedef struct Mending {
    uint64_t wanted_bytes;
    BrickNumber source; // of the sweep; 0 between two
    uint64_t sweep;
    ChunkCursor cursor;
    bool listing;
    bool at_end;
    bool conclusive; // the source lacks whatever the sweep leaves wanted
    unsigned fills;
    unsigned window;
    Want wants[MAX_WANTS];
    Nanos due;
    Nanos resume_at;
    BrickSet exhausted;       // they lack all that is wanted
    BrickSet exhausted_whole; // of those, the ones that were not healing themselves
    bool forsaken;
    bool is_as_whole_as_any;
} Mending;

typedef struct Yielding {
    GQueue answers; // of Postponed
    uint64_t bytes;
    Nanos crowded_until;
    uint64_t bytes_per_second; // of the crowded link
    Nanos next_at;
    PeerId last_served;
} Yielding;

typedef struct Lane {
    unsigned jobs;
    Nanos moved_at;
} Lane;

// A mount that is listed, or has spoken.
typedef struct Visitor {
    uint64_t token;
    PeerId peer; // 0 until it has spoken
    Nanos heard_at;
    Nanos hung_up_at; // or NEVER
    Nanos shunned_until;
    uint64_t round; // of its last probe
} Visitor;

#define MAX_VISITORS (2 * MAX_MOUNTS)

struct Brick {
    BrickConfig config;
    BrickPhase phase;
    GBytes *failure;
    Verifier verifier;
    uint64_t max_file_bytes;
    Space space;
    bool measuring;
    Lane journal_lane;
    Lane store_lane;

    Ledger ledger;
    StreamState synced; // the current stream as the journal has it
    Tenants synced_tenants;
    Visitor visitors[MAX_VISITORS];
    Nanos leases_inherited_at;
    bool adrift; // the store does not lead up to the current stream, and only a copy helps
    Holding holding;
    BlockNumber durable;
    BlockNumber released;
    Position kept;
    uint64_t spilling_bytes; // of blocks that only their appends keep in memory
    unsigned peer_jobs;      // reads for others
    Syncing syncing;
    Applying applying;
    Following following;
    Pulling pulling;
    Copying copying;
    Mending mending;
    Yielding yielding;

    PeerId mount;      // that has the turn in the current stream
    PeerId last_mount; // to speak
    PeerId ender;      // waits for MESSAGE_FINISHED
};

static inline Nanos now_of(const Brick *brick)
{
    return brick->config.clock->steady;
}

static inline BrickNumber number_of(const Brick *brick)
{
    return brick->config.identity.number;
}

// Whether the store shows a position of the history, and may be used.
static inline bool has_index(const Brick *brick)
{
    return !brick->adrift && brick->copying.step == COPY_NONE;
}

static inline bool is_healing(const Brick *brick)
{
    return !has_index(brick) || brick->ledger.incomplete;
}

// brick.c
void brick_send(Brick *brick, PeerId to, Message message);
// By the way that the request came.
void brick_reply(Brick *brick, PeerId to, const Message *request, Message reply);
Postponed *postponed_new(PeerId to, const Message *message);
void postponed_free(void *item);
void brick_submit(Brick *brick, Job job);
void brick_fail(Brick *brick, const char *reason);
void measure_space(Brick *brick);

// starting.c
void take_up_disk(Brick *brick, const DiskImage *image);

// standing.c
typedef struct BrickName {
    char text[16];
} BrickName;
BrickName name_of(const Brick *brick); // for the log
BrickSet fellow_members(const Brick *brick);
Health health_of_brick(const Brick *brick);
void send_welcome(Brick *brick, PeerId to);
void on_hello(Brick *brick, PeerId from, const Message *request);
void learn_members(Brick *brick, const Members *members);
void announce_members(Brick *brick, const Members *synced);
void become_doubted(Brick *brick);
void on_distrust(Brick *brick, PeerId from, const Message *request);
void on_vouch(Brick *brick, PeerId from, const Message *request);

// tenancy.c
void note_visitor(Brick *brick, PeerId from, const Message *message);
Visitor *visitor_at(Brick *brick, PeerId peer); // or NULL
// For a brick that has just started, and cannot know who was renewed when.
void restart_leases(Brick *brick);
// For one that has become sole, or has new fellows. A mount may still count on bricks that are no
// longer needed to drop it, so none is dropped for a whole lease, even if it hangs up.
void inherit_leases(Brick *brick);
Roll call_roll(Brick *brick);
// Whether the list leaves out a mount that may still be answering.
bool would_drop_tenant(Brick *brick, const Tenants *proposed);
void take_tenants(Brick *brick, const Tenants *tenants);
void on_renew(Brick *brick, PeerId from, const Message *request);
void on_note(Brick *brick, PeerId from, const Message *note);

// streams.c
// Its id is 0 on a new brick.
StreamState *current_stream(Brick *brick);
StreamState *find_stream(Brick *brick, StreamId id);
// Takes up the stream if it is the next one. NULL if it is further on, or forgotten.
StreamState *find_or_begin_stream(Brick *brick, StreamId id);
// Forgets all earlier ones.
void leap_to_stream(Brick *brick, StreamId id);
// Of the current stream, from a brick or from new members.
void learn_end(Brick *brick, BlockNumber end);
// Whether the stream's own mount may still write.
bool stream_is_live(Brick *brick, StreamId id);
bool stream_is_finished(Brick *brick);
void refuse(Brick *brick, PeerId to, const Message *request);
void on_open_stream(Brick *brick, PeerId from, const Message *request);
void on_fence(Brick *brick, PeerId from, const Message *request);
void on_fetch(Brick *brick, PeerId from, const Message *request);
void on_accept(Brick *brick, PeerId from, const Message *request);
void on_end(Brick *brick, PeerId from, const Message *request);

// delivery.c
void take_block(Brick *brick, PeerId from, const Message *request);
void on_block(Brick *brick, PeerId from, const Message *request);
void on_copy(Brick *brick, PeerId from, const Message *request);
void on_confirm(Brick *brick, PeerId from, const Message *report);
void on_appended(Brick *brick, const Job *job);

// syncing.c
void note_marks(Brick *brick, Marks marks);
void want_durable(Brick *brick, BlockNumber through);
// Of whatever is whole now, even while an earlier request cannot be met.
void want_durable_now(Brick *brick);
// The reply leaves once the ledger is on disk.
void promise(Brick *brick, PeerId to, Message message);
void drop_promises(Brick *brick);
void note_round(Brick *brick, PeerId from, uint64_t round);
uint64_t round_of(Brick *brick, PeerId mount);
Progress progress_of(Brick *brick, PeerId mount);
// False if the stream's mount may not be told.
bool send_progress_to(Brick *brick, PeerId mount, GBytes *gaps);
void send_progress(Brick *brick); // to the mount that has the turn
void on_commit(Brick *brick, PeerId from, const Message *request);
void sync_if_needed(Brick *brick);
void on_synced(Brick *brick, const Job *job);

// applying.c
Position applied_position(Brick *brick);
void apply_if_needed(Brick *brick);
Nanos applying_deadline(const Brick *brick);
void checkpoint(Brick *brick);
void on_loaded(Brick *brick, const Job *job);
void on_applied(Brick *brick, const Job *job);
void on_checkpointed(Brick *brick, const Job *job);

// supplying.c
// Its mount then asks another brick at once.
void turn_query_away(Brick *brick, PeerId from, const Message *request);
void on_query(Brick *brick, PeerId from, const Message *request);
// Finds the block that a MESSAGE_FETCH or MESSAGE_PULL asks for, and replies.
void look_up_block(Brick *brick, PeerId from, const Message *request);
void on_pull(Brick *brick, PeerId from, const Message *request);
void on_list_changes(Brick *brick, PeerId from, const Message *request);
void on_want(Brick *brick, PeerId from, const Message *request);
void on_read_for_peer(Brick *brick, const Job *job);

// yielding.c
void note_crowded_uplink(Brick *brick, uint64_t bytes_per_second);
void send_yielding(Brick *brick, PeerId to, Message answer);
void send_yielded(Brick *brick);
Nanos yielding_deadline(const Brick *brick);

// following.c
void following_init(Brick *brick);
// Whether the brick must fetch for itself what it lacks.
bool is_following(const Brick *brick);
// The fellow member that a message is from; 0 if it is from none.
BrickNumber speaker_of(const Brick *brick, PeerId from, const Message *message);
void on_welcome(Brick *brick, PeerId from, const Message *reply);
void on_catch_up(Brick *brick, PeerId from, const Message *request);
void follow_if_needed(Brick *brick);
Nanos following_deadline(const Brick *brick);
// Those that have answered lately.
BrickSet present_fellows(const Brick *brick);
const Standing *standing_of(const Brick *brick, BrickNumber fellow);
// 0 if there is none.
BrickNumber best_fellow(const Brick *brick, BrickSet among);
// Returns when the reply is overdue.
Nanos ask_fellow(Brick *brick, BrickNumber fellow, Message request, Nanos patience);
void note_outcome(Brick *brick, BrickNumber fellow, bool helped);
uint64_t heal_rate_of(const Brick *brick);
// Counts bytes against the rate limit.
void pace(Brick *brick, size_t bytes);

// pulling.c
void restart_pulls(Brick *brick);
void on_pulled(Brick *brick, PeerId from, const Message *reply);
void pull_if_needed(Brick *brick);

// copying.c
// Does nothing if the source has no index to give.
void copy_from(Brick *brick, BrickNumber source);
void lose_store(Brick *brick, const char *reason);
void on_changes(Brick *brick, PeerId from, const Message *reply);
void on_copy_job_done(Brick *brick, const Job *job);
void copy_if_needed(Brick *brick);

// mending.c
void note_wanted(Brick *brick, uint64_t bytes);
// Forgets which sources lack the wanted chunks.
void reconsider_sources(Brick *brick);
void end_sweep(Brick *brick);
void on_supply(Brick *brick, PeerId from, const Message *reply);
void on_wanted_listed(Brick *brick, const Job *job);
void on_wanted_filled(Brick *brick, const Job *job);
void mend_if_needed(Brick *brick);
// The store stops at this block, for a reply that shows the chunks as they are there.
BlockNumber mending_stop(Brick *brick);
// Whether only a checkpoint is missing for a copy to be complete.
bool has_all_it_can_get(const Brick *brick);
