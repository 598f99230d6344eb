// What a brick has promised about streams. It goes to the journal, whole, with each sync.
#pragma once

#include "wire/identity.h"
#include "wire/tenants.h"

// Orders the attempts to seal a stream. 0 is the stream's own mount.
typedef uint64_t Ballot;

typedef struct StreamState {
    StreamId id;
    uint64_t owner;         // the random token of the mount that opened it; 0 if none did here
    BlockNumber committed;  // the brick may apply up to here
    Ballot fence;           // lower ballots are refused
    Ballot accepted_ballot; // 0 if no end has been accepted
    BlockNumber accepted_end;
    MemberChange accepted_change; // which comes with that end
    bool ended;                   // `committed` is the last block, for good
    uint64_t sole_turn;           // counts the times that the mark was set or cleared
} StreamState;

// Of two bricks, this one has all that is committed, and the other counts for nothing.
static inline bool is_sole_turn(uint64_t turn)
{
    return turn % 2 == 1;
}

// Ended streams are remembered so that a brick that missed their ends can be told.
#define LEDGER_STREAMS 16

typedef struct Ledger {
    uint32_t starts; // the counting half of the brick's verifier
    bool doubted;    // see Health
    bool incomplete; // it has copied an index, and not yet all the data
    bool rebuild;    // its store cannot be trusted, and must be copied afresh
    Members members; // there may be none, and then the identity has them
    uint32_t stream_count;
    StreamState streams[LEDGER_STREAMS]; // the newest ones, oldest first, with no gap
    Tenants tenants;                     // of the newest stream that it knows them of
} Ledger;

void codec_stream_state(Codec *codec, StreamState *stream);
void codec_ledger(Codec *codec, Ledger *ledger);

// No encoded ledger is larger.
#define MAX_LEDGER_BYTES (4 * KIB)

// Its id is 0 if the ledger has no stream yet.
static inline StreamState *ledger_newest(Ledger *ledger)
{
    return &ledger->streams[MAX(ledger->stream_count, 1) - 1];
}
