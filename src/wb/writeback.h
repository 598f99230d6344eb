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
Writeback *wb_new(const WbConfig *config, Replica *replica, const Clock *clock, Nanos timeout);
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
// The same up to `block`, for which another mount is waiting.
void wb_hurry(Writeback *wb, BlockNumber block);

// Call after each event. Blocks up to `unread` are not being read any more, and may go.
void wb_advance(Writeback *wb, BlockNumber unread);
// The next waiter whose wait is over, or NULL.
Waiter *wb_next_ready(Writeback *wb);
Nanos wb_deadline(const Writeback *wb);

// Brings the positions up to date. Call after each event, before all else.
void wb_follow(Writeback *wb);
// Here, as in all of write-behind, a block's number is its serial.
Positions wb_positions(const Writeback *wb);
// Whether a commit has been awaited for longer than the time-out.
bool wb_is_stalled(const Writeback *wb);
// Committed, or kept by a seal.
bool wb_all_is_on_disk(const Writeback *wb);
// The other mounts have dropped this one, and what is not released is lost. The second lets it go,
// and counts it as released, so nobody may be waiting for it.
bool wb_has_lost_blocks(const Writeback *wb);
void wb_start_anew(Writeback *wb);

uint64_t wb_pending_bytes(const Writeback *wb);
Cost wb_buffered(const Writeback *wb);
