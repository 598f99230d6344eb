// What mounts and bricks say to each other. Any message may be lost, late or repeated: the mount
// asks again, and a brick's answer is the same.
#pragma once

#include "wire/answer.h"
#include "wire/block.h"
#include "wire/ledger.h"

// Changes whenever a brick starts, and so may have lost what it held in memory. Later is greater.
typedef uint64_t Verifier;

// The values travel, so a new type goes at the end.
typedef enum MessageType {
    // Opening a stream
    MESSAGE_HELLO,
    MESSAGE_WELCOME, // welcome
    MESSAGE_OPEN,    // owner
    MESSAGE_OPENED,  // progress
    // Writing and reading
    MESSAGE_BLOCK,    // delivery, `block`
    MESSAGE_CONFIRM,  // confirm
    MESSAGE_COMMIT,   // commit
    MESSAGE_PROGRESS, // progress; `payload` lists the missing blocks, if asked
    MESSAGE_QUERY,    // question
    MESSAGE_ANSWER,   // answer, `payload`
    // Sealing and ending a stream; each carries `ballot`
    MESSAGE_FENCE,
    MESSAGE_FENCED,   // fenced; `payload` lists the blocks held past `fenced.applied`
    MESSAGE_FETCH,    // number
    MESSAGE_FETCHED,  // number, and `block` if the brick still has it
    MESSAGE_COPY,     // `block`
    MESSAGE_COPIED,   // number
    MESSAGE_ACCEPT,   // number: the proposed end
    MESSAGE_ACCEPTED, // the end and all before it are on disk
    MESSAGE_END,      // number: the end that stands
    MESSAGE_FINISHED, // all up to the end is applied and checkpointed
    // Instead of any reply
    MESSAGE_REFUSED, // fence: the ballot to beat
    MESSAGE_FAILED,  // the brick has left service; `payload` says why
    // Catching up from another brick's journal
    MESSAGE_CATCH_UP, // catch_up; the reply is MESSAGE_PROGRESS or MESSAGE_STUCK
    MESSAGE_STUCK,    // number: the source brick, which no longer has what is needed
    MESSAGE_PULL,     // number; when the mount relays it, `ballot` is the brick that asks
    MESSAGE_PULLED,   // pulled, and `block` if the brick has it and knows it to be committed
    // Setting a link up. The core never sees these; wire/greeting.h has their payloads.
    MESSAGE_INTRODUCE, // an Introduction
    MESSAGE_PRESENT,   // a Presence
    MESSAGE_FORMAT,    // a Presence: what an empty brick is to become
    MESSAGE_JOIN,      // a Join
    MESSAGE_JOINED,
    MESSAGE_BUSY, // a Tenant: the mount that has the brick
} MessageType;

typedef struct Space {
    uint64_t total_bytes;
    uint64_t free_bytes;
    uint64_t total_inodes; // 0 if the filesystem has no such limit
    uint64_t free_inodes;
    uint64_t filesystem; // equal for bricks that share one
} Space;

// On a small disk, neither the blocks that wait to be applied nor those that wait for a checkpoint
// take more than one part in this many.
#define JOURNAL_SHARE_OF_DISK 32

typedef struct Welcome {
    Position finished; // the end of the newest stream that is ended and applied
    StreamId newest;   // that stream, or the one after it
    uint64_t max_file_bytes;
} Welcome;

// What the mount knows of its stream. It rides on every block and commit.
typedef struct Marks {
    BlockNumber committed;
    BlockNumber released; // every brick in service has applied this
    Position kept;        // and every brick that may yet catch up, this
} Marks;

typedef struct Holders {
    BrickSet bricks;
    Verifier verifiers[MAX_BRICKS]; // brick k's is at k - 1
} Holders;

typedef struct Delivery {
    BrickSet duty;      // the bricks that the receiver must pass the block on to
    unsigned count;     // holders still wanted, the receiver included; it reports at 1
    BrickNumber origin; // the entry brick, which passes reports to the mount
    bool star;          // send to the whole duty, not to one next brick
    bool report_later;  // holders past the count report too
    bool stable;        // also a commit request up to this block
    Holders holders;    // the bricks that it has passed through
    Marks marks;
} Delivery;

typedef struct Confirm {
    BlockNumber number;
    Holders holders;
} Confirm;

// A probe names no more gaps than this at a time.
#define MAX_GAPS_NAMED 1024

typedef struct Commit {
    BlockNumber through; // put all up to here on disk
    Marks marks;
    bool apply; // apply what is committed now, not along with the next sync
    bool probe; // reply at once, naming the gaps up to `sent`
    BlockNumber sent;
} Commit;

typedef struct Progress {
    Verifier verifier;
    BlockNumber held;    // it has every block up to here
    BlockNumber durable; // and up to here on disk
    BlockNumber applied;
    Space space;
    BrickSet unreachable; // the members that it has no link to
} Progress;

typedef struct CatchUp {
    uint64_t owner;     // as in MESSAGE_OPEN
    BrickNumber source; // 0: pull through the mount
    Marks marks;
} CatchUp;

typedef struct Pulled {
    BlockNumber number;
    BlockNumber committed; // as far as the brick knows
    bool ended;            // the stream ends there
    bool forgotten;        // it has passed the block, and has it no more
} Pulled;

typedef struct Question {
    uint64_t tag;
    BlockNumber needs; // the brick must have applied this
    Query query;
} Question;

typedef struct Answer {
    uint64_t tag;
    int error; // an errno value: this brick cannot tell, and another may
} Answer;

typedef struct Fenced {
    StreamState state;
    BlockNumber applied;
} Fenced;

typedef struct Message {
    MessageType type;
    StreamId stream;
    Ballot ballot;
    Block *block;
    GBytes *payload;
    union {
        Welcome welcome;
        uint64_t owner;
        Delivery delivery;
        Confirm confirm;
        Commit commit;
        Progress progress;
        CatchUp catch_up;
        Pulled pulled;
        Question question;
        Answer answer;
        Fenced fenced;
        BlockNumber number;
        Ballot fence;
    };
} Message;

// A copy that holds its own references.
Message *message_copy(const Message *message);
void message_free(Message *message);

// An item of a payload that lists blocks.
typedef struct HeldBlock {
    BlockNumber number;
    bool ends_call;
} HeldBlock;

void block_list_add(GByteArray *list, HeldBlock block);
bool block_list_next(Codec *reader, HeldBlock *block);

// All zero for a peer in this process.
typedef struct LinkHealth {
    bool remote;
    bool down;
    uint64_t bytes_per_second; // 0 if nothing has measured it lately
    uint64_t backlog_bytes;    // of large messages that were sent and have not arrived
} LinkHealth;

// How the core sends. The message is only borrowed, and is never delivered inside this call.
typedef struct Links {
    void (*send)(void *context, PeerId to, const Message *message);
    void *context;
    LinkHealth (*health)(void *context, PeerId peer); // NULL if all peers are in this process
} Links;
