// Write-behind: takes the records of each call into the stream, and decides when blocks leave, when
// callers are answered, and when to commit. It makes no system call.
#pragma once

#include "replica/replica.h"
#include "wb/commit_buffer.h"
#include "wb/config.h"
#include "wb/packer.h"
#include "wb/waiter.h"

typedef struct Writeback Writeback;

// The replica must be open.
Writeback *wb_new(const WbConfig *config, Replica *replica, const Clock *clock);
void wb_free(Writeback *wb);

// Whether the commit buffer can take a call with this much data. If not, it is being emptied.
bool wb_make_room(Writeback *wb, size_t data_bytes);
// Keeps the buffer below its configured size, for bricks with little room for a journal.
void wb_cap_buffer(Writeback *wb, uint64_t bytes);

typedef struct Submission {
    CallRecords call;
    uint64_t disk_bytes;
    uint64_t inodes;
    bool stable; // answer only once it is committed
    // Is queued if the answer must be held. NULL if nobody is to be answered.
    Waiter *waiter;
} Submission;

// Returns the block in which the call ends.
BlockNumber wb_submit(Writeback *wb, const Submission *submission);
BlockNumber wb_last_block(const Writeback *wb);

// Queues `waiter` until `block` reaches `stage`, and hurries it there. False if it has already.
bool wb_wait(Writeback *wb, Waiter *waiter, BlockNumber block, Stage stage);
// Hurries all so far to STAGE_RELEASED.
void wb_drain(Writeback *wb);

// Call after each event. Blocks up to `unread` are not being read any more, and may go.
void wb_advance(Writeback *wb, BlockNumber unread);
// The next waiter whose wait is over, or NULL.
Waiter *wb_next_ready(Writeback *wb);
Nanos wb_deadline(const Writeback *wb);

// A change of members ends the stream. Until the next one can take over, no call has room, and no
// wait ends; wb_resume then ends them all, lets every block go, and counts from 1 again.
bool wb_is_between_streams(const Writeback *wb);
bool wb_can_resume(const Writeback *wb);
void wb_resume(Writeback *wb);

uint64_t wb_pending_bytes(const Writeback *wb);
Cost wb_buffered(const Writeback *wb);
