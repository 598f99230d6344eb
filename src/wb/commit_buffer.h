// The commit buffer keeps each block that has left, so that it can be read and sent again, and
// adds up what those blocks cost.
#pragma once

#include "wire/block.h"

typedef struct Cost {
    uint64_t memory_bytes; // here
    uint64_t disk_bytes;   // on each brick, once applied
    uint64_t inodes;
} Cost;

typedef struct CommitBuffer {
    GQueue blocks;
    Cost total; // of the blocks, and of the calls in the open one
    Cost open;  // of those calls alone
} CommitBuffer;

void commit_buffer_clear(CommitBuffer *buffer);

// Charges a call to the next block that is kept.
void commit_buffer_charge(CommitBuffer *buffer, Cost cost);
// Takes the reference.
void commit_buffer_keep(CommitBuffer *buffer, Block *block);
uint64_t commit_buffer_bytes_after(const CommitBuffer *buffer, BlockNumber block);
void commit_buffer_release(CommitBuffer *buffer, BlockNumber through);
