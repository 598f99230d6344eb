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
    unsigned jobs; // loads, or one apply, or one checkpoint
    Position checkpoint;
    Nanos checkpoint_due;
    uint64_t bytes_since_checkpoint;
    Position trimmed;
} Applying;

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
    Syncing syncing;
    Applying applying;

    PeerId mount;   // the current stream's
    PeerId greeter; // the last to say hello
    PeerId ender;   // waits for MESSAGE_FINISHED
};

// brick.c
void brick_send(Brick *brick, PeerId to, Message message);
void brick_submit(Brick *brick, Job job);
void brick_fail(Brick *brick, const char *reason);

// streams.c
// Its id is 0 on a new brick.
StreamState *current_stream(Brick *brick);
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
void on_block(Brick *brick, PeerId from, const Message *request);
void on_copy(Brick *brick, PeerId from, const Message *request);
void on_confirm(Brick *brick, const Message *report);
void on_appended(Brick *brick, const Job *job);

// syncing.c
void note_marks(Brick *brick, Marks marks);
void want_durable(Brick *brick, BlockNumber through);
void promise(Brick *brick, PeerId to, Message message);
void drop_promises(Brick *brick);
Progress progress_of(const Brick *brick);
void send_progress(Brick *brick, GBytes *gaps);
void on_commit(Brick *brick, PeerId from, const Message *request);
void sync_if_needed(Brick *brick);
void on_synced(Brick *brick);

// applying.c
void apply_if_needed(Brick *brick);
void on_loaded(Brick *brick, const Job *job);
void on_applied(Brick *brick, const Job *job);
void on_checkpointed(Brick *brick, const Job *job);
