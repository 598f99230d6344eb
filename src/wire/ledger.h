// What a brick has promised about streams. It goes to the journal, whole, with each sync.
#pragma once

#include "wire/codec.h"
#include "wire/ids.h"

// Orders the attempts to seal a stream. 0 is the stream's own mount.
typedef uint64_t Ballot;

typedef struct StreamState {
    StreamId id;
    uint64_t owner;         // the random token of the mount that opened it; 0 if none did here
    BlockNumber committed;  // the brick may apply up to here
    Ballot fence;           // lower ballots are refused
    Ballot accepted_ballot; // 0 if no end has been accepted
    BlockNumber accepted_end;
    bool ended; // `committed` is the last block, for good
} StreamState;

// Ended streams are remembered so that a brick that missed their ends can be told.
#define LEDGER_STREAMS 16

typedef struct Ledger {
    uint32_t starts; // the counting half of the brick's verifier
    uint32_t stream_count;
    StreamState streams[LEDGER_STREAMS]; // the newest ones, oldest first
} Ledger;

void codec_stream_state(Codec *codec, StreamState *stream);
void codec_ledger(Codec *codec, Ledger *ledger);

// Its id is 0 if the ledger has no stream yet.
static inline StreamState *ledger_newest(Ledger *ledger)
{
    return &ledger->streams[MAX(ledger->stream_count, 1) - 1];
}
