// What the parts of a brick's protocol side share.
//
// A block is held, then durable (synced, with all before it), then applied, then checkpointed.
// It is applied only once the journal durably has both the block and a commit position that covers
// it. So a replay always reaches whatever the objects have seen, and the store is always a prefix
// of the one history.
//
// Streams follow one another. The brick takes up a stream only when the one before is finished:
// ended, applied to its end, and checkpointed.
#pragma once

#include "brick/brick.h"
#include "brick/holding.h"
#include "wire/links.h"

typedef enum BrickPhase {
    BRICK_REPLAYING,
    BRICK_SERVING,
    BRICK_FAILED,
} BrickPhase;

// A reply that must not leave before the ledger is on disk.
typedef struct Promise {
    PeerId to;
    Message *message;
} Promise;

typedef struct Syncing {
    bool running;
    bool wanted;         // for the ledger's sake, whatever blocks there are
    BlockNumber first;   // the oldest commit request that is not met
    BlockNumber last;    // the newest one
    BlockNumber through; // what the running sync covers
    Ledger ledger;       // what the running sync writes
    GQueue promises;     // wait for the next sync
    GQueue kept;         // wait for the running one
} Syncing;

typedef struct Applying {
    unsigned jobs;        // loads, or one apply, or one checkpoint
    BlockNumber reported; // applied, and the space that this freed is in `space`
    Position checkpoint;
    Nanos checkpoint_due;
    uint64_t bytes_since_checkpoint;
    Position trimmed;
} Applying;

typedef struct Pulling {
    StreamId target; // the stream to catch up with
    CatchUp order;
    PeerId mount;
    BlockNumber requested;
    bool asked_for_end;
    Nanos heard_at;
} Pulling;

struct Brick {
    BrickConfig config;
    BrickPhase phase;
    GBytes *failure;
    Verifier verifier;
    uint64_t max_file_bytes;
    Space space;
    bool measuring;

    Ledger ledger;
    StreamState synced; // the current stream as the journal has it
    Holding holding;
    BlockNumber durable;
    BlockNumber released;
    Position kept;
    uint64_t spilling_bytes; // of blocks that only their appends keep in memory
    unsigned peer_jobs;      // queries and loads
    Syncing syncing;
    Pulling pulling;
    Applying applying;

    PeerId mount;   // the current stream's
    PeerId greeter; // the last to say hello
    PeerId ender;   // waits for MESSAGE_FINISHED
};

// brick.c
void brick_send(Brick *brick, PeerId to, Message message);
void brick_submit(Brick *brick, Job job);
void brick_fail(Brick *brick, const char *reason);
// Finds the block that a MESSAGE_FETCH or MESSAGE_PULL asks for, and replies.
void look_up_block(Brick *brick, PeerId from, const Message *request);

// streams.c
// Its id is 0 on a new brick.
StreamState *current_stream(Brick *brick);
StreamState *find_stream(Brick *brick, StreamId id);
// Takes up the stream if it is the next one. NULL if it is further on, or forgotten.
StreamState *find_or_begin_stream(Brick *brick, StreamId id);
// Whether the stream's own mount may still write.
bool stream_is_live(Brick *brick, StreamId id);
bool stream_is_finished(Brick *brick);
void refuse(Brick *brick, PeerId to, const Message *request);
void send_welcome(Brick *brick);
void on_open(Brick *brick, PeerId from, const Message *request);
void on_fence(Brick *brick, PeerId from, const Message *request);
void on_fetch(Brick *brick, PeerId from, const Message *request);
void on_accept(Brick *brick, PeerId from, const Message *request);
void on_end(Brick *brick, PeerId from, const Message *request);
void send_fetched(Brick *brick, PeerId to, const Message *request, Block *block);

// delivery.c
void take_block(Brick *brick, PeerId from, const Message *request);
void on_block(Brick *brick, PeerId from, const Message *request);
void on_copy(Brick *brick, PeerId from, const Message *request);
void on_confirm(Brick *brick, const Message *report);
void on_appended(Brick *brick, const Job *job);

// syncing.c
void note_marks(Brick *brick, Marks marks);
void want_durable(Brick *brick, BlockNumber through);
// Of whatever is whole now, even while an earlier request cannot be met.
void want_durable_now(Brick *brick);
void promise(Brick *brick, PeerId to, Message message);
void drop_promises(Brick *brick);
Progress progress_of(const Brick *brick);
void send_progress(Brick *brick, GBytes *gaps);
void on_commit(Brick *brick, PeerId from, const Message *request);
void sync_if_needed(Brick *brick);
void on_synced(Brick *brick);

// catching_up.c
void on_catch_up(Brick *brick, PeerId from, const Message *request);
void on_pull(Brick *brick, PeerId from, const Message *request);
void on_pulled(Brick *brick, PeerId from, const Message *reply);
void send_pulled(Brick *brick, PeerId to, const Message *request, Block *block);
void pull_if_needed(Brick *brick);

// applying.c
void apply_if_needed(Brick *brick);
void on_loaded(Brick *brick, const Job *job);
void on_applied(Brick *brick, const Job *job);
void on_checkpointed(Brick *brick, const Job *job);
