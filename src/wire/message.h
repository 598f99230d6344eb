// What mounts and bricks say to each other. Any message may be lost, late or repeated: the mount
// asks again, and a brick's answer is the same.
#pragma once

#include "wire/answer.h"
#include "wire/block.h"
#include "wire/heal.h"
#include "wire/ledger.h"
#include "wire/note.h"

// Changes whenever a brick starts, and so may have lost what it held in memory. Later is greater.
typedef uint64_t Verifier;

// The values travel, so a new type goes at the end.
typedef enum MessageType {
    // Opening a stream
    MESSAGE_HELLO,   // from a mount or a brick; `payload` is the Members as it knows them;
                     // number: a stream whose end it would like to know
    MESSAGE_WELCOME, // standing; `payload` as for MESSAGE_HELLO
    MESSAGE_OPEN,    // tenants; `ballot` tells one round from the next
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
    MESSAGE_ACCEPT,   // proposal
    MESSAGE_ACCEPTED, // doubted; the end and all before it are on disk
    MESSAGE_END,      // number: the end that stands; `payload` is the Members, if they change
    MESSAGE_FINISHED, // all up to the end is applied and checkpointed
    // Instead of any reply
    MESSAGE_REFUSED, // fence: the ballot to beat
    MESSAGE_FAILED,  // the brick has left service; `payload` says why
    // Healing
    MESSAGE_CATCH_UP,     // catch_up; `payload` is the Members; the reply is PROGRESS or WELCOME
    MESSAGE_DISTRUST,     // distrust
    MESSAGE_VOUCH,        // vouch
    MESSAGE_PULL,         // pull
    MESSAGE_PULLED,       // pulled, and `block` if the brick has it
    MESSAGE_LIST_CHANGES, // changes: the tag and the cursor
    MESSAGE_CHANGES,      // changes; `payload` is the page, unless the brick cannot give one
    MESSAGE_WANT,         // supply: the tag; `payload` is a store's request for chunks
    MESSAGE_SUPPLY,       // supply; `payload` is the store's reply, unless it cannot give one
    // Setting a link up. The core never sees these; wire/greeting.h has their payloads.
    MESSAGE_INTRODUCE, // an Introduction
    MESSAGE_PRESENT,   // a Presence
    MESSAGE_FORMAT,    // a Presence: what an empty brick is to become
    MESSAGE_JOIN,      // a Join
    MESSAGE_JOINED,

    // Sharing the volume
    MESSAGE_RENEW,   // renew
    MESSAGE_RENEWED, // renewed
    MESSAGE_NOTE,    // note, and perhaps a `payload`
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

typedef struct Standing {
    Uuid id;
    Verifier verifier;
    // All that follows is of the newest stream that the brick has taken up.
    StreamId stream;
    BlockNumber committed; // as far as it knows
    BlockNumber held;      // it has had every block up to here
    BlockNumber applied;
    BlockNumber released;
    Position kept;
    bool ended;    // at `committed`
    bool finished; // ended, applied and checkpointed; or there is no stream yet
    bool fenced;
    bool sole;
    bool has_index; // it can answer MESSAGE_LIST_CHANGES and MESSAGE_WANT
    Health health;
    Space space;
    uint64_t max_file_bytes;
    uint64_t round; // as in Progress
    Roll roll;
    Position asked_end; // of the stream that MESSAGE_HELLO named; zero if it does not know
} Standing;

// What the mount knows of its stream. It rides on every block and commit.
typedef struct Marks {
    BlockNumber committed;
    BlockNumber released; // every brick in service has applied this
    Position kept;        // and every member, this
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
    uint64_t round;     // counts the probes
    uint64_t sole_turn; // the brick takes this if it is above its own
    bool only_asks;     // the mount does not have the turn
} Commit;

typedef struct Progress {
    Verifier verifier;
    BlockNumber held;    // it has every block up to here
    BlockNumber durable; // and up to here on disk
    BlockNumber applied;
    Space space;
    BrickSet unreachable; // the members that it has no link to
    uint64_t round;       // of the last probe that it has had since it started
    uint64_t sole_turn;   // as it is on disk
    Health health;
} Progress;

typedef struct CatchUp {
    Tenants tenants; // as in MESSAGE_OPEN; zero while the mount is in no stream
    bool only_asks;  // as in Commit
    Marks marks;
    uint64_t round;     // as in Commit
    uint64_t heal_rate; // bytes a second; 0 leaves it to the brick
} CatchUp;

typedef struct Distrust {
    Verifier verifier; // the brick that has this one has gone back on what it said
    bool index_only;   // or else just its index differs from the others', and is to be copied
} Distrust;

typedef struct Vouch {
    Verifier verifier;  // the brick that has this one is doubted no more
    uint64_t sole_turn; // which it may have forgotten
} Vouch;

typedef struct Pull {
    BlockNumber number; // 0 asks only where the stream ends
    bool only_if_near;  // copying what has changed costs less than a long run of blocks
} Pull;

typedef struct Pulled {
    BlockNumber number;
    BlockNumber committed;  // as far as the brick knows
    StreamId members_after; // of its Members; who lacks those must not take the end from here
    bool ended;             // the stream ends at `committed`
    bool forgotten;         // it has passed the block, and has it no more or finds it too far back
} Pulled;

typedef struct Changes {
    uint64_t tag;
    ChangeCursor cursor;    // in a reply, that of the next page
    Position position;      // that the page shows
    StreamId members_after; // as in Pulled
    bool at_end;
    bool too_old;
} Changes;

typedef struct Supply {
    uint64_t tag;
    Position newest;  // the last change to a chunk in the reply
    Position applied; // the end of a call, at or after that
} Supply;

typedef struct Proposal {
    BlockNumber end;
    MemberChange change;
} Proposal;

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
    StreamId members_after; // as in Pulled
    bool doubted;
} Fenced;

typedef struct Renew {
    uint64_t asked_at; // by the mount's clock
    StreamId since;
    uint64_t shunned;       // the token of a mount that will not give up a lease, or 0
    bool leaves;            // for good, and needs no reply
    StreamId members_after; // as in Pulled
} Renew;

typedef struct Renewed {
    uint64_t asked_at;
    bool granted;
    bool sole;
    bool is_live; // the brick's newest stream, which the message names
    Roll roll;
} Renewed;

typedef struct Message {
    MessageType type;
    // For two bricks that speak through a mount: on the way there, the one that it is for; on the
    // way on, the one that it is from. Otherwise 0.
    BrickNumber relay;
    StreamId stream;
    Ballot ballot;
    uint64_t sender; // a mount's token; otherwise 0
    Block *block;
    GBytes *payload;
    union {
        Standing standing;
        Tenants tenants;
        Renew renew;
        Renewed renewed;
        Note note;
        Delivery delivery;
        Confirm confirm;
        Commit commit;
        Progress progress;
        CatchUp catch_up;
        Distrust distrust;
        Vouch vouch;
        bool doubted;
        Pull pull;
        Pulled pulled;
        Changes changes;
        Supply supply;
        Proposal proposal;
        Question question;
        Answer answer;
        Fenced fenced;
        BlockNumber number;
        Ballot fence;
    };
} Message;

// Whether one brick may say this to another.
bool message_is_for_fellows(MessageType type);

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

// A message with this much bulk is large. The time of a smaller one says more of latency than
// speed.
#define LARGE_BULK_BYTES (32 * KIB)

// All zero for a peer in this process.
typedef struct LinkHealth {
    bool remote;
    bool down;
    uint64_t bytes_per_second; // 0 if nothing has measured it lately
    uint64_t backlog_bytes;    // of large messages that were sent and have not arrived
} LinkHealth;

// How the core sends. A brick that is not there at all has a link that is down.
// The message is only borrowed, and is never delivered inside this call.
typedef struct Links {
    void (*send)(void *context, PeerId to, const Message *message);
    void *context;
    LinkHealth (*health)(void *context, PeerId peer); // NULL if all peers are in this process
} Links;
