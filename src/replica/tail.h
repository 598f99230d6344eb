// A dead stream's tail: which brick has which block, and the copying that gives them all to all.
#pragma once

#include "replica/state.h"

typedef struct Tail Tail;

Tail *tail_new(Replica *replica, StreamId stream, Ballot ballot);
void tail_free(Tail *tail);

// Takes a brick's MESSAGE_FENCED.
void tail_note(Tail *tail, BrickNumber brick, const Message *fenced);
// The longest gapless run of whole calls in the union of what the bricks have.
BlockNumber tail_longest_run(const Tail *tail);

// Leaves out bricks that are far behind and that the seal does not need.
void tail_spare_the_distant(Tail *tail, BlockNumber end);

typedef enum CopyResult {
    COPY_RUNNING,
    COPY_DONE, // each brick in service has every block; those that could not be served are dropped
    COPY_LOST, // a block has gone since it was listed
} CopyResult;

CopyResult tail_copy(Tail *tail, BlockNumber end);
void tail_receive(Tail *tail, BrickNumber from, const Message *message);
void tail_repeat(Tail *tail);
// The bricks that the copying is waiting for.
BrickSet tail_awaited(const Tail *tail);
